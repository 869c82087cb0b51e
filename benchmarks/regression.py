"""Regression's reach, and the coverage of its intervals."""

from benchmarks.common import measure, target
from benchmarks.reach import coverage_table
from nnsim.config.study import load
from nnsim.regression.estimates import Measured

WAVE = {"experiment": "regression", "f": "sin(3*x1) + x[d]^2", "noise": 0.3}


def reach():
    errors = [
        measure(WAVE | {"d": d, "m": 10**12, "noise": 0}, column="excess_mse").default_error
        for d in (1, 2, 3)
    ]
    target("1-NN's error at m = 10^12 with no noise, in %", 100 * max(errors), at_most=1)


def coverage():
    normal, peak = {"marginal": {"distribution": "norm"}}, {"f": "exp(-8*norm(x)^2)", "noise": 0}
    cells = [
        ({"m": 80, "k": 5}, "excess_mse"),
        ({"m": 80, "k": 20}, "bias2"),
        ({"d": 2, "m": 50, "k": 3, "engine": "draw"}, "variance"),
        ({"d": 2, "m": 100, "rule": "kernel"}, "excess_mse"),
        ({"d": 3, "m": 10**12, "noise": 0}, "excess_mse"),
        ({"d": 2, "m": 10**12, "noise": 0, "f": "norm(x) < 0.5"}, "excess_mse"),
        ({"m": 10**6, "noise": 0, "f": "x1"} | normal, "excess_mse"),
        ({"d": 2, "m": 10**4, "k": 9, "noise": "abs(x1)"} | normal, "mse"),
        ({"d": 5, "m": 1000, "test_point": 0} | peak, "bias2"),
        ({"d": 6, "m": 1000} | peak, "excess_mse"),
        ({"d": 2, "m": 400, "k": 3, "splits": 10}, "variance"),
        ({"d": 20, "m": 80, "k": 10, "f": "x1 > 0", "noise": 0}, "bias2"),
    ]

    def of(name):
        return lambda cells, rows: Measured(cells[0], rows[:, 0]).estimates[name]

    cases = [(WAVE | config | {"test_points": 300}, name) for config, name in cells]
    coverage_table(
        [(f"{load(config).cells[0].label}: {name}", config, of(name)) for config, name in cases]
    )
