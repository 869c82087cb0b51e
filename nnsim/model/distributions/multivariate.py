"""A marginal from scipy.stats whose coordinates differ, or are correlated."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from nnsim.arrays import Floats
from nnsim.model.distributions.boxes import Box
from nnsim.model.distributions.components import Block, Component, MixtureMarginal, OneComponent
from nnsim.model.distributions.scipy_laws import Law, scipy_name
from nnsim.registry import OpenFamily


@dataclass(frozen=True, kw_only=True)
class MultivariateMarginal(OpenFamily, OneComponent):
    """It takes the keys of a mixture's component, and that mixture does the work."""

    distribution: str
    where: str = field(default="", compare=False)  # in the config, for messages

    @property
    def name(self) -> str:
        return scipy_name(self.distribution)

    def at(self, d: int, m: int) -> Self:
        fixed = super().at(d, m)
        block = Block.of(fixed.parameters | {"distribution": self.distribution}, d, m, 0, d)
        return replace(fixed, mixture=MixtureMarginal(components=(Component(0, 1.0, (block,)),)))

    @property
    def _law(self) -> Law:
        return self.mixture.components[0].blocks[0].law

    def impossible(self, d: int, m: int) -> str | None:
        return None if self._law.is_valid else f"scipy has no {self} ({self.where})"

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return self.mixture.components[0].sample(rng, n)

    def reader(self, rng: np.random.Generator, d: int) -> Callable[[int], Floats]:
        return self.mixture.reader(rng, d)

    def quasi_random_sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return self.mixture.quasi_random_sample(rng, n, d)

    def integration_points(self, d: int, batch: int) -> Callable[[int], Floats]:
        return self.mixture.integration_points(d, batch)

    def log_density(self, x: Floats) -> Floats:
        return self.mixture.log_density(x)

    def highest_log_density(self, d: int) -> float | None:
        return self.mixture.highest_log_density(d)

    def contains(self, point: Floats) -> bool:
        return self.mixture.contains(point)

    def filled_boxes(self, d: int) -> list[Box]:
        return self.mixture.filled_boxes(d)

    def on_cube(self, d: int) -> bool:
        return bool(np.abs(self._law.call("support")).max() <= 1)

    def dimension(self, d: int) -> int:
        return d

    def has_mean(self, d: int) -> bool:
        return self.mixture.has_mean(d)

    def refusal(self) -> str | None:
        return self.mixture.refusal()

    def numerical_error(self, m: float) -> float:
        return self.mixture.numerical_error(m)

    def tail_length(self, far: float, near: float) -> float:
        return self.mixture.tail_length(far, near)
