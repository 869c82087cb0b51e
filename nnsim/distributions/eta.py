"""Sources that know the chance of each label. A family needs only `__call__`."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from nnsim.arrays import Bools, Floats
from nnsim.distributions.quadrature import Nodes, line
from nnsim.distributions.source import Points, Source

MOST_KINKS = 4000


@dataclass(frozen=True, kw_only=True)
class Eta(Source):
    """P(Y = 1 | X = x). Each optional method that a family overrides adds precision."""

    config_keys: ClassVar[tuple[str, ...]] = ("c", "marginal")
    gap_order: ClassVar[int | None] = None  # the gap shrinks like this power of the distance

    c: float = 1.0

    @abstractmethod
    def __call__(self, x: Floats) -> Floats:
        """eta at each point; coordinates are on the last axis."""

    def labels(self, points: Points) -> Bools:
        return points.labels(self(points.x))

    @property
    def coordinates_read(self) -> int | None:
        """How many leading coordinates eta depends on; None for all of them."""
        return None

    @property
    def lipschitz(self) -> float | None:
        return self.c

    @property
    def jump(self) -> float | None:
        """If eta takes just two values, symmetric about 1/2: their difference."""
        return None

    def impossible(self, d: int, m: int) -> str | None:
        if d < (self.coordinates_read or 0):
            return f"{self.name} needs d of at least {self.coordinates_read}"
        return None

    def kinks(self) -> Floats | None:
        """Every x1 where eta bends, turns steep or crosses 1/2; None if unknown or too many."""
        return None

    def nodes(self, d: int) -> Nodes | None:
        """Quadrature nodes for eta(X), up to swapping eta for 1 - eta; None to sample instead."""
        kinks, law = self.kinks(), self.marginal.coordinate_law
        if (self.coordinates_read or d) > 1 or kinks is None or law is None:
            return None
        x = line(law, np.clip(kinks, -1, 1))
        return Nodes(self(x.values[:, None]), x.weights)

    def closed_form(self) -> tuple[float, float] | None:
        """The Bayes risk and the 1-NN limit under the uniform marginal, where they are simple."""
        return None


class IntegrableEta(Eta):
    """An eta with a known integral over boxes, from which `erm` gets exact true errors."""

    @abstractmethod
    def primitive(self, corner: Floats) -> Floats:
        """E (2·eta(X) - 1)·[X ≤ corner] for uniform X, in the coordinates that eta reads."""

    def why_not_integrable(self, d: int) -> str | None:
        return None
