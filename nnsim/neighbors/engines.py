"""The two ways to get the neighbours of the test points, for each m of a rising list."""

from collections.abc import Iterator, Sequence

import numpy as np

from nnsim.distributions.marginals import Marginal, Product, Uniform
from nnsim.neighbors.metrics import Metric
from nnsim.neighbors.sample import Neighbors, Points, Sample
from nnsim.neighbors.search import Search


def draw(sample: Sample, ms: Sequence[int], k: int, metric: Metric) -> Iterator[Neighbors]:
    """Draw the training set itself."""
    training, search = sample.training(), Search(sample.queries().x, k, metric.order)
    for m in ms:
        for block in training.blocks_until(m):
            search.add(block)
        yield search.nearest()


def skip(sample: Sample, ms: Sequence[int], k: int, metric: Metric) -> Iterator[Neighbors]:
    """Give each test point a training set of its own, and draw only the points that matter."""
    from nnsim.neighbors.compiled.arrivals import Arrivals

    marginal, x = sample.marginal, sample.test.x
    assert isinstance(marginal, Product)
    assert marginal.density
    rng = sample.streams.of("skip", marginal, sample.d, k, metric)
    seeds = rng.bit_generator.random_raw((len(x), 4))
    coins, index = rng.random(len(x) * k), np.arange(len(x) * k).reshape(-1, k)
    arrivals = Arrivals(x, k, metric.order, marginal.density, seeds)
    for m in ms:
        arrivals.advance(m)
        points = Points((x[:, None] + arrivals.offsets).reshape(-1, sample.d), coins)
        mirrored = None
        if isinstance(marginal, Uniform):
            mirrored = (x[:, None] - arrivals.offsets).reshape(-1, sample.d)
        yield Neighbors(points, index, arrivals.distances.min(axis=1), mirrored)


ENGINES = {"draw": draw, "skip": skip}


def cannot_skip(marginal: Marginal) -> str | None:
    if not isinstance(marginal, Product):
        return f"it needs a built-in marginal on the cube, not {marginal}"
    return None if marginal.density else f"it needs a bounded density, which {marginal} lacks"
