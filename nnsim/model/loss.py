"""What a wrong answer costs. The Bayes risk and the decision boundary follow from it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from nnsim.arrays import Bools, Floats
from nnsim.model.distributions.classes import Classes
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.surfaces import Surface, where_tied, where_zero


@dataclass(frozen=True)
class Loss:
    def boundary(self, population: Distribution) -> Surface | None:
        """Where the best answer jumps."""
        return None


class Squared(Loss):
    """The squared difference between a numeric answer and Y."""


class ClassLoss(Loss, ABC):
    """A further loss for classes defines only `expected`, which must stay within [0, 1]."""

    @abstractmethod
    def expected(self, probabilities: Floats) -> Floats:
        """The expected loss of each answer, if the classes have these chances on a last axis."""

    def scores(self, shares: Floats) -> Floats:
        """A rule gives the answer with the highest. It takes its vote shares for chances."""
        return -self.expected(shares)

    def regrets(self, probabilities: Floats) -> Floats:
        """Each answer's expected loss less the best one's."""
        scores = self.scores(probabilities)
        return np.asarray(scores.max(axis=-1, keepdims=True) - scores)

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

    def scores(self, shares: Floats) -> Floats:
        return shares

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


ZERO_ONE, SQUARED = ZeroOne(), Squared()
