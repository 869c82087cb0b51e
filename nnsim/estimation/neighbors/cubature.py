"""The classes' shares of a ball under any eta, by cubature along parallel chords.

The chords cross the nearest surface as squarely as an axis can. Each is cut to the support, split
where eta jumps or has a kink, and integrated by Gauss-Legendre. Their places are a randomly shifted
midpoint rule, mirrored so that it is exact for the odd part. Each level has finer
steps than the one before.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats, Ints
from nnsim.estimation.neighbors.balls import Balls
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.marginals import Marginal
from nnsim.model.distributions.scipy_laws import ScipyMarginal
from nnsim.model.distributions.surfaces import Surface
from nnsim.model.loss import ZERO_ONE
from nnsim.stats.multilevel import Levels
from nnsim.stats.streams import fixed

MOST_DIMENSIONS = 3
_PAIRS = {1: 1, 2: 8, 3: 4}  # by d: of chords' places along each other axis, in the coarsest rule
_FINEST_LEVEL = {1: 6, 2: 5, 3: 3}  # by d; a ball then has about 10^5 nodes at most
_HALVINGS = {1: 2, 2: 1, 3: 1}  # by d: of the steps, from one level to the next
_CHORDS_AT_ONCE = 1 << 13
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)
_MOST_RISE = 6  # of eta across a ball, at its steepest slope, that the coarsest rule can follow


@lru_cache(maxsize=256)
def suits(marginal: Marginal) -> bool:
    """Whether its density is bounded, and its tails are about exponential or lighter."""
    if not isinstance(marginal, ScipyMarginal):
        return marginal.density is not None
    x = marginal.ppf(np.array([1e-12, 1e-4, 0.25, 0.5, 0.75, 1 - 1e-4, 1 - 1e-12]))
    spread = x[4] - x[2]
    return bool(x[-1] - x[0] < 45 * spread and (marginal.law.call("pdf", x) * spread < 3).all())


def varies_within(eta: Distribution, d: int, step: float) -> bool:
    """Whether a ball needs the finer rules, if it reaches this far along a typical axis."""
    geometry = eta.geometry
    if geometry.piecewise_linear:
        return False
    if (slope := geometry.steepest_slope(d)) is not None:
        return slope * 2 * math.sqrt(d) * step > _MOST_RISE * geometry.largest_change(d)
    # Chords are cut at only one jump each.
    rng = fixed("chords")
    starts, directions = eta.marginal.sample(rng, 200, d), rng.choice([-1, 1], (200, d))
    chords = starts + np.linspace(0, 2 * step, 9)[:, None, None] * directions
    sides = (one.side(chords.clip(*eta.marginal.support)) for one in geometry.surfaces(d) or ())
    return any(np.mean(np.count_nonzero(np.diff(one, axis=0), axis=0) > 1) > 0.1 for one in sides)


def nodes_per_ball(d: int) -> int:
    """On average over the levels."""
    return int(2 * (2 * _PAIRS[d]) ** (d - 1) * len(_NODES))


class _Segments(NamedTuple):
    """From start to start + span."""

    ball: Ints
    start: Floats
    span: Floats
    weight: Floats  # its length, times the cross-section that it stands for

    def take(self, rows: Ints) -> "_Segments":
        return _Segments._make(part.take(rows, axis=0) for part in self)

    def at(self, along: Floats) -> Floats:
        return self.start + along[:, None] * self.span

    def piece(self, start: Floats, end: Floats) -> "_Segments":
        share = end - start
        return _Segments(self.ball, self.at(start), self.span * share[:, None], self.weight * share)


class CubatureBalls(Balls):
    def __init__(
        self, eta: Distribution, x: Floats, p: float, k: int, rng: np.random.Generator
    ) -> None:
        n, d = x.shape
        super().__init__(d, p, k, eta.marginal.log_density(x))
        growth = 2 ** (d * _HALVINGS[d])
        self.levels = Levels(_FINEST_LEVEL[d], growth, 1 / (2 * growth))
        self._eta, self._p, self._surfaces = eta, p, eta.geometry.surfaces(d) or ()
        self._shifts = rng.random((n, d))
        nearest, along = np.full(n, np.inf), np.zeros(n, int)
        for surface in (ZERO_ONE.boundary(eta), *self._surfaces):
            distances, normals = surface.distances_and_normals(x, eta.coordinates_read or d)
            along = np.where(distances < nearest, normals.argmax(axis=1), along)
            nearest = np.minimum(distances, nearest)
        self._axes = (along[:, None] + np.arange(1, d + 1)) % d  # the chords' comes last
        assert eta.marginal.coordinate_law
        low, high = eta.marginal.support
        if not eta.marginal.is_uniform:  # no node is spent where there is no mass
            low, high = eta.marginal.coordinate_law.ppf(np.array([2.0**-53, 1 - 2.0**-53]))
        self._ends, self._x = (low, high), x.clip(low, high)
        self._largest_radii = np.full(n, d * (high - low))

    def _chords(self, rows: Ints, radii: Floats, level: int) -> _Segments:
        """`ball` numbers the rows from 0."""
        low, high = self._ends
        n, d, p = len(rows), self._d, self._p
        pairs, ball = _PAIRS[d] << level, np.arange(n)
        points, left, weight = self._x[rows], radii, np.ones(n)
        for step in range(d):
            axis, everyone = self._axes[rows[ball], step], np.arange(len(ball))
            centre = points[everyone, axis]
            down, up = np.minimum(centre - low, left), np.minimum(high - centre, left)
            if step == d - 1:
                break
            shift = self._shifts[rows[ball], step][:, None]
            places = np.hstack([np.arange(pairs) + shift, np.arange(pairs) + 1 - shift]) / pairs
            if p == math.inf:
                offsets, widths = (
                    (down + up)[:, None] * places - down[:, None],
                    (down + up)[:, None],
                )
                left = left.repeat(2 * pairs)
            else:  # by angle, which takes the infinite slope out of the ball's outline
                first, last = (np.arcsin(end / left)[:, None] for end in (-down, up))
                sines = np.sin(first + (last - first) * places)
                offsets, widths = (
                    left[:, None] * sines,
                    left[:, None] * (last - first) * np.sqrt(1 - sines**2),
                )
                left = (left[:, None] * (1 - np.abs(sines) ** p) ** (1 / p)).ravel().clip(1e-300)
            points = points[:, None].repeat(2 * pairs, axis=1)
            points[everyone, :, axis] += offsets
            weight = np.broadcast_to(weight[:, None] * widths / (2 * pairs), offsets.shape).ravel()
            points, ball = points.reshape(-1, d), ball.repeat(2 * pairs)
        span = np.zeros(points.shape)
        points[everyone, axis], span[everyone, axis] = centre - down, down + up
        whole = _Segments(ball, points, span, weight * (down + up))
        if not level:
            return whole
        panels = np.tile(np.arange(1 << level) / (1 << level), len(ball))
        return whole.take(everyone.repeat(1 << level)).piece(panels, panels + 2.0**-level)

    def _integrate(self, rows: Ints, radii: Floats, level: int, by_class: bool) -> Floats:
        eta, marginal, found = self._eta, self._eta.marginal, []
        level *= _HALVINGS[self._d]
        at_once = max(_CHORDS_AT_ONCE // (nodes_per_ball(self._d) << level * self._d) * 8, 1)
        for block in (slice(top, top + at_once) for top in range(0, len(rows), at_once)):
            chords = self._chords(rows[block], radii[block], level)
            if marginal.is_uniform and not by_class:
                found.append(np.bincount(chords.ball, chords.weight)[:, None] / 2**self._d)
                continue
            for surface in self._surfaces if by_class else ():
                chords = _split(chords, surface)
            x = chords.start + chords.span * ((_NODES[:, None, None] + 1) / 2)
            weights = chords.weight * _WEIGHTS[:, None] / 2
            if not marginal.is_uniform:
                weights *= np.exp(marginal.log_density(x))
            parts = (
                eta.target.probabilities(eta.conditional_mean(x))
                if by_class
                else np.ones((1, 1, 1))
            )
            sums = (weights[..., None] * parts).sum(axis=0)
            found.append(np.stack([np.bincount(chords.ball, part) for part in sums.T], axis=1))
        return np.concatenate(found)

    def masses(self, rows: Ints, radii: Floats, level: int = 0) -> Floats:
        return self._integrate(rows, radii, level, by_class=False)

    def class_masses(self, rows: Ints, radii: Floats, level: int) -> Floats:
        return self._integrate(rows, radii, level, by_class=True)


def _split(segments: _Segments, surface: Surface) -> _Segments:
    """Cut those whose ends lie on two sides, at a root from the method of false position."""
    crossed = surface.side(segments.start) != surface.side(segments.start + segments.span)
    if not crossed.any():
        return segments
    cut = segments.take(np.flatnonzero(crossed))
    low, high = np.zeros(len(cut.ball)), np.ones(len(cut.ball))
    at_low, at_high, side = (
        surface.level(cut.at(low)),
        surface.level(cut.at(high)),
        surface.side(cut.at(low)),
    )
    for _ in range(6):
        with np.errstate(all="ignore"):
            share = np.abs(at_low) / (np.abs(at_low) + np.abs(at_high))
        root = low + (high - low) * np.nan_to_num(share, nan=0.5)
        level, before = surface.level(cut.at(root)), surface.side(cut.at(root)) == side
        low, at_low = np.where(before, root, low), np.where(before, level, at_low)
        high, at_high = np.where(before, high, root), np.where(before, at_high, level)
    zeros = np.zeros(len(root))
    pieces = (
        segments.take(np.flatnonzero(~crossed)),
        cut.piece(zeros, root),
        cut.piece(root, zeros + 1),
    )
    return _Segments._make(map(np.concatenate, zip(*pieces, strict=True)))
