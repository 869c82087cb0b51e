"""How heavy the squared error's tails are: far out in the marginal, and at poles of f.

Where no training point is near, the squared error is about f², plus the noise's variance. Either
kind of tail is followed to a few very small probabilities, and continued as a power law.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from nnsim.arrays import Floats
from nnsim.model.distributions.components import as_mixture
from nnsim.model.distributions.functions import Function, Regression
from nnsim.model.distributions.marginals import Marginal
from nnsim.model.distributions.scipy_laws import ScipyMarginal
from nnsim.stats.streams import fixed

Squares = Callable[[Floats], Floats]

_HUGE = 1e200
_MOST_AXES = 10
_RADII = (1e-5, 1e-7, 1e-9)  # around a pole, in units of the marginal's spread
_NEARLY_1 = 0.99  # a power that is 1 but for the probe's own error


class Tail(NamedTuple):
    """The squares that are exceeded with each of some falling probabilities."""

    levels: Floats
    values: Floats
    is_power_law: bool = True

    @property
    def power(self) -> float:
        """With which the values rise as the levels fall, at the end. From 1 there is no mean."""
        rise = math.log(self.values[-1] / self.values[-2])
        return rise / math.log(self.levels[-2] / self.levels[-1])

    def _roots(self, depths: Floats) -> Floats:
        """The logs of the values' roots, at minus the logs of these levels."""
        known = -np.log(self.levels)
        past = (depths - known[-1]).clip(0) * self.power
        return np.asarray((np.interp(depths, known, np.log(self.values)) + past) / 2)

    def beyond(self, level: float, reached: float = 1.0) -> float:
        """What the part with this probability adds, if neighbours come as far as `reached`."""
        if self.power >= _NEARLY_1:
            return math.inf
        depths = -math.log(level) + np.append(0, np.geomspace(0.1, 40 / (1 - self.power), 200))
        roots, nearest = self._roots(depths), self._roots(-np.log([reached]))
        terms = np.exp(2 * roots - depths) * np.expm1((nearest - roots).clip(max=0)) ** 2
        return float(np.trapezoid(terms, depths))


class Tails(NamedTuple):
    far_out: Tail | None = None
    at_a_pole: Tail | None = None
    typical: float = 0.0  # the mean of the squares over a small sample

    @property
    def each(self) -> list[Tail]:
        return [one for one in (self.far_out, self.at_a_pole) if one]

    @property
    def are_infinite(self) -> bool:
        return any(one.is_power_law and one.power >= _NEARLY_1 for one in self.each)

    @property
    def weight(self) -> tuple[bool, float]:
        """By which to sort them."""
        return self.are_infinite, self.beyond(1e-6)

    def are_too_heavy(self, test_points: int) -> bool:
        return not self.are_infinite and self.beyond(1 / test_points) > self.typical

    def beyond(self, level: float, reached: float = 1.0) -> float:
        return sum(one.beyond(level, reached) for one in self.each)


@lru_cache(maxsize=1024)
def tails_of(model: Regression, d: int) -> Tails:
    def squares(x: Floats) -> Floats:
        functions = (one for one in (model.f, model.noise) if isinstance(one, Function))
        total = np.sum([np.square(one.values(x)) for one in functions], axis=0)
        return np.asarray(np.nan_to_num(total, nan=0).clip(1 / _HUGE, _HUGE))

    with np.errstate(all="ignore"):
        x = model.marginal.sample(fixed("tails"), 1024, d)
        found = _far_out(squares, model.marginal, x), _at_a_pole(squares, model.marginal, x)
        return Tails(*found, float(squares(x).mean()))


def _far_out(squares: Squares, marginal: Marginal, sample: Floats) -> Tail | None:
    """With one coordinate at a time at its far quantiles. None if the squares stay bounded."""
    d = sample.shape[1]
    if (mixture := as_mixture(marginal, d)) is None:
        return None
    law = mixture.components[0].blocks[0].law
    if np.isfinite(law.call("support")).all():
        return None
    x, scores = sample[: 16 * min(d, 32)].copy(), np.arange(3.0, 9)
    rows, values = np.arange(len(x)), []
    for score in scores:
        levels = special.ndtr(np.where(rows % 2, -score, score))[:, None].repeat(d, axis=1)
        x[rows, rows // 2 % d] = law.quantiles(levels)[rows, rows // 2 % d]
        values.append(squares(x).max())
    tail = Tail(2 * special.ndtr(-scores), np.maximum.accumulate(values))
    if tail.values[-1] < 2 * tail.values[0]:
        return None
    # A power that keeps falling, as a lognormal's does, may yet come below 1.
    nearer = Tail(tail.levels[:3], tail.values[:3])
    return tail._replace(is_power_law=tail.power > 0.8 * nearer.power or tail.values[-1] >= _HUGE)


def _at_a_pole(squares: Squares, marginal: Marginal, sample: Floats) -> Tail | None:
    """From how fast the squares rise towards their highest place, and how much mass lies there."""
    low, high = np.quantile(sample, [0, 1], axis=0)
    if marginal.coordinate_law:
        low, high = marginal.coordinate_law.ppf(np.array([1e-9, 1 - 1e-9]))
        low, high = np.where(np.isfinite(marginal.support), marginal.support, [low, high])
    spread, d = float(np.diff(np.quantile(sample[:, 0], [0.25, 0.75]))[0]), sample.shape[1]
    in_sample = squares(sample)
    starts = np.vstack([sample[np.argsort(in_sample)[-8:]], sample[:8]])
    peaks = _climb(squares, starts, spread, low, high)
    directions, radii = fixed("poles").standard_normal((64, d)), spread * np.array(_RADII)
    centres = peaks[:, None, None]
    around = centres + radii[:, None, None] * directions  # (peak, radius, direction, coordinate)
    around = np.where((around <= low) | (around >= high), 2 * centres - around, around)
    values = np.median(squares(around), axis=-1)
    # A narrow peak rises steeply too, but not at every scale.
    growth = (values[:, 1:] / values[:, :-1]).min(axis=1)
    if not growth[best := growth.argmax()] > 1.2:
        return None
    power = _codimension(squares, around[best, 1], radii[1])
    if not marginal.coordinate_law and (power > 1 or in_sample.max() < 100 * np.median(in_sample)):
        return None  # the marginal may well keep away from it
    if marginal.density or isinstance(marginal, ScipyMarginal):
        wide, narrow = np.median(marginal.log_density(around[best, :2]), axis=-1)
        power += (wide - narrow) / math.log(radii[0] / radii[1])
    return Tail((radii[:2] / spread) ** min(max(power, 0.01), 20), values[best, :2])


def _climb(squares: Squares, x: Floats, spread: float, low: Floats, high: Floats) -> Floats:
    """To the nearest peaks along the first axes, by compass search."""
    axes, rows = np.eye(x.shape[1])[:_MOST_AXES], np.arange(len(x))
    moves, steps = np.vstack([0 * axes[:1], axes, -axes]), np.full(len(x), spread)
    for _ in range(60 + 30 * len(axes)):
        tried = (x[:, None] + steps[:, None, None] * moves).clip(low, high)
        best = squares(tried).argmax(axis=1)
        x, steps = tried[rows, best], np.where(best == 0, steps / 4, steps)
        if steps.max() < 1e-12 * spread:
            break
    return x


def _codimension(squares: Squares, x: Floats, radius: float) -> float:
    """Of the set on which the squares blow up: in how many directions they fall away from it."""
    moved = x[:, None] + 1e-3 * radius * np.eye(x.shape[1])[:_MOST_AXES]
    gradients = np.log(squares(moved) / squares(x)[:, None])
    gradients /= np.linalg.norm(gradients, axis=1, keepdims=True).clip(1e-300)
    sizes = np.linalg.svd(gradients, compute_uv=False)
    # With more axes, a pole at a point has at least as many as were tried, and may have all.
    found = np.count_nonzero(sizes > 0.05 * sizes[0])
    return float(x.shape[1] if found == _MOST_AXES else found)
