"""The stored rows of every way to an estimate change only with NUMERICAL_VERSION.

Otherwise a resumed run could mix rows from two methods. After a deliberate change, raise the
version, and pin the rows.csv that the failing test writes.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from nnsim.config.study import load
from nnsim.estimation.passes import estimator_of
from nnsim.version import NUMERICAL_VERSION
from tests.helpers import ROOT, mixture

HEAVY = mixture("0, distribution: t, df: 4", "1, distribution: expon")
JUMP = 'eta: {formula: "0.2 + 0.7*(x1 > x2^2)"}'
SLIT = 'eta: {formula: "0.1 + 0.8*((x1 - 0.3)^2 > 1e-10)"}'
MEASURES = "measures: [instability, brier, balanced_error]"
SOURCES = "sources: {a: {size: m/2}, b: {marginal: normal, label_noise: 0.2}}"
WAVE = "experiment: regression, f: sin(3*x1) + (x2 > 0)"
WAYS = {
    "drawn": f"m: 50, k: 3, eta: ramp, engine: draw, train_error: true, {MEASURES}",
    "drawn, falling weights": "m: 50, k: 5, eta: softmax, rule: optimal_weights, engine: draw",
    "drawn, no limit": "m: 50, k: 5, eta: ramp, rule: distance_weighted, engine: draw",
    "drawn, in parts": "m: 60, k: 3, eta: softmax, splits: 4, engine: draw",
    "drawn, kernel": "m: 50, eta: ramp, rule: kernel, engine: draw",
    "drawn, cv_knn": "m: 50, eta: ramp, rule: cv_knn",
    "drawn, tuned": "m: 50, k: [1, 5], eta: ramp, tune_over: k",
    "drawn, fixed sizes": f"m: 50, k: 3, class_sizes: fixed, engine: draw, {HEAVY}",
    "drawn, many sets": f"m: 50, k: 3, {HEAVY}",
    "drawn, many sets in parts": f"m: 60, k: 3, splits: 4, class_sizes: fixed, {HEAVY}",
    "drawn, many sets for a kernel": "m: 50, eta: softmax, rule: kernel",
    "drawn, a grid": "m: 49, k: 2, eta: ramp, design: grid, measures: [auc, bayes_disagreement]",
    "drawn, scaled": "m: 50, k: 3, eta: ramp, transform: {scale: i}",
    "drawn, sources": f"m: 50, k: 3, eta: ramp, {SOURCES}",
    "skip": f"m: 1e9, k: 5, eta: ramp, rule: distance_weighted, {MEASURES}",
    "skip, fixed sizes": f"m: 1e9, k: 3, class_sizes: fixed, {HEAVY}",
    "direct, shells": "m: 1e9, k: 3, eta: logistic, marginal: normal, label_noise: 0.1",
    "direct, tilted": "d: 30, m: 1e9, eta: ramp",
    "direct, many classes": "m: 1e9, k: 4, eta: softmax",
    "direct, very large k": "d: 4, m: 1e9, k: 1025, c: 4, eta: logistic",
    "direct, lines": f"m: 1e12, k: 3, {JUMP}",
    "direct, isolated crossings": f"m: 1e18, {SLIT}",
    "direct, tree": f"m: 1e9, k: 3, {HEAVY}",
    "direct, no limit": "m: 1e9, k: 40, eta: ramp, rule: distance_weighted",
    "direct, few parts": "m: 1e9, k: 15, eta: ramp, splits: 3, combine: average",
    "direct, many parts": f"m: 1e9, k: 3, splits: 100, {HEAVY}",
    "direct, shifted": "m: 1e9, k: 3, eta: ramp, test_marginal: beta, label_noise: {1: 0.2}",
    "direct, sources": f"m: 1e9, k: 41, eta: ramp, {SOURCES}",
    "direct, costs": "m: 1e9, k: 5, eta: ramp, costs: {1: 3}",
    "direct, adaptive_knn": "m: 1e9, k: 40, eta: ramp, rule: adaptive_knn",
    "ball, a threshold": "m: 1e9, k: 2001, eta: logistic, threshold: 0.3",
    "ball, spheres": f"m: 1e9, k: 7, eta: gaussians, {MEASURES}",
    "ball, a rare class": "m: 1e4, eta: {family: gaussians, prior: 1e-3}",
    "ball, boxes": f"m: 1e9, k: 501, metric: chebyshev, {HEAVY}",
    "ball, fixed sizes": "m: 1e9, k: 7, eta: gaussians, class_sizes: fixed",
    "ball, cubature": f"m: 1e9, k: 2001, {JUMP}",
    "ball, many classes": "m: 1e9, k: 501, eta: softmax",
    "ball, parts": "m: 1e9, k: 3, splits: 11, eta: gaussians",
    "ball, falling weights": "m: 1e4, k: 300, eta: gaussians, rule: optimal_weights",
    "ball, local_knn": "m: 1e9, eta: gaussians, rule: local_knn",
    "regression, drawn": f"m: 50, k: 3, engine: draw, {WAVE}",
    "regression, skip": f"m: 300, k: 3, engine: skip, noise: abs(x1), {WAVE}",
    "regression, lines": f"m: 1e12, marginal: {{distribution: norm}}, {WAVE}",
    "regression, parts": f"m: 1e9, splits: 3, {WAVE}",
    "regression, drawn parts": f"m: 60, splits: 3, engine: draw, {WAVE}",
    "regression, kernel": f"m: 50, rule: kernel, engine: draw, {WAVE}",
    "regression, many sets": f"m: 50, k: 9, {WAVE}",
    "regression, tuned": f"m: 50, k: [1, 5], tune_over: k, {WAVE}",
    "regression, one point": f"m: 50, test_point: 0.1, engine: skip, {WAVE}",
}


def mean_row(name):
    study = load({"d": 2, "test_points": 300} | yaml.safe_load(f"{{{WAYS[name]}}}"))
    cell = study.cells[-1]
    if not name.startswith("regression"):
        assert estimator_of(cell.plan) == name.partition(",")[0], name
    rows = [study.experiment.run_replicate([cell], number)[0] for number in range(3)]
    return pd.DataFrame(rows).mean()  # over the replicates that have the number


def test_every_way_to_an_estimate_keeps_its_numbers():
    found = pd.DataFrame({name: mean_row(name) for name in WAYS}).T
    found.to_csv("rows.csv", float_format="%.9g")
    pinned = pd.read_csv(
        ROOT / f"tests/fixtures/numerics-{NUMERICAL_VERSION}/rows.csv", index_col=0
    )
    assert list(found.index) == list(pinned.index)
    is_close = np.isclose(found, pinned, rtol=1e-5, atol=1e-18, equal_nan=True).all(axis=1)
    assert list(found.index[~is_close]) == [], Path("rows.csv").absolute()
