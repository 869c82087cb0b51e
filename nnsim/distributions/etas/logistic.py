"""A smooth rise from 0 to 1."""

import math

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.eta import IntegrableEta
from nnsim.distributions.etas.ramp import ramp_kinks
from nnsim.distributions.places import FACES, Feature, Places
from nnsim.registry import register


@register("eta", "logistic")
class Logistic(IntegrableEta):
    """1 / (1 + exp(-4c·x1))."""

    @property
    def coordinates_read(self) -> int:
        return 1

    def __call__(self, x: Floats) -> Floats:
        return 0.5 + 0.5 * np.tanh(2 * self.c * x[..., 0])

    def kinks(self) -> Floats:
        return 20 * ramp_kinks(self.c)

    def gap_order(self, d: int, labels_needed: int) -> int:
        return 2

    def features(self, d: int) -> tuple[Feature, ...] | None:
        rise = Feature(0.0, 0.5 / max(self.c, 1e-9))
        if self.c > 10:  # eta is flat at the faces, to e^-40
            return (rise,)
        return (*FACES, rise) if self.c > 1 else FACES

    def mean_change(self, places: Places, step: Floats, lean: Floats) -> Floats:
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
        return np.asarray(of_h * (even + lean[..., 0] * odd) / (2 * total))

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
