"""How points and their labels arise."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from nnsim.arrays import Floats, Ints, Labels
from nnsim.distributions.marginals import Marginal, Uniform
from nnsim.registry import Family
from nnsim.stats.streams import Streams


class Points(NamedTuple):
    """Each point has a uniform coin that decides its label, so one draw serves every source."""

    x: Floats
    coins: Floats

    def take(self, rows: Ints | slice) -> "Points":
        if isinstance(rows, slice):
            return Points(self.x[rows], self.coins[rows])
        return Points(self.x.take(rows, axis=0), self.coins.take(rows))

    def followed_by(self, other: "Points") -> "Points":
        return Points(np.concatenate([self.x, other.x]), np.concatenate([self.coins, other.coins]))

    def labels(self, chances: Floats) -> Labels:
        """What the coins give, from each point's chance of label 1, or of each of K labels."""
        if chances.ndim == 1:
            return self.coins < chances
        return np.asarray((self.coins[:, None] >= chances[:, :-1].cumsum(axis=1)).sum(axis=1))


@dataclass(frozen=True, kw_only=True)
class Source(Family):
    """All that is needed to train and test a rule. An `Eta` also knows each label's chance."""

    marginal: Marginal = field(default_factory=Uniform)

    @property
    def class_count(self) -> int:
        return 2

    def in_replicate(self, streams: Streams) -> Self:
        """The source as one replicate sees it, if it is itself drawn at random."""
        return self

    @abstractmethod
    def labels(self, points: Points) -> Labels:
        """The label of each point, decided by its place and its coin alone."""
