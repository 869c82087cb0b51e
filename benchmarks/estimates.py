"""The cost model against the clock: its estimates, awkward marginals, and its choices."""

import numpy as np

import nnsim
from benchmarks.common import header, measure, repeat, row, target, times
from nnsim.config.study import load
from nnsim.estimation.passes import estimator_of
from nnsim.registry import DEFINITIONS

CONFIGS = 100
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
CHOICES = [
    {"d": 20, "m": 80, "k": k, "eta": {"family": "step", "noise": 0}} for k in (1, 10, 50)
] + [
    {"d": 2, "m": 10},
    {"d": 2, "m": 1e5, "k": 5, "eta": "logistic"},
    {"d": 8, "m": 1000, "k": 15, "eta": "sine"},
    {"d": 16, "m": 100},
    {"d": 16, "m": 3e4, "eta": "step"},
    {"d": 24, "m": 300, "metric": "manhattan"},
    {"d": 4, "m": 1e4, "eta": "radial"},
    {"d": 8, "m": 300, "eta": "softmax", "k": 5},
    {"d": 6, "m": 500, "marginal": "beta", "k": 3},
    {"d": 3, "m": 200, "rule": "optimal_weights", "k": 25},
    {"d": 2, "m": 3000, "k": 201},
]


def _seconds(config):
    """Of one replicate: as measured, and as estimated."""
    study = load(config)
    experiment, cells = study.experiment, study.cells
    _, each = repeat(lambda i: experiment.run_replicate(cells, i), 0.1, 1)
    return each, experiment.cost(cells).seconds


def _random_config(rng):
    def pick(*options):
        return options[rng.integers(len(options))]

    jittered = {"family": "flat", "dim": 1, "jitter": 0.01}
    return {
        "d": pick(1, 2, 3, 5, 8, 12, 20, 50),
        "m": pick(30, 300, 3000, 3e4, 3e5, 1e8, 1e13),
        "eta": pick(*sorted(DEFINITIONS["eta"].keys() - {"mixture"}), TIGHT),
        "c": pick(0.5, 2, 20),
        "marginal": pick(*["uniform"] * 3, "beta", "normal", "sphere", NARROW, SKEWED, jittered),
        "rule": pick(*["knn"] * 5, "optimal_weights", "bagged", "kernel", "cv_knn"),
        "k": pick(1, 1, 5, 25, 201),
        "metric": pick(*["euclidean"] * 3, "manhattan", "chebyshev", "minkowski"),
    }


def against_the_clock():
    """Of random cells that would take 1 to 50 s at the default effort, by either measure."""
    rng, found = np.random.default_rng(0), []
    while len(found) < CONFIGS:
        config = _random_config(rng)
        try:
            study = load(config)
        except nnsim.ConfigError:
            continue
        if 0.002 < study.experiment.cost(study.cells).seconds < 0.5:
            measured, estimated = _seconds(config)
            if measured > 0.01:
                found.append((measured / estimated, study.cells[0].cost_label))
    header("time over its estimate", "cell")
    for ratio, label in [*sorted(found)[:4], *sorted(found)[-8:]]:
        row(times(ratio), label)
    ratios = np.array([ratio for ratio, _ in found])
    print(f"\n- the median time over its estimate: {np.median(ratios):.2f}")
    target(f"within 3 times their estimate, of {CONFIGS}", np.sum(ratios <= 3), at_least=95)


def awkward_marginals():
    header("cell", "time over its usual counterpart's")
    ratios = []
    for usual, change in AWKWARD:
        ratios.append(_seconds(usual | change)[0] / _seconds(usual)[0])
        row(load(usual | change).cells[0].cost_label, times(ratios[-1]))
    print()
    target("the largest", max(ratios), at_most=5)


def choices():
    """CPU time to an equal standard error of the gap."""
    header("cell", "auto's method", "over `draw`", "over `skip`")
    worst = []
    for config in CHOICES:
        auto, *forced = (measure(config | {"engine": e}, 0.5, 30) for e in ("auto", "draw", "skip"))
        (cell,) = load({"eta": "ramp", "c": 0.5} | config).cells
        ratios = [other.gain_over(auto) for other in forced]
        row(cell.label, f"{cell.plan.engine}, {estimator_of(cell.plan)}", *map(times, ratios))
        worst.append(max(ratios))
    print()
    target("the most that a forced engine would gain", max(worst), at_most=2)
