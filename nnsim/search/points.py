"""Training or test points."""

from typing import Any, NamedTuple

import numpy as np

from nnsim.arrays import Floats, Ints


class Points(NamedTuple):
    """Each has a uniform number that decides its label under any eta (common random numbers)."""

    x: Floats
    uniforms: Floats
    labels: Any = None  # the true classes or responses, where they are drawn with the points
    sources: Ints | None = None  # where the training set has several
    unscaled: Floats | None = None  # their own places, while a search sees them scaled

    def take(self, rows: Ints | slice) -> "Points":
        x = self.x[rows] if isinstance(rows, slice) else self.x.take(rows, axis=0)
        return Points(x, *(None if part is None else part[rows] for part in self[1:]))  # type: ignore[arg-type]

    def followed_by(self, other: "Points") -> "Points":
        pairs = zip(self, other, strict=True)
        return Points._make(None if a is None else np.concatenate([a, b]) for a, b in pairs)

    def scaled(self, scales: tuple[float, ...]) -> "Points":
        return self._replace(x=self.x * scales, unscaled=self.x) if scales else self

    def restored(self) -> "Points":
        return self if self.unscaled is None else self._replace(x=self.unscaled, unscaled=None)
