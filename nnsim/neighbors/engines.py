"""The neighbour samplers: two ways to get each query's nearest training points."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from nnsim.cost import Cost
from nnsim.distributions.marginals import Marginal
from nnsim.distributions.source import Points
from nnsim.neighbors import timing
from nnsim.neighbors.metrics import Metric
from nnsim.neighbors.sample import Neighbors, Sample, block_size
from nnsim.neighbors.search import Search


class Engine(ABC):
    """A sampler of neighbours. It knows nothing of labels."""

    name: str
    shares_training_set: bool  # whether a replicate's test points all see the same training set

    @abstractmethod
    def find(
        self, sample: Sample, ms: Sequence[int], k: int, metric: Metric
    ) -> Iterator[Neighbors]:
        """The k neighbours of the sample's queries, for each m of a rising list."""

    @abstractmethod
    def seconds(
        self, queries: int, m: int, d: int, k: int, metric: Metric, marginal: Marginal
    ) -> float:
        """Roughly how long `find` takes."""

    def shared_draws_key(self, k: int) -> Hashable:
        """Equal for those k that one search for the largest of them can serve."""
        return None

    def cost(
        self, queries: int, m: int, d: int, k: int, metric: Metric, marginal: Marginal
    ) -> Cost:
        kept = min(m, queries * k) if self.shares_training_set else queries * k
        coordinates = 4 * (kept + queries + min(m, block_size(d))) * (d + 4)
        seconds = self.seconds(queries, m, d, k, metric, marginal)
        return Cost(seconds, 8 * (coordinates + 6 * queries * k))


class Draw(Engine):
    """Draws the training set itself."""

    name = "draw"
    shares_training_set = True

    def find(
        self, sample: Sample, ms: Sequence[int], k: int, metric: Metric
    ) -> Iterator[Neighbors]:
        training, search = sample.training(), Search(sample.queries().x, k, metric.order)
        for m in ms:
            for block in training.blocks_until(m):
                search.add(block)
            yield search.nearest()

    def seconds(
        self, queries: int, m: int, d: int, k: int, metric: Metric, marginal: Marginal
    ) -> float:
        return timing.by_drawing(queries, m, d, k)


class Skip(Engine):
    """Gives each test point a training set of its own, and draws only the points that matter."""

    name = "skip"
    shares_training_set = False

    def find(
        self, sample: Sample, ms: Sequence[int], k: int, metric: Metric
    ) -> Iterator[Neighbors]:
        from nnsim.neighbors.compiled.arrivals import Arrivals

        marginal, x = sample.marginal, sample.test.x
        assert marginal.density
        rng = sample.streams.of("skip", marginal, sample.d, k, metric)
        seeds = rng.bit_generator.random_raw((len(x), 4))
        coins, first_rows = rng.random(len(x) * k), k * np.arange(len(x))[:, None]
        arrivals = Arrivals(x, k, metric.order, marginal.density, seeds)
        for m in ms:
            arrivals.advance(m)
            slots, distances = arrivals.nearest_first()
            points = Points((x[:, None] + arrivals.offsets).reshape(-1, sample.d), coins)
            mirrored = None
            if marginal.is_uniform:
                mirrored = (x[:, None] - arrivals.offsets).reshape(-1, sample.d)
            yield Neighbors(points, first_rows + slots, distances, mirrored)

    def seconds(
        self, queries: int, m: int, d: int, k: int, metric: Metric, marginal: Marginal
    ) -> float:
        return timing.by_skipping(queries, m, d, k, metric.order, marginal)

    def shared_draws_key(self, k: int) -> Hashable:
        return k


ENGINES = {engine.name: engine for engine in (Draw(), Skip())}


def why_not_skip(marginal: Marginal) -> str | None:
    if marginal.coordinate_law is None:
        return f"it needs a built-in marginal on the cube, not {marginal}"
    return None if marginal.density else f"it needs a bounded density, which {marginal} lacks"
