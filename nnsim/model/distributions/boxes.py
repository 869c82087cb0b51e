"""Boxes with sides along the axes, which say where a marginal has its points."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nnsim.arrays import Floats


class Box(NamedTuple):
    low: Floats
    high: Floats

    @classmethod
    def of(cls, low: Any, high: Any, d: int) -> "Box":
        """Each end is one number, or one for each coordinate."""
        return cls(np.zeros(d) + low, np.zeros(d) + high)

    def lies_within(self, others: Sequence["Box"]) -> bool:
        """Their union. Whatever sticks out of the first must lie within the rest."""
        if not others:
            return False
        (low, high), *rest = others
        if (self.high < low).any() or (self.low > high).any():
            return self.lies_within(rest)
        left = Box(self.low.copy(), self.high.copy())
        for axis in np.flatnonzero((self.low < low) | (self.high > high)):
            on_axis = np.arange(len(low)) == axis
            below = Box(left.low, np.where(on_axis, low, left.high))
            above = Box(np.where(on_axis, high, left.low), left.high)
            pieces = (one for one in (below, above) if one.low[axis] < one.high[axis])
            if not all(piece.lies_within(rest) for piece in pieces):
                return False
            left.low[axis] = max(left.low[axis], low[axis])
            left.high[axis] = min(left.high[axis], high[axis])
        return True
