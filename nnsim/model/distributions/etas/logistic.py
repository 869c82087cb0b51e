"""A smooth rise from 0 to 1, and its form for K classes."""

import math
from dataclasses import dataclass

import numpy as np

from nnsim.arrays import Floats
from nnsim.model.distributions.anchored import FACES, AnchoredPoints, SingularPoint
from nnsim.model.distributions.distribution import IntegrableDistribution
from nnsim.model.distributions.etas.ramp import ramp_kinks
from nnsim.model.distributions.surfaces import Surface
from nnsim.parameters import Number
from nnsim.registry import parameter, register


@register("eta", "logistic")
class Logistic(IntegrableDistribution):
    """1 / (1 + exp(-4c·x1))."""

    @property
    def coordinates_read(self) -> int:
        return 1

    def conditional_mean(self, x: Floats) -> Floats:
        return 0.5 + 0.5 * np.tanh(2 * self.c * x[..., 0])

    def kinks(self) -> Floats:
        return 20 * ramp_kinks(self.c)

    def gap_order(self, d: int, labels_needed: int) -> int:
        return 2

    def singular_points(self, d: int) -> tuple[SingularPoint, ...] | None:
        rise = SingularPoint(0.0, 0.5 / max(self.c, 1e-9))
        if self.c > 10:  # eta is flat at the faces, to e^-40
            return (rise,)
        return (*FACES, rise) if self.c > 1 else FACES

    def mean_change(self, places: AnchoredPoints, step: Floats, sign_bias: Floats) -> Floats | None:
        """With z = 4c·x and h = 4c·step, eta changes by

        (±sinh h - tanh(z/2)·(cosh h - 1)) / (2(cosh z + cosh h)),

        here with every term divided by e^max(|z|, |h|), so that none overflows.
        """
        z, h = 4 * self.c * places.x[..., 0], 4 * self.c * step[..., 0]
        z_size, h_size = np.abs(z), np.abs(h)
        largest = np.maximum(z_size, h_size)
        of_z, of_h, fall = np.exp(z_size - largest), np.exp(h_size - largest), np.expm1(-h_size)
        total = of_z * (1 + np.exp(-2 * z_size)) + of_h * (1 + (1 + fall) ** 2)
        odd, even = -np.sign(h) * fall * (2 + fall), -np.tanh(z / 2) * fall**2
        return np.asarray(of_h * (even + sign_bias[..., 0] * odd) / (2 * total))

    def closed_form(self) -> tuple[float, float] | None:
        rate = 4 * self.c
        if rate < 1e-17:
            return 0.5, 0.5
        return -math.log1p(math.expm1(-rate) / 2) / rate, math.tanh(rate / 2) / rate

    def primitive(self, corner: Floats) -> Floats:
        def log_cosh(z: Floats) -> Floats:
            near_zero = np.log1p(2 * np.sinh(np.clip(z, -1, 1) / 2) ** 2)
            return np.where(np.abs(z) < 1, near_zero, np.logaddexp(z, -z) - math.log(2))

        rate = max(2 * self.c, 1e-100)
        return np.asarray((log_cosh(rate * corner[..., 0]) - log_cosh(np.array(rate))) / (2 * rate))


@register("eta", "softmax")
@dataclass(frozen=True, kw_only=True)
class Softmax(Logistic):
    """Chances ∝ exp(2c·u·(x1, x2)), for `classes` unit vectors u evenly around the circle."""

    classes: int = parameter(Number(2, 100, whole=True), 3)  # with 2 it is `logistic`

    @property
    def class_count(self) -> int:
        return self.classes

    @property
    def coordinates_read(self) -> int:
        return min(self.class_count - 1, 2)

    def _exponents(self, x: Floats) -> Floats:
        angles = 2 * np.pi * np.arange(self.class_count) / self.class_count
        return np.asarray(2 * self.c * (x[..., :1] * np.cos(angles) + x[..., 1:2] * np.sin(angles)))

    def conditional_mean(self, x: Floats) -> Floats:
        if self.class_count == 2:
            return super().conditional_mean(x)
        exponents = self._exponents(x)
        weights = np.exp(exponents - exponents.max(axis=-1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=-1, keepdims=True))

    def closed_form(self) -> tuple[float, float] | None:
        return super().closed_form() if self.classes == 2 else None

    def why_not_integrable(self, d: int) -> str | None:
        return "it has more than two classes" if self.class_count > 2 else None

    def singular_points(self, d: int) -> tuple[SingularPoint, ...] | None:
        return super().singular_points(d) if self.class_count == 2 else None

    def surfaces(self, d: int) -> tuple[Surface, ...]:
        return ()

    def mean_change(self, places: AnchoredPoints, step: Floats, sign_bias: Floats) -> Floats | None:
        return super().mean_change(places, step, sign_bias) if self.class_count == 2 else None
