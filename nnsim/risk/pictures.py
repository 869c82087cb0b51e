"""One small training set in the square, as tables that the report draws."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nnsim.arrays import Floats, Ints
from nnsim.errors import NnsimError
from nnsim.estimation.loop import answer_at, sample_at
from nnsim.estimation.problem import Problem
from nnsim.estimation.stages import TestPoints
from nnsim.estimation.test_points.kinds import PLAIN
from nnsim.estimation.validation import as_drawn
from nnsim.experiment import tidy
from nnsim.model.sample import TrainingSequence
from nnsim.risk.bounds import boxes_per_side
from nnsim.risk.cell import RiskCell
from nnsim.risk.declaration import DECLARATION
from nnsim.risk.replicate import in_replicate
from nnsim.search.points import Points
from nnsim.stats.streams import Streams, fixed

log = logging.getLogger("nnsim")

_M = 27  # the least m for which the proof cuts the square 3 × 3, so empty boxes are common
_MOST_K, _MOST_OWN_M = 50, 1000
_ETA_SIDE, _REGION_SIDE = 48, 300
_TRIES = 64


def tables(cells: Sequence[RiskCell]) -> dict[str, pd.DataFrame]:
    try:
        return _tables(cells)
    except NnsimError as error:  # it was never promised so few points, or the whole square
        log.debug("left out the pictures, since on their training set and mesh %s", error)
        return {}


def _tables(cells: Sequence[RiskCell]) -> dict[str, pd.DataFrame]:
    square = [cell for cell in cells if cell.d == 2 and cell.splits == 1 and _k_of(cell) <= _MOST_K]
    square = [cell for cell in square if cell.eta.has_known_mean]
    square = [cell for cell in square if not _has_sizes(cell) or cell.m <= _MOST_OWN_M]
    if not square:
        return {}
    chosen = min(square, key=lambda cell: (not cell.bound_applies, cell.c == 0, cell.k or np.inf))
    m = chosen.m if _has_sizes(chosen) else max(_M, 4 * _k_of(chosen))
    cell = replace(
        chosen, m=m, engine="draw", train_error=False, measures=None, folds=None, given=()
    )
    streams, training, shown = _training_set(cell)
    problem = in_replicate(replace(cell.problem, task=cell.task), streams)
    half = _half_side(cell, training)
    labels = problem.source.labels(training).astype(int)
    points = pd.DataFrame(np.vstack([training.x, *shown.values()]), columns=["x1", "x2"]).assign(
        kind=["training"] * m + list(shown),
        label=pd.array([*labels, *[None] * len(shown)], dtype="Int64"),
        cells_per_side=boxes_per_side(2, m),
    )
    mesh = _mesh(half, _ETA_SIDE)
    mean = problem.eta.conditional_mean(mesh)
    truth = pd.DataFrame(mesh, columns=["x1", "x2"]).assign(
        value=mean if mean.ndim == 1 else mean.max(axis=1),
        likeliest=None if mean.ndim == 1 else mean.argmax(axis=1),
    )
    frames = {
        "picture_points": points,
        "picture_eta": truth,
        "picture_regions": _regions(cell, problem, streams, half),
    }
    identity = tidy.identities(DECLARATION, [cell])
    return {name: tidy.beside(identity, [len(frame)], frame) for name, frame in frames.items()}


def _has_sizes(cell: RiskCell) -> bool:
    """Whether its keys fit its own m alone."""
    return bool(cell.sources) or cell.design == "grid"


def _half_side(cell: RiskCell, training: Points) -> float:
    """Of a square that holds the training points, and most test points."""
    test = cell.task.test.marginal
    if all(marginal.on_cube(2) for marginal in (test, *cell.task.marginals)):
        return 1.0
    half = float(np.abs(training.x).max())
    if not cell.task.has_no_shift:
        half = max(half, float(np.quantile(np.abs(test.sample(fixed("picture"), 200, 2)), 0.95)))
    return 1.05 * half


def _k_of(cell: RiskCell) -> int:
    return cell.k or 1


def _training_set(cell: RiskCell) -> tuple[Streams, Points, dict[str, Floats]]:
    """The first replicate with an empty box, and a test point in each kind of box."""
    side, problem = (
        boxes_per_side(2, cell.m),
        replace(cell.problem, task=cell.task, given_test_points=1000),
    )
    for replicate in range(_TRIES if cell.bound_applies else 1):
        streams = Streams(cell.seed, replicate)
        training = TrainingSequence(streams, cell.training_marginal, 2).read(cell.m)
        test = PLAIN.place(problem, as_drawn(problem), streams).points.x
        test = test[np.abs(test).max(axis=1) < 0.9]  # clear of the frame
        occupied = np.isin(_box_numbers(test, side), _box_numbers(training.x, side))
        if cell.bound_applies and occupied.any() and not occupied.all():
            # Of the first few, the one farthest from the training set: its arrow shows best.
            clearance = np.linalg.norm(test[:, None] - training.x, axis=-1).min(axis=1)
            kinds = {"test_occupied": occupied, "test_empty": ~occupied}
            shown = {k: test[rows][clearance[rows][:8].argmax()] for k, rows in kinds.items()}
            return streams, training, shown
    return streams, training, {}


def _box_numbers(x: Floats, side: int) -> Ints:
    column, row = ((x + 1) * side / 2).astype(int).clip(0, side - 1).T
    return np.asarray(column * side + row)


def _mesh(half: float, side: int) -> Floats:
    """The centres of side × side pixels, row by row."""
    centres = half * (2 * np.arange(side) + 1 - side) / side
    return np.column_stack([np.tile(centres, side), np.repeat(centres, side)])


def _regions(cell: RiskCell, problem: Problem, streams: Streams, half: float) -> pd.DataFrame:
    """Each row of pixels, as runs of one prediction."""
    mesh, pixel = _mesh(half, _REGION_SIDE), half / _REGION_SIDE
    parts = np.array_split(mesh, 1 + cell.eta.class_count // 5)  # so that memory does not grow
    tests = (TestPoints.at(Points(x, np.zeros(len(x)))) for x in parts)
    samples = (sample_at(one, problem, streams) for one in tests)
    answers = (answer_at(problem, as_drawn(problem), one) for one in samples)
    votes = np.concatenate([np.asarray(one.predicted, int) for one in answers])
    starts = np.flatnonzero((np.diff(votes, prepend=-1) != 0) | (mesh[:, 0] == mesh[0, 0]))
    ends = np.append(starts[1:], len(mesh)) - 1
    return pd.DataFrame(
        {
            "x2": mesh[starts, 1],
            "x1_from": mesh[starts, 0] - pixel,
            "x1_to": mesh[ends, 0] + pixel,
            "prediction": votes[starts],
        }
    )
