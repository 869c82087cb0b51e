"""Label noise: a training label is replaced by one of the other classes, each equally likely."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np

from nnsim.arrays import Floats
from nnsim.errors import ConfigError, KeyFault, NnsimError, RunError
from nnsim.model.distributions import probing
from nnsim.model.distributions.classes import ByClass
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.formula_family import FormulaFamily
from nnsim.model.distributions.moved import Moved, most_read
from nnsim.model.distributions.surfaces import Surface
from nnsim.search.points import Points
from nnsim.stats.checks import ROUNDING
from nnsim.stats.streams import fixed

Rates = float | tuple[float, ...]  # the chance of being replaced: for every class, or by class


def replaced(probabilities: Floats, rates: Floats) -> Floats:
    """The chances of a noisy label. Both arguments have the classes on a last axis."""
    lost = probabilities * rates
    gained = (lost.sum(axis=-1, keepdims=True) - lost) / (lost.shape[-1] - 1)
    return np.asarray(probabilities - lost + gained)


@dataclass(frozen=True, kw_only=True)
class NoiseFormula(FormulaFamily):
    """Of the point, its true class y, and eta."""

    def of_class(self, y: int) -> "NoiseFormula":
        return replace(self, arguments=(*self.arguments, ("y", y)))

    def rates(self, x: Floats, failure: type[NnsimError]) -> Floats:
        found = self.values(x)
        if (wrong := ~(np.abs(found - 0.5) <= 0.5 + ROUNDING)).any():
            raise failure(
                f"{self.where}: {self.key}: {self.name} must stay in [0, 1], but at x = "
                f"({probing.show(x[wrong][0])}) it is {probing.show_value(found[wrong][0])}"
            )
        return found.clip(0, 1)


LabelNoise = float | ByClass | NoiseFormula


def applied(
    noise: LabelNoise, population: Distribution, truth: Distribution
) -> tuple[Distribution, Rates]:
    """Noise that depends on the point makes a new population. Any other stays a set of rates."""
    count = population.class_count
    if isinstance(noise, ByClass):
        rates = noise.values("label_noise", count, default=0.0)
    elif isinstance(noise, NoiseFormula):
        noise = noise.beside(truth)
        if noise.truth and (truth.class_count > 2 or not truth.has_known_mean):
            raise KeyFault("label_noise", "can use eta only where that is known, for two classes")
        by_class = tuple(map(noise.of_class, range(count)))
        if noise.truth or noise.formula.coordinates or "x" in noise.formula.names:
            return Noisy(inner=population, marginal=population.marginal, by_class=by_class), 0.0
        rates = tuple(float(one.rates(np.zeros((1, 1)), ConfigError)[0]) for one in by_class)
    else:
        return population, noise
    return population, rates if len(set(rates)) > 1 else rates[0]


@dataclass(frozen=True, kw_only=True)
class Noisy(Moved):
    """A population whose labels are replaced with a chance that depends on the point."""

    by_class: tuple[NoiseFormula, ...]

    def _rates(self, x: Floats, failure: type[NnsimError] = RunError) -> Floats:
        """With a last axis for the true class."""
        return np.stack([one.rates(x, failure) for one in self._distinct], axis=-1)

    @cached_property
    def _distinct(self) -> tuple[NoiseFormula, ...]:
        return self.by_class if "y" in self.by_class[0].formula.names else self.by_class[:1]

    def _noisy(self, mean: Floats, x: Floats) -> Floats:
        target = self.target
        noisy = replaced(target.probabilities(mean), self._rates(x))
        return target.from_probabilities(noisy.clip(0, 1))

    def conditional_mean(self, x: Floats) -> Floats:
        return self._noisy(self.inner.conditional_mean(x), x)

    def label_means(self, points: Points) -> Floats:
        return self._noisy(self.inner.label_means(points), self.marginal.snapped(points.x))

    @property
    def coordinates_read(self) -> int | None:
        return most_read([self.inner.coordinates_read, self.by_class[0].coordinates_read])

    @property
    def evaluation_steps(self) -> int:  # type: ignore[override]
        return 2 * self.inner.evaluation_steps + len(self._distinct)

    @property
    def bounds_over_boxes(self) -> None:
        return None

    def steepest_slope(self, d: int) -> float | None:
        own, inner = _steepest_slope(self, d), self.inner.geometry.steepest_slope(d)
        return None if own is None or inner is None else own + inner

    def narrow_slope(self, d: int) -> float:
        own = (one.narrow_feature_under(self.marginal, d).slope for one in self._distinct)
        return max(super().narrow_slope(d), *own)

    def largest_change(self, d: int) -> float:
        return 1.0

    def each_ones_surfaces(self, d: int) -> list[tuple[Surface, ...] | None]:
        return [*super().each_ones_surfaces(d), *(one.surfaces(d) for one in self._distinct)]

    def probe(self, d: int) -> None:
        super().probe(d)
        self._rates(self.marginal.sample(fixed("probe"), 4 * probing.PAIRS, d), ConfigError)
        if (law := self.marginal.coordinate_law) and self.marginal.on_cube(d):
            self._rates(probing.corners(law, d), ConfigError)


@lru_cache(maxsize=1024)
def _steepest_slope(population: Noisy, d: int) -> float | None:
    if not population.by_class[0].formula.is_continuous:
        return None
    rates = partial(population._rates, failure=ConfigError)
    return probing.steepest_slope(probing.bisections(rates, population.marginal, d))
