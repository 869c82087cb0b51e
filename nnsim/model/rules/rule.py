"""The rule protocol. A rule weighs its neighbours, or else needs the whole training set."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from nnsim import cost as cost_model
from nnsim.arrays import Floats, Ints, Labels
from nnsim.cost import Cost
from nnsim.model.distributions.classes import TWO_CLASSES, Classes
from nnsim.model.distributions.marginals import Marginal
from nnsim.model.loss import Loss
from nnsim.model.rules.votes import Vote
from nnsim.model.sample import Sample
from nnsim.model.source import Source
from nnsim.registry import Family
from nnsim.search.metrics import Euclidean, Metric


@dataclass(frozen=True, kw_only=True)
class Rule(Family):
    """What every rule tells. A config chooses one with `rule`."""

    is_plain_majority: ClassVar[bool] = False  # of its k neighbours, as the bounds assume
    chooses_k: ClassVar[bool] = False
    needs_true_density: ClassVar[bool] = False
    predicts_classes: ClassVar[bool] = True
    limit_error: ClassVar[float] = 0.0  # from any weights that it leaves out
    predicts_numbers: ClassVar[bool] = False

    target: Classes = TWO_CLASSES
    dimension: int = 1  # of the set that the points fill
    title: str = field(default="", compare=False)  # the config's `name`

    @property
    def shown_name(self) -> str:
        return self.title or self.name

    def for_data(self, target: Classes, dimension: int) -> Self:
        return replace(self, target=target, dimension=dimension)

    def for_sample(self, marginal: Marginal, d: int, m: int) -> Self:
        """As it is fitted to m points from this marginal, which may be one part of more."""
        return self

    def for_sources(self, sizes: tuple[tuple[str, int], ...]) -> Self:
        """Told the name and size of each. The only source of a plain study has no name."""
        return self

    def for_loss(self, loss: Loss) -> Self:
        """For one that tunes itself. Every rule's answer heeds the loss without being told."""
        return self

    def why_not_for(self, marginal: Marginal, d: int) -> str | None:
        return None

    def why_no_shares(self) -> str | None:
        """Why it gives no vote shares or probabilities, if it does not."""
        return None

    def why_no_ranking(self) -> str | None:
        """The same for any score that ranks the test points, such as a decision function."""
        return self.why_no_shares()

    def range_is_too_short(self, chosen: Floats, m: int) -> bool:
        """For a rule that chooses k: whether these choices suggest that it was cut off."""
        return False

    def as_neighbor_rule(self, m: int) -> "NeighborRule | None":
        """Given if it weighs training points, even if that takes all m of them."""
        return None

    @property
    def neighbor_count(self) -> int | None:
        return None

    @property
    def quotas(self) -> tuple[int, ...] | None:
        """Given if it takes so many neighbours from each source. They then come in that order."""
        return None

    @property
    def kernel_width(self) -> float | None:
        return None

    @property
    def distance_metric(self) -> Metric | None:
        return None

    @property
    def vote(self) -> Vote | None:
        """Given if the weights depend on rank alone. The rule then has a limit and a gap."""
        return None

    @property
    def limit_vote(self) -> Vote | None:
        """The vote as m → ∞. It differs only where a small m cuts the vote short."""
        return self.vote


@dataclass(frozen=True, kw_only=True)
class NeighborRule(Rule):
    """The k nearest training points vote. Every neighbour sampler can serve such a rule."""

    config_keys: ClassVar[tuple[str, ...]] = ("k", "metric")
    predicts_numbers: ClassVar[bool] = True
    reads_labels: ClassVar[bool] = False

    k: int = 1
    metric: Metric = field(default_factory=Euclidean)
    scales: tuple[float, ...] = ()  # by which a transform multiplies the coordinates that it sees

    @abstractmethod
    def weights(self, distances: Floats, x: Floats, m: int) -> Floats:
        """Each neighbour's weight in any unit, as (query, rank), or by rank alone.

        `distances` is (query, rank), nearest first; `x` is the queries, as (query, coordinate);
        and `m` is the size of the training set.
        """

    def weights_given(
        self, distances: Floats, x: Floats, m: int, sources: Ints | None, labels: Any
    ) -> Floats:
        """A rule that reads its neighbours' sources or labels, by (query, rank), overrides this."""
        return self.weights(distances, x, m)

    def unit_weights(
        self, distances: Floats, x: Floats, m: int, sources: Ints | None = None, labels: Any = None
    ) -> Floats:
        seen = x * self.scales if self.scales else x
        weights = self.weights_given(distances, seen, m, sources, labels)
        return np.broadcast_to(weights / weights.sum(axis=-1, keepdims=True), distances.shape)

    def shares(
        self, distances: Floats, labels: Labels, x: Floats, m: int, sources: Ints | None = None
    ) -> Floats:
        """Each class's share of the vote, as (query, class)."""
        weights = self.unit_weights(distances, x, m, sources, labels)
        return self.target.probabilities(self.target.vote_totals(labels, weights))

    @property
    def is_linear(self) -> bool:
        """Whether its weights ignore the labels, as all the shortcuts assume."""
        return not self.reads_labels

    def counts_given(self, labels: Labels) -> Ints | None:
        """How many neighbours vote at each query, if that depends on their labels."""
        return None

    def as_neighbor_rule(self, m: int) -> Self:
        return self

    def counts(self, x: Floats, m: int) -> Ints | int:
        """How many neighbours vote at each query."""
        return self.k

    @property
    def neighbor_count(self) -> int:
        return self.k

    @property
    def distance_metric(self) -> Metric:
        return self.metric

    def impossible(self, d: int, m: int) -> str | None:
        return "k is more than m" if self.neighbor_count > m else None


class Predictions(NamedTuple):
    """For each query that counts at one m."""

    labels: Labels
    nearest_distance: Floats | None = None  # if the rule has a metric
    k_chosen: float = math.nan
    shares: Floats | None = None  # of the vote, by (query, class), if the sample wants them
    ranking: Floats | None = None  # in their place, a score that rises with class 1's chance


@dataclass(frozen=True, kw_only=True)
class WholeSetRule(Rule):
    """A rule that needs every training point, so that only drawn training sets can serve it."""

    @abstractmethod
    def predict(self, sets: Sequence[Source], sample: Sample) -> Iterator[tuple[int, Predictions]]:
        """Each set's position and predictions, in any order. None may depend on the other sets."""

    def regress(self, source: Source, sample: Sample) -> tuple[Floats, Floats, Floats]:
        """If it `predicts_numbers`: its prediction at each test point.

        First come its mean and variance over any noise that it averages out, then it as drawn.
        """
        raise TypeError(f"{self} only classifies")

    @abstractmethod
    def cost(self, sets: Sequence[Source], d: int, queries: int) -> Cost:
        """Of one call of `predict` with this many queries."""


class BlackBoxRule(WholeSetRule):
    """One that can be trained on any labelled points, so that it serves a user's table too."""

    @abstractmethod
    def fit_and_predict(self, x: Floats, labels: Labels, queries: Floats, seed: int) -> Labels:
        """The label that it gives each query, with all its randomness taken from `seed`."""

    def fit_and_regress(self, x: Floats, responses: Floats, queries: Floats, seed: int) -> Floats:
        """The same with numbers, if it `predicts_numbers`."""
        raise TypeError(f"{self} only classifies")

    def fit_with_shares(self, x: Floats, labels: Labels, queries: Floats, seed: int) -> Predictions:
        """The same with its probabilities, unless `why_no_shares` gives a reason."""
        raise TypeError(self.why_no_shares())

    def why_no_shares(self) -> str | None:
        return f"{self.name} gives no probabilities"

    def knowing(self, sources: Ints | None) -> Self:
        """Told the source of each point that it is about to be fitted to."""
        return self

    def predict(self, sets: Sequence[Source], sample: Sample) -> Iterator[tuple[int, Predictions]]:
        longest, queries = sample.training().read(max(one.m for one in sets)), sample.queries
        seed = int(sample.streams.of("estimator").integers(2**31))
        for position, one in enumerate(sets):
            training, asked = longest.take(slice(one.m)), queries[: sample.queries_at(one.m)]
            rule, data = self.knowing(training.sources), (training.x, one.labels(training), asked)
            yield position, rule.classify(*data, seed, sample.wants_shares)

    def classify(
        self, x: Floats, labels: Labels, queries: Floats, seed: int, wants_shares: bool
    ) -> Predictions:
        if wants_shares:
            return self.fit_with_shares(x, labels, queries, seed)
        return Predictions(self.fit_and_predict(x, labels, queries, seed))

    def regress(self, source: Source, sample: Sample) -> tuple[Floats, Floats, Floats]:
        training, x = sample.training().read(source.m), sample.test.x
        seed = int(sample.streams.of("estimator").integers(2**31))
        rule = self.knowing(training.sources)
        predicted = rule.fit_and_regress(training.x, source.responses(training), x, seed)
        return predicted, np.zeros(len(x)), predicted

    def cost(self, sets: Sequence[Source], d: int, queries: int) -> Cost:
        return cost_model.black_box([one.m for one in sets], d, queries)
