"""A population's labels, at points from another marginal."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from nnsim.arrays import Floats
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.knowledge import Bounds, Geometry, Theory
from nnsim.model.distributions.marginals import Marginal, Uniform
from nnsim.model.distributions.surfaces import MOST_SURFACES, Surface
from nnsim.search.points import Points
from nnsim.stats.streams import fixed


def with_marginal(population: Distribution, marginal: Marginal) -> Distribution:
    """Its conditional mean stays the same, even if its own marginal had defined that."""
    if "marginal" in population.config_keys:
        return replace(population, marginal=marginal)
    if marginal == population.marginal:
        return population
    return Moved(inner=population.theory.with_random_class_sizes(), marginal=marginal)


def labelling(population: Distribution) -> Distribution:
    """Equal for populations that differ only in their marginals."""
    if type(population) is Moved:
        return labelling(population.inner)
    if isinstance(population, Moved):
        return replace(population, inner=labelling(population.inner), marginal=Uniform())
    if "marginal" in population.config_keys:
        return replace(population, marginal=Uniform())
    return Moved(inner=population.theory.with_random_class_sizes(), marginal=Uniform())


@dataclass(frozen=True, kw_only=True)
class Moved(Distribution, Geometry, Theory):
    """Its geometry also takes in that of `others`, since their kinks and jumps sway the rule."""

    config_keys = ()
    lipschitz = None
    refines_exact_risks = True

    inner: Distribution
    others: tuple[Distribution, ...] = ()

    @property
    def name(self) -> str:
        return self.inner.name

    @property
    def _populations(self) -> tuple[Distribution, ...]:
        return self.inner, *self.others

    def conditional_mean(self, x: Floats) -> Floats:
        return self.inner.conditional_mean(x)

    def label_means(self, points: Points) -> Floats:
        if self.has_known_mean:
            return super().label_means(points)
        return self.inner.label_means(points)

    @property
    def has_known_mean(self) -> bool:  # type: ignore[override]
        return self.inner.has_known_mean

    @property
    def class_count(self) -> int:
        return self.inner.class_count

    @property
    def code_digest(self) -> str:
        return "".join(one.code_digest for one in self._populations)

    @property
    def evaluation_steps(self) -> int:  # type: ignore[override]
        return max(one.evaluation_steps for one in self._populations)

    @property
    def coordinates_read(self) -> int | None:
        return most_read(one.coordinates_read for one in self._populations)

    @property
    def bounds_over_boxes(self) -> Bounds | None:
        return self.inner.geometry.bounds_over_boxes

    def steepest_slope(self, d: int) -> float | None:
        slopes = [one.geometry.steepest_slope(d) for one in self._populations]
        return None if None in slopes else max(slope or 0 for slope in slopes)

    def narrow_slope(self, d: int) -> float:
        return max(one.geometry.narrow_slope(d) for one in self._populations)

    def largest_change(self, d: int) -> float:
        return _largest_change(self._populations, d)

    def surfaces(self, d: int) -> tuple[Surface, ...] | None:
        return _surfaces(self, d)

    def each_ones_surfaces(self, d: int) -> list[tuple[Surface, ...] | None]:
        return [one.geometry.surfaces(d) for one in self._populations]

    def probe(self, d: int) -> None:
        self.inner.probe(d)


def most_read(counts: Iterable[int | None]) -> int | None:
    """Of leading coordinates, where None stands for all."""
    most = max(count or np.inf for count in counts)
    return int(most) if most < np.inf else None


@lru_cache(maxsize=1024)
def _largest_change(populations: tuple[Distribution, ...], d: int) -> float:
    """Within each, and from one to another."""
    known = [one for one in populations if one.has_known_mean]
    means = [one.conditional_mean(one.marginal.sample(fixed("probe"), 64, d)) for one in known]
    between = float(np.ptp(means)) if means else 0.0
    return max(between, *(one.geometry.largest_change(d) for one in populations))


@lru_cache(maxsize=1024)
def _surfaces(population: Moved, d: int) -> tuple[Surface, ...] | None:
    """Each just once. Two are the same if their levels agree at some points."""
    x, distinct = population.marginal.sample(fixed("probe"), 8, d), dict[bytes, Surface]()
    for surfaces in population.each_ones_surfaces(d):
        if surfaces is None:
            return None
        for surface in surfaces:
            distinct.setdefault(surface.level(x).tobytes(), surface)
    return tuple(distinct.values()) if len(distinct) <= MOST_SURFACES else None
