"""The two optional parts of a distribution: its geometry, and what theory says of it.

A family derives from either, and overrides what it knows. Each default says that nothing is known.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, cast

import numpy as np

from nnsim.arrays import Floats
from nnsim.model.distributions.anchored import AnchoredPoints, SingularPoint
from nnsim.model.distributions.quadrature import Nodes, line
from nnsim.model.distributions.surfaces import Surface, plane_at

if TYPE_CHECKING:
    from nnsim.model.distributions.distribution import Distribution

MOST_KINKS = 4000

Bounds = Callable[[Floats, Floats], tuple[Floats, Floats]]  # from boxes' lowest and highest corners


class _Part:
    @property
    def _population(self) -> "Distribution":
        return cast("Distribution", self)


class Geometry(_Part):
    """Where eta is steep, bends or jumps. Importance sampling and the intervals use it."""

    piecewise_linear: ClassVar[bool] = False  # between its singular points

    def steepest_slope(self, d: int) -> float | None:
        """Roughly, and None if eta may jump. It proves no bound."""
        return self._population.lipschitz

    def narrow_slope(self, d: int) -> float:
        """That of a smooth feature which is too narrow for random points to find; else 0."""
        return 0.0

    def largest_change(self, d: int) -> float:
        """Roughly, of eta between two points. For two classes it is also at least |2·eta - 1|."""
        return 1.0

    @property
    def bounds_over_boxes(self) -> Bounds | None:
        return None

    def singular_points(self, d: int) -> tuple[SingularPoint, ...] | None:
        """Every place, on each axis that eta reads, where the gap gathers as m grows."""
        return None

    def surfaces(self, d: int) -> tuple[Surface, ...] | None:
        """All those on which eta has a kink or a jump; None if they are unknown."""
        if (points := self.singular_points(d)) is None:
            return None
        places = [point.place for point in points if not point.width and abs(point.place) < 1]
        axes = range(self._population.coordinates_read or d)
        return tuple(plane_at(axis, place) for axis in axes for place in places)

    def both_probabilities(self, places: AnchoredPoints) -> tuple[Floats, Floats]:
        """eta and 1 - eta. A family with singular points keeps all the digits of both."""
        eta = self._population.conditional_mean(places.x)
        return eta, 1 - eta

    def mean_change(self, places: AnchoredPoints, step: Floats, sign_bias: Floats) -> Floats | None:
        """E eta(x ± step) - eta(x), with all its digits however small it is.

        Each coordinate's sign is independent, with the mean `sign_bias`. A family with singular
        points gives this, unless plain differences are exact for it.
        """
        return None


class Theory(_Part):
    """Closed forms and quadrature for the Bayes risk and the limit, and known rates."""

    refines_exact_risks: ClassVar[bool] = False  # whether sampled ones follow the run's error
    nodes_need_the_cube: ClassVar[bool] = True  # whether `nodes` assumes a marginal within it

    def closed_form(self) -> tuple[float, float] | None:
        """The Bayes risk and the 1-NN limit under the uniform marginal, where they are simple."""
        return None

    def kinks(self) -> Floats | None:
        """Every x1 where eta bends, turns steep or crosses 1/2; None if unknown or too many."""
        return None

    def nodes(self, d: int) -> Nodes | None:
        """Quadrature nodes for eta(X), up to swapping eta for 1 - eta; None to sample instead."""
        eta, kinks = self._population, self.kinks()
        if (eta.coordinates_read or d) > 1 or kinks is None or not eta.marginal.coordinate_law:
            return None
        x = line(eta.marginal.coordinate_law, np.clip(kinks, -1, 1))
        return Nodes(eta.conditional_mean(x.values[:, None]), x.weights)

    def with_random_class_sizes(self) -> "Distribution":
        """It has the same Bayes risk and limit."""
        return self._population

    def gap_order(self, d: int, labels_needed: int) -> float | None:
        """The power of the neighbours' distance with which the gap shrinks, if that is known.

        It is for the uniform marginal or the family's own, and a vote won by this many labels.
        """
        return None

    def lower_bound(self, d: int, m: int) -> float | None:
        """The least expected risk that any rule can have, if that is above the Bayes risk."""
        return None


class NothingKnown(Geometry, Theory):
    """The defaults, for a distribution that derives from neither part."""

    def __init__(self, population: "Distribution") -> None:
        self._of = population

    @property
    def _population(self) -> "Distribution":
        return self._of
