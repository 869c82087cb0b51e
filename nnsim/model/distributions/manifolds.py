"""Marginals on or near a set of lower dimension."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from nnsim.arrays import Floats
from nnsim.model.distributions.boxes import Box
from nnsim.model.distributions.marginals import Beta, Marginal, Uniform
from nnsim.parameters import Number
from nnsim.registry import parameter, register


@dataclass(frozen=True, kw_only=True)
class _Manifold(Marginal):
    """The set lies in the first coordinates. The others are uniform on ±jitter."""

    is_even = True

    dim: int = parameter(Number(1, 10_000, whole=True), 2)
    jitter: float = parameter(Number(0, 1), 0.0)

    @property
    def _coordinates(self) -> int:
        return self.dim

    def on_cube(self, d: int) -> bool:
        return True

    def contains(self, point: Floats) -> bool:
        return super().contains(point) and bool(
            (np.abs(point[self._coordinates :]) <= self.jitter).all()
        )

    def impossible(self, d: int, m: int) -> str | None:
        needed = "dim" if self._coordinates == self.dim else "dim + 1"
        return f"{self.name} needs d of at least {needed}" if d < self._coordinates else None

    def dimension(self, d: int) -> int | None:
        return self.dim if self.jitter == 0 or d == self._coordinates else None


@register("marginal", "flat")
class Flat(_Manifold):
    """Uniform on the first `dim` coordinates, and on ±jitter in the others."""

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        x = Uniform().sample(rng, n, d)
        x[:, self.dim :] *= self.jitter
        return x

    def filled_boxes(self, d: int) -> list[Box]:
        ends = np.where(np.arange(d) < self.dim, 1.0, self.jitter)
        return [Box(-ends, ends)]

    def flat_dimension(self, d: int) -> int | None:
        return self.dimension(d)

    def of_first(self, count: int) -> Marginal:
        return Uniform() if count <= self.dim else self


@register("marginal", "sphere")
class Sphere(_Manifold):
    """Uniform on the unit sphere of the first `dim` + 1 coordinates; ±jitter in the others."""

    @property
    def _coordinates(self) -> int:
        return self.dim + 1

    def contains(self, point: Floats) -> bool:
        return super().contains(point) and bool(
            abs(np.square(point[: self.dim + 1]).sum() - 1) < 1e-6
        )

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        x = rng.standard_normal((n, d))  # one call, so the sequence can be cut anywhere
        on_sphere, others = x[:, : self.dim + 1], x[:, self.dim + 1 :]
        on_sphere /= np.sqrt(np.einsum("ij,ij->i", on_sphere, on_sphere))[:, None]
        others[:] = self.jitter * special.erf(others / np.sqrt(2)) if self.jitter else 0
        return x

    def of_first(self, count: int) -> Marginal:
        return Beta(a=self.dim / 2, b=self.dim / 2) if count == 1 else self
