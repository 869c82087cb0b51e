"""What every classification rule provides."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from nnsim.arrays import Bools, Floats
from nnsim.distributions.eta import Eta
from nnsim.neighbors.metrics import Metric
from nnsim.neighbors.sample import Sample
from nnsim.registry import Family


class Problem(Protocol):
    """What a rule needs to know of a cell."""

    @property
    def eta(self) -> Eta: ...
    @property
    def rule(self) -> "Rule": ...
    @property
    def d(self) -> int: ...
    @property
    def m(self) -> int: ...
    @property
    def engine(self) -> str: ...


class Prediction(NamedTuple):
    """One rule's answers at the queries. A chance is P(the rule says 1), given the points."""

    votes: Bools  # with drawn training labels, at the test points and then the probes
    eta: Floats  # (view, test point)
    chance: Floats  # (view, test point), with as much noise averaged away as the rule allows
    limit_chance: Floats  # (view, test point) as m → ∞, or else the Bayes rule's
    plain_chance: Floats  # (test point), of exactly the training set behind `votes`
    distance: Floats | None = None  # (test point), to the first neighbour
    label_variance: float = 0.0  # what the labels that were averaged away add to the mistakes
    label_step: float = 0.0  # the most mistakes that one such label decides


class Cost(NamedTuple):
    """Of one replicate, roughly."""

    seconds: float
    memory: float


@dataclass(frozen=True, kw_only=True)
class Rule(Family):
    def k_at(self, m: int) -> int | None:
        """The number of neighbours that vote, for a rule that has one."""
        return None

    @property
    def norm(self) -> Metric | None:
        return None

    def sharing(self, problem: Problem) -> Hashable:
        """Problems on one sample with equal keys are cheaper together than apart."""
        return self

    def predict(
        self, problems: Sequence[Problem], sample: Sample
    ) -> Iterator[tuple[int, Prediction]]:
        """Each problem's position and prediction, which does not depend on the other problems."""
        raise NotImplementedError

    def cost(self, problems: Sequence[Problem], queries: int) -> Cost:
        raise NotImplementedError


def decide(scores: Floats, sample: Sample) -> Bools:
    """The sign of each score, with a fair coin for 0."""
    votes, tied = scores > 0, scores == 0
    if tied.any():
        votes |= tied & (sample.streams.of("ties").random(len(scores)) < 0.5)
    return votes


def against_bayes(votes: Bools, eta: Floats, distance: Floats | None = None) -> Prediction:
    """For a rule with no known limit: only the test labels are averaged away."""
    chance = votes[: len(eta)].astype(float)
    return Prediction(
        votes, eta[None], chance[None], np.sign(eta[None] - 0.5).clip(0), chance, distance
    )
