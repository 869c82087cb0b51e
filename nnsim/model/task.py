"""A task: where the training points come from, where the rule is tested, and by which loss."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from nnsim.model.distributions.designs import GridDesign, PointMass
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.marginals import Marginal
from nnsim.model.distributions.moved import Moved, labelling
from nnsim.model.loss import ZERO_ONE, Loss
from nnsim.model.source import Source, have_one_labelling, pooled
from nnsim.stats.streams import fixed

_PROBED_NUMBERS = 1 << 14
_BESIDE, _JUMP = 1e-12, 1e-5  # a step from the test point, and a change of eta over it


@dataclass(frozen=True)
class Task:
    d: int
    sources: tuple[Source, ...]
    test: Distribution  # the risk and the Bayes risk are its own
    loss: Loss = ZERO_ONE

    @cached_property
    def training(self) -> Source:
        return pooled(self.sources)

    @property
    def populations(self) -> tuple[Distribution, ...]:
        """Of the sources that have any points."""
        return tuple(source.population for source in self.sources if source.m)

    @property
    def marginals(self) -> list[Marginal]:
        return [population.marginal for population in self.populations]

    @property
    def test_point(self) -> tuple[float, ...] | None:
        """Given if the rule is tested just there."""
        return self.test.marginal.point if isinstance(self.test.marginal, PointMass) else None

    @cached_property
    def has_no_shift(self) -> bool:
        """Whether it trains on the population that it is tested on, but for rates of noise."""
        return self.training.population == self.test

    @cached_property
    def test_with_all_geometry(self) -> Distribution:
        """The test population, with the training labels' kinks and jumps beside its own."""
        if self.has_no_shift:
            return self.test
        return Moved(inner=self.test, marginal=self.test.marginal, others=self.populations)

    @cached_property
    def is_within_support(self) -> bool:
        """Whether training points are known to come ever closer to every test point."""
        if self.test.marginal in self.marginals:
            return True
        filled = self.training.population.marginal.filled_boxes(self.d)
        return all(box.lies_within(filled) for box in self.test.marginal.enclosing_boxes(self.d))

    @property
    def largest_density_ratio(self) -> float:
        """Roughly: of the test points' density to the training points'. Infinite if unknown."""
        if set(self.marginals) == {self.test.marginal}:
            return 1.0
        return _largest_ratio(self.test.marginal, self.training.population.marginal, self.d)

    @cached_property
    def has_one_labelling(self) -> bool:
        return have_one_labelling(self.sources)

    @cached_property
    def labels_in_the_limit(self) -> Source | float:
        """Those of ever closer neighbours, as every source grows in proportion.

        It is just their rate of noise, if they are otherwise the test population's.
        """
        if not self.has_one_labelling:
            return self.training
        source = next(one for one in self.sources if one.m)._replace(m=0, name="")
        if isinstance(source.label_noise, tuple):
            return source
        is_true = labelling(source.population) == labelling(self.test)
        return source.label_noise if is_true else source

    @cached_property
    def why_no_limit(self) -> str | None:
        if not all(one.has_known_mean for one in (self.test, *self.populations)):
            return "a joint sampler has no eta"
        if self.has_no_shift:
            return None
        if not self.is_within_support:
            return "test points may fall outside the training points' support"
        if not self.has_one_labelling and any(isinstance(x, GridDesign) for x in self.marginals):
            return "the sources' labels differ, and grids do not mix their points at random"
        has_shares = self.has_one_labelling or len(set(self.marginals)) == 1
        if not (has_shares or self.training.population.marginal.has_log_density):
            return "the sources' labels differ, and their densities are unknown"
        if self.test_point and self._jumps_at(self.test_point):
            return "the training labels' chances jump at the test point"
        return None

    def _jumps_at(self, point: tuple[float, ...]) -> bool:
        labels = self.labels_in_the_limit
        population = labels.population if isinstance(labels, Source) else self.test
        steps = _BESIDE * (1 + np.abs(point)) * fixed("beside").standard_normal((64, self.d))
        around = [x for x in point + steps if any(one.contains(x) for one in self.marginals)]
        return bool(
            np.ptp(population.conditional_mean(np.array([point, *around])), 0).max() > _JUMP
        )


@lru_cache(maxsize=4096)
def _largest_ratio(test: Marginal, training: Marginal, d: int) -> float:
    if not (test.has_log_density and training.has_log_density):
        return math.inf
    x = test.sample(fixed("density ratios"), max(_PROBED_NUMBERS // d, 64), d)
    return math.exp(min((test.log_density(x) - training.log_density(x)).max(), 700))
