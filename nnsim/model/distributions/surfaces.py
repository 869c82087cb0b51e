"""Surfaces that cut the space into pieces: eta's kinks and jumps, and its decision boundary."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nnsim.arrays import Bools, Floats

MOST_SURFACES = 24  # with more, finding them all for each test point takes too long
DIFFERENCE_STEP = 1e-6

Function = Callable[[Floats], Floats]  # of points with their coordinates on the last axis
BoxTest = Callable[[Floats, Floats], Bools]  # of boxes, from their lowest and highest corners


class Surface(NamedTuple):
    side: Callable[[Floats], Floats | Bools]  # changes across the surface, and nowhere else
    level: Function  # 0 on the surface, and smooth across it
    may_cross: BoxTest | None = None  # false only where a box is proved to lie on one side

    def through(self, transform: Function) -> "Surface":
        """In the coordinates that `transform` takes. A box must then be a segment along an axis."""

        def may_cross(a: Floats, b: Floats) -> Bools:
            assert self.may_cross
            a, b = transform(a), transform(b)
            return self.may_cross(np.minimum(a, b), np.maximum(a, b))

        return Surface(
            lambda y: self.side(transform(y)),
            lambda y: self.level(transform(y)),
            may_cross if self.may_cross else None,
        )

    def distances_and_normals(self, points: Floats, axes: int) -> tuple[Floats, Floats]:
        """To first order: each point's distance, and the squares of the unit normal's entries."""
        level, gradient = self.level_and_gradient(points, axes)
        squares = np.square(gradient)
        total = squares.sum(axis=-1)
        with np.errstate(all="ignore"):
            distances = np.where(total > 0, np.abs(level) / np.sqrt(total), np.inf)
            return distances, np.where(total[:, None] > 0, squares / total[:, None], 1 / axes)

    def level_and_gradient(self, points: Floats, axes: int) -> tuple[Floats, Floats]:
        """Along the first axes, by differences towards the origin, which stay inside the cube."""
        level, moved, slopes = self.level(points), points.copy("F"), np.empty((axes, len(points)))
        for axis in range(axes):
            step = np.copysign(DIFFERENCE_STEP, points[:, axis])
            moved[:, axis] -= step
            with np.errstate(invalid="ignore"):
                slopes[axis] = (level - self.level(moved)) / step
            moved[:, axis] = points[:, axis]
        usable = np.isfinite(level) & (np.abs(slopes) < 1e100).all(axis=0)
        return np.where(usable, level, 1.0), np.where(usable, slopes, 0.0).T


def where_zero(function: Function) -> Surface:
    return Surface(lambda x: function(x) > 0, function)


def where_whole(function: Function) -> Surface:
    """Where it takes a whole value."""

    def level(x: Floats) -> Floats:
        values = function(x)
        return np.asarray(values - np.round(values))

    return Surface(lambda x: np.floor(function(x)), level)


def where_tied(function: Function) -> Surface:
    """Where the two largest of its values, on a last axis, are equal."""

    def level(x: Floats) -> Floats:
        values = function(x)
        leaders = np.sort(np.argsort(values, axis=-1, kind="stable")[..., -2:], axis=-1)
        return np.asarray(np.diff(np.take_along_axis(values, leaders, axis=-1))[..., 0])

    return Surface(lambda x: function(x).argmax(axis=-1), level)


def plane_at(axis: int, place: float) -> Surface:
    return where_zero(lambda x: x[..., axis] - place)
