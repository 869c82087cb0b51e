"""A table of a law's quantiles, checked piece by piece against its CDF.

It is numerical inversion by cubic Hermite interpolation (Hörmann and Leydold, 2003). Each tail has
a table of its own, against the *depth* -log(2·level), so that far tails keep their digits. Only the
CDF and the density are asked for, since scipy's quantiles are often slow, or wrong in far tails.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nnsim.arrays import Bools, Floats, Ints

LARGEST_COORDINATE = 1e100
LEAST_LEVEL = 1e-19  # a table goes this far into each tail, if scipy's digits do
_TOLERANCE = 1e-6  # of a piece's depth in its middle, over the piece's width
_WIDEST = 0.5
_NOISE = 1e-8  # a CDF that scipy integrates may be off by this much
_LOST = 1e-3  # a tail ends where its levels have this relative error
_MOST_ERROR, _MOST_OUT_OF_RANGE = 1e-4, 1e-7  # as probabilities
_NO_DISTANCE = 1e-150  # its square underflows
_MOST_ROUNDS, _MOST_KNOTS = 120, 40_000


class NoTable(ValueError):
    """scipy's functions for this law fail, or contradict each other."""


class _Knots(NamedTuple):
    depths: Floats  # rising
    values: Floats  # falling
    slopes: Floats


class Tail(NamedTuple):
    """The lower tail, or the upper one with its sign turned. The last piece has no end."""

    depths: Floats  # at which the pieces start
    cubics: Floats  # (piece, coefficient), in the depth past the piece's start
    error: float  # the most by which a level may be off

    def quantiles(self, depths: Floats) -> Floats:
        pieces = (self.depths.searchsorted(depths, "right") - 1).clip(0)
        return self._along(pieces, depths - self.depths[pieces])

    def _along(self, pieces: Ints, t: Floats) -> Floats:
        a, b, c, d = (column.take(pieces) for column in self.cubics.T)
        return np.asarray(((a * t + b) * t + c) * t + d)

    def levels_and_densities(self, values: Floats) -> tuple[Floats, Floats]:
        """The inverse of `quantiles`, by Newton's method."""
        pieces = ((-self.cubics[:, 3]).searchsorted(-values, "right") - 1).clip(0)
        a, b, c = (column.take(pieces) for column in self.cubics.T[:3])
        widths = np.diff(self.depths, append=1000.0)[pieces]
        t = widths / 2
        for _ in range(5):
            slopes = np.minimum((3 * a * t + 2 * b) * t + c, -1e-200)
            t = (t - (self._along(pieces, t) - values) / slopes).clip(0, widths)
        levels = np.exp(-self.depths[pieces] - t) / 2
        return levels, levels / -slopes


class QuantileTable(NamedTuple):
    lower: Tail
    upper: Tail

    @property
    def error(self) -> float:
        return self.lower.error + self.upper.error

    def quantiles(self, levels: Floats, is_upper: Bools) -> Floats:
        """At these levels of the nearer tail."""
        depths, found = -np.log(2 * levels.clip(1e-300)), np.empty(levels.shape)
        found[is_upper] = -self.upper.quantiles(depths[is_upper])
        found[~is_upper] = self.lower.quantiles(depths[~is_upper])
        return found

    def below_above_and_density(self, x: Floats) -> Floats:
        """On a first axis."""
        is_upper, found = x > self.lower.cubics[0, 3], np.empty((3, *x.shape))
        levels, densities = self.upper.levels_and_densities(-x[is_upper])
        found[:, is_upper] = 1 - levels, levels, densities
        levels, densities = self.lower.levels_and_densities(x[~is_upper])
        found[:, ~is_upper] = levels, 1 - levels, densities
        return found


def tabulate(law: Any, on_progress: Callable[[float], None]) -> QuantileTable:
    """`law` is a frozen distribution of scipy.stats. `on_progress` gets the share that is done."""
    low, high = map(float, law.support())
    first, median, third = law.ppf([0.25, 0.5, 0.75])
    if not (low <= first <= median <= third <= high and 0 < third - first < LARGEST_COORDINATE):
        raise NoTable(f"its quartiles come out as {first:g}, {median:g} and {third:g}")
    lower = _TailBuilder(law.cdf, law.pdf, low).build(median, third - first)
    on_progress(0.5)
    upper = _TailBuilder(lambda y: law.sf(-y), lambda y: law.pdf(-y), -high)
    table = QuantileTable(lower, upper.build(-median, third - first))
    for tail in table:
        if tail.cubics[-1, 3] < -LARGEST_COORDINATE / 2 and tail.error > _MOST_OUT_OF_RANGE:
            raise NoTable(f"its tails are too heavy: {tail.error:.0e} of it lies past 1e100")
    if table.error > _MOST_ERROR:
        raise NoTable(f"its CDF and its density contradict each other, by {table.error:.0e}")
    return table


class _TailBuilder(NamedTuple):
    cdf: Callable[[Floats], Floats]
    pdf: Callable[[Floats], Floats]
    end: float

    def _knots_at(self, values: Floats) -> _Knots:
        levels = self.cdf(values)
        return _Knots(-np.log(2 * levels), values, -levels / self.pdf(values))

    def build(self, median: float, spread: float) -> Tail:
        knots, errors = self._refined(self._outwards(median, spread))
        levels = np.exp(-knots.depths) / 2
        kept = 1 + int(np.append(errors > _LOST, True).argmax())
        depths, values, _ = knots = _Knots(*(part[:kept] for part in knots))
        if kept < 3:
            raise NoTable("its CDF and its density contradict each other")
        # What lies within rounding of the support's end is as good as on it.
        at_the_end = values[-1] - self.end <= max(1e5 * np.spacing(abs(values[-1])), _NO_DISTANCE)
        beyond = 0.0 if at_the_end or levels[kept - 1] <= LEAST_LEVEL else levels[kept - 1]
        slope = 0.0 if math.isfinite(self.end) else (values[-1] - values[-2]) / np.ptp(depths[-2:])
        cubics = np.vstack([_cubics(knots), [0, 0, slope, values[-1]]])
        return Tail(depths, cubics, float(max(beyond, (errors * levels[:-1])[: kept - 1].max())))

    def _outwards(self, median: float, spread: float) -> _Knots:
        """Ever farther from the median, for as long as the levels fall."""
        if math.isfinite(self.end):
            steps = self.end + (median - self.end) * 2.0 ** -np.arange(1.0, 540)
        else:
            steps = median - spread * np.sinh(np.arange(1, 1200) / 4)
            steps = steps[steps > -LARGEST_COORDINATE]
        knots, retries = self._knots_at(np.array([median])), 12
        if not abs(knots.depths[0]) < 1e-6:
            raise NoTable(f"its CDF is {self.cdf(knots.values)[0]:g} at its median")
        knots.depths[0] = 0
        while len(steps) and knots.depths[-1] < -math.log(2 * LEAST_LEVEL):
            new, steps = self._knots_at(steps[:12]), steps[12:]
            rises = np.diff(new.depths, prepend=knots.depths[-1])
            good = int(np.append((rises > 0) & (new.depths < 100), False).argmin())
            knots = _Knots(*(np.append(a, b[:good]) for a, b in zip(knots, new, strict=True)))
            if good < len(rises):  # close in on where scipy gives up
                steps = np.linspace(knots.values[-1], new.values[good], 13 * (retries > 0))[1:]
                retries -= 1
        return knots

    def _refined(self, knots: _Knots) -> tuple[_Knots, Floats]:
        """Halve each piece until its middle is right. With each one's relative error of level."""
        errors = np.full(len(knots.depths) - 1, np.inf)
        is_open = np.ones(len(errors), bool)
        for _ in range(_MOST_ROUNDS):
            if not is_open.any() or len(errors) > _MOST_KNOTS:
                break
            pieces, (depths, values, _) = np.flatnonzero(is_open), knots
            widths, (a, b, c, d) = np.diff(depths)[pieces], _cubics(knots)[pieces].T
            t = widths / 2
            middle = self._knots_at(((a * t + b) * t + c) * t + d)
            drops = values[pieces] - values[pieces + 1]
            levels = np.exp(-depths[pieces]) / 2
            rounding = 4 * np.spacing(np.abs(middle.values)) * widths / drops
            error = np.nan_to_num(np.abs(middle.depths - depths[pieces] - t), nan=np.inf)
            error = (error - rounding).clip(0)
            is_right = (error <= _TOLERANCE * widths + 1e-15) & (widths <= _WIDEST)
            is_noise = (error > 0.8 * errors[pieces]) & (error * levels < _NOISE) & (widths < 0.1)
            splits = (depths[pieces] < middle.depths) & (middle.depths < depths[pieces + 1])
            splits &= (values[pieces + 1] < middle.values) & (middle.values < values[pieces])
            errors[pieces] = np.where(is_right, 0, error)
            is_open[pieces] = splits & ~is_right & ~is_noise
            after = pieces[splits] + 1
            pairs = zip(knots, middle, strict=True)
            knots = _Knots(*(np.insert(old, after, new[splits]) for old, new in pairs))
            errors, is_open = (np.insert(a, after, a[after - 1]) for a in (errors, is_open))
        return knots, errors


def _cubics(knots: _Knots) -> Floats:
    """With slopes that are limited so that each piece is monotone (Fritsch and Carlson, 1980)."""
    widths = np.diff(knots.depths)
    secants = np.diff(knots.values) / widths
    first, last = (
        np.where(np.isnan(slopes), secants, slopes.clip(2.5 * secants, 0.1 * secants))
        for slopes in (knots.slopes[:-1], knots.slopes[1:])
    )
    cubic = (first + last - 2 * secants) / widths**2
    square = (3 * secants - 2 * first - last) / widths
    return np.column_stack([cubic, square, first, knots.values[:-1]])
