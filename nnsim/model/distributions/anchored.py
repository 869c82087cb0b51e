"""Points that keep their digits next to a face or a kink."""

from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats, Ints


class AnchoredPoints(NamedTuple):
    """Each coordinate is anchor + offset. The offset may be far below the anchor's last digit."""

    anchor: Floats
    offset: Floats

    @classmethod
    def at(cls, x: Floats) -> "AnchoredPoints":
        return cls(np.zeros(x.shape), x)

    @property
    def x(self) -> Floats:
        return self.anchor + self.offset

    def up_to(self, place: float) -> Floats:
        """place - x, with all its digits if `place` is the anchor."""
        return (place - self.anchor) - self.offset

    @property
    def room_below(self) -> Floats:
        return -self.up_to(-1.0)

    @property
    def room_above(self) -> Floats:
        return self.up_to(1.0)

    def take(self, rows: slice | Ints) -> "AnchoredPoints":
        return AnchoredPoints(self.anchor[rows], self.offset[rows])

    def coordinate(self, number: int) -> "AnchoredPoints":
        return AnchoredPoints(self.anchor[..., number], self.offset[..., number])


class SingularPoint(NamedTuple):
    """A place on an axis near which the gap gathers: a face, a kink, a jump or a steep rise."""

    place: float
    width: float = 0.0


FACES = (SingularPoint(-1.0), SingularPoint(1.0))
