"""k-NN with k chosen on its own training set."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from nnsim.arrays import Floats, Labels
from nnsim.cost import Cost, cross_validation
from nnsim.model.distributions.classes import winners, wins
from nnsim.model.loss import ZERO_ONE, ClassLoss, Loss
from nnsim.model.rules.rule import Predictions, WholeSetRule
from nnsim.model.sample import Sample
from nnsim.model.source import Source
from nnsim.parameters import Number
from nnsim.registry import parameter, register
from nnsim.search.held_out import held_out_neighbors, nearest
from nnsim.search.metrics import Euclidean, Metric


@register("rule", "cv_knn")
@dataclass(frozen=True, kw_only=True)
class CrossValidatedKnn(WholeSetRule):
    """The odd k up to `max_k` with the fewest leave-one-out mistakes; the smallest on a tie."""

    config_keys = ("metric",)
    chooses_k = True

    max_k: int = parameter(Number(1, 10_000, whole=True), 51)
    metric: Metric = field(default_factory=Euclidean)
    loss: ClassLoss = ZERO_ONE

    def for_loss(self, loss: Loss) -> Self:
        return replace(self, loss=loss) if isinstance(loss, ClassLoss) else self

    @property
    def distance_metric(self) -> Metric:
        return self.metric

    def impossible(self, d: int, m: int) -> str | None:
        return "cv_knn needs m of at least 2" if m < 2 else None

    def range_is_too_short(self, chosen: Floats, m: int) -> bool:
        """The count of mistakes is noisy, so a cut-off choice is seldom the very last k."""
        last = self.max_k - 1 + self.max_k % 2
        return last + 2 < m and bool(np.mean(chosen >= 0.8 * last) > 0.1)

    def predict(self, sets: Sequence[Source], sample: Sample) -> Iterator[tuple[int, Predictions]]:
        positions_by_m = defaultdict(list)
        for position, one in enumerate(sets):
            positions_by_m[one.m].append(position)
        longest, queries = sample.training().read(max(positions_by_m)), sample.queries
        for m, positions in positions_by_m.items():
            training = longest.take(slice(m))
            others, rows, _ = held_out_neighbors(
                training, m, min(self.max_k, m - 1), self.metric.order
            )
            chosen = {}
            for position in positions:
                labels = sets[position].labels(training), sets[position].labels(others)[rows]
                chosen[position] = self._best_k(*labels)
            found = nearest(
                queries[: sample.queries_at(m)], training, max(chosen.values()), self.metric.order
            )
            for position, k in chosen.items():
                labels_seen = sets[position].labels(found.points)[found.rows[:, :k]]
                totals = self.target.vote_totals(labels_seen, np.full(labels_seen.shape, 1 / k))
                shares = self.target.probabilities(totals)
                won = winners(shares, sample.streams.of("ties"))
                yield position, Predictions(won, found.distances[:, 0], k, shares)

    def _best_k(self, own: Labels, of_neighbors: Labels) -> int:
        """A tie between classes counts as its share of a mistake."""
        target, sizes = self.target, np.arange(1, of_neighbors.shape[1] + 1, 2)
        losses = self.loss.expected(target.probabilities(target.one_hot(own)))
        counts, totals = np.zeros((len(own), target.count)), []
        for size in sizes:
            added = of_neighbors[:, max(size - 2, 0) : size]
            counts += target.probabilities(target.one_hot(added)).sum(axis=1)
            totals.append(np.einsum("pj,pj", losses, wins(self.loss.scores(counts / size))))
        return int(sizes[np.round(np.array(totals) / self.loss.largest, 6).argmin()])

    def cost(self, sets: Sequence[Source], d: int, queries: int) -> Cost:
        ms, p = [one.m for one in sets], self.metric.order
        return cross_validation(ms, d, p, queries, self.max_k, self.target.count)
