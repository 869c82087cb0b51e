"""Finding a formula's narrow features, which random points miss.

It is a beam search by interval arithmetic. Boxes are halved again and again, and those on which the
formula's bounds are widest go on. A gentle slope's bounds shrink with its box, and a narrow
feature's do not until the box is as small as it is.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats
from nnsim.model.distributions import probing
from nnsim.model.distributions.surfaces import Surface
from nnsim.stats.streams import fixed

Bounds = Callable[[Floats, Floats], tuple[Floats, Floats]]  # from boxes' lowest and highest corners
Quantiles = Callable[[Floats], Floats]

_MOST_AXES = 6  # that are tried for one halving
_MOST_SEARCHED = 20  # coordinates. With more, a search so long narrows none of them
_MOST_HALVINGS = 150
_SEGMENTS = 16  # from each round of halving
_STEEPER, _NARROWER = 10, 30  # than is usual, for a feature to count as narrow


class _Boxes(NamedTuple):
    """By (box, end, coordinate): their quantile levels, and their corners."""

    levels: Floats
    corners: Floats
    widths: Floats  # of the formula's bounds on each, falling


def _beam_search(
    bounds: Bounds, ppf: Quantiles, d: int, axes: Sequence[int], tail: float, beam: int
) -> Iterator[_Boxes]:
    """Each box is halved along whichever axis leaves the least total width."""
    levels = np.tile(np.array([[tail], [1 - tail]]), (1, 1, d))
    corners = ppf(levels)
    for step in range(_MOST_HALVINGS):
        tried = np.roll(axes, -step * _MOST_AXES)[:_MOST_AXES]
        middles = levels[:, :, tried].mean(axis=1)
        # As (axis, half, box, end, coordinate).
        halves = [np.tile(part, (len(tried), 2, 1, 1, 1)) for part in (levels, corners)]
        for part, cuts in zip(halves, (middles, ppf(middles)), strict=True):
            for number, axis in enumerate(tried):
                part[number, 0, :, 1, axis] = part[number, 1, :, 0, axis] = cuts[:, number]
        low, high = bounds(halves[1][..., 0, :], halves[1][..., 1, :])
        widths = np.nan_to_num(high - low, nan=1e100).clip(0, 1e100)
        # Where halving gains little, the longest side is halved.
        sides = np.diff(levels[:, :, tried], axis=1)[:, 0].T
        best = ((widths.sum(axis=1) + 1e-300) * sides**-0.1).argmin(axis=0)
        everyone = np.arange(len(best))
        widths = widths[best, :, everyone].ravel()
        kept = np.argsort(-widths, kind="stable")[:beam]
        levels, corners = (part[best, :, everyone].reshape(-1, 2, d)[kept] for part in halves)
        yield _Boxes(levels, corners, widths[kept])


def edges_on_a_line(bounds: Bounds, ppf: Quantiles) -> Floats | None:
    """Quantile levels that close in on every jump and narrow feature of a probability.

    None if they are too many.
    """
    found, usual, beam = [np.empty(0)], math.inf, 2048
    for halvings, (levels, _, widths) in enumerate(
        _beam_search(bounds, ppf, 1, [0], 0.0, beam), start=1
    ):
        slopes = widths * 2.0**halvings
        if 2**halvings == beam:
            usual = 4 * slopes[beam // 10]
        edges, uses = np.unique(levels[slopes > usual], return_counts=True)
        found.append(edges[uses == 1])  # the ends of each run of steep boxes
        if halvings == 44 or (usual < math.inf and widths[0] < 1e-5):
            break
    return None if widths[-1] > 1e-3 else np.unique(np.concatenate(found))


class Feature(NamedTuple):
    slope: float = 0.0
    rise: float = 0.0


def narrowest_feature(
    function: probing.Function,
    smooth_bounds: Bounds,
    ppf: Quantiles,
    d: int,
    axes: Sequence[int],
    surfaces: Sequence[Surface],
    has_cusps: bool,
) -> Feature:
    """Apart from the jumps and cusps on these surfaces. It has no slope if there is none."""
    if len(axes) > _MOST_SEARCHED:
        return Feature()
    rng, starts, ends, sizes = fixed("narrow features"), [], [], []
    spread = float(np.diff(ppf(np.array([0.25, 0.75])))[0])
    beam, largest = max(256 * 8 // max(d, 8), _SEGMENTS), 0.0
    for levels, corners, widths in _beam_search(smooth_bounds, ppf, d, axes, 1e-6, beam):
        low, high = corners[:_SEGMENTS].swapaxes(0, 1)
        starts.append(low + (high - low) * rng.random(low.shape))
        ends.append(low + (high - low) * rng.random(low.shape))
        sizes.append((high - low)[:, axes].max(axis=1))
        largest = max(largest, float(np.abs(function(starts[-1]) - function(ends[-1])).max()))
        is_settled = len(widths) == beam and widths[0] <= 0.02 * largest
        if is_settled or np.diff(levels[0], axis=0).min() < 1e-10:
            break
    first, *_, last = probing.halvings(function, np.vstack(starts), np.vstack(ends), 12)
    is_smooth = np.ones(len(first.a), bool)
    for surface in surfaces:
        is_smooth &= surface.side(last.a) == surface.side(last.b)
        if has_cusps:
            is_smooth &= surface.distances_and_normals(first.a, d)[0] > 300 * np.hstack(sizes)
    slope = float(last.slopes.max(where=is_smooth, initial=0))
    anywhere = ppf(rng.uniform(1e-6, 1 - 1e-6, (2, 256, d)))
    nearby = anywhere[0] + (anywhere[1] - anywhere[0]) * 1e-6
    (usual,) = probing.halvings(function, anywhere[0], nearby, 1)
    is_rare = slope > _STEEPER * math.sqrt(len(axes)) * np.quantile(usual.slopes, 0.95)
    if not (is_rare and slope * spread > _NARROWER * largest):
        return Feature()
    return Feature(slope, largest)
