"""Running nnsim on a problem, and holding each of its columns against the reference."""

import math
import time
import traceback
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

import nnsim
from referee.generator import draw
from referee.problems import Config, Problem
from referee.values import Value, Values, with_sums

MOST_ERRORS = 5
RESOLUTION = 0.2  # of a risk: the half-width of its interval, over its value
_Z = 1.959964
_QUADRATURE = 1e-11  # by which the manual lets a value with no standard error be off
_SHARED_WITH_A_TWIN = ("gap", "excess_risk", "bayes_risk")


class Comparison(NamedTuple):
    column: str
    value: float
    se: float  # what the interval amounts to, on the reference's side
    reference: Value

    @property
    def errors(self) -> float:
        """The difference, in combined standard errors."""
        rounding = 4 * np.spacing(abs(self.value)) if self.se else _QUADRATURE / MOST_ERRORS
        return (self.value - self.reference.mean) / math.hypot(self.se, self.reference.se, rounding)

    @property
    def is_sharp(self) -> bool:
        """Whether the reference is so precise that nnsim's own interval decides."""
        return self.reference.se < self.se / 2

    def __str__(self) -> str:
        ours, theirs = (f"{a:.8g} ± {b:.2g}" for a, b in ((self.value, self.se), self.reference))
        return f"{self.column} is {ours}, but the reference is {theirs} (z = {self.errors:.1f})"


class Verdict(NamedTuple):
    number: int
    is_hard: bool
    kind: str
    config: Config
    comparisons: list[Comparison]
    faults: list[str]
    is_resolved: bool
    seconds: float  # that nnsim took


def _absolute_error(truth: np.ndarray, score: np.ndarray, x: np.ndarray) -> np.ndarray:
    errors = np.abs(score - truth)
    return errors if errors.ndim == 1 else errors[:, 1]


def declare_measure() -> None:
    """The plug-in that some problems name."""
    nnsim.measure("absolute_error")(_absolute_error)


def _run(config: Config) -> tuple[Mapping[str, Any], list[str]]:
    """The summary's one row, and the messages of the checks that failed."""
    results = nnsim.run(config, jobs=1)
    (row,) = results.summary.to_dict("records")
    return row, results.checks.query("not passed").message.tolist()


def _se_towards(row: Mapping[str, Any], column: str, other: float) -> float:
    end = row.get(f"{column}_{'hi' if other > row[column] else 'lo'}", math.nan)
    se = row.get(f"{column}_se", 0.0)
    # An interval that stops at a known limit says nothing of the error on that side.
    return se if math.isnan(end) else max(abs(end - row[column]) / _Z, se)


def compare(row: Mapping[str, Any], references: Values) -> list[Comparison]:
    return [
        Comparison(column, row[column], _se_towards(row, column, reference.mean), reference)
        for column, reference in references.items()
        if not math.isnan(row.get(column, math.nan))
    ]


def _references(problem: Problem, row: Mapping[str, Any], rng: np.random.Generator) -> Values:
    if problem.reference:
        return with_sums(problem.reference(rng))
    twin, _ = _run(problem.twin | {"seed": problem.config["seed"] + 1})
    return {
        column: Value(twin[column], _se_towards(twin, column, row[column]))
        for column in _SHARED_WITH_A_TWIN
    }


def judge(seed: int, number: int) -> Verdict:
    is_hard, kind, problem = draw(seed, number)
    about, started = (number, is_hard, kind, problem.config), time.process_time()
    declare_measure()
    if problem.joint_sampler:
        nnsim.joint_sampler("joint")(problem.joint_sampler)
    try:
        row, faults = _run(problem.config)
    except nnsim.ConfigError as refusal:
        return Verdict(*about, [], [f"refused: {refusal}"], False, 0.0)
    except Exception:
        return Verdict(*about, [], [traceback.format_exc(limit=-2)], False, 0.0)
    seconds = time.process_time() - started
    found = compare(row, _references(problem, row, np.random.default_rng([seed, number, 1])))
    faults += [str(one) for one in found if not abs(one.errors) <= MOST_ERRORS]
    main = "risk" if "risk" in row else "mse"
    is_resolved = (row[f"{main}_hi"] - row[f"{main}_lo"]) / 2 <= RESOLUTION * row[main]
    return Verdict(*about, found, faults, is_resolved, seconds)
