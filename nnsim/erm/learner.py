"""Exact ERM and the exact largest deviation, for any hypothesis class.

Give a point the sign 2y - 1. A hypothesis's error is that of predicting 0 everywhere, less its
*gain*: the signed mass of the region where it predicts 1. The gain is linear in a short array of
signed masses, so one search, `best`, finds the ERM from the sample's masses, the best in class
from the true ones, and the deviation from their difference. No hypothesis is ever listed.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from nnsim.arrays import Floats, Labels
from nnsim.model.distributions.distribution import IntegrableDistribution
from nnsim.registry import Family

MOST_MASSES = 1 << 24


class Fit(NamedTuple):
    train_error: float
    risk: float
    deviation: float


Hypothesis = TypeVar("Hypothesis")  # how a class names one of its members


@dataclass(frozen=True, kw_only=True)
class HypothesisClass(Family, Generic[Hypothesis]):
    size: float  # a whole number, or infinite

    @abstractmethod
    def count(self, d: int) -> float:
        """The number of hypotheses: an exact integer, or infinite."""

    @abstractmethod
    def mass_count(self, d: int) -> int:
        """The length of the arrays of signed masses."""

    @abstractmethod
    def sample_masses(self, x: Floats, signs: Floats) -> Floats:
        """The signed masses of the training points `x`, each of which weighs its sign."""

    @abstractmethod
    def true_masses(self, eta: IntegrableDistribution, d: int) -> Floats:
        """Their expected values, for one training point."""

    @abstractmethod
    def best(self, masses: Floats) -> Hypothesis:
        """The first hypothesis of greatest gain."""

    @abstractmethod
    def gain(self, masses: Floats, hypothesis: Hypothesis) -> float:
        """The signed mass of the region where it predicts 1."""

    @property
    def vc_dimension(self) -> int | None:
        """Given for infinite classes, where the bounds need it."""
        return None

    def refusal(self, eta: IntegrableDistribution, d: int) -> str | None:
        """Why this class cannot be measured exactly, if so."""
        if self.mass_count(d) > MOST_MASSES:
            return f"{self} at d = {d} has over {MOST_MASSES:,} bins, which is the limit"
        return None

    def best_in_class(self, eta: IntegrableDistribution, d: int) -> float:
        truth = _true_masses(self, eta, d)
        return max(error_of_zeros(eta, d) - self.gain(truth, self.best(truth)), 0.0)

    def fit(self, eta: IntegrableDistribution, x: Floats, labels: Labels) -> Fit:
        (m, d), ones = x.shape, np.count_nonzero(labels)
        seen, true, differences = self._learn(eta, x, 2.0 * labels - 1)
        zeros = error_of_zeros(eta, d)
        extremes = (self.gain(differences, self.best(s * differences)) for s in (1, -1))
        deviation = max(abs(ones / m - zeros - gain) for gain in extremes)
        return Fit((ones - seen) / m, max(zeros - true, 0.0), deviation)

    def _learn(
        self, eta: IntegrableDistribution, x: Floats, signs: Floats
    ) -> tuple[float, float, Floats]:
        """The ERM's gain in the sample and in truth, and the sample's masses less the true."""
        masses, truth = self.sample_masses(x, signs), _true_masses(self, eta, x.shape[1])
        choice = self.best(masses)
        return self.gain(masses, choice), self.gain(truth, choice), masses / len(x) - truth


@lru_cache(maxsize=4096)
def error_of_zeros(eta: IntegrableDistribution, d: int) -> float:
    return float(1 + eta.primitive(np.ones((1, eta.coordinates_read or d)))[0]) / 2


@lru_cache(maxsize=64)
def _true_masses(
    hypotheses: HypothesisClass[Hypothesis], eta: IntegrableDistribution, d: int
) -> Floats:
    return hypotheses.true_masses(eta, d)
