"""Etas that are constant, or constant on either side of a jump."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from nnsim.arrays import Floats
from nnsim.model.distributions.anchored import SingularPoint
from nnsim.model.distributions.distribution import IntegrableDistribution
from nnsim.model.distributions.quadrature import Nodes
from nnsim.model.distributions.surfaces import Surface, where_zero
from nnsim.parameters import Number
from nnsim.registry import parameter, register


@register("eta", "constant")
@dataclass(frozen=True, kw_only=True)
class Constant(IntegrableDistribution):
    """p everywhere. Ignores c, and reports c = 0."""

    config_keys = ("marginal",)
    coordinates_read = 1
    lipschitz = 0.0

    p: float = parameter(Number(0, 1), 0.3)

    def conditional_mean(self, x: Floats) -> Floats:
        return np.full(x.shape[:-1], self.p)

    def surfaces(self, d: int) -> tuple[Surface, ...]:
        return ()

    def kinks(self) -> Floats:
        return np.empty(0)

    def nodes(self, d: int) -> Nodes:
        return Nodes(np.array([self.p]), np.ones(1))

    def primitive(self, corner: Floats) -> Floats:
        return (self.p - 0.5) * (corner[..., 0] + 1)


_MOST_ACTIVE = 6  # the integral is an alternating sum of 2^active terms, and loses digits


@register("eta", "step")
@dataclass(frozen=True, kw_only=True)
class Step(IntegrableDistribution):
    """1 - noise where the first `active` coordinates sum above 0, else noise. Not Lipschitz."""

    config_keys = ("marginal",)
    lipschitz = None
    piecewise_linear = True

    noise: float = parameter(Number(0, 0.5), 0.1)
    active: int = parameter(Number(1, 10_000, whole=True), 1)

    @property
    def coordinates_read(self) -> int:
        return self.active

    def largest_change(self, d: int) -> float:
        return 1 - 2 * self.noise

    def conditional_mean(self, x: Floats) -> Floats:
        above = sum(x[..., j] for j in range(self.active)) > 0
        return np.where(above, 1 - self.noise, self.noise)

    def gap_order(self, d: int, labels_needed: int) -> int:
        return 1

    def singular_points(self, d: int) -> tuple[SingularPoint, ...] | None:
        return (SingularPoint(0.0),) if self.active == 1 else None  # a diagonal is on no one axis

    def surfaces(self, d: int) -> tuple[Surface, ...]:
        return (where_zero(lambda x: np.einsum("...j->...", x[..., : self.active])),)

    def kinks(self) -> Floats:
        return np.zeros(1)

    def nodes(self, d: int) -> Nodes:
        return Nodes(np.array([self.noise]), np.ones(1))

    def why_not_integrable(self, d: int) -> str | None:
        if self.active > _MOST_ACTIVE:
            return f"its integral is known only up to active = {_MOST_ACTIVE}"
        return None

    def primitive(self, corner: Floats) -> Floats:
        # The volume of the box above the plane, by inclusion and exclusion over its vertices.
        above = np.zeros(corner.shape[:-1])
        for lowered in itertools.product([False, True], repeat=self.active):
            height = np.maximum(np.where(lowered, -1, corner).sum(axis=-1), 0)
            above += (-1) ** sum(lowered) * height**self.active / math.factorial(self.active)
        return np.asarray(
            (1 - 2 * self.noise) * (2 * above - np.prod(corner + 1, axis=-1)) / 2**self.active
        )
