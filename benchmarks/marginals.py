"""Narrow or clustered marginals, which can slow a search, beside their usual counterparts."""

from benchmarks.common import header, repeat, row, target, times
from nnsim.config.study import load

NARROW = {"family": "normal", "sigma": 0.03}
SKEWED = {"family": "beta", "a": 0.1, "b": 50}
PEAKED = {"family": "beta", "a": 300, "b": 300}
TIGHT = {"family": "gaussians", "scale": 0.001}
# Each cell, and what makes it awkward.
AWKWARD = [
    ({"d": 12, "m": 1e13, "eta": "logistic", "marginal": "normal"}, {"marginal": NARROW}),
    ({"d": 3, "m": 1e13, "eta": "logistic", "marginal": "normal"}, {"marginal": NARROW}),
    ({"d": 6, "m": 1e9, "eta": "step", "marginal": "beta"}, {"marginal": PEAKED}),
    ({"d": 2, "m": 1e5, "eta": "ramp", "marginal": "normal"}, {"marginal": NARROW}),
    ({"d": 1, "m": 1e5, "eta": "ramp", "engine": "draw"}, {"eta": "lattice", "c": 1}),
    ({"d": 3, "m": 1e5, "eta": "ramp", "engine": "draw", "k": 5}, {"eta": "lattice", "c": 1}),
    ({"d": 2, "m": 1e6, "eta": "gaussians"}, {"eta": TIGHT}),
    ({"d": 8, "m": 1e5, "eta": "gaussians"}, {"eta": TIGHT}),
    ({"d": 1, "m": 1e5, "eta": "ramp", "marginal": "beta", "engine": "draw"}, {"marginal": SKEWED}),
    ({"d": 3, "m": 1e5, "eta": "ramp", "marginal": "beta", "engine": "draw"}, {"marginal": SKEWED}),
    (
        {"d": 5, "m": 1e5, "eta": "ramp", "engine": "draw"},
        {"marginal": {"family": "sphere", "dim": 1}},
    ),
]


def _seconds(config):
    """Of one replicate."""
    study = load(config)
    return repeat(lambda i: study.experiment.run_replicate(study.cells, i), 0.1, 1)[1]


def main():
    header("cell", "time over its usual counterpart's")
    ratios = []
    for usual, change in AWKWARD:
        ratios.append(_seconds(usual | change) / _seconds(usual))
        row(load(usual | change).cells[0].cost_label, times(ratios[-1]))
    print()
    target("the largest", max(ratios), at_most=5)
