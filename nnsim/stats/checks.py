"""Checks that a correct run fails with probability at most 1e-10 each, at any sample size."""

import bisect
import math
from typing import NamedTuple

from scipy import special

from nnsim.arrays import Floats
from nnsim.stats.intervals import mean_of, student

LEVEL = 1e-10
ROUNDING = 1e-12
# For a mean of 16 Sobol batches, Student's t passes this many errors with probability LEVEL.
SOBOL_ERRORS = 16
_LARGEST_WEIGHT = 30  # that is at all common
_LOG_ODDS = math.log(2 / LEVEL)


class Check(NamedTuple):
    """The claim value ≤ limit, given `allowance` for sampling and rounding."""

    name: str
    claim: str
    value: float
    limit: float
    allowance: float = ROUNDING

    @property
    def passed(self) -> bool:
        return bool(self.value <= self.limit + self.allowance)

    def columns(self) -> dict[str, object]:
        message = self.claim
        if not self.passed:
            message = (
                f"expected {self.claim}, but {self.value:.6g} exceeds {self.limit:.6g} "
                f"by more than {self.allowance:.2g}"
            )
        numbers = {"value": self.value, "limit": self.limit, "allowance": self.allowance}
        return {"check": self.name, **numbers, "passed": self.passed, "message": message}


def hoeffding(span: float, count: int) -> float:
    """How far a mean of `count` independent terms, each in a range of `span`, may stray."""
    return span * math.sqrt(_LOG_ODDS / (2 * count)) + ROUNDING


def bernstein(variance: float, largest: float) -> float:
    """The same for a martingale with this total variance and largest step (Freedman, 1975)."""
    linear = largest * _LOG_ODDS / 3
    return linear + math.sqrt(linear**2 + 2 * variance * _LOG_ODDS) + ROUNDING


def weighted_event(term: float, points: int) -> float:
    """Bernstein's term for large importance weights that so many points may have missed."""
    return bernstein(0, _LARGEST_WEIGHT * term / points)


def weights_average_1(means: Floats, points: int) -> Check:
    """From each replicate's mean importance weight, over so many points. Its level is nominal."""
    total = mean_of(means)
    allowance = student(len(means), LEVEL / 2) * total.se + weighted_event(1, points * len(means))
    claim = "the importance weights to average 1"
    return Check("weights_agree", claim, abs(total.value - 1), 0.0, allowance)


def binomial(probability: float, trials: int) -> float:
    """How far a share of independent trials may exceed the probability."""
    most = bisect.bisect(
        range(trials),
        False,
        key=lambda count: bool(special.bdtrc(count, trials, probability) <= LEVEL),
    )
    return max(most / trials - probability, 0) + ROUNDING
