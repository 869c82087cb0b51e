"""The Gaussian kernel rule: the soft form of 1-NN."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from nnsim.arrays import Floats
from nnsim.cost import Cost, kernel_rule
from nnsim.model.distributions.classes import winners
from nnsim.model.distributions.functions import deviations
from nnsim.model.rules.rule import NeighborRule, Predictions, WholeSetRule
from nnsim.model.sample import Sample
from nnsim.model.source import Source
from nnsim.parameters import Number
from nnsim.registry import parameter, register
from nnsim.search.metrics import Euclidean, Metric

_STEPS_PER_CALL = 1 << 27
_LEAST_EXPONENT = 300  # smaller weights count for nothing, and their squares are slow to compute


@dataclass(frozen=True, kw_only=True)
class _KernelWeights(NeighborRule):
    """The kernel rule with every point as a neighbour. They may come in any order."""

    registered_as = "kernel"

    bandwidth: float

    def weights(self, distances: Floats, x: Floats, m: int) -> Floats:
        nearest = distances.min(axis=1, keepdims=True)
        with np.errstate(over="ignore"):
            exponents = (nearest - distances) * (nearest + distances) / self.bandwidth**2
        return np.asarray(np.exp(np.maximum(exponents, -_LEAST_EXPONENT)))


@register("rule", "kernel")
@dataclass(frozen=True, kw_only=True)
class Kernel(WholeSetRule):
    """Every training point votes, with the weight exp(-distance² / bandwidth²)."""

    config_keys = ("metric",)
    predicts_numbers = True

    bandwidth: float = parameter(Number(1e-50, 1e30), 0.3)
    metric: Metric = field(default_factory=Euclidean)

    @property
    def distance_metric(self) -> Metric:
        return self.metric

    @property
    def kernel_width(self) -> float:
        return self.bandwidth

    def as_neighbor_rule(self, m: int) -> NeighborRule:
        return _KernelWeights(k=m, metric=self.metric, bandwidth=self.bandwidth, target=self.target)

    def predict(self, sets: Sequence[Source], sample: Sample) -> Iterator[tuple[int, Predictions]]:
        """One pass over the training sequence serves every m and every eta."""
        labellings = list(dict.fromkeys(one._replace(m=0) for one in sets))
        queries, training, target = sample.queries, sample.training(), self.target
        nearest = np.full(len(queries), np.inf)
        width = math.prod(target.axis)
        sums = np.zeros((len(queries), len(labellings) * width + 1))  # and last the total weight
        for position, one in sorted(enumerate(sets), key=lambda pair: pair[1].m):
            for block in training.blocks_until(one.m):
                one_hot = [target.one_hot(way.labels(block)) for way in labellings]
                signs = 2 * np.column_stack([*one_hot, np.ones(len(block.x))]) - 1
                self._accumulate(queries, block.x, signs, self.bandwidth, nearest, sums)
            used, first = (
                sums[: sample.queries_at(one.m)],
                labellings.index(one._replace(m=0)) * width,
            )
            leads = used[:, first : first + width]  # of each class over the rest
            scores = target.probabilities(leads.reshape(-1, *target.axis), total=0)
            labels = winners(scores, sample.streams.of("ties"))
            shares = target.probabilities(
                ((1 + leads / used[:, -1:]) / 2).reshape(-1, *target.axis)
            )
            yield position, Predictions(labels, nearest[: len(used)].copy(), shares=shares)

    def regress(self, source: Source, sample: Sample) -> tuple[Floats, Floats, Floats]:
        """The Nadaraya-Watson estimate. Squared weights are those of a narrower kernel."""
        queries = sample.test.x
        nearest, sums, squares = (
            np.full((2, len(queries)), np.inf),
            np.zeros((len(queries), 3)),
            np.zeros((len(queries), 1)),
        )
        for block in sample.training().blocks_until(source.m):
            (x, uniforms, *_), model = block, source.population
            mean, variance = model.label_means(block), model.label_variances(block)
            values = np.column_stack([np.ones(len(x)), mean, mean + deviations(variance, uniforms)])
            self._accumulate(queries, x, values, self.bandwidth, nearest[0], sums)
            self._accumulate(
                queries,
                x,
                variance.reshape(-1, 1).copy(),
                self.bandwidth / math.sqrt(2),
                nearest[1],
                squares,
            )
        total, mean, drawn = sums.T
        return mean / total, squares[:, 0] / total**2, drawn / total

    def _accumulate(
        self,
        queries: Floats,
        x: Floats,
        values: Floats,
        bandwidth: float,
        nearest: Floats,
        sums: Floats,
    ) -> None:
        from nnsim.model.rules.compiled import accumulate

        step = 1 + _STEPS_PER_CALL // (len(x) * (10 + x.shape[1] + values.shape[1]))
        for rows in (slice(top, top + step) for top in range(0, len(queries), step)):
            accumulate(
                queries[rows], x, values, self.metric.order, bandwidth, nearest[rows], sums[rows]
            )

    def cost(self, sets: Sequence[Source], d: int, queries: int) -> Cost:
        sums = len({one._replace(m=0) for one in sets}) * (self.target.count - 1)
        return kernel_rule([one.m for one in sets], d, self.metric.order, queries, sums)
