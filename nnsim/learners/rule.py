"""The two kinds of classification rule. Neither knows how its test points were chosen."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol

from nnsim.arrays import Bools, Floats, Ints
from nnsim.cost import Cost
from nnsim.distributions.exact import LimitVote
from nnsim.distributions.source import Source
from nnsim.neighbors.metrics import Euclidean, Metric
from nnsim.neighbors.sample import Sample
from nnsim.registry import Family


class VoteLaw(LimitVote, Protocol):
    """The chances of a vote, given each neighbour's chance of label 1."""

    @property
    def cheap(self) -> bool:
        """Whether `chance` is worth its time. If not, labels are drawn."""

    @property
    def labels_needed(self) -> int:
        """The fewest labels that can carry the vote."""

    @property
    def can_tie(self) -> bool: ...

    def chance(self, etas: Floats, rows: Ints) -> Floats:
        """P(the vote is 1) by (view, query), from etas by (view, point) and `Neighbors.rows`."""

    def chance_change(self, eta: Floats, changes: Floats) -> Floats:
        """How that differs from the limit's, with all its digits, by (view, query).

        `eta` is the query's, at most 1/2. The neighbours' exceed it by (view, rank, query).
        """

    def seconds(self) -> float:
        """Roughly what `chance` takes for one query."""

    def limit_bound(self, bayes: float) -> tuple[str, float]:
        """The most that the limit can be at this Bayes risk: as a formula, and as a number."""


@dataclass(frozen=True, kw_only=True)
class Rule(Family):
    """What every rule tells."""

    is_plain_majority: ClassVar[bool] = False  # of its k neighbours, as the bounds assume

    @property
    def neighbor_count(self) -> int | None:
        return None

    @property
    def distance_metric(self) -> Metric | None:
        return None

    @property
    def vote_law(self) -> VoteLaw | None:
        """With one, the rule has a limit and a gap. Without, it is measured against Bayes's."""
        return None


@dataclass(frozen=True, kw_only=True)
class NeighborRule(Rule):
    """A rule that looks only at the k nearest training points, so both engines can serve it."""

    config_keys: ClassVar[tuple[str, ...]] = ("k", "metric")

    k: int = 1
    metric: Metric = field(default_factory=Euclidean)

    @abstractmethod
    def scores(self, labels: Bools, distances: Floats) -> Floats:
        """Each query's vote: above 0 for label 1, below for label 0, and 0 for a fair coin.

        `labels` and `distances` are its neighbours', as (query, rank), nearest first.
        """

    @property
    def neighbor_count(self) -> int:
        return self.k

    @property
    def distance_metric(self) -> Metric:
        return self.metric

    def impossible(self, d: int, m: int) -> str | None:
        return "k is more than m" if self.neighbor_count > m else None


class TrainingSet(NamedTuple):
    """The first m points of a sample's training sequence, labelled by this source."""

    source: Source
    m: int


class Scores(NamedTuple):
    values: Floats  # for each query that counts at this m, as `NeighborRule.scores` gives them
    nearest_distance: Floats | None = None  # for each query, if the rule has a metric


@dataclass(frozen=True, kw_only=True)
class WholeSetRule(Rule):
    """A rule that needs every training point."""

    @abstractmethod
    def predict(self, sets: Sequence[TrainingSet], sample: Sample) -> Iterator[tuple[int, Scores]]:
        """Each set's position and scores, in any order. No set's may depend on the other sets."""

    @abstractmethod
    def cost(self, sets: Sequence[TrainingSet], d: int, queries: int) -> Cost:
        """Of one call of `predict` with this many queries."""
