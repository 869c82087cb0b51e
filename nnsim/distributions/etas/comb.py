"""Teeth as fine as m points can resolve, on which 1-NN's gap falls only as m^(-1/d)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.eta import Eta
from nnsim.distributions.marginals import Marginal, Uniform
from nnsim.distributions.quadrature import Nodes, line
from nnsim.registry import register
from nnsim.theory.nearest import whole_root


@dataclass(frozen=True, kw_only=True)
class _Ripples(Marginal):
    """x1 has the density (1 + cos(π·teeth·x1))/2, and the other coordinates are uniform."""

    registered_as = "comb"

    teeth: int

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        u = rng.random((n, d + 2))  # one call, so the sequence can be cut anywhere
        # One coordinate of a point in the unit disc is the sine of an angle of density cos².
        angle = np.arcsin(np.sqrt(u[:, d]) * np.cos(np.pi * u[:, d + 1]))
        x = 2 * u[:, :d] - 1
        x[:, 0] = 2 * ((np.floor(u[:, 0] * self.teeth) + angle / np.pi) / self.teeth % 1) - 1
        return x

    def on_cube(self, d: int) -> bool:
        return True


@register("eta", "comb")
@dataclass(frozen=True, kw_only=True)
class Comb(Eta):
    """About m^(1/d)/2 teeth of slope c along x1: the slowest rate for 1-NN. Its own marginal."""

    config_keys = ("c",)
    coordinates_read = 1

    teeth: int = 2

    def __post_init__(self) -> None:
        object.__setattr__(self, "marginal", _Ripples(teeth=self.teeth))

    def at(self, d: int, m: int) -> Self:
        return replace(super().at(d, m), teeth=2 * max(1, whole_root(m, d) // 4))

    def _height(self, from_tip: Floats) -> Floats:
        """`from_tip` runs from 0 at a tooth's tip to 1 halfway to the next."""
        return np.minimum(self.c * (1 - from_tip) / self.teeth, 0.5)

    def __call__(self, x: Floats) -> Floats:
        return self._height(np.abs((x[..., 0] * self.teeth + 1) % 2 - 1))

    def gap_order(self, d: int, labels_needed: int) -> int | None:
        return 1 if labels_needed == 1 else None

    def nodes(self, d: int) -> Nodes:
        level = max(1 - self.teeth / (2 * max(self.c, 1e-9)), 0)
        x = line(Uniform(), [-level, level])
        return Nodes(self._height(np.abs(x.values)), x.weights * (1 + np.cos(np.pi * x.values)))
