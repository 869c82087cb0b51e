"""Many real training sets in one replicate, each with a few of the test points.

Test points that share a small training set see the same few groups of neighbours, so further ones
add little. A fresh set after every few removes that variance, and at small m a whole set costs less
than sampled neighbours do.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nnsim import cost
from nnsim.arrays import Floats
from nnsim.cost import Cost
from nnsim.estimation.neighbors.found import Neighbors
from nnsim.estimation.problem import Problem
from nnsim.estimation.stages import Found, NeighborStage, Pass, TestPoints
from nnsim.model.rules.rule import NeighborRule
from nnsim.model.sample import Sample
from nnsim.search.by_source import by_source_in_each_set
from nnsim.search.points import Points
from nnsim.search.search import everything_in_each_set, nearest_in_each_set

MOST_COORDINATES = 1 << 21  # of a training set, which is held whole
_NUMBERS_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class ManySets(NeighborStage):
    points_per_set: int

    draws_sets = True

    def why_not(self, problem: Problem) -> str | None:
        if not problem.rule.as_neighbor_rule(problem.part_size):
            return f"a rule that weighs training points, which {problem.rule.name} does not"
        if not problem.eta.has_known_mean:
            return "a known eta or f"
        if problem.m * problem.d > MOST_COORDINATES:
            return f"m·d of at most {MOST_COORDINATES:,}"
        return None

    def key(self, problem: Problem, stages: Pass) -> Hashable:
        rule, is_sorted = problem.neighbor_rule, isinstance(problem.rule, NeighborRule)
        search = rule.metric, rule.k, rule.quotas, rule.scales, is_sorted
        return problem.marginal, problem.m, problem.parts.number, search

    def set_count(self, problem: Problem, stages: Pass) -> int:
        return math.ceil(stages.count_for(problem) / self.points_per_set)

    def find(
        self, problems: Sequence[Problem], stages: Pass, tests: TestPoints, sample: Sample
    ) -> Iterator[tuple[int, Found]]:
        first, x = problems[0], sample.test.x
        rng = sample.streams.of("many sets", sample.marginal, sample.d)
        for rows, sets in self._batches(first, len(x)):
            training = sample.marginal.training_sets(rng, sets, first.m, first.d)
            found = _in_each_set(first, x[rows].reshape(sets, -1, first.d), training, sample)
            found.rows, found.is_last = rows, rows.stop == len(x)
            yield from ((position, found) for position in range(len(problems)))

    def _sets_at_once(self, problem: Problem) -> int:
        neighbors = self.points_per_set * problem.parts.number * (problem.neighbor_rule.k + 16)
        return max(_NUMBERS_AT_ONCE // max(problem.m * problem.d // 2, neighbors), 1)

    def _batches(self, problem: Problem, count: int) -> Iterator[tuple[slice, int]]:
        """Some test points, and the number of sets among which they divide evenly."""
        step = self._sets_at_once(problem) * self.points_per_set
        even = count - count % self.points_per_set
        for top in range(0, even, step):
            stop = min(top + step, even)
            yield slice(top, stop), (stop - top) // self.points_per_set
        if even < count:
            yield slice(even, count), 1

    def cost(self, problems: Sequence[Problem], stages: Pass) -> Cost:
        first, count = problems[0], stages.count_for(problems[0])
        sets, d, k = self.set_count(first, stages), first.d, first.neighbor_rule.k
        sizes = min(self.points_per_set, count), first.part_size, d
        # From beside a flat or a sphere, so many points are almost as near that all are measured.
        is_beside = (first.marginal.dimension(d) or d) < d and not first.task.is_within_support
        if isinstance(first.rule, NeighborRule) and not is_beside:
            searching = cost.search_of_sets(*sizes, k, first.metric_order)
        else:
            searching = cost.all_weights(*sizes, first.metric_order)
        each = cost.points(first.marginal.name, first.m, d) + first.parts.number * searching
        at_once = min(self._sets_at_once(first), sets)
        neighbors = at_once * self.points_per_set * first.parts.number
        classes = max(one.eta.class_count for one in problems)
        memory = cost.neighbor_memory(neighbors, k, d + classes, at_once * first.m)
        return Cost(sets * each + cost.CALLS * math.ceil(sets / at_once), memory)


def _in_each_set(problem: Problem, queries: Floats, training: Points, sample: Sample) -> Neighbors:
    """`queries` is (set, query, coordinate). The parts of a set are searched as further sets."""
    (sets, _, d), parts, rule = queries.shape, problem.parts.number, problem.neighbor_rule
    if parts > 1:
        rows = np.arange(sets * problem.m).reshape(sets, -1)[:, : parts * problem.part_size]
        training = training.take(rows.reshape(sets, parts, -1).swapaxes(0, 1).ravel())
    queries = np.tile(queries, (parts, 1, 1))
    seen, training = queries * rule.scales if rule.scales else queries, training.scaled(rule.scales)
    if rule.quotas:
        search = by_source_in_each_set(seen, training, rule.quotas, rule.metric.order)
    elif isinstance(problem.rule, NeighborRule):
        search = nearest_in_each_set(seen, training, rule.k, rule.metric.order)
    else:
        search = everything_in_each_set(seen, training, rule.metric.order)
    search = search._replace(points=search.points.restored())
    found = Neighbors(sample, queries.reshape(-1, d), search)
    found.part_count, found.nearest = parts, None
    return found
