"""The direct estimator: exact values at any m, and agreement with drawn training sets."""

import math

import numpy as np
import pandas as pd
import pytest

import nnsim
from nnsim.estimation.neighbors import antithetic
from nnsim.estimation.test_points import proposal
from tests.helpers import ROOT, assert_near, one_row, results, table


@pytest.mark.parametrize(
    ("config", "gap"),
    [
        ({"m": 10**18}, 1.5e-36),
        ({"m": 10**12, "d": 2}, 1e-12 / math.pi),
        ({"m": 10**18, "d": 3}, 0.20406767e-12),
        ({"m": 10**18, "eta": "step"}, 0.32e-18),
        ({"m": 10**12, "eta": "step", "d": 2}, 0.20371833e-6),
        ({"m": 10**18, "eta": "step", "d": 3}, 0.17726729e-6),
        ({"m": 10**18, "k": 3}, 60e-54),
        ({"m": 10**18, "k": 5}, 2835e-72),
        ({"m": 1000, "k": 5}, 2.7734713e-9),
    ],
    ids=str,
)
@pytest.mark.long
def test_known_gaps_are_resolved(config, gap):
    row = one_row(**config)
    assert row.estimator == "direct"
    assert_near(row, "gap", gap, power=4.5 * gap * (0.01 if row.k == 1 else 0.03))
    assert row.risk_lo < row.asymptotic_risk + gap < row.risk_hi or gap > 1e-16


@pytest.mark.parametrize(
    "config",
    [
        {"d": 16},
        {"d": 2, "eta": "sine", "c": 2, "k": 4, "metric": "chebyshev"},
        {"d": 2, "eta": "checkerboard", "c": 2, "marginal": "normal"},
        {"d": 1, "eta": "radial", "c": 3, "k": 3, "m": 20},
        {"d": 1, "eta": "logistic", "c": 5, "m": 20, "marginal": {"family": "beta", "b": 5}},
        {"d": 3, "eta": "step", "k": 5, "marginal": "beta"},
    ],
    ids=str,
)
@pytest.mark.long
def test_it_agrees_with_drawn_training_sets(config, without_real_sets):
    config = {"m": 60, "test_points": 200} | config
    drawn, sharp = one_row(**config, engine="draw", replicates=2000), one_row(**config)
    assert (drawn.estimator, sharp.estimator, sharp.engine) == ("drawn", "direct", "draw")
    se = math.hypot(drawn.gap_se, sharp.gap_se)
    assert abs(drawn.gap - sharp.gap) < 4.5 * se < 0.3 * abs(drawn.gap)


def test_auto_keeps_the_drawn_columns():
    config = {"d": 2, "m": 300, "train_error": True, "k": 3, "replicates": 30, "test_points": 100}
    drawn, sharpened = (results(**config, engine=engine).replicates for engine in ("draw", "auto"))
    columns = ["nn_distance", "test_error", "train_error", "training_set_risk"]
    assert drawn[columns].equals(sharpened[columns])
    assert sharpened.gap.std() < drawn.gap.std()


def test_draw_keeps_the_random_streams_of_format_1():
    stored = table("replicates", ROOT / "tests/fixtures/format-1/risk").query("engine == 'draw'")
    config = pd.read_json(ROOT / "tests/fixtures/format-1/risk/run.json", typ="series")["config"]
    found = nnsim.run(config | {"engine": "draw", "m": sorted(set(stored.m))}, jobs=1).replicates
    for column in ("gap", "nn_distance", "test_error"):
        np.testing.assert_allclose(found[column], stored[column], rtol=1e-9, atol=1e-15)


def test_cells_stay_paired():
    gaps = results(d=8, m=10**9, c=[0.4, 0.45], replicates=30, test_points=100).replicates.gap
    assert np.corrcoef(gaps[:30], gaps[30:])[0, 1] > 0.99


def test_forgetting_the_weights_fails_the_check(monkeypatch):
    place = proposal.Axis.place
    monkeypatch.setattr(
        proposal.Axis, "place", lambda self, u: (place(self, u)[0], np.ones(len(u)))
    )
    found = nnsim.run({"d": 2, "m": 10**4, "eta": "step"}, jobs=1)
    assert "direct_agrees" in list(found.checks.query("not passed").check)


@pytest.mark.parametrize("config", [{"k": 1025, "d": 4}, {"eta": "constant"}, {"k": 3}], ids=str)
def test_the_estimator_column_names_what_ran(monkeypatch, config):
    calls, pair = [], antithetic.in_coordinate_sets
    monkeypatch.setattr(antithetic, "in_coordinate_sets", lambda *a: calls.append(1) or pair(*a))
    row = one_row(**config, m=10**9, replicates=2, test_points=20)
    assert row.estimator == ("direct" if calls else "skip")
    assert bool(calls) == ("k" in config)


@pytest.mark.parametrize(
    ("config", "ks"),
    [
        ({"d": 4, "eta": "logistic"}, [255, 257, 1023, 1025]),
        ({"d": 2, "eta": "softmax"}, [127, 129]),
    ],
    ids=["two classes", "three"],
)
@pytest.mark.long
def test_no_switch_of_method_makes_the_error_leap(config, ks):
    summary = results(**config, m=10**9, c=4, k=ks, replicates=12, test_points=200).summary
    for before, after in summary.gap_se.to_numpy().reshape(-1, 2):
        assert after < 4 * before  # twice, and the noise of so few replicates
