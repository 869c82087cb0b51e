"""The random points of one replicate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np

from nnsim.arrays import Floats
from nnsim.cost import block_size
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.marginals import Marginal
from nnsim.search.points import Points
from nnsim.stats.streams import Streams

_MOST_REMEMBERED = 1 << 18  # points, summed over the distributions

Evaluator = Callable[[Distribution, int], Floats]


def evaluator(x: Floats) -> Evaluator:
    """Remembers conditional means at these points, as (coordinate set, point).

    With i.i.d. coordinates, the points have the same law whichever coordinates eta reads. So one
    search gives several observations, from disjoint *coordinate sets*. Set 0 is eta's own.
    """

    @cache
    def in_sets(count: int, read: int) -> Floats:
        columns = np.ascontiguousarray(x[:, : count * read].T)
        return columns.reshape(count, read, -1).transpose(0, 2, 1)

    @lru_cache(maxsize=1 + _MOST_REMEMBERED // len(x))
    def means(eta: Distribution, sets: int) -> Floats:
        read = eta.coordinates_read
        return eta.conditional_mean(in_sets(sets, read) if read else x[None])

    return means


class TrainingSequence:
    """An endless sequence of training points; the training set of size m is its start."""

    def __init__(
        self, streams: Streams, marginal: Marginal, d: int, given: Points | None = None
    ) -> None:
        self._given, self._block, self.position = given, block_size(d), 0
        if not given:
            self._read = marginal.sequence(streams, d)

    def read(self, count: int) -> Points:
        self.position += count
        if self._given:
            return self._given.take(slice(self.position - count, self.position))
        return self._read(count)

    def blocks_until(self, m: int) -> Iterator[Points]:
        while self.position < m:
            yield self.read(min(self._block, m - self.position))


@dataclass(frozen=True)
class Sample:
    """One replicate: its test points, and the means to read its training sequence."""

    streams: Streams
    marginal: Marginal
    test: Points
    training_queries: int = 0  # training points that are classified too, for the training error
    given: Points | None = None  # the training points, if they are a part or a fold of another's
    only_predictions: bool = False  # whether nothing but the predictions will be read
    wants_shares: bool = False  # whether a whole-set rule is to give its vote shares too

    @property
    def d(self) -> int:
        return int(self.test.x.shape[1])

    @cached_property
    def test_means(self) -> Evaluator:
        return evaluator(self.test.x)

    def truth(self, eta: Distribution) -> Floats:
        """The conditional means at the test points. Where they are unknown, the labels stand in."""
        if eta.has_known_mean:
            return eta.conditional_mean(self.test.x)
        return eta.label_means(self.test)

    def training(self) -> TrainingSequence:
        return TrainingSequence(self.streams, self.marginal, self.d, self.given)

    @cached_property
    def queries(self) -> Floats:
        """The points to classify: the test points, followed by the training queries."""
        if not self.training_queries:
            return self.test.x
        return np.concatenate([self.test.x, self.training().read(self.training_queries).x])

    def queries_at(self, m: int) -> int:
        """How many of the queries count at m: a training query must be in the training set."""
        return len(self.test.x) + min(m, self.training_queries)
