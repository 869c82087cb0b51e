"""Eta families that are constant, or constant on two halves."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.eta import Eta
from nnsim.distributions.quadrature import Nodes
from nnsim.parameters import Number
from nnsim.registry import parameter, register

_MOST_ACTIVE = 6  # the integral is an alternating sum of 2^active terms, and loses digits


@register("eta", "constant")
@dataclass(frozen=True, kw_only=True)
class Constant(Eta):
    """p everywhere. Ignores c, and reports c = 0."""

    takes = ("marginal",)
    width = 1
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


@register("eta", "step")
@dataclass(frozen=True, kw_only=True)
class Step(Eta):
    """1 - noise where the first `active` coordinates sum above 0, else noise. Not Lipschitz."""

    takes = ("marginal",)
    lipschitz = None
    gap_order = 1

    noise: float = parameter(Number(0, 0.5), 0.1)
    active: int = parameter(Number(1, 10_000, whole=True), 1)

    @property
    def width(self) -> int:
        return self.active

    @property
    def jump(self) -> float:
        return 1 - 2 * self.noise

    def __call__(self, x: Floats) -> Floats:
        above = sum(x[..., j] for j in range(self.active)) > 0
        return np.where(above, 1 - self.noise, self.noise)

    def kinks(self) -> Floats:
        return np.zeros(1)

    def nodes(self, d: int) -> Nodes:
        return Nodes(np.array([self.noise]), np.ones(1))

    def primitive(self, corner: Floats) -> Floats:
        if self.active > _MOST_ACTIVE:
            raise NotImplementedError(f"its integral is known only up to active = {_MOST_ACTIVE}")
        # The volume of the box above the plane, by inclusion and exclusion over its vertices.
        above = np.zeros(corner.shape[:-1])
        for lowered in itertools.product([False, True], repeat=self.active):
            height = np.maximum(np.where(lowered, -1, corner).sum(axis=-1), 0)
            above += (-1) ** sum(lowered) * height**self.active / math.factorial(self.active)
        return np.asarray(self.jump * (2 * above - np.prod(corner + 1, axis=-1)) / 2**self.active)
