"""One replicate: draw, predict, and reduce each cell to a row of numbers."""

import math
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from nnsim.arrays import Bools, Floats
from nnsim.distributions.source import Points, Source
from nnsim.estimators import direct
from nnsim.estimators.protocol import Observation, Terms, gap_terms
from nnsim.experiments.risk.cell import RiskCell
from nnsim.neighbors.sample import Sample
from nnsim.stats.streams import Streams

T = TypeVar("T")


class Row(NamedTuple, Generic[T]):
    """Numbers of one replicate, or arrays of them over the replicates. It starts with `Terms`."""

    gap: T  # risk less its limit (less the Bayes risk, for a rule with no limit)
    mean_size: T  # of the terms that `gap` is the mean of
    root_mean_square: T
    witness_gap: T  # from the engine's plain test points, even if `gap` is the direct estimator's
    plain_gap: T  # the same in view 0 alone, which is the one that `test_error` counts
    control: T  # the limit, as the test points alone would estimate it
    distance: T
    test_error: T
    train_error: T
    label_variance: T  # of test_error, given the points
    label_step: T  # the most that one label can move test_error
    lipschitz_excess: T  # the most by which a gap or a change in eta exceeds c·distance
    largest_coordinate: T  # of a test point, where the marginal may leave the cube


def by_column(rows: Floats) -> Row[Floats]:
    return Row(*np.ascontiguousarray(rows.T))


def simulate(cells: Sequence[RiskCell], streams: Streams) -> Floats:
    first, marginal = cells[0], cells[0].eta.marginal
    # The training error is measured on the first training points, as many as test points.
    retested = min(first.test_points, max(cell.m for cell in cells)) if first.train_error else 0
    sample = Sample.draw(streams, marginal, first.d, first.test_points, retested)
    training = sample.training().read(retested) if retested else None
    largest = 1.0 if marginal.coordinate_law else np.abs(sample.test.x).max()
    rows = np.empty((len(cells), len(Row._fields)))
    problems = [cell.problem.in_replicate(streams) for cell in cells]
    for position, seen in first.estimator.observe(problems, sample):
        rows[position] = _row(
            cells[position], problems[position].eta, seen, sample.test, training, largest
        )
    for position, terms in direct.measure(problems, streams):
        rows[position, : len(terms)] = terms
    return rows


def _row(
    cell: RiskCell,
    source: Source,
    seen: Observation,
    test: Points,
    training: Points | None,
    largest_coordinate: float,
) -> Row[float]:
    n, eta, limit = cell.test_points, seen.eta[0], seen.limit_chance[0]
    terms = gap_terms(seen.eta, seen.chance, seen.limit_chance)
    distance = lipschitz_excess = train_error = math.nan
    if seen.distance is not None:
        distance = seen.distance.sum() / n
        if cell.bound_applies:
            moved = np.maximum(terms, np.abs(seen.chance - seen.limit_chance))
            lipschitz_excess = (moved.max(axis=0) - (cell.c or 0) * seen.distance).max()
    if training:
        labels = source.labels(training.take(slice(cell.m)))
        train_error = _share(seen.votes[n:] != labels)
    witness = Terms.of(terms)
    return Row(
        gap=witness.mean,
        mean_size=witness.mean_size,
        root_mean_square=witness.root_mean_square,
        witness_gap=witness.mean,
        plain_gap=terms[0].sum() / n,
        control=(eta + limit * (1 - 2 * eta)).sum() / n,
        distance=distance,
        test_error=_share(seen.votes[:n] != test.labels(eta)),
        train_error=train_error,
        label_variance=((eta * (1 - eta)).sum() + seen.label_variance) / n**2,
        label_step=max(seen.label_step, 1) / n,
        lipschitz_excess=lipschitz_excess,
        largest_coordinate=largest_coordinate,
    )


def _share(mistakes: Bools) -> float:
    return int(np.count_nonzero(mistakes)) / len(mistakes)
