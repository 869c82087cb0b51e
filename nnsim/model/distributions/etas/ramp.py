"""A straight line from 0 to 1."""

import numpy as np

from nnsim.arrays import Floats
from nnsim.model.distributions.anchored import FACES, AnchoredPoints, SingularPoint
from nnsim.model.distributions.distribution import IntegrableDistribution
from nnsim.registry import register


def ramp(t: Floats, c: float) -> Floats:
    """1/2 + c·t, cut to [0, 1]."""
    eta = c * t
    eta += 0.5
    return np.clip(eta, 0.0, 1.0, out=eta)


def ramp_area(t: Floats | float, c: float) -> Floats:
    """The integral of ramp - 1/2 from 0 to t."""
    sloping = np.minimum(np.abs(t), 0.5 / c if c else np.inf)
    return np.asarray(c * sloping**2 / 2 + (np.abs(t) - sloping) / 2)


def ramp_kinks(c: float) -> Floats:
    """The t at which the ramp is 0, 1/2 and 1."""
    return np.array([-half_length(c), 0.0, half_length(c)])


def half_length(c: float) -> float:
    """From the middle of the ramp to either end."""
    return 0.5 / max(c, 1e-9)


def clip_change(
    x: AnchoredPoints, step: Floats, sign_bias: Floats, low: float, high: float
) -> Floats:
    """`Geometry.mean_change` of the function clip(x, low, high)."""
    down, up = x.up_to(low), x.up_to(high)
    here = np.minimum(np.maximum(down, 0), up)
    forth, back = (np.minimum(np.maximum(down, s), up) - here for s in (step, -step))
    return np.asarray((forth + back + sign_bias * (forth - back)) / 2)


@register("eta", "ramp")
class Ramp(IntegrableDistribution):
    """clip(1/2 + c·x1, 0, 1)."""

    coordinates_read = 1
    piecewise_linear = True

    def conditional_mean(self, x: Floats) -> Floats:
        return ramp(x[..., 0], self.c)

    def kinks(self) -> Floats:
        return ramp_kinks(self.c)

    def largest_change(self, d: int) -> float:
        return min(2 * self.c, 1.0)

    def gap_order(self, d: int, labels_needed: int) -> int:
        # A straight line leaves a gap only at its ends. Where it ends at 0 or 1, each label that
        # a wrong vote needs is as unlikely as the distance is small.
        return 2 if self.c < 0.5 else labels_needed + 1

    def singular_points(self, d: int) -> tuple[SingularPoint, ...]:
        end = half_length(self.c)
        return (
            FACES
            if end >= 1
            else (SingularPoint(-end), SingularPoint(0.0, end), SingularPoint(end))
        )

    def both_probabilities(self, places: AnchoredPoints) -> tuple[Floats, Floats]:
        if self.c < 0.5:
            return super().both_probabilities(places)
        x, end = places.coordinate(0), half_length(self.c)
        return np.clip(-self.c * x.up_to(-end), 0, 1), np.clip(self.c * x.up_to(end), 0, 1)

    def mean_change(self, places: AnchoredPoints, step: Floats, sign_bias: Floats) -> Floats:
        end = half_length(self.c)
        return self.c * clip_change(
            places.coordinate(0), step[..., 0], sign_bias[..., 0], -end, end
        )

    def closed_form(self) -> tuple[float, float]:
        c = self.c
        return ((1 - c) / 2, (3 - 4 * c * c) / 6) if c <= 0.5 else (1 / (8 * c), 1 / (6 * c))

    def primitive(self, corner: Floats) -> Floats:
        return ramp_area(corner[..., 0], self.c) - ramp_area(-1, self.c)
