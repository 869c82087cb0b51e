"""A smooth rise from 0 to 1."""

import math

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.eta import IntegrableEta
from nnsim.distributions.etas.ramp import ramp_kinks
from nnsim.registry import register


@register("eta", "logistic")
class Logistic(IntegrableEta):
    """1 / (1 + exp(-4c·x1))."""

    coordinates_read = 1
    gap_order = 2

    def __call__(self, x: Floats) -> Floats:
        return 0.5 + 0.5 * np.tanh(2 * self.c * x[..., 0])

    def kinks(self) -> Floats:
        return 20 * ramp_kinks(self.c)

    def closed_form(self) -> tuple[float, float]:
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
