"""Exact ERM and the exact largest deviation, for any hypothesis class.

Give a point the sign 2y - 1. A hypothesis's error is that of predicting 0 everywhere, less its
*gain*: the signed mass of the region where it predicts 1. The gain is linear in a short array of
signed masses, so one search, `best`, finds the ERM from the sample's masses, the best in class
from the true ones, and the deviation from their difference. No hypothesis is ever listed.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from nnsim.arrays import Bools, Floats
from nnsim.distributions.eta import Eta
from nnsim.registry import Family

MOST_MASSES = 1 << 24


class Fit(NamedTuple):
    train_error: float
    risk: float
    deviation: float


@dataclass(frozen=True, kw_only=True)
class HypothesisClass(Family):
    size: float  # a whole number, or infinite

    def count(self, d: int) -> float:
        """The number of hypotheses: an exact integer, or infinite."""
        raise NotImplementedError

    @property
    def vc_dimension(self) -> int | None:
        """Given for infinite classes, where the bounds need it."""
        return None

    def mass_count(self, d: int) -> int:
        raise NotImplementedError

    def sample_masses(self, x: Floats, signs: Floats) -> Floats:
        raise NotImplementedError

    def true_masses(self, eta: Eta, d: int) -> Floats:
        raise NotImplementedError

    def best(self, masses: Floats) -> Any:
        """The first hypothesis of greatest gain."""
        raise NotImplementedError

    def gain(self, masses: Floats, hypothesis: Any) -> float:
        raise NotImplementedError

    def refusal(self, eta: Eta, d: int) -> str | None:
        """Why errors cannot be computed exactly for this eta, if so."""
        if self.mass_count(d) > MOST_MASSES:
            return f"{self} at d = {d} has over {MOST_MASSES:,} cells, which is the limit"
        try:
            error_of_zeros(eta, d)
        except NotImplementedError as reason:
            return f"erm needs exact true errors, and for {eta} at d = {d} {reason}"
        return None

    def best_in_class(self, eta: Eta, d: int) -> float:
        truth = _true_masses(self, eta, d)
        return max(error_of_zeros(eta, d) - self.gain(truth, self.best(truth)), 0.0)

    def fit(self, eta: Eta, x: Floats, labels: Bools) -> Fit:
        (m, d), ones = x.shape, np.count_nonzero(labels)
        seen, true, differences = self._learn(eta, x, 2.0 * labels - 1)
        zeros = error_of_zeros(eta, d)
        extremes = (self.gain(differences, self.best(s * differences)) for s in (1, -1))
        deviation = max(abs(ones / m - zeros - gain) for gain in extremes)
        return Fit((ones - seen) / m, max(zeros - true, 0.0), deviation)

    def _learn(self, eta: Eta, x: Floats, signs: Floats) -> tuple[float, float, Floats]:
        """The ERM's gain in the sample and in truth, and the sample's masses less the true."""
        masses, truth = self.sample_masses(x, signs), _true_masses(self, eta, x.shape[1])
        choice = self.best(masses)
        return self.gain(masses, choice), self.gain(truth, choice), masses / len(x) - truth


@lru_cache(maxsize=4096)
def error_of_zeros(eta: Eta, d: int) -> float:
    return float(1 + eta.primitive(np.ones((1, eta.width or d)))[0]) / 2


@lru_cache(maxsize=64)
def _true_masses(hypotheses: HypothesisClass, eta: Eta, d: int) -> Floats:
    return hypotheses.true_masses(eta, d)
