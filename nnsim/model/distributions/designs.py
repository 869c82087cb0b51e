"""Points that are not random: one test point, or training points on a grid."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnsim.arrays import Floats, Ints
from nnsim.model.distributions.boxes import Box
from nnsim.model.distributions.components import OneComponent
from nnsim.model.distributions.marginals import Marginal
from nnsim.search.points import Points
from nnsim.stats.streams import Streams

_JITTER = 1e-12  # of the grid's own size, and so far above the rounding of a distance


@dataclass(frozen=True, kw_only=True)
class PointMass(Marginal):
    registered_as = "point"

    point: tuple[float, ...]

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return np.tile(self.point, (n, 1))

    def enclosing_boxes(self, d: int) -> list[Box]:
        return [Box.of(self.point, self.point, d)]

    def on_cube(self, d: int) -> bool:
        return max(map(abs, self.point)) <= 1


def has_quantiles(marginal: Marginal) -> bool:
    """Whether its coordinates are independent with known laws, so that it has a grid."""
    if isinstance(marginal, OneComponent):
        return not marginal.mixture.components[0].blocks[0].correlation
    return marginal.coordinate_law is not None


@dataclass(frozen=True, kw_only=True)
class GridDesign(Marginal):
    """Each coordinate takes the marginal's quantiles at (j - 1/2)/side.

    Many distances on a grid are equal. So the points come in random order and with a tiny jitter,
    which settles ties at random where rounding would always favour one side.
    """

    registered_as = "grid"

    of: Marginal
    side: int
    d: int

    def __str__(self) -> str:
        return "design: grid"

    @property
    def fixed_size(self) -> int:
        return int(self.side**self.d)

    @cached_property
    def _quantiles(self) -> Floats:
        """By (position, coordinate)."""
        levels = (np.arange(self.side)[:, None] + 0.5) / self.side
        if isinstance(self.of, OneComponent):
            return self.of.mixture.components[0].from_uniform(levels.repeat(self.d, axis=1))
        return np.broadcast_to(self.of.precise_ppf(levels[:, 0])[:, None], (self.side, self.d))

    def _points(self, numbers: Ints, rng: np.random.Generator) -> Floats:
        positions = numbers[:, None] // self.side ** np.arange(self.d) % self.side
        x = np.take_along_axis(self._quantiles, positions, axis=0)
        return np.asarray(x + self._jitter * rng.standard_normal(x.shape))

    @cached_property
    def _jitter(self) -> float:
        return _JITTER * float(np.abs(self._quantiles[[self.side // 4, 3 * self.side // 4]]).max())

    @property
    def zero_distance(self) -> float:
        return 20 * self.d * self._jitter

    def snapped(self, x: Floats) -> Floats:
        middles = (self._quantiles[1:] + self._quantiles[:-1]) / 2
        positions = [middles[:, j].searchsorted(x[:, j]) for j in range(self.d)]
        return np.take_along_axis(self._quantiles, np.transpose(positions), axis=0)

    def sequence(self, streams: Streams, d: int) -> Callable[[int], Points]:
        rng, uniforms = (streams.of(f"training {kind}", self, d) for kind in ("points", "labels"))
        left = rng.permutation(self.fixed_size)

        def points(n: int) -> Points:
            nonlocal left
            numbers, left = left[:n], left[n:]
            return Points(self._points(numbers, rng), uniforms.random(n))

        return points

    def training_sets(self, rng: np.random.Generator, count: int, m: int, d: int) -> Points:
        numbers = rng.permuted(np.tile(np.arange(m), (count, 1)), axis=1).ravel()
        return Points(self._points(numbers, rng), rng.random(count * m))

    # As the grid grows finer, it stands for its marginal.

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return self.of.sample(rng, n, d)

    def log_density(self, x: Floats) -> Floats:
        return self.of.log_density(x)

    @property
    def has_log_density(self) -> bool:
        return self.of.has_log_density

    def highest_log_density(self, d: int) -> float | None:
        return self.of.highest_log_density(d)

    def filled_boxes(self, d: int) -> list[Box]:
        return self.of.filled_boxes(d)

    def on_cube(self, d: int) -> bool:
        return self.of.on_cube(d)

    def contains(self, point: Floats) -> bool:
        return self.of.contains(point)

    def dimension(self, d: int) -> int:
        return d
