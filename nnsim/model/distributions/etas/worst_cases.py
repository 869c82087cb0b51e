"""The hardest cases: teeth too fine for 1-NN, and random labels too many for any rule.

The second is after Shalev-Shwartz and Ben-David (2014), Theorem 19.4, whose cube is [0, 1]^d.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nnsim.arrays import Floats
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.knowledge import Theory
from nnsim.model.distributions.marginals import Marginal, Uniform
from nnsim.model.distributions.quadrature import Nodes, line
from nnsim.parameters import whole_root
from nnsim.registry import register
from nnsim.stats.streams import Streams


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
class Comb(Distribution, Theory):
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

    def conditional_mean(self, x: Floats) -> Floats:
        return self._height(np.abs((x[..., 0] * self.teeth + 1) % 2 - 1))

    def gap_order(self, d: int, labels_needed: int) -> int | None:
        return 1 if labels_needed == 1 else None

    def nodes(self, d: int) -> Nodes:
        level = max(1 - self.teeth / (2 * max(self.c, 1e-9)), 0)
        x = line(Uniform(), [-level, level])
        return Nodes(self._height(np.abs(x.values)), x.weights * (1 + np.cos(np.pi * x.values)))


Words = NDArray[np.uint64]


@dataclass(frozen=True, kw_only=True)
class _Grid(Marginal):
    """Uniform on the points of the cube that lie whole steps of 1/c from its lowest corner."""

    registered_as = "lattice"

    c: float

    @property
    def side(self) -> int:
        return math.floor(2 * self.c) + 1

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return np.floor(rng.random((n, d)) * self.side) / self.c - 1

    def on_cube(self, d: int) -> bool:
        return True

    def atoms(self, d: int) -> float:
        return math.exp(min(d * math.log(self.side), 700))


def _scrambled(words: Words) -> Words:
    """The output function of SplitMix64, in which each bit depends on every input bit."""
    words = (words ^ words >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> np.uint64(31)


@register("eta", "lattice")
@dataclass(frozen=True, kw_only=True)
class Lattice(Distribution, Theory):
    """A coin toss labels each point of a grid of spacing 1/c, for c ≥ 1/2. Its own marginal."""

    config_keys = ("c",)

    salt: int = 0  # decides the tosses, which are hashed because the grid can be huge

    def __post_init__(self) -> None:
        object.__setattr__(self, "marginal", _Grid(c=self.c))

    def in_replicate(self, streams: Streams) -> Self:
        return replace(self, salt=int(streams.of("lattice labels").integers(2**62)))

    def impossible(self, d: int, m: int) -> str | None:
        return "lattice needs c of at least 1/2" if self.c < 0.5 else None

    def conditional_mean(self, x: Floats) -> Floats:
        """0 or 1 on the grid, and a cone of slope c down to 1/2 around each of its points."""
        steps = np.rint((x + 1) * self.c).clip(0, math.floor(2 * self.c))
        axes = _scrambled(np.arange(x.shape[-1], dtype=np.uint64) + np.uint64(self.salt))
        hashed = _scrambled(steps.astype(np.uint64) + axes).sum(axis=-1, dtype=np.uint64)
        height = np.maximum(0.5 - self.c * np.linalg.norm(x - (steps / self.c - 1), axis=-1), 0)
        heads = _scrambled(hashed) >> np.uint64(63)
        return np.asarray(np.where(heads, 0.5 + height, 0.5 - height))

    def nodes(self, d: int) -> Nodes:
        return Nodes(np.zeros(1), np.ones(1))

    def lower_bound(self, d: int, m: int) -> float:
        """A test point that no training point shares is a coin toss for any rule."""
        return math.exp(m * math.log1p(-1 / self.marginal.atoms(d))) / 2
