"""Any rule after a transform, as a black box: both are fitted to each training set."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from nnsim import cost as cost_model
from nnsim.arrays import Floats, Ints, Labels
from nnsim.cost import Cost
from nnsim.model.distributions.classes import winners
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.marginals import Marginal, Uniform
from nnsim.model.rules.rule import BlackBoxRule, NeighborRule, Predictions, Rule, WholeSetRule
from nnsim.model.sample import Sample
from nnsim.model.source import Source
from nnsim.model.transforms import Transform
from nnsim.search.by_source import search_for
from nnsim.search.metrics import Cosine
from nnsim.search.points import Points
from nnsim.search.search import Nearest
from nnsim.stats.streams import Streams


def after(transform: Transform | None, rule: Rule) -> Rule:
    """Fixed scales leave a neighbour rule what it is, with all its variance reduction."""
    if transform is None:
        return rule
    if transform.scales and isinstance(rule, NeighborRule):
        dimension = min(int(np.count_nonzero(transform.scales)), rule.dimension)
        return replace(rule, scales=transform.scales, dimension=dimension)
    return as_black_box(rule, transform)


def as_black_box(rule: Rule, transform: Transform | None = None) -> "Transformed":
    return Transformed(rule=rule, transform=transform, target=rule.target)


@dataclass(frozen=True, kw_only=True)
class _AsGiven(Distribution):
    """The population of points that come with their labels."""

    registered_as = "given"

    class_count: int = 0  # 0 for responses

    def conditional_mean(self, x: Floats) -> Floats:
        raise TypeError("only the given points have labels")

    def label_means(self, points: Points) -> Floats:
        return super().label_means(points) if self.class_count else np.asarray(points.labels)


@dataclass(frozen=True, kw_only=True)
class Transformed(BlackBoxRule):
    rule: Rule
    transform: Transform | None
    sources: Ints | None = field(default=None, compare=False, repr=False)

    @property
    def name(self) -> str:
        return self.rule.name

    @property
    def code_digest(self) -> str:
        return self.rule.code_digest + (self.transform.code_digest if self.transform else "")

    @property
    def chooses_k(self) -> bool:  # type: ignore[override]
        return self.rule.chooses_k

    def for_sample(self, marginal: Marginal, d: int, m: int) -> Self:
        return replace(self, rule=self.rule.for_sample(marginal, d, m))

    def knowing(self, sources: Ints | None) -> Self:
        return replace(self, sources=sources)

    def why_no_shares(self) -> str | None:
        return self.rule.why_no_shares()

    def why_no_ranking(self) -> str | None:
        return self.rule.why_no_ranking()

    def _prepared(self, x: Floats, targets: Any, queries: Floats, seed: int) -> tuple[Rule, Sample]:
        """The rule, and a sample of the transformed points, which carry their labels."""
        rule = self.rule
        if self.transform:
            x, queries = self.transform.fit_and_apply(x, targets, queries, seed)
            rule = rule.for_data(rule.target, min(x.shape[1], rule.dimension))
        if isinstance(rule.distance_metric, Cosine):
            x, queries = (
                a / np.linalg.norm(a, axis=1, keepdims=True).clip(1e-300) for a in (x, queries)
            )
        # Any number in (0, 1) gives back a label that is certain. These tell copies apart.
        training = Points(x, (np.arange(len(x)) + 0.5) / len(x), targets, self.sources)
        test = Points(queries, np.zeros(len(queries)))
        return rule, Sample(Streams(seed, 0), Uniform(), test, given=training)

    def classify(
        self, x: Floats, labels: Labels, queries: Floats, seed: int, wants_shares: bool
    ) -> Predictions:
        rule, sample = self._prepared(x, labels.astype(int), queries, seed)
        if isinstance(rule, WholeSetRule):
            source = Source(_AsGiven(class_count=self.target.count), len(x))
            ((_, found),) = rule.predict([source], replace(sample, wants_shares=wants_shares))
            return found._replace(nearest_distance=None)
        assert isinstance(rule, NeighborRule)
        nearest = _neighbors(rule, sample, len(x))
        seen = nearest.points.labels[nearest.rows]
        shares = rule.shares(nearest.distances, seen, sample.test.x, len(x), nearest.sources)
        counts = rule.counts_given(seen)
        k_chosen = np.nan if counts is None else float(counts.mean())
        return Predictions(winners(shares, sample.streams.of("ties")), None, k_chosen, shares)

    def fit_and_predict(self, x: Floats, labels: Labels, queries: Floats, seed: int) -> Labels:
        return self.classify(x, labels, queries, seed, wants_shares=False).labels

    def fit_and_regress(self, x: Floats, responses: Floats, queries: Floats, seed: int) -> Floats:
        rule, sample = self._prepared(x, responses, queries, seed)
        if isinstance(rule, WholeSetRule):
            return rule.regress(Source(_AsGiven(), len(x)), sample)[2]
        assert isinstance(rule, NeighborRule)
        nearest = _neighbors(rule, sample, len(x))
        seen = nearest.points.labels[nearest.rows]
        weights = rule.unit_weights(nearest.distances, sample.test.x, len(x), nearest.sources, seen)
        return np.asarray(np.einsum("qk,qk->q", weights, seen))

    def cost(self, sets: Sequence[Source], d: int, queries: int) -> Cost:
        fitting = cost_model.black_box([one.m for one in sets], d, queries)
        if isinstance(self.rule, WholeSetRule):
            return fitting.plus(self.rule.cost(sets, d, queries))
        k = self.rule.neighbor_count or 1
        searches = (cost_model.search(queries, one.m, d, k, 2.0) for one in sets)
        return fitting.plus(Cost(sum(searches), 32 * queries * k))


def _neighbors(rule: NeighborRule, sample: Sample, m: int) -> Nearest:
    search = search_for(sample.test.x, rule.k, rule.metric.order, rule.quotas, ())
    for block in sample.training().blocks_until(m):
        search.add(block)
    found = search.nearest()
    if isinstance(rule.metric, Cosine):  # between unit vectors, that is half the squared distance
        return found._replace(distances=found.distances**2 / 2)
    return found
