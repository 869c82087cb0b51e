"""The product of two waves."""

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.eta import IntegrableEta
from nnsim.distributions.etas.sine import sine_area, sine_nodes
from nnsim.distributions.quadrature import Nodes
from nnsim.registry import register

_MOST_KINKS = 25  # the nodes of the two axes multiply


@register("eta", "checkerboard")
class Checkerboard(IntegrableEta):
    """1/2 + sin(2c·x1)·sin(2c·x2)/2, for d of at least 2."""

    coordinates_read = 2
    gap_order = 2

    def __call__(self, x: Floats) -> Floats:
        return 0.5 + 0.5 * np.sin(2 * self.c * x[..., 0]) * np.sin(2 * self.c * x[..., 1])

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
