"""Maps that are applied to all points before a rule sees them."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from nnsim.arrays import Floats
from nnsim.parameters import ByCoordinate, Vector
from nnsim.registry import Family, OpenFamily


@dataclass(frozen=True, kw_only=True)
class Transform(Family):
    """A config chooses one with `transform`."""

    @abstractmethod
    def fit_and_apply(
        self, x: Floats, targets: Any, queries: Floats, seed: int
    ) -> tuple[Floats, Floats]:
        """The training points and the queries, after a fit to those points and their targets."""

    @property
    def scales(self) -> tuple[float, ...]:
        """Given if it just multiplies the coordinates. The neighbours' search can then apply it."""
        return ()


@dataclass(frozen=True, kw_only=True)
class Scale(OpenFamily, Transform):
    registered_as = "scale"

    scales: tuple[float, ...] = field(default=())

    def at(self, d: int, m: int) -> Self:
        fixed = super().at(d, m)
        scale = fixed.parameters["scale"]
        scales = (
            scale.values(d, m, 0, d) if isinstance(scale, ByCoordinate | Vector) else [scale] * d
        )
        return replace(fixed, scales=tuple(map(float, scales)))

    def impossible(self, d: int, m: int) -> str | None:
        sizes = np.abs(self.scales)
        if (sizes <= 1e30).all() and sizes.max() >= 1e-30:
            return None
        return f"transform: {self} must be at most 10^30, and not 0 in every coordinate"

    def fit_and_apply(
        self, x: Floats, targets: Any, queries: Floats, seed: int
    ) -> tuple[Floats, Floats]:
        return x * self.scales, queries * self.scales


@dataclass(frozen=True, kw_only=True)
class Chain(Transform):
    """One after another. Its parameters are named by step, as in `2_n_components`."""

    steps: tuple[Transform, ...]

    @property
    def name(self) -> str:
        return " then ".join(step.name for step in self.steps)

    @property
    def parameters(self) -> dict[str, object]:
        numbered = enumerate(self.steps, 1)
        return {f"{n}_{k}": v for n, step in numbered for k, v in step.parameters.items()}

    @property
    def code_digest(self) -> str:
        return "".join(step.code_digest for step in self.steps)

    def at(self, d: int, m: int) -> Self:
        return replace(self, steps=tuple(step.at(d, m) for step in self.steps))

    def impossible(self, d: int, m: int) -> str | None:
        return next(filter(None, (step.impossible(d, m) for step in self.steps)), None)

    def probe(self, d: int) -> None:
        for step in self.steps:
            step.probe(d)

    def fit_and_apply(
        self, x: Floats, targets: Any, queries: Floats, seed: int
    ) -> tuple[Floats, Floats]:
        for number, step in enumerate(self.steps):
            x, queries = step.fit_and_apply(x, targets, queries, (seed + number) % 2**31)
        return x, queries
