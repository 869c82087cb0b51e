"""What only the numerical methods ask of a marginal. A new one can leave all of it as it is."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

import numpy as np

from nnsim.arrays import Floats
from nnsim.model.distributions.quadrature import MOST_SOBOL_DIMENSIONS, sobol_sequence
from nnsim.stats.streams import fixed

if TYPE_CHECKING:
    from nnsim.model.distributions.marginals import Marginal


class Integration:
    """How to integrate over it, for a Bayes risk or a limit."""

    @property
    def _marginal(self) -> "Marginal":
        return cast("Marginal", self)

    def of_first(self, count: int) -> "Marginal":
        """A simpler marginal, if there is one, whose first coordinates have the same law."""
        return self._marginal

    def integration_points(self, d: int, batch: int) -> Callable[[int], Floats]:
        """A reader of quasi-Monte Carlo points if it can. They do not depend on the seed."""
        if d <= MOST_SOBOL_DIMENSIONS and (law := self._marginal.coordinate_law):
            sobol = sobol_sequence(d, batch)
            return lambda n: law.ppf(sobol(n))
        rng = fixed("limits", self, d, batch)
        return lambda n: self._marginal.sample(rng, n, d)

    def integration_weights(self, x: Floats) -> Floats:
        """The importance weights of those points."""
        return np.broadcast_to(1.0, len(x))

    @property
    def largest_weighted_risk(self) -> float:
        """Roughly, the most that one of them adds to a Bayes risk or a limit."""
        return 0.5

    def precise_ppf(self, u: Floats) -> Floats:
        """Of the `coordinate_law`, with all its digits, for quadrature."""
        law = self._marginal.coordinate_law
        assert law
        return law.ppf(u)

    @property
    def quadrature_error(self) -> float:
        """What those quantiles may still add to the error of an integral."""
        return 0.0


class Irregularities:
    """Tails, atoms and rounding, which an interval must allow for."""

    def has_mean(self, d: int) -> bool:
        """Without one, the mean distance to a neighbour is infinite."""
        return True

    def numerical_error(self, m: float) -> float:
        """The share of test points whose m training points are lost to rounding, or to a table."""
        return 0.0

    def tail_length(self, far: float, near: float) -> float:
        """At d = 1: the length between these two tail probabilities, both tails together."""
        return 0.0

    def atoms(self, d: int) -> float:
        """The number of places where a point can be, if they are equally likely and finite."""
        return math.inf

    def repeats(self, d: int) -> float:
        """The share of points that rounding puts on the very same spot."""
        return 0.0
