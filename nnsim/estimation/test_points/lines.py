"""Importance sampling of test points near curved surfaces, by line sampling.

Draw a point and an axis, find where that line crosses a surface, and most often move the point
along the line to near a crossing (Koutsourelakis, Pradlwarter and Schuëller, 2004). Each point of
space is shared among the surfaces and axes: nearest surface first, and each axis by the square of
the normal's entry. So a line that only grazes a surface has little weight. Whatever crossings are
found, the estimate is unbiased.
"""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats, Ints
from nnsim.estimation.neighbors.balls import MixtureBalls
from nnsim.estimation.stages import TestPoints
from nnsim.estimation.test_points.crossings import Lines, Peaks, PilotRun, pilot_run, usual_normal
from nnsim.estimation.test_points.spaces import Cube, NormalScores, Space
from nnsim.model.distributions.anchored import AnchoredPoints
from nnsim.model.distributions.components import MixtureMarginal, as_mixture
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.quadrature import shifted_sobol
from nnsim.model.distributions.surfaces import DIFFERENCE_STEP, Surface
from nnsim.model.loss import Loss
from nnsim.stats.streams import fixed

_PILOT_POINTS = 256
_MOST_AXES = 6  # with more, each line has so small a share that lines seldom pay
_NEAR = 0.03  # the least distance within which a surface gets most of a point
_MOVED = 0.85  # the share of a line's points that go to its crossings
_BROAD = 0.1  # plain test points resolve a band of this width, unless it lies in a tail
_FAR = 0.5  # a neighbour's distance along an axis, in standard deviations
_WORTH_WEIGHTING = 0.25  # below this share of plain test points near the decision boundary


class Design(NamedTuple):
    """All that the test points depend on."""

    eta: Distribution
    loss: Loss
    d: int
    m: int
    k: int
    p: float
    at_large_k: bool  # whether only the decision boundary matters, as kinks elsewhere move no vote


class _Target(NamedTuple):
    surface: Surface
    pilot: PilotRun
    is_boundary: bool


@lru_cache(maxsize=256)
def line_sampler(design: Design) -> "LineSampler":
    return LineSampler(design)


class LineSampler:
    """Its pilot run has a fixed seed, so it depends on the cell alone."""

    def __init__(self, design: Design) -> None:
        eta, _, d, m, k, p, at_large_k = self._design = design
        read, mixture = eta.coordinates_read or d, as_mixture(eta.marginal, d)
        self._bulk: Space = (
            NormalScores(mixture, d, read, m, k)
            if mixture
            else Cube(eta.marginal, d, read, m, k, p)
        )
        self._names_jumps = (
            bool(eta.geometry.surfaces(d)) and eta.geometry.steepest_slope(d) is None
        )
        self._targets = self._pilot()
        self._has_boundary = any(target.is_boundary for target in self._targets)
        self._space = self._bulk  # that of the lines; the bulk is far from every surface
        if eta.marginal.is_uniform and not (at_large_k or self._has_boundary):
            # Where thin layers meet the faces, they add next to nothing.
            self._space = Cube(eta.marginal, d, read, m, k, p, with_peaks=False)

    @property
    def finds_every_surface(self) -> bool:
        found = (target.pilot.is_found for target in self._targets if not target.is_boundary)
        return self._design.eta.geometry.surfaces(self._design.d) is not None and all(found)

    def covers_slope(self, slope: float) -> bool:
        """Whether eta is about this steep on the decision boundary, and lines find that."""
        pilots = (target.pilot for target in self._targets if target.is_boundary)
        return any(one.is_found and one.width * slope < 10 for one in pilots)

    def _pilot(self) -> list[_Target]:
        (eta, loss, d, _, k, _, at_large_k), space = self._design, self._bulk
        uniforms = shifted_sobol(fixed("pilot", d), _PILOT_POINTS, d + 2)
        y, components = space.draw(uniforms[:, :2], uniforms[:, 2:])
        lines = Lines(space, y.x, components, np.arange(_PILOT_POINTS) % space.axes)
        named = eta.geometry.surfaces(d) or ()
        if at_large_k and eta.geometry.steepest_slope(d) is not None:
            named = ()
        # Neighbours this far away make no thin layer, and lines would only spread the weights.
        is_blurred = isinstance(space, NormalScores) and np.median(space.steps(y.x)[0]) > _FAR
        if is_blurred:
            named = ()
        targets = [_Target(one, found, False) for one in named if (found := pilot_run(one, lines))]
        if (boundary := loss.boundary(eta)) is None:
            return targets
        in_doubt = np.abs(lines.seen(boundary).level(lines.y)) < min(1.5 / math.sqrt(k), 0.5)
        if in_doubt.mean() >= _WORTH_WEIGHTING or self._votes_stray(space.to_x(y.x, components)):
            return targets
        if isinstance(space, NormalScores) and space.is_normal and space.axes == d and not named:
            space.turn_first_axis_to(usual_normal(boundary, lines))
            lines.axis[: _PILOT_POINTS // 2] = 0
        # The wider the band, the more of it is met without finding a crossing.
        found = pilot_run(
            boundary, lines, min(max(1 / math.sqrt(k), 0.001), 0.02), self._names_jumps
        )
        if not found:
            return targets
        in_a_tail = isinstance(space, NormalScores) and in_doubt.mean() < _BROAD / 2
        is_broad = found.width / math.sqrt(k) > _BROAD and not in_a_tail
        return targets if is_broad else [*targets, _Target(boundary, found, True)]

    def _votes_stray(self, x: Floats) -> bool:
        """Whether a mixture's balls are so large that many plain test points get a wrong vote."""
        eta, _, d, m, k, p, at_large_k = self._design
        if not (at_large_k and isinstance(eta.marginal, MixtureMarginal) and d > _MOST_AXES):
            return False
        balls = MixtureBalls(eta.marginal, x, p)
        votes = balls.class_shares(np.arange(len(x)), np.full(len(x), k / m), 0).argmax(axis=1)
        truth = eta.target.probabilities(eta.conditional_mean(x)).argmax(axis=1)
        return bool(np.mean(votes != truth) > 0.5 / d)

    def _peaks_of_all(self, target: _Target, lines: Lines, shift: float) -> Peaks:
        if self._design.d > 1 and (self._space.axes > 1 or isinstance(self._space, NormalScores)):
            return self._peaks(target, lines, shift)
        # With one axis, all the lines of a component have the same crossings.
        _, firsts, kinds = np.unique(lines.components, return_index=True, return_inverse=True)
        peaks = self._peaks(target, lines.take(firsts), shift)
        rows, copied = np.nonzero(kinds[:, None] == peaks.lines)
        return Peaks._make(part[copied] for part in peaks)._replace(lines=rows)

    def _peaks(self, target: _Target, lines: Lines, shift: float) -> Peaks:
        surface, found, is_boundary = target
        # At large m nothing else can find what a named surface adds, so its scan is finer.
        steps = found.steps if is_boundary else max(found.steps, 12)
        isolated = lines.isolate(surface, found.halvings) if found.halvings else None
        rows, low, high = isolated or lines.scan(surface, steps, shift)
        if not len(rows):
            return Peaks(rows, low, low, high, high)
        lines, root_k = lines.take(rows), math.sqrt(self._design.k)
        step, bias = self._space.steps(lines.at((low + high) / 2))
        slant = np.sqrt(found.normals.clip(1 / self._space.axes))[lines.axis]
        if not is_boundary:
            narrow = step / slant / (root_k if self._design.at_large_k else 3)
            roots = lines.bisect(surface, low, high, float(narrow.min()) / 16)
            return self._peaks_at(rows, roots, narrow, step / slant)
        # A vote is in doubt while the two likeliest classes differ by about 1/√k.
        level, tolerance = lines.seen(surface).level, found.width / root_k / 4
        roots = lines.bisect(surface, low, high, tolerance)
        before, after = (level(lines.at(roots + side * tolerance)) for side in (-1, 1))
        narrow = np.minimum(2 * tolerance / (root_k * np.abs(after - before) + 1e-100), 0.5)
        return self._peaks_at(rows, roots, narrow, bias / slant)

    def _peaks_at(self, rows: Ints, roots: Floats, narrow: Floats, wide: Floats) -> Peaks:
        narrow, wide, _ = np.broadcast_arrays(narrow, np.maximum(wide, 2 * narrow), roots)
        masses = self._space.density(AnchoredPoints.at(roots)) * wide
        return Peaks(rows, roots, narrow, wide, np.sqrt(masses) + 1e-100)

    @cached_property
    def _chances(self) -> Floats:
        """Of each surface and axis, and last of a point with no line."""
        if not self._targets:
            return np.ones(1)
        eta, d = self._design.eta, self._design.d
        normals = (
            np.ravel([target.pilot.normals for target in self._targets]) + 0.05 / self._space.axes
        )
        # Smooth parts add as much as kinks do, but little beside a jump or a narrow band.
        is_minor = eta.geometry.steepest_slope(d) is None or self._has_boundary
        bulk = 0.1 if is_minor else 0.5
        return np.append((1 - bulk) * normals / normals.sum(), bulk)

    def test_points(self, rng: np.random.Generator, count: int) -> TestPoints:
        uniforms, chances = shifted_sobol(rng, count, self._design.d + 5), self._chances
        strata = chances.cumsum()[:-1].searchsorted(uniforms[:, 0])
        order = np.argsort(strata, kind="stable")
        strata, uniforms = strata[order], uniforms[order]
        on_lines, in_bulk = np.split(uniforms, [np.searchsorted(strata, len(chances) - 1)])
        y, components = self._bulk.draw(in_bulk[:, 2:4], in_bulk[:, 5:])
        weights = _reciprocal(self._bulk.ratios(y, np.zeros(len(in_bulk), int))[0])
        if len(on_lines):
            moved, theirs = self._space.draw(on_lines[:, 2:4], on_lines[:, 5:])
            target, axis = np.divmod(strata[: len(theirs)], self._space.axes)
            of_lines = self._move(moved, theirs, target, axis, on_lines[:, 1], rng.random())
            y = AnchoredPoints._make(map(np.concatenate, zip(moved, y, strict=True)))
            components, weights = np.append(theirs, components), np.append(of_lines, weights)
        x = self._space.to_x(y.x, components)
        weights *= self._stratum_shares(y, components, strata) / chances[strata]
        weights *= self._space.component_shares(x, y.x, components)
        points = y if isinstance(self._space, Cube) else AnchoredPoints.at(x)
        return TestPoints(points, weights, uniforms[:, 4]).take(np.flatnonzero(weights))

    def _move(
        self,
        y: AnchoredPoints,
        components: Ints,
        target: Ints,
        axis: Ints,
        place: Floats,
        shift: float,
    ) -> Floats:
        """Move most points to near a crossing of their lines, and return all the weights."""
        lines, everyone = Lines(self._space, y.x, components, axis), np.arange(len(axis))
        t = AnchoredPoints(y.anchor[everyone, axis], y.offset[everyone, axis])
        moved_share, peak_density = np.zeros(len(axis)), np.zeros(len(axis))
        for number, one in enumerate(self._targets):
            if len(rows := np.flatnonzero(target == number)):
                peaks = self._peaks_of_all(one, lines.take(rows), shift)
                peaks = peaks._replace(lines=rows[peaks.lines])
                moved_share[peaks.lines] = _MOVED
                peak_density += peaks.draw(t, place / _MOVED)
        density = self._space.density(t)
        y.anchor[everyone, axis], y.offset[everyone, axis] = t
        whole, rest = self._space.ratios(y, axis)
        with np.errstate(all="ignore"):
            ratio = (1 - moved_share) * whole + moved_share * rest * peak_density / density
        return _reciprocal(np.where((density > 1e-200) & (whole > 0), ratio, 0))

    def _stratum_shares(self, points: AnchoredPoints, components: Ints, strata: Ints) -> Floats:
        """The share of each point that belongs to the stratum that drew it."""
        if not self._targets:
            return np.ones(len(strata))
        space, y = self._space, points.x
        (target, axis), lost = np.divmod(strata, space.axes), space.axis_ratios(points)
        widths = [
            one.pilot.width / math.sqrt(self._design.k) for one in self._targets if one.is_boundary
        ]
        total = (
            np.zeros(len(y))
            + np.maximum(10 * space.steps(y)[0], max([_NEAR, *(8 * w for w in widths)])) ** -4
        )
        if self._bulk is not space:
            to_faces = np.minimum(points.room_below, points.room_above)[:, : space.axes]
            total += (to_faces.clip(1e-20) ** -4).sum(axis=1)
        owned = np.where(target == len(self._targets), total, 0)
        to_nearest = np.full(len(y), np.inf)
        for number, one in enumerate(self._targets):  # the boundary comes last
            own = Lines(space, y, components, axis).seen(one.surface)
            distances, normals = own.distances_and_normals(y, space.axes)
            if one.is_boundary:  # where eta is flat, doubt reaches farther than its slope says
                distances = np.minimum(distances, 2 * one.pilot.width * np.abs(own.level(y)))
            if one.is_boundary and self._names_jumps:  # a difference across a jump is no slope
                distances[to_nearest < 2 * DIFFERENCE_STEP] = np.inf
            to_nearest = np.minimum(to_nearest, distances)
            normals = normals / lost  # near a face, the lines that run along it are the common ones
            shares = normals[np.arange(len(y)), axis] / normals.sum(axis=1)
            nearness = distances.clip(1e-20, 1e20) ** -4
            owned += np.where(target == number, nearness * shares, 0)
            total += nearness
        return np.asarray(owned / total)


def _reciprocal(ratios: Floats) -> Floats:
    return np.divide(1, ratios, out=np.zeros(len(ratios)), where=ratios > 0)
