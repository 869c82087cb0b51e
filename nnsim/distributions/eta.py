"""What every eta family provides. A new family needs only `__call__`; the rest adds precision."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.marginals import Marginal, Product, Uniform
from nnsim.distributions.quadrature import Nodes, line
from nnsim.registry import Family

MOST_KINKS = 4000


@dataclass(frozen=True, kw_only=True)
class Eta(Family):
    """P(Y = 1 | X = x), together with the marginal of X."""

    takes: ClassVar[tuple[str, ...]] = ("c", "marginal")
    gap_order: ClassVar[int | None] = None  # the gap shrinks like this power of the distance

    c: float = 1.0
    marginal: Marginal = field(default_factory=Uniform)

    def __call__(self, x: Floats) -> Floats:
        """eta at each point; coordinates are on the last axis."""
        raise NotImplementedError

    @property
    def width(self) -> int | None:
        """How many leading coordinates eta reads; None for all of them."""
        return None

    @property
    def lipschitz(self) -> float | None:
        return self.c

    @property
    def jump(self) -> float | None:
        """If eta takes just two values, symmetric about 1/2: their difference."""
        return None

    def impossible(self, d: int, m: int) -> str | None:
        return f"{self.name} needs d of at least {self.width}" if d < (self.width or 0) else None

    def view_count(self, d: int, m: int) -> int:
        """How many observations one search gives (see `Views`): more where it costs more."""
        if not self.width or not isinstance(self.marginal, Product):
            return 1
        return min(d // self.width, 4 if m < 10_000 else 8 if m < 100_000 else 16)

    def kinks(self) -> Floats | None:
        """Every x1 where eta bends, turns steep or crosses 1/2; None if unknown or too many."""
        return None

    def nodes(self, d: int) -> Nodes | None:
        """Quadrature nodes for eta(X), up to swapping eta for 1 - eta; None to sample instead."""
        kinks = self.kinks()
        if (self.width or d) > 1 or kinks is None or not isinstance(self.marginal, Product):
            return None
        x = line(self.marginal, np.clip(kinks, -1, 1))
        return Nodes(self(x.values[:, None]), x.weights)

    def closed_form(self) -> tuple[float, float] | None:
        """The Bayes risk and the 1-NN limit under the uniform marginal, where they are simple."""
        return None

    def primitive(self, corner: Floats) -> Floats:
        """E (2·eta(X) - 1)·[X ≤ corner] for uniform X, in the coordinates that eta reads."""
        raise NotImplementedError("its integral is not known")


class Views:
    """Points, seen through several disjoint sets of coordinates.

    With i.i.d. coordinates, a test point and its neighbours have the same law whichever
    coordinates eta reads, so one search yields several nearly independent observations.
    """

    def __init__(self, x: Floats) -> None:
        self._x = x
        self._stacks: dict[tuple[int, int], Floats] = {}

    def __call__(self, eta: Eta, count: int) -> Floats:
        """As (view, point, coordinate). View 0 is the points as they are."""
        if not eta.width:
            return self._x[None]
        shape = count, eta.width
        if shape not in self._stacks:
            columns = np.ascontiguousarray(self._x[:, : count * eta.width].T)
            self._stacks[shape] = columns.reshape(*shape, -1).transpose(0, 2, 1)
        return self._stacks[shape]
