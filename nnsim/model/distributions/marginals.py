"""Distributions of X."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from nnsim.arrays import Floats, Ints
from nnsim.cost import block_size
from nnsim.model.distributions.anchored import AnchoredPoints
from nnsim.model.distributions.boxes import Box
from nnsim.model.distributions.marginal_numerics import Integration, Irregularities
from nnsim.model.distributions.quadrature import Univariate, shifted_sobol
from nnsim.model.distributions.quantiles import NoTable, QuantileTable, tabulate
from nnsim.parameters import Number
from nnsim.registry import Family, parameter, register
from nnsim.search.points import Points
from nnsim.stats.streams import Streams

_PAST_A_FACE = 1e-12  # by rounding


class Density(NamedTuple):
    """One coordinate's density.

    Its log is left·log(1 + x) + right·log(1 - x) - curvature·x²/2 + constant.
    """

    left: float
    right: float
    curvature: float
    constant: float
    mode: float

    def log_at(self, places: AnchoredPoints) -> Floats:
        with np.errstate(divide="ignore"):  # the density may be 0 at a face
            below = special.xlogy(self.left, places.room_below)
            above = special.xlogy(self.right, places.room_above)
        return np.asarray(below + above - self.curvature * places.x**2 / 2 + self.constant)

    def sign_bias(self, places: AnchoredPoints, step: Floats) -> Floats:
        """P(a point is at x + step) - P(it is at x - step), given that it is at one of them."""
        below, above = places.room_below, places.room_above
        mirror_outside = (step > below) | (-step > above)
        if not (self.left or self.right or self.curvature):
            return np.asarray(mirror_outside, float)
        half_log_odds = -self.curvature * places.x * step
        with np.errstate(divide="ignore", invalid="ignore"):  # where the mirror is outside
            if self.left:
                half_log_odds += self.left * np.arctanh(np.clip(step / below, -1, 1))
            if self.right:
                half_log_odds -= self.right * np.arctanh(np.clip(step / above, -1, 1))
        return np.where(mirror_outside, 1.0, np.tanh(half_log_odds))


@dataclass(frozen=True, kw_only=True)
class Marginal(Family, Integration, Irregularities):
    """The distribution of X. Only `sample` is required; the rest say what more it can do."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        """n independent points in d dimensions, with all randomness taken from `rng`."""

    def on_cube(self, d: int) -> bool:
        """Whether every point is known to lie in [-1, 1]^d, as the 1-NN bound assumes."""
        return False

    @property
    def coordinate_law(self) -> Univariate | None:
        """The law of each coordinate if they are i.i.d., which allows quadrature."""
        return None

    @property
    def density(self) -> Density | None:
        """Given if they are i.i.d. with a bounded density, which allows the skip engine."""
        return None

    @property
    def support(self) -> tuple[float, float]:
        """The ends of each coordinate, where there is a `coordinate_law`."""
        return -1.0, 1.0

    def log_density(self, x: Floats) -> Floats:
        """Of whole points, where `has_log_density`."""
        assert self.density
        if x.size == 0 or np.abs(x).max() <= 1 + _PAST_A_FACE:
            return np.asarray(self.density.log_at(AnchoredPoints.at(x)).sum(axis=-1))
        inside = np.abs(x).max(axis=-1) <= 1
        return np.where(inside, self.log_density(x.clip(-1, 1)), -np.inf)

    @property
    def has_log_density(self) -> bool:
        return self.density is not None or type(self).log_density is not Marginal.log_density

    def filled_boxes(self, d: int) -> list[Box]:
        """Boxes in which training points are known to come ever closer to every place."""
        return [Box.of(*self.support, d)] if self.coordinate_law else []

    def enclosing_boxes(self, d: int) -> list[Box]:
        """Boxes that are known to hold all its points between them."""
        end = 1.0 if self.on_cube(d) else math.inf
        return self.filled_boxes(d) or [Box.of(-end, end, d)]

    def contains(self, point: Floats) -> bool:
        """False if the point is known to lie outside the support."""
        low, high = (
            self.support
            if self.coordinate_law or self.on_cube(len(point))
            else (-math.inf, math.inf)
        )
        return bool((np.isfinite(point) & (point >= low) & (point <= high)).all())

    def highest_log_density(self, d: int) -> float | None:
        """At least that of any point, where nnsim knows a bounded density."""
        return d * float(self.log_density(np.array([self.density.mode]))) if self.density else None

    @property
    def is_uniform(self) -> bool:
        """Whether it is uniform on the cube, for which families give closed forms."""
        return False

    def dimension(self, d: int) -> int | None:
        """That of the set that its points fill, if it is the same at every scale."""
        return d if self.coordinate_law else None

    @property
    def is_even(self) -> bool:
        """Whether it spreads its points evenly over that set."""
        return self.is_uniform

    def flat_dimension(self, d: int) -> int | None:
        """Given if just so many first coordinates are uniform, and the others are 0."""
        return None

    def stratified_sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        """Like `sample`, but the points may avoid each other, so that means over them vary less."""
        return self.sample(rng, n, d)

    def quasi_random_sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        """The same by randomised Sobol points, so that each run of 2^j points is evenly spread."""
        return self.sample(rng, n, d)

    def reader(self, rng: np.random.Generator, d: int) -> Callable[[int], Floats]:
        """A function that gives the next n points of one sequence, however it is cut up."""
        return lambda n: self.sample(rng, n, d)

    def sequence(self, streams: Streams, d: int) -> Callable[[int], Points]:
        """The same for a replicate's training points, with all else that is drawn with them."""
        read = self.reader(streams.of("training points", self, d), d)
        uniforms = streams.of("training labels", self, d)
        return lambda n: Points(read(n), uniforms.random(n))

    def training_sets(self, rng: np.random.Generator, count: int, m: int, d: int) -> Points:
        """So many independent ones, one after another."""
        return Points(self.sample(rng, count * m, d), rng.random(count * m))

    @property
    def fixed_size(self) -> int:
        """The size of a training set that is drawn as a whole; 0 if its points are i.i.d."""
        return 0

    @property
    def gives_labels(self) -> bool:
        """Whether a training point's true label is drawn with it."""
        return False

    @property
    def zero_distance(self) -> float:
        """Any smaller distance is 0 but for a jitter."""
        return 0.0

    def snapped(self, x: Floats) -> Floats:
        """Training points where their labels are decided, without any jitter that breaks ties."""
        return x

    def as_scipy(self) -> "Marginal":
        """The same law by scipy's distributions, for one that has a `density`."""
        return self

    def refusal(self) -> str | None:
        """Why nnsim cannot compute with it, although it exists."""
        return None


def in_fixed_blocks(draw: Callable[[int], Floats], d: int) -> Callable[[int], Floats]:
    """A `reader` from a function whose rows depend on how many it is asked for."""
    waiting: Floats | None = None
    size = 128

    def read(n: int) -> Floats:
        nonlocal waiting, size
        blocks = [] if waiting is None else [waiting]
        while not blocks or sum(map(len, blocks)) < n:
            blocks.append(draw(size))
            size = min(2 * size, block_size(d))
        rows = np.concatenate(blocks) if len(blocks) > 1 else blocks[0]
        waiting = rows[n:]
        return rows[:n]

    return read


def in_random_order(
    sizes: list[int], draw: Callable[[Ints], Floats], rng: np.random.Generator, d: int
) -> Callable[[int], Floats]:
    """A `reader` of groups of fixed sizes, whose first rows are a fair sample.

    `draw` gives so many rows of each group, shuffled.
    """
    left = np.array(sizes)

    def block(size: int) -> Floats:
        counts = rng.multivariate_hypergeometric(left, min(size, left.sum()))
        left[:] -= counts
        return draw(counts)

    return in_fixed_blocks(block, d)


@dataclass(frozen=True, kw_only=True)
class Product(Marginal):
    """Independent, identically distributed coordinates, by default in [-1, 1]."""

    @abstractmethod
    def cdf(self, x: Floats) -> Floats:
        """The chance that one coordinate is at most x."""

    @abstractmethod
    def ppf(self, u: Floats) -> Floats:
        """The inverse of `cdf`."""

    @property
    def coordinate_law(self) -> Univariate:
        return self

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return self.ppf(rng.random((n, d)))

    def stratified_sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        """A Latin hypercube: each coordinate has one point in each n-th of its distribution."""
        strata = (np.arange(n) + rng.random((d, n))) / n
        return self.ppf(np.ascontiguousarray(rng.permuted(strata, axis=1, out=strata).T))

    def quasi_random_sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return self.ppf(shifted_sobol(rng, n, d))

    def on_cube(self, d: int) -> bool:
        return True

    def tail_length(self, far: float, near: float) -> float:
        x = self.ppf(np.array([far, near, 1 - near, 1 - far]).clip(2.0**-53, 1 - 2.0**-53))
        return float(x[1] - x[0] + x[3] - x[2])

    def repeats(self, d: int) -> float:
        low, high = self.cdf(np.array([-1, 1]) * (1 - 2.0**-52))
        return math.pow(low + 1 - high, d)


@register("marginal", "uniform")
class Uniform(Product):
    """Uniform on the cube [-1, 1]^d."""

    is_uniform = True
    density = Density(0.0, 0.0, 0.0, -math.log(2), 0.0)

    def as_scipy(self) -> Marginal:
        return _from_scipy("uniform", loc=-1.0, scale=2.0)

    def cdf(self, x: Floats) -> Floats:
        return (x + 1) / 2

    def ppf(self, u: Floats) -> Floats:
        x = 2 * u
        x -= 1
        return x


@register("marginal", "beta")
@dataclass(frozen=True, kw_only=True)
class Beta(Product):
    """2·Beta(a, b) - 1 in each coordinate."""

    a: float = parameter(Number(0.1, 10_000), 2.0)
    b: float = parameter(Number(0.1, 10_000), 2.0)

    def as_scipy(self) -> Marginal:
        return _from_scipy("beta", a=self.a, b=self.b, loc=-1.0, scale=2.0)

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return 2 * rng.beta(self.a, self.b, (n, d)) - 1

    def stratified_sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return self.sample(rng, n, d)  # its ppf is too slow to be worth it

    def quasi_random_sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        if not (table := self.density and _beta_quantiles(self.a, self.b)):
            return self.sample(rng, n, d)
        u = shifted_sobol(rng, n, d)
        return table.quantiles(np.minimum(u, 1 - u), u > 0.5).clip(-1, 1)

    def cdf(self, x: Floats) -> Floats:
        return np.asarray(special.betainc(self.a, self.b, (x + 1) / 2))

    def ppf(self, u: Floats) -> Floats:
        return np.asarray(2 * special.betaincinv(self.a, self.b, u) - 1)

    @property
    def density(self) -> Density | None:
        left, right = self.a - 1.0, self.b - 1.0
        if min(left, right) < 0:
            return None
        constant = -float(special.betaln(self.a, self.b)) - (self.a + self.b - 1) * math.log(2)
        mode = (left - right) / (left + right) if left + right else 0.0
        return Density(left, right, 0.0, constant, mode)


@lru_cache(maxsize=64)
def _beta_quantiles(a: float, b: float) -> QuantileTable | None:
    """None unless the table's error is negligible."""
    from scipy import stats  # slow to import

    try:
        with np.errstate(all="ignore"):
            table = tabulate(stats.beta(a, b, loc=-1, scale=2), lambda share: None)
    except NoTable:
        return None
    return table if table.error < 1e-12 else None


@register("marginal", "normal")
@dataclass(frozen=True, kw_only=True)
class Normal(Product):
    """N(0, sigma²) in each coordinate, truncated to the cube."""

    sigma: float = parameter(Number(1e-6, 1e6), 0.5)

    def as_scipy(self) -> Marginal:
        return _from_scipy("truncnorm", a=-1 / self.sigma, b=1 / self.sigma, scale=self.sigma)

    @property
    def _inside(self) -> float:
        return math.erf(1 / (self.sigma * math.sqrt(2)))

    def cdf(self, x: Floats) -> Floats:
        return np.asarray(0.5 + special.erf(x / (self.sigma * math.sqrt(2))) / (2 * self._inside))

    def ppf(self, u: Floats) -> Floats:
        x = self.sigma * math.sqrt(2) * special.erfinv((2 * u - 1) * self._inside)
        return np.asarray(np.clip(x, -1, 1))

    @property
    def density(self) -> Density:
        constant = -math.log(self.sigma * math.sqrt(2 * math.pi) * self._inside)
        return Density(0.0, 0.0, self.sigma**-2, constant, 0.0)


def _from_scipy(name: str, **parameters: float) -> Marginal:
    from nnsim.model.distributions.scipy_laws import ScipyMarginal  # which builds on this module

    return ScipyMarginal(distribution=name, arguments=tuple(parameters.items()))
