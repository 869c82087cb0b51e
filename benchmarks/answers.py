"""Needed samples, contrasts and winners: are their intervals honest, and what do they cost?"""

import inspect
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import joblib
import numpy as np

from benchmarks.common import header, row, target
from benchmarks.coverage import REPLICATES, shuffled_runs
from nnsim.config import comparisons as reader
from nnsim.config.study import EXPERIMENTS, load
from nnsim.experiments import comparisons
from nnsim.experiments.risk import sample_size
from nnsim.experiments.risk.estimates import Measured
from nnsim.experiments.risk.replicate import by_column
from nnsim.output import tables as csv
from nnsim.stats.crossing import last_crossing
from nnsim.stats.pairs import Pairs, Score
from nnsim.workflow import Run

RUNS = 100
BASE = {"eta": "ramp", "c": 0.5, "d": 2, "m": 100, "test_points": 200}
CURVES = {
    "drawn": {"m": [10, 30, 100], "engine": "draw", "target_gap": 0.006},
    "direct, d = 4": {"d": 4, "m": [1e6, 1e8], "target_gap": 5e-5},
    "step": {"eta": "step", "m": [100, 1000], "engine": "draw", "target_gap": 0.01},
}
# The second cell is contrasted with the first.
GROUPS = {
    "k, paired": {"eta": "logistic", "c": 2, "k": [5, 7, 9, 11, 13], "m": 30, "engine": "draw"},
    "marginals, unpaired": {"marginal": ["uniform", "normal"], "m": 20, "engine": "draw"},
    "metrics, nearly tied": {"metric": ["euclidean", "manhattan", "chebyshev"], "m": 1e6},
    "erm": {"experiment": "erm", "hypothesis_class": {"family": "histogram", "size": [4, 5, 6]}},
    "erm, a baseline that rarely errs": {
        "experiment": "erm",
        "hypothesis_class": {"family": "histogram", "size": [3, 4, 5]},
    },
}


def _rows(config):
    """As (replicate, cell, number). The truth is taken from all of them together."""
    config = {
        k: v for k, v in BASE.items() if k != "test_points" or "experiment" not in config
    } | config
    study = load(config)
    simulate = study.experiment.run_replicate
    rows = [[simulate([cell], i)[0] for cell in study.cells] for i in range(RUNS * REPLICATES)]
    return study, np.array(rows)


def _calibration(estimates, truth):
    """Of the runs that give an interval: its coverage, its width, and their share."""
    value, _, lo, hi = np.array(estimates).T
    given = ~np.isnan(lo)
    lo, hi = lo[given], hi[given]
    covered, width = np.mean((lo <= truth) & (truth <= hi)), np.mean(hi - lo)
    return covered, width / (2 * 1.96 * value.std()), given.mean()


def _needed(config):
    study, rows = _rows(config)
    gaps = np.tile(rows[:, :, 0].mean(axis=0)[:, None], 1001)
    truth = last_crossing([cell.m for cell in study.cells], gaps, config["target_gap"]).value
    curves = (
        [Measured(cell, by_column(run[:, i])) for i, cell in enumerate(study.cells)]
        for run in shuffled_runs(rows)
    )
    return _calibration([next(sample_size.lines(curve))["m_needed"] for curve in curves], truth)


def _pairs(study, rows):
    scores = []
    for i, cell in enumerate(study.cells):
        if study.resolved["experiment"] == "erm":
            spread = study.experiment.estimates(cell, rows[:, i])["risk"].spread
            scores.append(Score(rows[:, i, 1], spread, least=np.array([0.25])))
            continue
        measured = Measured(cell, by_column(rows[:, i]))
        bayes, limit, _ = (np.array([part.value]) for part in measured.exact_risks)
        scores.append(Score(measured.rows.gap, measured.gap.spread, limit, bayes))
    return Pairs(scores)


def _compared(config):
    study, rows = _rows(config)
    whole, runs = _pairs(study, rows), [_pairs(study, run) for run in shuffled_runs(rows)]
    found = [
        _calibration([method(run, 1, 0) for run in runs], method(whole, 1, 0).value)
        for method in (Pairs.difference, Pairs.excess_ratio)
    ]
    cells, kept = range(len(study.cells)), []
    for run in runs:
        ranked = run.ranked(cells)
        kept.append(list(run.could_be_best(ranked))[ranked.index(whole.ranked(cells)[0])])
    return found, np.mean(kept)


def calibration():
    jobs = [(_needed, c) for c in CURVES.values()] + [(_compared, c) for c in GROUPS.values()]
    found = joblib.Parallel(-1)(joblib.delayed(job)(config) for job, config in jobs)
    lines = [("m_needed", name, *one) for name, one in zip(CURVES, found, strict=False)]
    for name, (intervals, _) in zip(GROUPS, found[len(CURVES) :], strict=True):
        lines += [
            (c, name, *one)
            for c, one in zip(("difference", "excess_ratio"), intervals, strict=True)
        ]
    header("column", "study", "covered", "width", "runs with an interval")
    for column, name, covered, width, given in lines:
        row(f"`{column}`", name, f"{covered:.1%}", f"{width:.2f}", f"{given:.0%}")
    print()
    target("least % covered", 100 * min(line[2] for line in lines), at_least=92)
    target("largest width", max(line[3] for line in lines), at_most=1.5)
    target(
        "least % with the true best",
        100 * min(kept for _, kept in found[len(CURVES) :]),
        at_least=92,
    )


def merging():
    """Timed inside one merge: from one run to the next, noise is larger than the difference."""
    grid = {"d": 1, "eta": "ramp", "k": [1, 2, 3, 4, 5], "m": {"from": 10, "to": 100, "points": 10}}
    grid |= {"c": {"from": 1, "to": 2, "points": 200}, "replicates": 30, "test_points": 10}
    spent = Counter()

    def timed(owner, name):
        function = getattr(owner, name)

        def call(*arguments):
            started = time.perf_counter()
            result = function(*arguments)
            result = list(result) if inspect.isgenerator(result) else result
            is_new = name != "write" or {"status", "difference", "is_best"} & set(arguments[0])
            spent["new"] += (time.perf_counter() - started) * bool(is_new)
            return result

        return mock.patch.object(owner, name, call)

    with tempfile.TemporaryDirectory() as out, ExitStack() as patches:
        Run(load(grid | {"engine": "draw"}), Path(out), computes_here=True).compute()
        parts = [(sample_size, "lines"), (reader, "read"), (csv, "write")]
        parts += [
            (comparisons, "tables"),
            (comparisons, "described"),
            (EXPERIMENTS["risk"], "scores"),
        ]
        for owner, name in parts:
            patches.enter_context(timed(owner, name))
        started = time.perf_counter()
        asking = load(grid | {"engine": "draw", "baseline": {"k": 1}, "best_over": ["k"]})
        merge = Run(asking, Path(out), computes_here=False)
        merge.require_complete(None)
        merge.finish(report=False)
        rest = time.perf_counter() - started - spent["new"]
    what = f"% that the three tables add to the {rest:.0f} s of merging 10,000 cells"
    target(what, 100 * spent["new"] / rest, at_most=20)
