"""The points of one replicate, and what an engine finds among them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats, Ints
from nnsim.distributions.marginals import Marginal
from nnsim.stats.streams import Streams


class Points(NamedTuple):
    """Each point has a uniform coin. Its label is coin < eta(x), so one draw serves every eta."""

    x: Floats
    coins: Floats

    def take(self, rows: Ints | slice) -> "Points":
        if isinstance(rows, slice):
            return Points(self.x[rows], self.coins[rows])
        return Points(self.x.take(rows, axis=0), self.coins.take(rows))

    def then(self, other: "Points") -> "Points":
        return Points(np.concatenate([self.x, other.x]), np.concatenate([self.coins, other.coins]))


class Neighbors(NamedTuple):
    points: Points  # the training points that are some query's neighbour
    rows: Ints  # (queries, k), of `points`
    distance: Floats  # to each query's first neighbour
    mirrored: Floats | None = None  # `points` reflected through their query, if as likely


def block_size(d: int) -> int:
    """Training points in memory at once: few enough to stay in the processor's cache."""
    return max(256, min(1 << 17, (1 << 19) // d))


class TrainingSequence:
    """An endless sequence of training points; the training set of size m is its start."""

    def __init__(self, streams: Streams, marginal: Marginal, d: int) -> None:
        self._read = marginal.reader(streams.of("training points", marginal, d), d)
        self._coins = streams.of("training labels", marginal, d)
        self._block = block_size(d)
        self.position = 0

    def read(self, count: int) -> Points:
        self.position += count
        return Points(self._read(count), self._coins.random(count))

    def blocks_until(self, m: int) -> Iterator[Points]:
        while self.position < m:
            yield self.read(min(self._block, m - self.position))


@dataclass(frozen=True)
class Sample:
    """One replicate: its test points, and the means to read its training sequence."""

    streams: Streams
    marginal: Marginal
    test: Points
    probes: int = 0  # how many training points to classify as well, for the training error

    @classmethod
    def draw(cls, streams: Streams, marginal: Marginal, d: int, n: int, probes: int) -> "Sample":
        rng = streams.of("test points", marginal, d)
        coins = rng.random(n)
        return cls(streams, marginal, Points(marginal.sample(rng, n, d), coins), probes)

    @property
    def d(self) -> int:
        return int(self.test.x.shape[1])

    def training(self) -> TrainingSequence:
        return TrainingSequence(self.streams, self.marginal, self.d)

    def queries(self) -> Points:
        """The test points, followed by the probes."""
        return self.test.then(self.training().read(self.probes)) if self.probes else self.test

    def queries_at(self, m: int) -> int:
        """How many of the queries count at m: a probe must be in the training set."""
        return len(self.test.x) + min(m, self.probes)
