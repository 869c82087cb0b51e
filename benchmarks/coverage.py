"""Are the intervals as wide as the estimates' true spread, and no wider?"""

from typing import NamedTuple

import joblib
import numpy as np

from benchmarks.common import header, row, target
from nnsim.config.study import load
from nnsim.estimation.allowance import rare_event
from nnsim.risk.estimates import Measured

RUNS = 120  # independent ones
SHUFFLES = 10  # of their replicates into new runs, which steadies the shares at little cost
REPLICATES = 50
TEST_POINTS = 400


def _ramp_gap(m):
    return (3 * m + 5) / (2 * (m + 1) * (m + 2) * (m + 3))


def _step_gap(m):
    return 0.64 * (1 / (2 * (m + 1)) + 0.5 ** (m + 1))


DRAW, SKIP = {"engine": "draw"}, {"engine": "skip"}
NARROW = {"family": "normal", "sigma": 0.1}
# At d = 1 and c = 0.5 unless stated. With no formula, the truth is the mean over all the runs.
CASES = [
    ({"eta": "ramp", "m": 10} | DRAW, _ramp_gap(10)),
    ({"eta": "ramp", "m": 1000} | DRAW, _ramp_gap(1000)),
    ({"eta": "ramp", "m": 10}, _ramp_gap(10)),
    ({"eta": "ramp", "m": 3000} | SKIP, _ramp_gap(3000)),
    ({"eta": "ramp", "m": 10**18}, _ramp_gap(10**18)),
    ({"eta": "ramp", "m": 10**12, "k": 3}, 60e-36),
    ({"eta": "ramp", "m": 1000, "k": 5}, 2.7734713e-9),
    ({"eta": "ramp", "m": 1000, "c": 10**6}, None),
    ({"eta": "ramp", "d": 2, "m": 200, "k": 61} | DRAW, None),
    ({"eta": "ramp", "d": 2, "m": 300, "k": 101}, None),
    ({"eta": "ramp", "d": 8, "m": 10} | DRAW, None),
    ({"eta": "ramp", "d": 16, "m": 100}, None),
    ({"eta": "ramp", "m": 10**9, "marginal": "beta"}, None),
    ({"eta": "ramp", "d": 2, "m": 10**12, "marginal": NARROW}, None),
    ({"eta": "step", "m": 10} | DRAW, _step_gap(10)),
    ({"eta": "step", "m": 100} | DRAW, _step_gap(100)),
    ({"eta": "step", "m": 10**18}, _step_gap(10**18)),
    ({"eta": "step", "d": 3, "m": 10**6, "k": 5, "marginal": "normal"}, None),
    ({"eta": "sine", "d": 2, "m": 10**6}, None),
    ({"eta": "sine", "d": 2, "m": 10**18, "k": 15, "metric": "chebyshev"}, None),
    ({"eta": "sine", "d": 6, "m": 10**9, "marginal": "beta"}, None),
    ({"eta": "logistic", "d": 3, "m": 10**12, "metric": "manhattan"}, None),
    ({"eta": "logistic", "c": 30, "m": 10**6, "k": 4, "marginal": "normal"}, None),
    ({"eta": "logistic", "d": 2, "m": 100, "marginal": {"family": "beta", "a": 0.5}}, None),
    ({"eta": "checkerboard", "c": 2, "d": 2, "m": 100, "k": 3} | DRAW, None),
    ({"eta": "checkerboard", "c": 2, "d": 2, "m": 10**15}, None),
    ({"eta": "ramp", "d": 2, "m": 100, "rule": "kernel"}, None),
    ({"eta": "constant", "m": 30, "rule": {"family": "kernel", "bandwidth": 0.1}}, None),
    ({"eta": "comb", "c": 1, "d": 2, "m": 300}, None),
    ({"eta": "lattice", "c": 1, "d": 4, "m": 40}, (80 / 81) ** 40 / 2),
    ({"eta": {"family": "margin", "alpha": 4}, "m": 10**12}, None),
    ({"eta": "ramp", "d": 4, "m": 30, "marginal": "sphere"}, 1 / 93),
    ({"eta": "sine", "d": 5, "m": 100, "marginal": {"family": "flat", "jitter": 0.1}}, None),
    ({"eta": "ramp", "d": 9, "m": 10**18, "marginal": "flat", "label_noise": 0.2}, 0.6e-18 / np.pi),
    ({"eta": "logistic", "d": 2, "m": 10**12, "rule": {"family": "bagged", "ratio": 0.4}}, None),
    ({"eta": "ramp", "d": 2, "m": 50, "rule": {"family": "cv_knn", "max_k": 15}}, None),
    ({"eta": {"family": "softmax", "classes": 5}, "c": 2, "d": 2, "m": 100, "k": 4} | DRAW, None),
    # Settings in which a run sees few events, and cannot aim at them.
    ({"eta": "step", "m": 1000} | DRAW, _step_gap(1000)),
    ({"eta": "constant", "m": 41, "rule": {"family": "kernel", "bandwidth": 100}}, None),
]


class Calibration(NamedTuple):
    covered: float
    width: float  # the mean half-width, over 1.96 standard deviations of the estimates
    se: float  # the root mean square of the standard errors, over that standard deviation
    allowed: float  # the share of runs that allowed for unseen events


def shuffled_runs(rows):
    rng = np.random.default_rng(0)
    for _ in range(SHUFFLES):
        yield from np.split(rng.permutation(rows), len(rows) // REPLICATES)


def calibration(config, truth, runs=RUNS):
    study = load({"d": 1, "c": 0.5, "test_points": TEST_POINTS} | config)
    (cell,) = study.cells
    rows = np.array(
        [study.experiment.run_replicate([cell], i)[0] for i in range(runs * REPLICATES)]
    )
    measured = [Measured(cell, run) for run in shuffled_runs(rows)]
    value, se, lo, hi = np.array([run.gap for run in measured]).T
    truth, spread = truth or value.mean(), value.std(ddof=1)
    events = [
        rare_event(cell.problem, run.terms, run.exact_risks, run.distance.value) for run in measured
    ]
    return Calibration(
        covered=np.mean((lo <= truth) & (truth <= hi)),
        width=np.mean(hi - lo) / (2 * 1.96 * spread),
        se=np.sqrt(np.mean((se / spread) ** 2)),
        allowed=np.mean(np.array(events) > 0),
    )


def _name(value):
    if isinstance(value, dict):
        family, *parameters = value.items()
        return f"{family[1]}({', '.join(f'{k}={v}' for k, v in parameters)})"
    return (
        f"{value:.0e}".replace("e+0", "e").replace("e+", "e")
        if isinstance(value, int) and value >= 10**5
        else value
    )


def main():
    print(f"{RUNS} × {SHUFFLES} runs of {REPLICATES} replicates and {TEST_POINTS} test points\n")
    found = joblib.Parallel(-1)(joblib.delayed(calibration)(*case) for case in CASES)
    for rare in (False, True):
        print("Most runs allow for unseen events:\n" if rare else "Student's intervals:\n")
        header("cell", "truth", "covered", "width", "se")
        listed = [
            (case, one)
            for case, one in zip(CASES, found, strict=True)
            if (one.allowed > 0.5) == rare
        ]
        for (config, truth), one in listed:
            cell = ", ".join(f"{key} {_name(value)}" for key, value in config.items())
            source = "formula" if truth else "mean"
            row(
                cell.removeprefix("eta "),
                source,
                f"{one.covered:.1%}",
                f"{one.width:.2f}",
                f"{one.se:.2f}",
            )
        print()
        target(
            f"least % covered, of {len(listed)}",
            100 * min(one.covered for _, one in listed),
            at_least=92,
        )
        if not rare:
            target("largest width", max(one.width for _, one in listed), at_most=1.5)
        print()
