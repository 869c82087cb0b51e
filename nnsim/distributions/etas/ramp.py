"""A straight line from 0 to 1."""

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.eta import IntegrableEta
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
    return np.linspace(-0.5, 0.5, 3, dtype=np.float64) / max(c, 1e-9)


@register("eta", "ramp")
class Ramp(IntegrableEta):
    """clip(1/2 + c·x1, 0, 1)."""

    coordinates_read = 1
    gap_order = 2

    def __call__(self, x: Floats) -> Floats:
        return ramp(x[..., 0], self.c)

    def kinks(self) -> Floats:
        return ramp_kinks(self.c)

    def closed_form(self) -> tuple[float, float]:
        c = self.c
        return ((1 - c) / 2, (3 - 4 * c * c) / 6) if c <= 0.5 else (1 / (8 * c), 1 / (6 * c))

    def primitive(self, corner: Floats) -> Floats:
        return ramp_area(corner[..., 0], self.c) - ramp_area(-1, self.c)
