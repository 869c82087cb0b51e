"""The product of two waves."""

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.eta import IntegrableEta
from nnsim.distributions.etas.sine import sine_area, sine_change, sine_nodes
from nnsim.distributions.places import FACES, Feature, Places
from nnsim.distributions.quadrature import Nodes
from nnsim.registry import register

_MOST_KINKS = 25  # the nodes of the two axes multiply


@register("eta", "checkerboard")
class Checkerboard(IntegrableEta):
    """1/2 + sin(2c·x1)·sin(2c·x2)/2, for d of at least 2."""

    coordinates_read = 2

    def __call__(self, x: Floats) -> Floats:
        return 0.5 + 0.5 * np.sin(2 * self.c * x[..., 0]) * np.sin(2 * self.c * x[..., 1])

    def gap_order(self, d: int, labels_needed: int) -> int:
        return 2

    def features(self, d: int) -> tuple[Feature, ...]:
        return FACES

    def mean_change(self, places: Places, step: Floats, lean: Floats) -> Floats:
        phase = 2 * self.c * places.x
        wave, change = np.sin(phase), sine_change(phase, 2 * self.c * step, lean)
        first, second = change[..., 0], change[..., 1]
        return np.asarray((first * wave[..., 1] + wave[..., 0] * second + first * second) / 2)

    def kinks(self) -> Floats:
        return np.empty(0)  # averaged over a uniform x2, eta is 1/2 at every x1

    def nodes(self, d: int) -> Nodes | None:
        sine = sine_nodes(self.marginal, 2 * self.c, 2, _MOST_KINKS)
        if sine is None:
            return None
        values, weights = (np.outer(array, array).ravel() for array in sine)
        return Nodes(0.5 + 0.5 * values, weights)

    def primitive(self, corner: Floats) -> Floats:
        return sine_area(corner[..., 0], 2 * self.c) * sine_area(corner[..., 1], 2 * self.c)
