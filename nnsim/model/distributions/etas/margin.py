"""A power of the distance from the boundary, which sets how many points are hard to call."""

from dataclasses import dataclass

import numpy as np

from nnsim.arrays import Floats
from nnsim.model.distributions.anchored import FACES, AnchoredPoints, SingularPoint
from nnsim.model.distributions.distribution import IntegrableDistribution
from nnsim.parameters import Number
from nnsim.registry import parameter, register

# At a cusp the gap is spread over every scale, down to the neighbours' distance.
_CUSP = tuple(SingularPoint(0.0, 10.0**-power) for power in range(1, 19))


@register("eta", "margin")
@dataclass(frozen=True, kw_only=True)
class Margin(IntegrableDistribution):
    """1/2 + sign(x1)·|x1|^(1/alpha)/2, so that P(|2·eta - 1| ≤ t) = t^alpha. Ignores c."""

    config_keys = ("marginal",)
    coordinates_read = 1

    alpha: float = parameter(Number(0.05, 20), 1.0)

    def conditional_mean(self, x: Floats) -> Floats:
        return 0.5 + self._above_half(x[..., 0])

    def _above_half(self, t: Floats) -> Floats:
        return np.asarray(np.sign(t) * np.minimum(np.abs(t), 1) ** (1 / self.alpha) / 2)

    @property
    def lipschitz(self) -> float | None:
        return 0.5 / self.alpha if self.alpha <= 1 else None

    def kinks(self) -> Floats:
        return np.zeros(1)

    def closed_form(self) -> tuple[float, float]:
        return 0.5 / (self.alpha + 1), 1 / (self.alpha + 2)

    def primitive(self, corner: Floats) -> Floats:
        power = 1 + 1 / self.alpha
        return np.asarray((np.abs(corner[..., 0]) ** power - 1) / (2 * power))

    def gap_order(self, d: int, labels_needed: int) -> float | None:
        if self.alpha == 1:  # the ramp of c = 1/2
            return labels_needed + 1
        return None if self.alpha == 2 else min(2, 1 + 2 / self.alpha)  # at 2 a logarithm enters

    def singular_points(self, d: int) -> tuple[SingularPoint, ...]:
        return (*FACES, *_CUSP) if self.alpha > 1 else FACES

    def both_probabilities(self, places: AnchoredPoints) -> tuple[Floats, Floats]:
        x = places.coordinate(0)
        to_face = np.minimum(x.room_below, x.room_above).clip(0, 1)
        with np.errstate(divide="ignore"):
            near_face = -np.expm1(np.log1p(-to_face) / self.alpha) / 2
        rarer = np.where(to_face < 0.5, near_face, 0.5 - np.abs(self._above_half(x.x)))
        return np.where(x.x < 0, rarer, 1 - rarer), np.where(x.x < 0, 1 - rarer, rarer)

    def mean_change(self, places: AnchoredPoints, step: Floats, sign_bias: Floats) -> Floats:
        """For a short step, (1 ± step/x)^(1/alpha) is split into its even and odd parts."""
        x, step, sign_bias = places.x[..., 0], step[..., 0], sign_bias[..., 0]
        here, short = self._above_half(x), np.abs(step) < np.abs(x) / 2
        forth, back = (self._above_half(x + either) - here for either in (step, -step))
        ratio = np.divide(step, x, out=np.zeros(step.shape), where=short)
        middle, half = np.log1p(-(ratio**2)) / (2 * self.alpha), np.arctanh(ratio) / self.alpha
        even = np.expm1(middle) * np.cosh(half) + 2 * np.sinh(half / 2) ** 2
        odd = np.exp(middle) * np.sinh(half)
        return np.where(
            short, here * (even + sign_bias * odd), (forth + back + sign_bias * (forth - back)) / 2
        )
