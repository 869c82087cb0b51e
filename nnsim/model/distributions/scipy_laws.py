"""scipy.stats' continuous distributions, as the laws of independent coordinates."""

import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import special

from nnsim.arrays import Bools, Floats
from nnsim.errors import RunError
from nnsim.model.distributions.marginals import Product, in_fixed_blocks
from nnsim.model.distributions.quantiles import (
    LARGEST_COORDINATE,
    LEAST_LEVEL,
    NoTable,
    QuantileTable,
    tabulate,
)
from nnsim.notices import ignoring
from nnsim.registry import OpenFamily

log = logging.getLogger("nnsim")

TABLE_REACH = 9.0  # normal scores: the quantiles past it have a probability of 1e-19
_LOST_DIGITS = 1e-3  # a difference of probabilities that is this small beside them is integrated
_TABLE_DIGITS = 1e-8  # the error of a level between the table's knots
_MOST_ROUNDING = 1e-6  # the probability between two neighbouring floats

# scipy integrates or solves for each value of these, so their table stands in for it everywhere.
_SLOW = (
    *("gausshyper", "genhyperbolic", "geninvgauss", "irwinhall", "ksone", "kstwo"),
    *("levy_stable", "norminvgauss", "rel_breitwigner", "studentized_range"),
)
# scipy's own repeats along the whole line. A coordinate takes one period of it.
_ON_THE_LINE = {"vonmises": "vonmises_line"}

# The standard log densities of the commonest laws, which scipy's checks make ten times as slow.
_LOG_DENSITIES: dict[str, Callable[..., Floats]] = {
    "cauchy": lambda z: -np.log1p(z * z) - math.log(math.pi),
    "t": lambda z, df: (
        -(df + 1) / 2 * np.log1p(z * z / df) - np.log(df) / 2 - special.betaln(0.5, df / 2)
    ),
    "laplace": lambda z: -np.abs(z) - math.log(2),
    "expon": lambda z: np.where(z >= 0, -z, -np.inf),
    "uniform": lambda z: np.where((z >= 0) & (z <= 1), 0.0, -np.inf),
    "logistic": lambda z: -np.abs(z) - 2 * np.log1p(np.exp(-np.abs(z))),
    "gamma": lambda z, a: np.where(
        z >= 0, (a - 1) * np.log(z.clip(5e-324)) - z - special.gammaln(a), -np.inf
    ),
    "norm": lambda z: -z * z / 2 - math.log(2 * math.pi) / 2,
}


def scipy_stats() -> Any:
    from scipy import stats  # slow to import, and most runs never need it

    return stats


def continuous_names() -> list[str]:
    stats = scipy_stats()
    return [name for name, value in vars(stats).items() if isinstance(value, stats.rv_continuous)]


def scipy_name(name: str) -> str:
    """For tables. Two of scipy's names are also nnsim's own, for other distributions."""
    return f"scipy {name}" if name in ("beta", "uniform") else name


def shape_names(name: str) -> list[str]:
    return str(getattr(scipy_stats(), name).shapes or "").replace(",", " ").split()


@dataclass(frozen=True)
class Law:
    """Of some independent coordinates. A parameter has one value, or one for each coordinate."""

    name: str
    parameters: tuple[tuple[str, float | tuple[float, ...]], ...]

    @classmethod
    def of(cls, name: str, parameters: Mapping[str, Any]) -> "Law":
        values = {"loc": 0.0, "scale": 1.0} | dict(parameters)
        return cls(_ON_THE_LINE.get(name, name), tuple(sorted(values.items())))

    @cached_property
    def values(self) -> dict[str, Floats]:
        return {name: np.asarray(value, float) for name, value in self.parameters}

    def call(self, method: str, *arguments: object, **options: object) -> Floats:
        with np.errstate(all="ignore"):
            function = getattr(getattr(scipy_stats(), self.name), method)
            return np.asarray(function(*arguments, **self.values, **options), float)

    @property
    def is_valid(self) -> bool:
        finite = all(np.isfinite(value).all() for value in self.values.values())
        return finite and not np.isnan(self.call("support")).any()

    @property
    def has_ends(self) -> bool:
        """Whether its support has, so that its density may jump."""
        return bool(np.isfinite(self.call("support")).any())

    @property
    def _count(self) -> int:
        """Of the coordinates that it tells apart."""
        return max(value.size for value in self.values.values())

    def _at_scores(self, *scores: float) -> Floats:
        return self.from_scores(np.array(scores)[:, None].repeat(self._count, axis=1))

    @property
    def has_mean(self) -> bool:
        """Judged by its tails, since scipy may integrate for long: x·P(|X| > x) must fall."""
        near, far = (
            np.abs(self._at_scores(score, -score) - self.values["loc"]).max() * special.ndtr(-score)
            for score in (4.2, 5.6)
        )
        return bool(far < 0.9 * near)

    @cached_property
    def rounding(self) -> float:
        """Roughly, the probability between two neighbouring floats."""
        first, third = self._at_scores(-0.67, 0.67)
        spacing = np.spacing(np.maximum(np.abs(first), np.abs(third)))
        return float((spacing / np.maximum(third - first, spacing)).max())

    @cached_property
    def table_error(self) -> float:
        """The most by which a probability may be off, where its quantiles are used."""
        if self.name == "norm":
            return 0.0
        return max(quantile_table(self.name, one).error for one in set(self.shapes(self._count)))

    @property
    def quadrature_error(self) -> float:
        return self.table_error + self.rounding + _TABLE_DIGITS * (self.name in _SLOW)

    @cached_property
    def least_level(self) -> float:
        """Of a tail, past which its quantiles and its CDF may not match."""
        shapes = set(self.shapes(self._count))
        tails = (tail for one in shapes for tail in quantile_table(self.name, one))
        ends = (min(math.exp(-tail.depths[-1]) / 2, 1e-12) for tail in tails)
        return 1.01 * max(*ends, self.table_error, LEAST_LEVEL)

    def numerical_error(self, m: float) -> float:
        """As `Marginal.numerical_error`. A far tail counts only if training points may reach it."""
        return self.rounding + self.table_error * min(1, 1000 * m * self.table_error)

    def refusal(self) -> str | None:
        scale = self.values["scale"]
        if scale.min() < 1 / LARGEST_COORDINATE:
            return f"{self.name} needs a scale of at least 1e-100, or squared distances underflow"
        try:
            self.table_error  # noqa: B018  (it builds the tables)
        except NoTable as reason:
            return f"nnsim cannot use scipy's {self.name} with these parameters: {reason}"
        if self.rounding > _MOST_ROUNDING:
            return (
                f"{self.name} is so narrow beside its distance from 0 that floats merge its points"
            )
        return None

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        if self.name == "norm" or self.name in _SLOW:
            return self.from_scores(rng.standard_normal((n, d)))
        # Moved and scaled here, since scipy would wrap a circular law's points around.
        standard = Law.of(self.name, dict(self.parameters) | {"loc": 0.0, "scale": 1.0})
        z = standard.call("rvs", size=(n, d), random_state=rng)
        if z.size and not np.abs(z).max() < LARGEST_COORDINATE:
            raise RunError(f"{self.name} drew a coordinate past 1e100: its tails are too heavy")
        return np.asarray(z * self.values["scale"] + self.values["loc"])

    def log_density(self, x: Floats) -> Floats:
        """Of points with these coordinates on their last axis."""
        return np.asarray(np.einsum("...j->...", self._log_densities(x).clip(-1e290, 1e290)))

    def highest_log_density(self, count: int) -> float | None:
        """Of so many coordinates, from a fine grid. None if it still rises far out in a tail."""
        logs = self._log_densities(
            self.from_scores(np.linspace(-7, 7, 1401)[:, None].repeat(count, 1))
        )
        highest = logs.max(axis=0)
        return float(highest.sum()) if (highest < logs[100:-100].max(axis=0) + 0.01).all() else None

    @property
    def is_quick(self) -> bool:
        return self.name in _LOG_DENSITIES

    def _log_densities(self, x: Floats) -> Floats:
        if self.name in _SLOW:
            density = self._from_table(x)[2] / self.values["scale"]
            low, high = self.call("support")
            return np.where((low <= x) & (x <= high), np.log(density.clip(1e-300)), -np.inf)
        if not self.is_quick:
            return self.call("logpdf", x)
        shapes = dict(self.values)
        loc, scale = shapes.pop("loc"), shapes.pop("scale")
        with np.errstate(over="ignore"):
            return _LOG_DENSITIES[self.name]((x - loc) / scale, **shapes) - np.log(scale)

    def quantiles(self, u: Floats) -> Floats:
        return self.from_scores(special.ndtri(u))

    def precise_quantiles(self, u: Floats) -> Floats:
        """For quadrature: a step of Newton's method takes the table's nine digits to all."""
        x = self.quantiles(u)
        if self.name == "norm" or self.name in _SLOW:
            return x
        is_upper = u > 0.5
        with np.errstate(all="ignore"):
            errors = (self.tails(x, is_upper) - np.minimum(u, 1 - u)) * np.where(is_upper, -1, 1)
            steps = errors / np.exp(self._log_densities(x))
        # The density must be nearly constant over the step, which fails beside a zero or a pole.
        is_safe = np.abs(steps) < np.abs(self.quantiles(u + 1e-4 * np.minimum(u, 1 - u)) - x) / 100
        return np.where(is_safe, x - steps, x)

    def from_scores(self, z: Floats) -> Floats:
        """The quantiles at the levels that these standard normal scores have."""
        if self.name != "norm":
            z = self._by_table(lambda table, z: table.quantiles(special.ndtr(-np.abs(z)), z > 0), z)
        return np.asarray(self.values["loc"] + self.values["scale"] * z)

    def _by_table(self, function: Callable[[QuantileTable, Floats], Floats], z: Floats) -> Floats:
        """Each coordinate on the last axis goes to its own table."""
        shapes = self.shapes(z.shape[-1])
        if len(set(shapes)) == 1:
            return function(quantile_table(self.name, shapes[0]), z)
        tables = (quantile_table(self.name, one) for one in shapes)
        return np.stack([function(table, z[..., j]) for j, table in enumerate(tables)], axis=-1)

    def _from_table(self, x: Floats) -> Floats:
        z = (x - self.values["loc"]) / self.values["scale"]
        return self._by_table(QuantileTable.below_above_and_density, z)

    def shapes(self, count: int) -> list[tuple[float, ...]]:
        """The shape parameters of each of its coordinates."""
        names = [] if self.name == "norm" else shape_names(self.name)
        columns = [np.broadcast_to(self.values[name], count).tolist() for name in names]
        return list(zip(*columns, strict=True)) if columns else [()] * count

    def tails(self, x: Floats, upper: Bools) -> Floats:
        """The probability below each coordinate, or above it where `upper`."""
        if self.name in _SLOW:
            below, above, _ = self._from_table(x)
            return np.asarray(np.where(upper, above, below))
        z = (x - self.values["loc"]) / self.values["scale"]
        if self.name == "norm":
            return np.asarray(special.ndtr(np.where(upper, -z, z)))
        law, found = getattr(scipy_stats(), self.name), np.empty(z.shape)
        shapes = [np.broadcast_to(self.values[name], z.shape) for name in shape_names(self.name)]
        with np.errstate(all="ignore"):
            for function, chosen in (law.cdf, ~upper), (law.sf, upper):
                found[chosen] = function(z[chosen], *(shape[chosen] for shape in shapes))
        return found

    def is_upper(self, x: Floats) -> Bools:
        """Whether each coordinate is above its median."""
        return x > self.from_scores(np.zeros(x.shape[-1]))

    def interval_masses(self, x: Floats, radius: Floats) -> Floats:
        """The probability within `radius` of each coordinate, with its digits however small."""
        upper = self.is_upper(x)
        below, above = self.tails(x - radius, upper), self.tails(x + radius, upper)
        masses = np.abs(above - below)
        if (short := masses <= _LOST_DIGITS * below).any():  # two-point Gauss quadrature
            nodes = (x + side * radius / math.sqrt(3) for side in (-1, 1))
            by_density = radius * sum(np.exp(self._log_densities(t)) for t in nodes)
            # They differ by more than rounding only where the density has a pole or a zero.
            agree = np.abs(by_density - masses) <= 1e-11 * below + 1e-6 * masses
            masses = np.where(short & agree, by_density, masses)
        return masses


@lru_cache(maxsize=256)
def quantile_table(name: str, shapes: tuple[float, ...]) -> QuantileTable:
    def report(share: float) -> None:
        if name in _SLOW:
            log.info(
                "tabulating %s, which scipy is slow to compute: %.0f%% done", name, 100 * share
            )

    report(0)
    with np.errstate(all="ignore"), ignoring():  # the table finds out what to trust
        try:
            return tabulate(getattr(scipy_stats(), name)(*shapes), report)
        except (ArithmeticError, RuntimeError, ValueError) as error:
            raise NoTable(str(error)) from error


@dataclass(frozen=True, kw_only=True)
class ScipyMarginal(OpenFamily, Product):
    """One of them in every coordinate."""

    distribution: str
    where: str = field(default="", compare=False)  # in the config, for messages

    @property
    def name(self) -> str:
        return scipy_name(self.distribution)

    @cached_property
    def law(self) -> Law:
        return Law.of(self.distribution, self.parameters)

    def impossible(self, d: int, m: int) -> str | None:
        return None if self.law.is_valid else f"scipy has no {self} ({self.where})"

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return self.law.sample(rng, n, d)

    def reader(self, rng: np.random.Generator, d: int) -> Callable[[int], Floats]:
        return in_fixed_blocks(lambda size: self.sample(rng, size, d), d)

    def cdf(self, x: Floats) -> Floats:
        return self.law.tails(x[..., None], np.zeros((*x.shape, 1), bool))[..., 0]

    def ppf(self, u: Floats) -> Floats:
        return self.law.quantiles(u[..., None])[..., 0]

    def precise_ppf(self, u: Floats) -> Floats:
        return self.law.precise_quantiles(u[..., None])[..., 0]

    def on_cube(self, d: int) -> bool:
        return bool(np.abs(self.law.call("support")).max() <= 1)

    def has_mean(self, d: int) -> bool:
        return self.law.has_mean

    def refusal(self) -> str | None:
        return self.law.refusal()

    @property
    def quadrature_error(self) -> float:
        return self.law.quadrature_error

    def numerical_error(self, m: float) -> float:
        return self.law.numerical_error(m)

    def log_density(self, x: Floats) -> Floats:
        return self.law.log_density(x)

    def highest_log_density(self, d: int) -> float | None:
        return self.law.highest_log_density(d)

    @cached_property
    def support(self) -> tuple[float, float]:
        low, high = self.law.call("support").tolist()
        return low, high

    def repeats(self, d: int) -> float:
        x = self.ppf((np.arange(1000) + 0.5) / 1000)
        return float((1 - len(np.unique(x)) / len(x)) ** d)
