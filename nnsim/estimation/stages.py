"""The three stages of an estimate, and what they hand to each other.

Each kind of a stage says why it cannot serve a problem, and what it costs. The loop runs any three
that fit together, and the planner chooses them.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from nnsim.arrays import Floats, Ints, Labels
from nnsim.cost import Cost
from nnsim.model.distributions.anchored import AnchoredPoints
from nnsim.model.measures import Measure, Prediction
from nnsim.model.sample import Sample
from nnsim.search.points import Points
from nnsim.stats.streams import Streams

if TYPE_CHECKING:
    from nnsim.estimation.problem import Problem

NOMINAL_TEST_POINTS = 2000  # choices are made at this size, so `test_points` cannot change them

Totals = dict[str, Floats]  # by name, arrays with a first axis for the queries


class TestPoints(NamedTuple):
    """Those that have a weight. A mean divides by the number that was asked for."""

    points: AnchoredPoints
    weights: Floats
    spare: Floats  # uniform numbers, evenly spread if the points are
    labels: Any = None  # given if they stand in for an unknown eta

    @classmethod
    def at(cls, points: Points) -> "TestPoints":
        return cls(
            AnchoredPoints.at(points.x), np.ones(len(points.x)), points.uniforms, points.labels
        )

    def take(self, rows: slice | Ints) -> "TestPoints":
        labels = None if self.labels is None else self.labels[rows]
        return TestPoints(self.points.take(rows), self.weights[rows], self.spare[rows], labels)


class Found:
    """What the second stage knows about the training points near some of a sample's queries.

    Each kind of the stage has its own subclass, and the kinds of the third say which they read.
    """

    sample: Sample
    rows: slice = slice(None)  # of the queries
    part_count: int = 1  # its arrays list the queries of so many parts, one part after another
    is_last: bool = True  # for the problem that it comes with
    nearest: Floats | None = None  # each query's distance to its first neighbour
    importance_weights: Floats | float = 1.0


class Fit(NamedTuple):
    """A regression rule's prediction less f. The first two have a first axis for symmetries."""

    error: Floats  # its mean over all that is averaged out
    noise: Floats  # the variance that this adds
    drawn_error: Floats  # as it was drawn


class Answers(NamedTuple):
    """What a rule does at each test point. Each kind of the third stage fills its own fields."""

    # With the training set's own labels, at the test points and then at any training queries.
    predicted: Labels | None = None
    shares: Floats | None = None  # (query, class)
    ranking: Floats | None = None  # where a rule has no shares, but a score for class 1
    k_chosen: float = np.nan
    correction: Floats | float = 0.0  # what finer numerical rules add to that answer's loss
    # With the labels averaged out.
    prediction: Prediction | None = None
    gap: Floats | None = None  # (coordinate set, test point): the risk less its limit
    limit: Floats | None = None  # the limit less the Bayes risk
    last_correction: Floats | float = 0.0  # what the finest numerical rule adds to the gap
    # For the checks, which must allow for the labels that an exact gap has averaged out.
    label_variance: float = 0.0  # at least what they add to the count of mistakes
    label_step: float = 0.0  # the most mistakes that one of them decides
    largest_change: Floats | None = None  # for 1-NN: of eta at the neighbour
    fit: Fit | None = None


@dataclass(frozen=True)
class Stage(ABC):
    def why_not(self, problem: "Problem") -> str | None:
        """What it needs and this problem lacks, as the end of a sentence that starts "it needs"."""
        return None

    @abstractmethod
    def cost(self, problems: Sequence["Problem"], stages: "Pass") -> Cost:
        """Of one training set, for problems that share this stage's work."""


class TestPointStage(Stage):
    is_weighted: ClassVar[bool] = False

    def key(self, problem: "Problem", stages: "Pass") -> Hashable:
        """Equal for the problems of one group that get the same points."""
        return None

    @abstractmethod
    def place(self, problem: "Problem", stages: "Pass", streams: Streams) -> TestPoints: ...


class NeighborStage(Stage):
    draws_sets: ClassVar[bool] = False  # whole training sets, as opposed to neighbours alone
    shares_training_set: ClassVar[bool] = False  # among a replicate's test points
    finds_changes: ClassVar[bool] = False  # of eta alone, and not the neighbours' places

    def key(self, problem: "Problem", stages: "Pass") -> Hashable:
        """Equal for the problems that it can serve together, if they have the same test points."""
        return problem

    @abstractmethod
    def find(
        self, problems: Sequence["Problem"], stages: "Pass", tests: TestPoints, sample: Sample
    ) -> Iterator[tuple[int, Found]]:
        """A problem's position, with a batch. No batch may depend on the other problems."""

    def set_count(self, problem: "Problem", stages: "Pass") -> int:
        """Of the independent training sets that a replicate's test points are divided among."""
        return 1 if self.shares_training_set else stages.count_for(problem)

    def candidates(self, problem: "Problem") -> int:
        """Test points to place for each one that it serves, if serving one costs far more."""
        return 1

    def guess(self, problem: "Problem", x: Floats) -> Floats:
        """At the size of each candidate's term."""
        return np.ones(len(x))


class LabelStage(Stage):
    gives_gap: ClassVar[bool] = False  # where the rule has a limit

    @abstractmethod
    def add(
        self, problem: "Problem", stages: "Pass", found: Found, rng: np.random.Generator
    ) -> Totals:
        """What one batch adds at its rows. The loop sums that over the batches and the parts."""

    @abstractmethod
    def finish(
        self, problem: "Problem", totals: Totals, sample: Sample, answers: Answers
    ) -> Answers:
        """With its own fields filled in."""


class Pass(NamedTuple):
    """One way through the three stages."""

    points: TestPointStage
    neighbors: NeighborStage
    labels: tuple[LabelStage, ...]
    multiple: float = 1  # its test points, over the config's `test_points`

    def why_not(self, problem: "Problem") -> str | None:
        reasons = (stage.why_not(problem) for stage in (self.neighbors, *self.labels, self.points))
        return next(filter(None, reasons), None)

    def count_for(self, problem: "Problem") -> int:
        """Test points that share both their place and their training set are one."""
        if problem.task.test_point and self.neighbors.shares_training_set:
            return 1
        return max(round(self.multiple * problem.given_test_points), 1)

    @property
    def measures_at_the_boundary(self) -> bool:
        """For an estimate's own pass: it must aim at the boundary, and give whole votes."""
        return self.points.is_weighted and not self.neighbors.finds_changes

    def sets_for(self, problem: "Problem") -> int:
        return self.neighbors.set_count(problem, self)


class Plan(NamedTuple):
    """A replicate's passes. Where the estimate has a pass of its own, the plain one checks it."""

    estimate: Pass
    plain: Pass
    checking: Pass | None = None  # at a few of the estimate's own test points

    @property
    def engine(self) -> str:
        return "draw" if self.plain.neighbors.draws_sets else "skip"

    @property
    def weighted(self) -> Pass | None:
        return self.estimate if self.estimate.points.is_weighted else None

    def measuring(self, measure: Measure) -> Pass:
        is_served = measure.gathers_at_the_boundary and self.estimate.measures_at_the_boundary
        return self.estimate if is_served else self.plain
