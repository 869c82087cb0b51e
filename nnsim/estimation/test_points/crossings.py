"""Where lines cross a surface: a scan and bisection, with a pilot run that sets the scan's step.

A formula's pilot run uses interval arithmetic, which proves that no crossing is missed. Where a
scan would miss some, every line is searched that way.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats, Ints
from nnsim.estimation.test_points.spaces import Space
from nnsim.model.distributions.anchored import AnchoredPoints
from nnsim.model.distributions.surfaces import Surface

_PILOT_COORDINATES = 1 << 20  # of the points of the pilot's finest scan
_SCAN_STEPS = (4, 8, 12, 16, 24, 32, 48, 64, 128, 256)
_COORDINATES_AT_ONCE = 1 << 17
_FIRST_STEPS, _MOST_HALVINGS = 16, 38  # of a search by interval arithmetic
_LEAST_JUMP = 0.01  # of a level, across 2e-9
_MOST_STRETCHES = 64  # of a line, on average, that such a search keeps open


class Lines(NamedTuple):
    """Each runs through a point of a space, along one axis."""

    space: Space
    y: Floats
    components: Ints
    axis: Ints

    def take(self, rows: Ints | slice) -> "Lines":
        return Lines(self.space, self.y[rows], self.components[rows], self.axis[rows])

    def at(self, t: Floats) -> Floats:
        y = self.y.copy()
        y[np.arange(len(y)), self.axis] = t
        return y

    def seen(self, surface: Surface, repeats: int = 1) -> Surface:
        """As a function of one point of each line, or of so many."""
        components = self.components.repeat(repeats)
        return surface.through(partial(self.space.to_x, components=components))

    def scan(self, surface: Surface, steps: int, shift: float) -> tuple[Ints, Floats, Floats]:
        """The line and the two ends of each stretch in which the side changes, line by line."""
        (low, high), d = self.space.ends, self.y.shape[1]
        nodes = np.array([low, *(low + (high - low) * (np.arange(steps) + shift) / steps), high])
        at_once, sides = max(_COORDINATES_AT_ONCE // (len(nodes) * d), 1), []
        for top in range(0, len(self.y), at_once):
            some = self.take(slice(top, top + at_once))
            y = some.y[:, None].repeat(len(nodes), axis=1)
            y[np.arange(len(y)), :, some.axis] = nodes
            found = some.seen(surface, len(nodes)).side(y.reshape(-1, d))
            sides.append(found.reshape(-1, len(nodes)))
        rows, places = np.nonzero(np.diff(np.concatenate(sides), axis=1))
        return rows, nodes[places], nodes[places + 1]

    def isolate(self, surface: Surface, halvings: int) -> tuple[Ints, Floats, Floats] | None:
        """The same, by halving every stretch that may be crossed. None if too many stay open."""
        nodes = np.linspace(*self.space.ends, _FIRST_STEPS + 1)
        rows = np.arange(len(self.y)).repeat(_FIRST_STEPS)
        low, high = np.tile(nodes[:-1], len(self.y)), np.tile(nodes[1:], len(self.y))
        for step in range(halvings + 1):
            if step:
                ends = np.column_stack([low, (low + high) / 2, high])
                rows, low, high = rows.repeat(2), ends[:, :2].ravel(), ends[:, 1:].ravel()
            some = self.take(rows)
            may_cross = some.seen(surface).may_cross
            assert may_cross
            is_open = may_cross(some.at(low), some.at(high))
            rows, low, high = rows[is_open], low[is_open], high[is_open]
            if len(rows) > _MOST_STRETCHES * len(self.y):
                return None
            if not len(rows):
                return rows, low, high
        some = self.take(rows)
        side = some.seen(surface).side
        crossed = side(some.at(low)) != side(some.at(high))
        return rows[crossed], low[crossed], high[crossed]

    def bisect(self, surface: Surface, low: Floats, high: Floats, tolerance: float) -> Floats:
        side, y = self.seen(surface).side, self.at(low)
        start, width, entries = side(y), high - low, np.arange(0, y.size, y.shape[1]) + self.axis
        for _ in range(min(math.ceil(math.log2(max(width.max() / tolerance, 1))), 54)):
            width = width / 2
            y.ravel()[entries] = middle = low + width
            low = np.where(side(y) == start, middle, low)
        return low + width / 2


class PilotRun(NamedTuple):
    """What the pilot found out about a surface."""

    steps: int  # of a scan that finds nearly all of its crossings
    normals: Floats  # the mean square of each entry of its unit normal
    width: float = 1.0  # over which its level changes by 1, where it is steep
    is_found: bool = False  # whether lines find it often enough to measure what it adds
    halvings: int = 0  # given if crossings lie too close for a scan, and must be isolated


def pilot_run(
    surface: Surface, lines: Lines, most_missed: float = 0.001, without_jumps: bool = False
) -> PilotRun | None:
    """None if the surface lies where no test point comes.

    `most_missed` is a share of the crossings, each counted by its density and how square it is.
    `without_jumps` leaves out those at which its level jumps, if other surfaces cover them.
    """
    axes, finest = lines.space.axes, min(max(_PILOT_COORDINATES // lines.y.size, 128), 2048)
    proved = lines.isolate(surface, _MOST_HALVINGS) if surface.may_cross else None
    rows, low, high = proved or lines.scan(surface, finest, 0.5)
    if not len(rows):
        return PilotRun(16, np.full(axes, 1 / axes)) if _can_be_crossed(surface, lines) else None
    crossing = lines.take(rows)
    t = crossing.bisect(surface, low, high, 1e-9)
    if without_jumps:
        before, after = (crossing.seen(surface).level(crossing.at(t + s)) for s in (-1e-9, 1e-9))
        if not (smooth := np.abs(after - before) < _LEAST_JUMP).any():
            return None
        rows, t, crossing = rows[smooth], t[smooth], lines.take(rows[smooth])
    roots, own = crossing.at(t), crossing.seen(surface)
    normals = own.distances_and_normals(roots, axes)[1]
    gradients = own.level_and_gradient(roots, axes)[1]
    width = 1 / max(float(np.quantile(np.linalg.norm(gradients, axis=1), 0.9)), 1.0)
    # A scan misses two crossings that fall between the same two nodes.
    weights = normals[np.arange(len(rows)), crossing.axis] * lines.space.density(
        AnchoredPoints.at(t)
    )
    gaps = np.where(np.diff(rows) == 0, np.diff(t), np.inf) / np.ptp(lines.space.ends)

    def is_enough(steps: int) -> bool:
        missed = (1 - steps * gaps).clip(0) * (weights[1:] + weights[:-1])
        return bool(missed.sum() <= most_missed * weights.sum())

    steps = next(filter(is_enough, _SCAN_STEPS), _SCAN_STEPS[-1])
    found = PilotRun(steps, normals.mean(axis=0), width, is_enough(steps))
    if found.is_found or not proved:
        return found
    halvings = next((n for n in range(_MOST_HALVINGS) if is_enough(_FIRST_STEPS << n)), 0)
    return found._replace(is_found=bool(halvings), halvings=halvings)


def _can_be_crossed(surface: Surface, lines: Lines) -> bool:
    """Newton's method, overshooting a little, finds a surface that is small or thin."""
    own, y, axes = lines.seen(surface), lines.y.copy(), lines.space.axes
    start = own.side(y)
    for _ in range(40):
        level, gradient = own.level_and_gradient(y, axes)
        step = 1.1 * level / np.square(gradient).sum(axis=1).clip(1e-100)
        y[:, :axes] = (y[:, :axes] - step[:, None] * gradient).clip(*lines.space.ends)
        if (own.side(y) != start).any():
            return True
    return False


def usual_normal(surface: Surface, lines: Lines) -> Floats:
    """The first principal component of the normals of its level sets, by the power method."""
    d = lines.y.shape[1]
    gradients, direction = (
        lines.seen(surface).level_and_gradient(lines.y, d)[1],
        np.arange(1.0, d + 1),
    )
    gradients /= np.linalg.norm(gradients, axis=1, keepdims=True).clip(1e-300)
    for _ in range(20):
        direction = np.einsum("pj,p", gradients, np.einsum("pj,j", gradients, direction))
        direction /= max(math.sqrt(np.square(direction).sum()), 1e-300)
    return direction


class Peaks(NamedTuple):
    """One at each crossing: flat out to `narrow`, then like 1/s out to `wide`, then like 1/s²."""

    lines: Ints  # rising
    roots: Floats
    narrow: Floats
    wide: Floats
    sizes: Floats  # in proportion to which a line's crossings are chosen

    def draw(self, t: AnchoredPoints, uniforms: Floats) -> Floats:
        """Replace t where its uniform number is below 1. Return the peaks' density at every t."""
        totals = np.bincount(self.lines, self.sizes, len(uniforms))
        chances = self.sizes / totals[self.lines]
        moved = np.flatnonzero((totals > 0) & (uniforms < 1))
        # The chances of each line's crossings add up to 1, so one search serves all the lines.
        levels, before = (
            (totals > 0).cumsum()[moved] - 1 + uniforms[moved],
            chances.cumsum() - chances,
        )
        first, last = self.lines.searchsorted(moved), self.lines.searchsorted(moved, "right") - 1
        chosen = (before.searchsorted(levels, "right") - 1).clip(first, last)
        quantile = ((levels - before[chosen]) / chances[chosen]).clip(0, 1)
        roots, narrow, wide = self.roots[chosen], self.narrow[chosen], self.wide[chosen]
        share = (narrow / wide) ** (1 - np.abs(2 * quantile - 1) * (1 - 1e-9))
        t.anchor[moved] = roots
        t.offset[moved] = np.copysign((share * wide - narrow) / (1 - share), quantile - 0.5)
        s = np.abs((self.roots - t.anchor[self.lines]) - t.offset[self.lines])
        heights = (self.wide - self.narrow) / ((s + self.narrow) * (s + self.wide))
        heights /= 2 * np.log(self.wide / self.narrow)
        return np.asarray(np.bincount(self.lines, heights * chances, len(uniforms)))
