"""What an estimator is asked, and what it answers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nnsim.arrays import Bools, Floats
from nnsim.cost import Cost
from nnsim.distributions.eta import Eta
from nnsim.learners.rule import Rule
from nnsim.neighbors.engines import Engine
from nnsim.neighbors.sample import Sample
from nnsim.stats.streams import Streams


class Problem(NamedTuple):
    """One cell, as an estimator sees it."""

    eta: Eta
    rule: Rule
    d: int
    m: int
    engine: Engine
    test_points: int
    direct_points: int = 0  # further test points for the direct estimator, if it gives the gap

    def in_replicate(self, streams: Streams) -> "Problem":
        eta = self.eta.in_replicate(streams)
        return self if eta is self.eta else self._replace(eta=eta)


class Terms(NamedTuple):
    """What one replicate's test points add to the gap. The two sizes show if few of them matter."""

    mean: float
    mean_size: float
    root_mean_square: float

    @classmethod
    def of(cls, terms: Floats) -> "Terms":
        sizes = np.abs(terms)
        mean_size = float(sizes.sum()) / terms.size
        if mean_size:
            sizes /= mean_size  # squares of the terms themselves could underflow
        root_mean_square = mean_size * math.sqrt(np.square(sizes, out=sizes).sum() / terms.size)
        return cls(float(terms.sum()) / terms.size, mean_size, root_mean_square)


class Observation(NamedTuple):
    """One rule at one sample's queries. A chance is P(the rule says 1), given the points.

    `votes` are those of view 0.
    """

    votes: Bools  # with drawn training labels, at the test points and then the training queries
    eta: Floats  # (view, test point)
    chance: Floats  # (view, test point), with as much noise averaged away as the rule allows
    limit_chance: Floats  # (view, test point) as m → ∞, or else the Bayes rule's
    distance: Floats | None = None  # (test point), to the first neighbour
    label_variance: float = 0.0  # what the labels that were averaged away add to the mistakes
    label_step: float = 0.0  # the most mistakes that one such label decides


class Estimator(ABC):
    @abstractmethod
    def shared_draws_key(self, problem: Problem) -> Hashable:
        """Problems on one sample with equal keys are cheaper together than apart."""

    @abstractmethod
    def observe(
        self, problems: Sequence[Problem], sample: Sample
    ) -> Iterator[tuple[int, Observation]]:
        """Each problem's position and observation, which does not depend on the other problems."""

    @abstractmethod
    def cost(self, problems: Sequence[Problem], queries: int) -> Cost:
        """Of one call of `observe` with this many queries."""


def votes_from(scores: Floats, sample: Sample) -> Bools:
    """The sign of each score, with a fair coin for 0."""
    votes, tied = scores > 0, scores == 0
    if tied.any():
        votes |= tied & (sample.streams.of("ties").random(len(scores)) < 0.5)
    return votes


def with_drawn_labels(
    votes: Bools, eta: Floats, limit_chance: Floats, distance: Floats | None
) -> Observation:
    """Where only the test points' own labels are averaged away."""
    chance = votes[: len(eta)].astype(float)
    return Observation(votes, eta[None], chance[None], limit_chance[None], distance)


def bayes_chance(eta: Floats) -> Floats:
    return np.asarray(eta > 0.5, float)


def gap_terms(eta: Floats, chance: Floats, limit_chance: Floats) -> Floats:
    """Saying 1 instead of 0 costs 1 - 2·eta; for 1-NN this is (eta' - eta)(1 - 2·eta)."""
    return (chance - limit_chance) * (1 - 2 * eta)
