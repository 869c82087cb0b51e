"""Neighbours that are actual points, whether they were searched for or sampled."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats
from nnsim.estimation.stages import Found
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.sample import Evaluator, Sample, evaluator
from nnsim.search.search import Nearest, narrow

_NUMBERS_AT_ONCE = 1 << 15  # few enough to stay in the processor's cache


class ConditionalMeans(NamedTuple):
    """Of some test points and their neighbours. With K classes, each has one more axis."""

    at_test_point: Floats  # (coordinate set, test point)
    complement: Floats  # 1 less that, with all its digits
    changes: Floats  # (coordinate set, rank, test point): a neighbour's less its test point's


class Neighbors(Found):
    """The k nearest training points of some queries. They serve every eta and rule."""

    def __init__(self, sample: Sample, x: Floats, search: Nearest | None = None) -> None:
        self.sample, self.x = sample, x
        # Neither refers back to this, so that a batch is freed as soon as it is done with.
        self._whole: Neighbors | None = None  # from which it was cut, to fewer queries or ranks
        self._shared: dict[tuple[object, ...], Floats] = {}
        if search:
            self.search, self.distances = search, search.distances  # by (query, rank)
            if least := sample.marginal.zero_distance:
                self.distances = np.where(search.distances < least, 0, search.distances)
            self.nearest = self.distances[:, 0]

    @classmethod
    def by_source(cls, sample: Sample, x: Floats, search: Nearest) -> "Neighbors":
        """They come source by source, and not nearest first."""
        found = cls(sample, x, search)
        found.nearest = found.distances.min(axis=1)
        return found

    def first(self, queries: int, k: int) -> "Neighbors":
        """Exactly what a search for only the first queries and the first k would have found."""
        cut = Neighbors(self.sample, self.x[:queries], narrow(self.search, queries, k))
        cut._whole = self
        return cut

    def shared(self, function: Callable[..., Floats], *arguments: object) -> Floats:
        """function(neighbours, *arguments) by (..., query, rank), computed once for every k."""
        (queries, k), whole, key = self.distances.shape, self._whole or self, (function, *arguments)
        if key not in whole._shared:
            whole._shared[key] = function(whole, *arguments)
        return np.ascontiguousarray(whole._shared[key][..., :queries, :k])

    @cached_property
    def _evaluate(self) -> Evaluator:
        return evaluator(self.search.points.x)

    def point_means(self, eta: Distribution, sets: int) -> Floats:
        """Of the true labels of the points that `search` lists, by (coordinate set, point)."""
        if eta.marginal.fixed_size:  # then a point's place need not decide its label's law
            return eta.label_means(self.search.points)[None]
        return self._evaluate(eta, sets)

    def conditional_means(self, eta: Distribution, sets: int) -> Iterator[ConditionalMeans]:
        """For consecutive blocks of test points, in this many coordinate sets."""
        own, of_points = (
            self.sample.test_means(eta, sets)[:, self.rows],
            self.point_means(eta, sets),
        )
        count, rows = own.shape[1], self.search.rows
        at_once = max(_NUMBERS_AT_ONCE * count // (own.size * rows.shape[1]), 64)
        for start in range(0, count, at_once):
            block = slice(start, min(start + at_once, count))
            changes = np.take(of_points, rows[block].T, axis=1)
            changes -= own[:, None, block]
            yield ConditionalMeans(own[:, block], 1 - own[:, block], changes)


def for_each_k(found: Neighbors, ks: dict[int, int], queries: int) -> Iterator[tuple[int, Found]]:
    """Each position of `ks`, with as many of these neighbours as its k."""
    for k in dict.fromkeys(ks.values()):
        cut = found if found.distances.shape == (queries, k) else found.first(queries, k)
        yield from ((position, cut) for position, own in ks.items() if own == k)
