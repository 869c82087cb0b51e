"""What a wrong answer costs. The Bayes risk and the decision boundary follow from it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from nnsim.arrays import Bools, Floats
from nnsim.model.distributions.classes import TIE, Classes
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.surfaces import Surface, where_tied, where_zero

_PAST_A_TIE = 100 * TIE  # a share that equals a threshold does not exceed it


@dataclass(frozen=True)
class Loss:
    def boundary(self, population: Distribution) -> Surface | None:
        """Where the best answer jumps."""
        return None


class Squared(Loss):
    """The squared difference between a numeric answer and Y."""


class ClassLoss(Loss, ABC):
    """A further loss for classes defines only `expected`, which must stay within [0, `largest`]."""

    @abstractmethod
    def expected(self, probabilities: Floats) -> Floats:
        """The expected loss of each answer, if the classes have these chances on a last axis."""

    @property
    def largest(self) -> float:
        return 1.0

    def gains(self, probabilities: Floats) -> Floats:
        """Minus `expected`, plus anything that is the same for every answer."""
        return -self.expected(probabilities)

    def scores(self, shares: Floats) -> Floats:
        """A rule gives the answer with the highest. It takes its vote shares for chances."""
        return self.gains(shares)

    def vote_factors(self, classes: int) -> tuple[float, ...] | None:
        """Given if each score is a class's share times its factor. A vote then has a limit."""
        return None

    def regrets(self, probabilities: Floats) -> Floats:
        """Each answer's expected loss less the best one's."""
        gains = self.gains(probabilities)
        return np.asarray(gains.max(axis=-1, keepdims=True) - gains)

    def margin(self, target: Classes, mean: Floats) -> Floats:
        """The most by which the answer can change the risk."""
        return np.asarray(np.ptp(self.gains(target.probabilities(mean)), axis=-1))

    def risk_change(self, target: Classes, mean: Floats, change: Floats) -> Floats:
        """What a change in the mean of the one-hot answer adds to the risk."""
        gains = self.gains(target.probabilities(mean))
        return np.asarray(-np.einsum("...j,...j", gains, target.probabilities(change, total=0)))

    def bayes_risk(self, target: Classes, mean: Floats) -> Floats:
        return np.asarray(self.expected(target.probabilities(mean)).min(axis=-1))

    def risk(self, target: Classes, mean: Floats, predicted: Floats) -> Floats:
        """`predicted` is the mean of an independent one-hot answer."""
        expected = self.expected(target.probabilities(mean))
        return np.asarray(np.einsum("...j,...j", expected, target.probabilities(predicted)))

    def boundary(self, population: Distribution) -> Surface:
        probabilities = population.target.probabilities
        return where_tied(lambda x: self.scores(probabilities(population.conditional_mean(x))))


class ZeroOne(ClassLoss):
    """1 for a mistake. All but `expected` are quicker or more precise ways to the same numbers."""

    def expected(self, probabilities: Floats) -> Floats:
        return 1 - probabilities

    def gains(self, probabilities: Floats) -> Floats:
        return probabilities

    def vote_factors(self, classes: int) -> tuple[float, ...]:
        return (1.0,) * classes

    def margin(self, target: Classes, mean: Floats) -> Floats:
        return target.margin(mean)

    def risk_change(self, target: Classes, mean: Floats, change: Floats) -> Floats:
        return target.risk_change(mean, change)

    def bayes_risk(self, target: Classes, mean: Floats) -> Floats:
        return target.bayes_risk(mean)

    def risk(self, target: Classes, mean: Floats, predicted: Floats) -> Floats:
        return target.risk(mean, predicted)

    def boundary(self, population: Distribution) -> Surface:
        if population.target.axis:
            return super().boundary(population)
        surface = where_zero(lambda x: 2 * population.conditional_mean(x) - 1)
        if not (bounds := population.geometry.bounds_over_boxes):
            return surface

        def may_cross(low: Floats, high: Floats) -> Bools:
            least, most = bounds(low, high)
            return (least <= 0.5) & (most > 0.5)

        return surface._replace(may_cross=may_cross)


@dataclass(frozen=True)
class Costs(ClassLoss):
    """A mistake costs what its true class does. A rule may have a threshold of its own."""

    costs: tuple[float, ...]
    threshold: float | None = None  # that the share of class 1 must exceed
    relative_error: float = 0.0  # of the costs, where they come from priors that were sampled

    @property
    def largest(self) -> float:
        return max(self.costs)

    def gains(self, probabilities: Floats) -> Floats:
        return probabilities * self.costs

    def expected(self, probabilities: Floats) -> Floats:
        others = np.array(self.costs)[:, None] * (1 - np.eye(len(self.costs)))
        return np.asarray(np.einsum("...j,ja->...a", probabilities, others))

    def vote_factors(self, classes: int) -> tuple[float, ...]:
        """They average 1, so that a lead has about its usual size."""
        if self.threshold is None:
            return tuple(classes * cost / sum(self.costs) for cost in self.costs)
        threshold = self.threshold + _PAST_A_TIE
        return 2 * threshold, 2 * (1 - threshold)

    def scores(self, shares: Floats) -> Floats:
        return shares * self.vote_factors(len(self.costs))


ZERO_ONE, SQUARED = ZeroOne(), Squared()
