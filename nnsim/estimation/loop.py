"""The one loop: place the test points, find their neighbours, and average the labels out."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats
from nnsim.cost import CALLS, Cost
from nnsim.estimation.problem import Problem
from nnsim.estimation.stages import Answers, Found, Pass, TestPoints, Totals
from nnsim.model.sample import Sample
from nnsim.search.points import Points
from nnsim.stats.streams import Streams

Passes = Mapping[int, Pass]  # by the position of the problem that each is for


class Outcome(NamedTuple):
    """Of one problem's pass."""

    sample: Sample
    tests: TestPoints
    answers: Answers
    nearest: Floats | None  # each test point's distance to its first neighbour
    weights: Floats  # the test points' importance weights, times their neighbours'
    second: "Outcome | None" = None  # at the same test points, from an independent training set

    def weighted(self, terms: Floats, count: int) -> Floats:
        """Terms whose plain mean is the estimate, of a pass that asked for so many test points."""
        total = max(count, len(self.weights))
        return np.pad(terms * self.weights * (total / count), (0, total - len(self.weights)))


def run(
    problems: Sequence[Problem], passes: Passes, streams: Streams, two_sets: bool = False
) -> Iterator[tuple[int, Outcome]]:
    """Each problem's position and outcome, which does not depend on the other problems."""
    for group in _groups(problems, passes):
        alike, own = [problems[i] for i in group], [passes[i] for i in group]
        first, stages = alike[0], own[0]
        tests = stages.points.place(first, stages, streams)
        sample = sample_at(tests, first, streams)
        if first.train_error and stages.neighbors.shares_training_set:
            # As many as there are test points.
            count = first.given_test_points if first.task.test_point else len(tests.weights)
            retested = min(count, max(one.m for one in alike))
            sample = replace(sample, training_queries=retested)
        seconds: dict[int, Outcome] = {}
        if two_sets:
            other = replace(sample, streams=streams.branch("second set"), training_queries=0)
            seconds = dict(answer(alike, own, tests, replace(other, only_predictions=True)))
        for i, outcome in answer(alike, own, tests, sample):
            yield group[i], outcome._replace(second=seconds.pop(i, None))


def sample_at(tests: TestPoints, problem: Problem, streams: Streams) -> Sample:
    points = Points(tests.points.x, tests.spare, tests.labels)
    return Sample(streams, problem.marginal, points, wants_shares=problem.wants_shares)


def answer(
    problems: Sequence[Problem], passes: Sequence[Pass], tests: TestPoints, sample: Sample
) -> Iterator[tuple[int, Outcome]]:
    """The last two stages, for problems that share their test points and neighbours."""
    unfinished: dict[int, _Tally] = {}
    for i, found in passes[0].neighbors.find(problems, passes[0], tests, sample):
        if i not in unfinished:
            unfinished[i] = _Tally(problems[i], passes[i], tests, sample)
        unfinished[i].add(found)
        if found.is_last:
            yield i, unfinished.pop(i).outcome()


def answer_at(problem: Problem, stages: Pass, sample: Sample) -> Answers:
    """At the sample's own test points, as for a fold or a picture."""
    ((_, outcome),) = answer([problem], [stages], TestPoints.at(sample.test), sample)
    return outcome.answers


class _Tally:
    """One problem's sums over the batches so far."""

    def __init__(self, problem: Problem, stages: Pass, tests: TestPoints, sample: Sample) -> None:
        self._problem, self._stages, self._tests, self._sample = problem, stages, tests, sample
        self._queries, self._weights = sample.queries_at(problem.m), tests.weights.copy()
        self._rng = sample.streams.of("labels", stages.neighbors)
        self._totals: Totals = {}
        self._nearest: Floats | None = None

    def add(self, found: Found) -> None:
        for kind in self._stages.labels:
            for name, values in kind.add(self._problem, self._stages, found, self._rng).items():
                if found.part_count > 1:
                    values = values.reshape(found.part_count, -1, *values.shape[1:]).sum(axis=0)
                if found.rows == slice(None):
                    self._totals[name] = (
                        self._totals[name] + values if name in self._totals else values
                    )
                    continue
                if name not in self._totals:
                    self._totals[name] = np.zeros((self._queries, *values.shape[1:]))
                self._totals[name][found.rows] += values
        self._weights[found.rows] *= found.importance_weights
        if found.nearest is not None:
            if self._nearest is None:
                self._nearest = np.full(self._queries, np.inf)
            nearest = found.nearest.reshape(found.part_count, -1).min(axis=0)
            self._nearest[found.rows] = np.minimum(self._nearest[found.rows], nearest)

    def outcome(self) -> Outcome:
        answers = Answers()
        for kind in self._stages.labels:
            answers = kind.finish(self._problem, self._totals, self._sample, answers)
        nearest = None if self._nearest is None else self._nearest[: len(self._weights)]
        return Outcome(self._sample, self._tests, answers, nearest, self._weights)


def _groups(problems: Sequence[Problem], passes: Passes) -> list[list[int]]:
    """The positions of those that share their test points and their neighbours."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for i, stages in passes.items():
        points, neighbors, _, multiple = stages
        keys = points.key(problems[i], stages), neighbors.key(problems[i], stages)
        groups[points, neighbors, multiple, keys].append(i)
    return list(groups.values())


def cost_of(problems: Sequence[Problem], passes: Passes, two_sets: bool = False) -> Cost:
    """Of `run`. Groups run one after another, so their memory does not add up."""
    seconds = memory = 0.0
    for group in _groups(problems, passes):
        alike, stages = [problems[i] for i in group], passes[group[0]]
        averaging = (
            kind.cost([problems[i]], passes[i]) for i in group for kind in passes[i].labels
        )
        one_set = stages.neighbors.cost(alike, stages).plus(Cost(CALLS * len(group)), *averaging)
        total = stages.points.cost(alike, stages).plus(one_set)
        seconds += total.seconds + one_set.seconds * two_sets
        memory = max(memory, total.memory)
    return Cost(seconds, memory)


class Sizes(NamedTuple):
    """Of some terms. The last two show if few of them matter."""

    mean: float
    mean_size: float
    root_mean_square: float

    @classmethod
    def of(cls, terms: Floats) -> "Sizes":
        sizes = np.abs(terms)
        mean_size = float(sizes.sum()) / terms.size
        if mean_size:
            sizes /= mean_size  # squares of the terms themselves could underflow
        root = float(np.sqrt(np.square(sizes, out=sizes).sum() / terms.size))
        return cls(float(terms.sum()) / terms.size, mean_size, mean_size * root)
