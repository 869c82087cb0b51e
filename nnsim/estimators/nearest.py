"""The estimator for neighbour rules: one search serves every eta, m, k and rule."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from nnsim.arrays import Floats, Ints
from nnsim.cost import Cost
from nnsim.distributions.eta import Eta
from nnsim.estimators.protocol import (
    Estimator,
    Observation,
    Problem,
    bayes_chance,
    votes_from,
    with_drawn_labels,
)
from nnsim.estimators.views import Views, view_count
from nnsim.learners.rule import NeighborRule, VoteLaw
from nnsim.neighbors.sample import Neighbors, Sample
from nnsim.neighbors.search import narrow

_MOST_REMEMBERED = 1 << 18  # test points, summed over the etas


class NeighborEstimator(Estimator):
    """Averages the training labels away, where the rule knows the chances of its vote."""

    def shared_draws_key(self, problem: Problem) -> Hashable:
        return neighbor_rule(problem).metric, problem.engine.name

    def observe(
        self, problems: Sequence[Problem], sample: Sample
    ) -> Iterator[tuple[int, Observation]]:
        positions = _positions_by_m_and_k(problems)
        ms, largest_k = sorted(positions), max(map(max, positions.values()))
        searches = problems[0].engine.find(sample, ms, largest_k, neighbor_rule(problems[0]).metric)
        test_points = _TestPoints(sample)
        for m, found in zip(ms, searches, strict=True):
            for k, alike in positions[m].items():
                neighbors = narrow(found, sample.queries_at(m), k)
                views = Views(neighbors.points.x)
                for position in alike:
                    yield position, _observe(problems[position], test_points, neighbors, views)

    def cost(self, problems: Sequence[Problem], queries: int) -> Cost:
        first, rules = problems[0], [neighbor_rule(problem) for problem in problems]
        ms, k = (
            sorted({problem.m for problem in problems}),
            max(rule.neighbor_count for rule in rules),
        )
        search = first.engine.cost(queries, ms, first.d, k, rules[0].metric, first.eta.marginal)
        voting = sum((50 + 40 * rule.neighbor_count) * 1e-9 for rule in rules)
        voting += sum(law.seconds() for rule in rules if (law := rule.vote_law))
        return search.plus(Cost(queries * voting, 0))


def neighbor_rule(problem: Problem) -> NeighborRule:
    assert isinstance(problem.rule, NeighborRule)
    return problem.rule


def _positions_by_m_and_k(problems: Sequence[Problem]) -> dict[int, dict[int, list[int]]]:
    positions: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, problem in enumerate(problems):
        positions[problem.m][neighbor_rule(problem).neighbor_count].append(position)
    return positions


class _TestPoints:
    """Remembers what depends on the test points alone, and so is the same at every m."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.count = sample, len(sample.test.x)
        self._views = Views(sample.test.x)
        self._known: dict[Hashable, tuple[Floats, Floats]] = {}

    def eta_and_limit(
        self, eta: Eta, law: VoteLaw | None, k: int, views: int
    ) -> tuple[Floats, Floats]:
        """eta, and the rule's chance in the limit, as (view, test point)."""
        if known := self._known.get((eta, law, views)):
            return known
        values = eta(self._views(eta, views))
        if law is None:
            limit = bayes_chance(values)
        elif law.cheap:  # by the same arithmetic as the chance itself, so that equal etas cancel
            limit = law.chance(values, _own_neighbors(self.count, k))
        else:
            limit = law.limit_chance(values)
        if len(self._known) * self.count < _MOST_REMEMBERED:
            self._known[eta, law, views] = values, limit
        return values, limit


def _observe(
    problem: Problem, test_points: _TestPoints, neighbors: Neighbors, views: Views
) -> Observation:
    from nnsim.estimators.compiled.influence import influence

    eta, rule, count = problem.eta, neighbor_rule(problem), view_count(problem)
    law, n = rule.vote_law, test_points.count
    test_eta, limit = test_points.eta_and_limit(eta, law, rule.neighbor_count, count)
    neighbor_eta = eta(views(eta, count))
    labels = neighbors.points.labels(neighbor_eta[0]).take(neighbors.rows)
    votes = votes_from(rule.scores(labels, neighbors.distances), test_points.sample)
    rows, distance = neighbors.rows[:n], neighbors.distances[:n, 0]
    if not (law and law.cheap):
        return with_drawn_labels(votes, test_eta[0], limit[0], distance)
    chance = law.chance(neighbor_eta, rows)
    stakes = np.zeros(len(neighbors.points.x))
    noise = influence(neighbor_eta[0], test_eta[0], rows, law.can_tie, stakes)
    return Observation(votes, test_eta, chance, limit, distance, *noise)


@lru_cache(maxsize=4)
def _own_neighbors(n: int, k: int) -> Ints:
    """Rows that make each point all k of its own neighbours."""
    return np.repeat(np.arange(n)[:, None], k, axis=1)
