"""A vote whose weights depend on rank alone, and so has a limit as m → ∞."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnsim.arrays import Floats
from nnsim.model.distributions.classes import TIE, TWO_CLASSES, Classes
from nnsim.model.rules import limits


def cover_hart_bound(bayes: float, classes: int) -> float:
    """The most that 1-NN's limit can be (Cover and Hart, 1967)."""
    return bayes * (2 - classes * bayes / (classes - 1))


@dataclass(frozen=True)
class Vote:
    """Of k independent labels. The class of most weight wins, and ties are split evenly."""

    k: int
    target: Classes = TWO_CLASSES
    rank_weights: tuple[float, ...] = ()  # of any sign, adding up to 1; none if they are equal
    factors: tuple[float, ...] = ()  # by which costs multiply each class's share; none if equal

    def __post_init__(self) -> None:
        if self.k == 1:
            object.__setattr__(self, "rank_weights", ())
        if self.k == 1 or len(set(self.factors)) == 1:
            object.__setattr__(self, "factors", ())

    @cached_property
    def weights(self) -> Floats:
        return np.array(self.rank_weights or np.full(self.k, 1 / self.k))

    @property
    def is_binomial(self) -> bool:
        """Whether it has two classes and equal weights, so that its chance is a binomial tail."""
        return self.target == TWO_CLASSES and not self.rank_weights

    @property
    def is_majority(self) -> bool:
        return self.is_binomial and not self.factors

    @cached_property
    def effective_k(self) -> float:
        """As many equal weights would give the vote the same variance."""
        return 1 / float(np.square(self.weights).sum()) if self.rank_weights else self.k

    @cached_property
    def labels_needed(self) -> int:
        """The fewest labels that can carry the vote, or tie it."""
        if not self.rank_weights:
            return (self.k + 1) // 2
        return int(np.argmax(np.sort(self.weights)[::-1].cumsum() >= 0.5 - TIE)) + 1

    @cached_property
    def copies_one_label(self) -> bool:
        """Whether it votes as 1-NN does in the limit. With a fair coin for ties, so does k = 2."""
        if self.factors:
            return False
        if not self.rank_weights:
            return self.k <= (2 if self.is_majority else 1)
        return bool(2 * self.weights.max() > np.abs(self.weights).sum())

    @property
    def has_exact_limit(self) -> bool:
        """Otherwise `limit_prediction` is an unbiased estimate, for only the first points."""
        is_plain = self.target == TWO_CLASSES and not self.factors
        return self.copies_one_label or self.is_binomial or is_plain

    @property
    def most_limit_points(self) -> float:
        """How many first points those are."""
        if self.has_exact_limit:
            return math.inf
        return limits.most_points(self.k, self.rank_weights, self._all_factors)

    def limit_prediction(self, mean: Floats) -> Floats:
        """The mean of its one-hot answer, when every label has this conditional mean."""
        if self.copies_one_label:
            return mean
        if self.is_majority:
            return limits.binomial_majority(self.k, mean)
        if self.is_binomial:
            return limits.binomial_vote(self.k, self.factors, mean)
        if self.has_exact_limit:
            return limits.of_two_classes(self.rank_weights, mean)
        chances = self.target.probabilities(mean)
        won = limits.of_many_classes(self.k, self.rank_weights, self._all_factors, chances)
        return self.target.from_probabilities(won)

    @property
    def _all_factors(self) -> tuple[float, ...]:
        return self.factors or (1.0,) * self.target.count

    def limit_bound(self, bayes: float) -> tuple[str, float] | None:
        """The most that the limit can be at this Bayes risk: as a formula, and as a number."""
        if self.copies_one_label:
            formula = "2R*(1 - R*)" if self.is_majority else "R*(2 - K R*/(K - 1))"
            return formula, cover_hart_bound(bayes, self.target.count)
        if self.is_majority:  # Theorem 5.6 of Devroye, Györfi and Lugosi (1996)
            return "R* + 1/sqrt(ke)", bayes + 1 / math.sqrt((2 * self.labels_needed - 1) * math.e)
        return None
