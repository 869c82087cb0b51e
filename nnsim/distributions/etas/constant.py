"""Pure label noise."""

from dataclasses import dataclass

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.eta import IntegrableEta
from nnsim.distributions.quadrature import Nodes
from nnsim.parameters import Number
from nnsim.registry import parameter, register


@register("eta", "constant")
@dataclass(frozen=True, kw_only=True)
class Constant(IntegrableEta):
    """p everywhere. Ignores c, and reports c = 0."""

    config_keys = ("marginal",)
    coordinates_read = 1
    lipschitz = 0.0

    p: float = parameter(Number(0, 1), 0.3)

    def __call__(self, x: Floats) -> Floats:
        return np.full(x.shape[:-1], self.p)

    def kinks(self) -> Floats:
        return np.empty(0)

    def nodes(self, d: int) -> Nodes:
        return Nodes(np.array([self.p]), np.ones(1))

    def primitive(self, corner: Floats) -> Floats:
        return (self.p - 0.5) * (corner[..., 0] + 1)
