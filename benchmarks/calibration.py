"""How often intervals cover a known value, and how often `compare` raises a false alarm."""

import itertools

import joblib
import numpy as np
import pandas as pd

import nnsim
from benchmarks.common import header, row
from nnsim.config.study import load
from nnsim.output.compare import compare
from nnsim.output.outcome import Outcome

RUNS = 1000
REPLICATES = 30


def _ramp_gap(m):
    return (3 * m + 5) / (2 * (m + 1) * (m + 2) * (m + 3))


def _step_gap(m, jump=0.8):
    return jump**2 / (2 * (m + 1))


# At d = 1 unless stated. With no formula, the truth is the mean over all the runs.
CASES = [
    ({"eta": "ramp", "m": 10}, _ramp_gap(10)),
    ({"eta": "ramp", "m": 1000}, _ramp_gap(1000)),
    ({"eta": "ramp", "m": 300, "engine": "skip"}, _ramp_gap(300)),
    ({"eta": "ramp", "m": 3000, "engine": "skip"}, _ramp_gap(3000)),
    ({"eta": "ramp", "m": 10**9}, _ramp_gap(10**9)),
    ({"eta": "step", "m": 10}, None),
    ({"eta": "step", "m": 1000}, _step_gap(1000)),
    ({"eta": "step", "m": 10**6}, _step_gap(10**6)),
    ({"eta": "ramp", "c": 10**6, "m": 1000}, None),
    ({"eta": "ramp", "d": 8, "m": 10}, None),
    ({"eta": "ramp", "d": 8, "m": 1000}, None),
    ({"eta": "sine", "d": 2, "m": 10**6}, None),
    ({"eta": "ramp", "d": 2, "m": 100, "k": 5}, None),
    ({"eta": "gaussians", "d": 2, "m": 100}, None),
]


def _covered(config, truth):
    study = load({"d": 1, "c": 0.5, "test_points": 200} | config)
    experiment, cells = study.experiment, study.cells
    rows = np.array([experiment.run_replicate(cells, i)[0] for i in range(RUNS * REPLICATES)])
    gaps = [experiment.estimates(cells[0], run)["gap"] for run in np.split(rows, RUNS)]
    truth = truth or np.mean([gap.value for gap in gaps])
    return np.mean([gap.lo <= truth <= gap.hi for gap in gaps])


def coverage():
    print(f"{RUNS:,} runs of {REPLICATES} replicates and 200 test points each\n")
    header("cell", "gap covered")
    shares = joblib.Parallel(-1)(joblib.delayed(_covered)(*case) for case in CASES)
    for (config, _), share in zip(CASES, shares, strict=True):
        row(", ".join(f"{key} {value}" for key, value in config.items()), f"{share:.1%}")


def _summary(seed):
    common = {"seed": seed, "replicates": REPLICATES, "m": [10, 100, 1000], "c": 0.5}
    risk = {"d": [1, 3], "eta": ["ramp", "step"], "k": [1, 5], "test_points": 200}
    erm = {"experiment": "erm", "eta": "ramp"}
    return [
        Outcome(
            load(common | config).experiment.declaration,
            {"summary": nnsim.run(common | config, jobs=1).summary},
        )
        for config in (risk, erm)
    ]


def false_alarms(seeds=120):
    runs = joblib.Parallel(-1)(joblib.delayed(_summary)(seed) for seed in range(seeds))
    for name, summaries in zip(("risk", "erm"), zip(*runs, strict=True), strict=True):
        alarms = pd.Series(
            joblib.Parallel(-1, batch_size=200)(
                joblib.delayed(_alarm)(a, b) for a, b in itertools.combinations(summaries, 2)
            )
        )
        print(
            f"- {name}, {len(summaries[0].summary)} cells of {REPLICATES} replicates: "
            f"{alarms.sum()} false alarms in the {len(alarms):,} pairs of {seeds} seeds"
        )


def _alarm(a, b):
    return bool(compare(a, b, exact=False).differences)
