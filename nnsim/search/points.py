"""Training or test points."""

from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats, Ints


class Points(NamedTuple):
    """Each has a uniform number that decides its label under any eta (common random numbers)."""

    x: Floats
    uniforms: Floats
    strata: Ints | None = None  # each point's class or source, where their sizes are fixed

    def take(self, rows: Ints | slice) -> "Points":
        x = self.x[rows] if isinstance(rows, slice) else self.x.take(rows, axis=0)
        return Points(x, self.uniforms[rows], None if self.strata is None else self.strata[rows])

    def followed_by(self, other: "Points") -> "Points":
        pairs = zip(self, other, strict=True)
        return Points._make(None if a is None else np.concatenate([a, b]) for a, b in pairs)
