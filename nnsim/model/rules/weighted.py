"""Rules whose weights depend on more than rank: on the distances, or on the test point."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from nnsim.arrays import Floats, Ints
from nnsim.model.distributions.marginals import Marginal, Uniform
from nnsim.model.rules.rule import NeighborRule
from nnsim.model.rules.votes import Vote
from nnsim.parameters import Number
from nnsim.registry import parameter, register


@register("rule", "distance_weighted")
@dataclass(frozen=True, kw_only=True)
class DistanceWeighted(NeighborRule):
    """The k nearest weigh distance^(-power). If any are at distance 0, only those count."""

    power: float = parameter(Number(0, 100), 1.0)

    def weights(self, distances: Floats, x: Floats, m: int) -> Floats:
        ratios = np.divide(
            distances[:, :1], distances, out=np.ones(distances.shape), where=distances > 0
        )
        return ratios**self.power

    @property
    def vote(self) -> Vote | None:
        return Vote(self.k, self.target) if self.k == 1 or self.power == 0 else None


@register("rule", "local_knn")
@dataclass(frozen=True, kw_only=True)
class LocalKnn(NeighborRule):
    """k-NN with k = factor·(m·density(x))^power; the power is 4/(d + 4) unless given.

    It uses the true density of X (Cannings, Berrett and Samworth, 2020). Its `k` is the most that
    any point can get.
    """

    config_keys = ("metric",)
    chooses_k = is_plain_majority = needs_true_density = True

    factor: float = parameter(Number(1e-9, 1e9), 1.0)
    power: float | None = parameter(Number(0, 1), None)
    marginal: Marginal = field(default_factory=Uniform, repr=False)  # the cell's, not a choice

    def parameter_columns(self, d: int) -> dict[str, object]:
        return {"factor": self.factor, "power": self._power(d)}

    def _power(self, d: int) -> float:
        return 4 / (d + 4) if self.power is None else self.power

    def for_sample(self, marginal: Marginal, d: int, m: int) -> Self:
        if (highest := marginal.highest_log_density(d)) is None:
            return replace(self, marginal=marginal)
        return replace(self, marginal=marginal, k=int(self._counts(np.array(highest), d, m)))

    def why_not_for(self, marginal: Marginal, d: int) -> str | None:
        if marginal.highest_log_density(d) is None:
            return f"local_knn needs a bounded density, and nnsim knows none for {marginal}"
        return None

    def _counts(self, log_density: Floats, d: int, m: int) -> Ints:
        logs = math.log(self.factor) + self._power(d) * (math.log(m) + log_density)
        # The margin keeps a whole number from being floored to the one below it.
        return np.asarray(np.exp(np.minimum(logs + 1e-12, 43)).astype(int).clip(1, m))

    def counts(self, x: Floats, m: int) -> Ints:
        return np.minimum(self._counts(self.marginal.log_density(x), x.shape[1], m), self.k)

    def weights(self, distances: Floats, x: Floats, m: int) -> Floats:
        return np.asarray(np.arange(distances.shape[1]) < self.counts(x, m)[:, None], float)
