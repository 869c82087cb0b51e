"""A task: where the training points come from, where the rule is tested, and by which loss."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats, Ints, Labels
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.marginals import Marginal, in_random_order
from nnsim.model.loss import ZERO_ONE, Loss
from nnsim.search.points import Points


class Source(NamedTuple):
    """m training points from a population. Only this class knows what label noise does."""

    population: Distribution
    m: int
    label_noise: float = 0.0  # the chance that a label is replaced by one of the others

    @property
    def signal_kept(self) -> float:
        """The share of a change in the conditional mean that the noise lets through."""
        count = self.population.class_count
        return 1 - self.label_noise * count / (count - 1)

    def noisy(self, mean: Floats) -> Floats:
        """The conditional mean of a training label, from that of the true one."""
        if not self.label_noise:
            return mean
        return mean * self.signal_kept + self.label_noise / (self.population.class_count - 1)

    def labels(self, points: Points) -> Labels:
        mean = self.noisy(self.population.label_means(points.x, points.strata))
        return self.population.target.draw(mean, points.uniforms)


@dataclass(frozen=True)
class Task:
    d: int
    sources: tuple[Source, ...]
    test: Distribution  # the risk and the Bayes risk are its own
    loss: Loss = ZERO_ONE
    test_point: tuple[float, ...] | None = None  # given if the rule is tested just there

    @cached_property
    def training(self) -> Source:
        """The sources as the rule sees them: pooled, in random order."""
        if len(self.sources) == 1:
            return self.sources[0]
        pooled = _Pooled(sources=self.sources, marginal=PooledMarginal(sources=self.sources))
        return Source(pooled, pooled.marginal.fixed_size)

    @property
    def has_no_shift(self) -> bool:
        """Whether the rule is trained on the population that it is tested on, but for noise."""
        return self.training.population == self.test


@dataclass(frozen=True, kw_only=True)
class PooledMarginal(Marginal):
    registered_as = "pooled"

    sources: tuple[Source, ...]

    @property
    def fixed_size(self) -> int:
        return sum(source.m for source in self.sources)

    @property
    def stratum_sizes(self) -> list[int]:
        return [source.m for source in self.sources]

    def sample_strata(self, rng: np.random.Generator, strata: Ints, d: int) -> Floats:
        x = np.empty((len(strata), d))
        for number, source in enumerate(self.sources):
            rows = np.flatnonzero(strata == number)
            x[rows] = source.population.marginal.sample(rng, len(rows), d)
        return x

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        shares = [source.m / self.fixed_size for source in self.sources]
        return self.sample_strata(rng, rng.choice(len(shares), n, p=shares), d)

    def strata_reader(
        self, rng: np.random.Generator, d: int
    ) -> Callable[[int], tuple[Floats, Ints]]:
        def draw(counts: Ints) -> tuple[Floats, Ints]:
            strata = rng.permutation(np.arange(len(counts)).repeat(counts))
            return self.sample_strata(rng, strata, d), strata

        return in_random_order(self.stratum_sizes, draw, rng, d)


@dataclass(frozen=True, kw_only=True)
class _Pooled(Distribution):
    registered_as = "pooled"

    sources: tuple[Source, ...]

    @property
    def class_count(self) -> int:
        return self.sources[0].population.class_count

    def conditional_mean(self, x: Floats) -> Floats:
        raise TypeError("a pooled point's label depends on its source")

    def label_means(self, x: Floats, strata: Ints | None) -> Floats:
        means = np.empty((len(x), *self.target.axis))
        for number, source in enumerate(self.sources):
            if len(rows := np.flatnonzero(strata == number)):
                means[rows] = source.noisy(source.population.conditional_mean(x[rows]))
        return means
