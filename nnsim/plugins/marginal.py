"""A user's marginal."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nnsim.arrays import Floats
from nnsim.errors import ConfigError, NnsimError, PluginError
from nnsim.model.distributions.marginals import Marginal, in_fixed_blocks
from nnsim.model.distributions.quadrature import batch_size
from nnsim.plugins.base import Plugged
from nnsim.search.points import Points
from nnsim.stats.streams import fixed


@dataclass(frozen=True, kw_only=True)
class PluginMarginal(Plugged, Marginal):
    def sample(
        self, rng: np.random.Generator, n: int, d: int, failure: type[NnsimError] = PluginError
    ) -> Floats:
        returned = self.call(rng, n, d)
        with self.blamed():
            x = np.array(returned, float, order="C")
        if x.shape != (n, d):
            raise failure(f"{self.plugin} must return shape (n, d) = {(n, d)}, not {x.shape}")
        if not np.abs(x).max() < 1e100:
            raise failure(
                f"{self.plugin} returned a coordinate that is NaN, infinite or past 1e100"
            )
        return x

    def reader(self, rng: np.random.Generator, d: int) -> Callable[[int], Floats]:
        """Each block is shuffled, so that its start is a fair sample even if it came sorted."""
        return in_fixed_blocks(lambda size: rng.permutation(self.sample(rng, size, d)), d)

    def training_sets(self, rng: np.random.Generator, count: int, m: int, d: int) -> Points:
        return Points(self.reader(rng, d)(count * m), rng.random(count * m))

    def on_cube(self, d: int) -> bool:
        return _largest_probed_coordinate(self, d) <= 1

    def probe(self, d: int) -> None:
        first, second = (self.sample(fixed("probe"), 16, d, ConfigError) for _ in range(2))
        if not np.array_equal(first, second):
            raise ConfigError(f"{self.plugin} must take all its randomness from rng")


@lru_cache(maxsize=256)
def _largest_probed_coordinate(marginal: PluginMarginal, d: int) -> float:
    return float(np.abs(marginal.sample(fixed("probe"), batch_size(d), d)).max())
