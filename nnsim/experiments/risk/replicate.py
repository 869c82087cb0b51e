"""One replicate: draw, predict, and reduce each cell to a row of numbers."""

import math
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.marginals import Product
from nnsim.experiments.risk.cell import RiskCell
from nnsim.learners.rule import Prediction
from nnsim.neighbors.sample import Points, Sample
from nnsim.stats.streams import Streams

T = TypeVar("T")


class Row(NamedTuple, Generic[T]):
    """Numbers of one replicate, or arrays of them over the replicates."""

    gap: T  # risk less its limit (less the Bayes risk, for a rule with no limit)
    plain_gap: T  # the same for just the drawn training set: no other views, no mirroring
    control: T  # the limit, as the test points alone would estimate it
    distance: T
    test_error: T
    train_error: T
    label_variance: T  # of test_error, given the points
    label_step: T  # the most that one label can move test_error
    stretch: T  # the most by which a test point's gap, or change in eta, exceeds c·distance
    reach: T  # the largest coordinate of a test point, where the marginal may leave the cube


def by_column(rows: Floats) -> Row[Floats]:
    return Row(*np.ascontiguousarray(rows.T))


def simulate(cells: Sequence[RiskCell], streams: Streams) -> Floats:
    first = cells[0]
    # The training error is measured on the first training points, as many as test points.
    probes = min(first.test_points, max(cell.m for cell in cells)) if first.train_error else 0
    sample = Sample.draw(streams, first.eta.marginal, first.d, first.test_points, probes)
    probed = sample.training().read(probes) if probes else None
    reach = 1.0 if isinstance(sample.marginal, Product) else np.abs(sample.test.x).max()
    rows = np.empty((len(cells), len(Row._fields)))
    for position, prediction in first.rule.predict(cells, sample):
        rows[position] = _score(cells[position], prediction, sample.test, probed, reach)
    return rows


def gap_terms(eta: Floats, chance: Floats, limit_chance: Floats) -> Floats:
    """Saying 1 instead of 0 costs 1 - 2·eta; for 1-NN this is (eta' - eta)(1 - 2·eta)."""
    return (chance - limit_chance) * (1 - 2 * eta)


def _score(
    cell: RiskCell, prediction: Prediction, test: Points, probed: Points | None, reach: float
) -> Row[float]:
    n, eta, limit = cell.test_points, prediction.eta[0], prediction.limit_chance[0]
    terms = gap_terms(prediction.eta, prediction.chance, prediction.limit_chance)
    distance = stretch = train_error = math.nan
    if prediction.distance is not None:
        distance = prediction.distance.sum() / n
        if cell.bound_applies:
            moved = np.maximum(terms, np.abs(prediction.chance - prediction.limit_chance))
            stretch = (moved.max(axis=0) - (cell.c or 0) * prediction.distance).max()
    if probed:
        x, coins = probed.take(slice(cell.m))
        train_error = np.count_nonzero(prediction.votes[n:] != (coins < cell.eta(x))) / len(x)
    return Row(
        gap=terms.sum() / terms.size,
        plain_gap=gap_terms(eta, prediction.plain_chance, limit).sum() / n,
        control=(eta + limit * (1 - 2 * eta)).sum() / n,
        distance=distance,
        test_error=np.count_nonzero(prediction.votes[:n] != (test.coins < eta)) / n,
        train_error=train_error,
        label_variance=((eta * (1 - eta)).sum() + prediction.label_variance) / n**2,
        label_step=max(prediction.label_step, 1) / n,
        stretch=stretch,
        reach=reach,
    )
