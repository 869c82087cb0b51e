"""Real training sets: searched for the neighbours, or handed whole to a rule that needs that."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from nnsim import cost
from nnsim.cost import Cost
from nnsim.estimation.neighbors.found import Neighbors, for_each_k
from nnsim.estimation.problem import Problem
from nnsim.estimation.stages import Fit, Found, NeighborStage, Pass, TestPoints
from nnsim.model.rules.rule import NeighborRule, Predictions, WholeSetRule
from nnsim.model.sample import Sample
from nnsim.search.by_source import search_for
from nnsim.search.points import Points


class Fitted(Found):
    """What a rule that needs every training point made of them."""

    def __init__(self, sample: Sample, result: Predictions | Fit) -> None:
        self.sample, self.result = sample, result
        self.nearest = result.nearest_distance if isinstance(result, Predictions) else None


class Drawn(NeighborStage):
    """One search serves every eta, m, k and neighbour rule of a group."""

    draws_sets = shares_training_set = True

    def key(self, problem: Problem, stages: Pass) -> Hashable:
        if problem.parts.number > 1:
            return problem
        rule = problem.rule
        searched = rule.distance_metric if isinstance(rule, NeighborRule) else rule
        return problem.marginal, searched, rule.quotas, problem.scales, problem.heeds_loss_by_shares

    def find(
        self, problems: Sequence[Problem], stages: Pass, tests: TestPoints, sample: Sample
    ) -> Iterator[tuple[int, Found]]:
        first = problems[0]
        in_one_set = _searched if isinstance(first.rule, NeighborRule) else _fitted
        if first.parts.number == 1:
            yield from in_one_set(problems, sample)
            return
        # Consecutive parts of the training sequence, each with all the queries as its test points.
        training, x = sample.training(), sample.queries[: sample.queries_at(first.m)]
        queries = sample.test if len(x) == len(sample.test.x) else Points(x, np.zeros(len(x)))
        wants_shares = first.parts.combine == "average" or first.heeds_loss_by_shares
        for number in range(first.parts.number):
            streams, points = sample.streams.branch("part", number), training.read(first.part_size)
            part = Sample(streams, sample.marginal, queries, given=points)
            for position, found in in_one_set(problems, replace(part, wants_shares=wants_shares)):
                found.is_last = number == first.parts.number - 1
                yield position, found

    def cost(self, problems: Sequence[Problem], stages: Pass) -> Cost:
        first, sizes = problems[0], {one.part_size for one in problems}
        queries, d = stages.count_for(first) * (2 if first.train_error else 1), first.d
        total = Cost(cost.points(first.marginal.name, max(sizes), d) + cost.CALLS * len(sizes))
        if isinstance(first.rule, WholeSetRule):
            sources = [one.source._replace(m=one.part_size) for one in problems]
            labelling = sum(one.seconds_to_evaluate(one.part_size) for one in problems)
            total = total.plus(first.rule.cost(sources, d, queries), Cost(labelling))
        else:
            total = total.plus(search_cost(problems, queries))
        if first.parts.number == 1:
            return total
        seconds = (total.seconds + 2 * cost.CALLS) * first.parts.number
        return Cost(seconds, total.memory + 24 * first.part_size * d)


DRAWN = Drawn()


def search_cost(problems: Sequence[Problem], queries: int) -> Cost:
    first, sizes = problems[0], {one.part_size for one in problems}
    d, k = first.d, max(one.neighbor_rule.k for one in problems)
    seconds = cost.search(queries, max(sizes), d, k, first.metric_order)
    seconds *= 1 if first.marginal.is_uniform else cost.UNEVEN
    seconds += len(sizes) * cost.sorted_neighbors(queries, k)
    kept = min(max(sizes), queries * k + cost.block_size(d))
    classes = max(one.eta.class_count for one in problems)
    return Cost(seconds, cost.neighbor_memory(queries, k, d + classes, kept))


def ks_by_size(problems: Sequence[Problem]) -> dict[int, dict[int, int]]:
    """By rising size of the training set or its part: each problem's position, and its k."""
    found: dict[int, dict[int, int]] = defaultdict(dict)
    for position, problem in enumerate(problems):
        found[problem.part_size][position] = problem.neighbor_rule.k
    return dict(sorted(found.items()))


def _searched(problems: Sequence[Problem], sample: Sample) -> Iterator[tuple[int, Found]]:
    largest_k = max(one.neighbor_rule.k for one in problems)
    training, x, rule = sample.training(), sample.queries, problems[0].neighbor_rule
    search = search_for(x, largest_k, rule.metric.order, rule.quotas, rule.scales)
    for m, ks in ks_by_size(problems).items():
        for block in training.blocks_until(m):
            search.add(block)
        found = (Neighbors.by_source if rule.quotas else Neighbors)(sample, x, search.nearest())
        yield from for_each_k(found, ks, sample.queries_at(m))


def _fitted(problems: Sequence[Problem], sample: Sample) -> Iterator[tuple[int, Found]]:
    rule, sources = problems[0].rule, [one.source._replace(m=one.part_size) for one in problems]
    assert isinstance(rule, WholeSetRule)
    if not problems[0].is_regression:
        for position, predictions in rule.predict(sources, sample):
            yield position, Fitted(sample, predictions)
        return
    for position, source in enumerate(sources):
        mean, noise, drawn = rule.regress(source, sample)
        truth = sample.truth(problems[position].eta)
        yield position, Fitted(sample, Fit((mean - truth)[None], noise[None], drawn - truth))
