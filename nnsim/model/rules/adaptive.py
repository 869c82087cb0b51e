"""k-NN that stops at the first clear lead (Balsubramani, Dasgupta, Freund and Moran, 2019)."""

from dataclasses import dataclass

import numpy as np

from nnsim.arrays import Floats, Ints, Labels
from nnsim.model.distributions.classes import TIE
from nnsim.model.rules.rule import NeighborRule
from nnsim.parameters import Number
from nnsim.registry import parameter, register


@register("rule", "adaptive_knn")
@dataclass(frozen=True, kw_only=True)
class AdaptiveKnn(NeighborRule):
    """The j nearest vote, for the least j ≤ k at which a share exceeds 1/K + confidence/√j."""

    reads_labels = chooses_k = True
    predicts_numbers = False

    confidence: float = parameter(Number(0, 1e6), 1.0)

    def _votes(self, labels: Labels) -> Ints:
        """By (query, class), when the vote stops."""
        from nnsim.model.rules.compiled import votes_until_a_lead

        j, count = np.arange(1, labels.shape[1] + 1), self.target.count
        needed = j * (1 / count + TIE) + self.confidence * np.sqrt(j)
        votes = np.zeros((len(labels), count), np.int64)
        votes_until_a_lead(np.ascontiguousarray(labels, np.uint8), needed, votes)
        return votes

    def counts_given(self, labels: Labels) -> Ints:
        return np.asarray(self._votes(labels).sum(axis=1))

    def shares(
        self, distances: Floats, labels: Labels, x: Floats, m: int, sources: Ints | None = None
    ) -> Floats:
        votes = self._votes(labels)
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    def weights(self, distances: Floats, x: Floats, m: int) -> Floats:
        raise TypeError("adaptive_knn's weights depend on the labels")
