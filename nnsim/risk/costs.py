"""What a replicate of some cells costs, put together from the cost model's pieces."""

import math
from collections.abc import Sequence
from functools import lru_cache

from nnsim import cost
from nnsim.cost import Cost
from nnsim.direct import cubature
from nnsim.direct.importance import FEWEST_AT_ONCE
from nnsim.direct.sampler import sampling_seconds
from nnsim.distributions.components import MixtureMarginal
from nnsim.distributions.distribution import Distribution
from nnsim.distributions.exact import sampled_points
from nnsim.risk.problem import (
    FIRST_PARTS,
    INNER_BALLS,
    LARGE_K,
    RADII_OF_A_PART,
    Method,
    Problem,
    by_direct_neighbors,
)
from nnsim.rules.rule import WholeSetRule


def cost_of(problems: Sequence[Problem], queries: int) -> Cost:
    """Of one replicate of cells that share their draws."""
    first = problems[0]
    total = _without_tuning(problems, queries)
    if any(one.needs_two_sets for one in first.measures):
        total = total._replace(seconds=2 * total.seconds)
    if not first.folds:
        return total
    held_out = max(one.m for one in problems)
    if isinstance(first.rule, WholeSetRule) or first.splits > 1:
        folds = _without_tuning(problems, held_out // first.folds + 1)
        return total.plus(folds._replace(seconds=folds.seconds * first.folds))
    return total.plus(_plain_cost(problems, held_out))


@lru_cache(maxsize=4096)
def seconds_of_limits(eta: Distribution, d: int) -> float:
    """Of sampling the Bayes risk and one limit, where there is no quadrature for them."""
    if not (points := sampled_points(eta, d)):
        return 0.0
    read = eta.coordinates_read or d
    evaluating = cost.conditional_means(eta.name, points, read * eta.evaluation_steps, 2)
    return cost.points(eta.marginal.name, points, read) + evaluating


def _without_tuning(problems: Sequence[Problem], queries: int) -> Cost:
    first = problems[0]
    if first.splits > 1 and len(problems) > 1:  # they share nothing
        each = [_without_tuning([one], queries) for one in problems]
        return Cost(sum(one.seconds for one in each), max(one.memory for one in each))
    if first.splits > 1 and not first.plain_by_ball:
        part = first._replace(m=first.part_size, splits=1, method=Method(first.method.engine))
        one = _without_tuning([part], queries)
        calls = 0 if first.engine.shares_training_set else cost.CALLS * 3
        total = Cost(
            (one.seconds - calls) * first.splits + calls,
            one.memory + 24 * first.part_size * first.d * first.engine.shares_training_set,
        )
        return total.plus(*_aimed_costs(problems, queries))
    marginal, d, m = first.eta.marginal.name, first.d, max(one.m for one in problems)
    drawn = queries + m * first.engine.shares_training_set
    total = Cost(cost.CALLS * (1 + len(problems)) + cost.points(marginal, drawn, d), 256 * queries)
    if isinstance(first.rule, WholeSetRule):
        labelling = sum(_evaluating(one, one.m + queries) for one in problems)
        sets = [one.training_set for one in problems]
        return total.plus(first.rule.cost(sets, d, queries), Cost(labelling))
    direct = [_direct_cost([problems[i] for i in group]) for group in by_direct_neighbors(problems)]
    direct += _aimed_costs(problems, queries)
    total = total.plus(
        Cost(sum(c.seconds for c in direct), max((c.memory for c in direct), default=0))
    )
    return total if first.plain_by_ball else total.plus(_plain_cost(problems, queries))


def _aimed_costs(problems: Sequence[Problem], queries: int) -> list[Cost]:
    """Of the test points that each cell has to itself."""
    aimed = (one for one in problems if one.has_own_test_points)
    return [
        _ball_cost(one, queries) if one.method.by_ball else _sampled_parts_cost(one)
        for one in aimed
    ]


def _sampled_parts_cost(problem: Problem) -> Cost:
    seconds = _lines_seconds(problem) + problem.direct_points * seconds_of_sampled_votes(problem)
    return Cost(seconds, 3e7 + 200 * problem.neighbor_rule.k * problem.d)


def seconds_of_sampled_votes(problem: Problem) -> float:
    """At one test point, with its labels drawn."""
    parts = 2.5 * FIRST_PARTS if problem.samples_few_parts else problem.splits
    rule, eta = problem.neighbor_rule, problem.eta
    each = sampling_seconds(problem.part_size, problem.d, rule.k, rule.metric.order, eta.marginal)
    voting = cost.votes(3, rule.k, eta.class_count, is_exact=False)
    return parts * (each + _evaluating(problem, rule.k) + voting)


def _lines_seconds(problem: Problem) -> float:
    eta, d = problem.eta, problem.d
    each = cost.line_sampling(
        _evaluating(problem, 1), eta.coordinates_read or d, len(eta.surfaces(d) or ())
    )
    return 8 * cost.CALLS + problem.direct_points * problem.candidates * each


def _ball_cost(problem: Problem, queries: int) -> Cost:
    marginal, d = problem.eta.marginal, problem.d
    if isinstance(marginal, MixtureMarginal):
        is_normal = all(law.name == "norm" for law in marginal.laws)
        are_boxes = problem.neighbor_rule.metric.order == math.inf or not is_normal
        each = cost.ball_masses(d, len(marginal.components), is_normal, are_boxes)
    else:
        each = cost.cubature(
            cubature.nodes_per_ball(d), _evaluating(problem, 1), d, marginal.is_uniform
        )
    count = problem.direct_points + 2 * queries * problem.plain_by_ball
    each *= RADII_OF_A_PART if problem.splits > 1 else INNER_BALLS if problem.weighs_by_rank else 1
    seconds = _lines_seconds(problem) + count * each + 3 * _evaluating(problem, count)
    if problem.checked_points:
        seconds += problem.checked_points * seconds_of_sampled_votes(problem)
    return Cost(
        seconds, 3e7 + 64 * count * (d + problem.eta.evaluation_steps + problem.eta.class_count)
    )


def _evaluating(problem: Problem, count: float) -> float:
    eta = problem.eta
    return cost.conditional_means(
        eta.name, count, (eta.coordinates_read or problem.d) * eta.evaluation_steps, eta.class_count
    )


def _averaging(problem: Problem, count: float) -> float:
    vote = problem.vote
    if not vote:
        return cost.votes(
            3 * count, problem.neighbor_rule.k, problem.eta.class_count, is_exact=False
        )
    if not vote.averages_labels or (problem.method.by_ball and vote.k > LARGE_K):
        return 0.0
    return cost.votes(count, vote.k, vote.target.count, vote.is_exact)


def _plain_cost(problems: Sequence[Problem], queries: int) -> Cost:
    first, ms = problems[0], {one.m for one in problems}
    d, k, p = (
        first.d,
        max(one.neighbor_rule.k for one in problems),
        first.neighbor_rule.metric.order,
    )
    if shared := first.engine.shares_training_set:
        seconds = cost.search(queries, max(ms), d, k, p)
        seconds *= 1 if first.eta.marginal.is_uniform else cost.UNEVEN
        seconds += len(ms) * cost.sorted_neighbors(queries, k)
    else:
        seconds = queries * sum(sampling_seconds(m, d, k, p, first.eta.marginal) for m in ms)
    for one in problems:
        neighbors = queries * one.neighbor_rule.k
        points = min(neighbors, one.m) if shared else neighbors
        seconds += _evaluating(one, one.plain_sets * (points + queries)) + cost.sorted_neighbors(
            neighbors, 1
        )
        seconds += _averaging(one, one.plain_sets * queries)
    kept = min(max(ms), queries * k + cost.block_size(d)) if shared else queries * k
    classes = max(one.eta.class_count for one in problems)
    return Cost(seconds + cost.CALLS * len(ms), cost.neighbor_memory(queries, k, d + classes, kept))


def _direct_cost(problems: Sequence[Problem]) -> Cost:
    first, rule = problems[0], problems[0].neighbor_rule
    count, d, marginal = first.direct_points, first.d, first.eta.marginal
    seconds = cost.CALLS + 2 * cost.points(marginal.name, count, d + 2)
    sampling = count * sampling_seconds(first.m, d, rule.k, rule.metric.order, marginal)
    in_tails = (
        marginal.density and not marginal.is_uniform and (first.aim or first.proposal.with_peaks)
    )
    seconds += _lines_seconds(first) if first.aim else 0
    seconds += sampling * (cost.IN_TAILS if in_tails else 1)
    for one in problems:  # a change of eta takes several evaluations
        terms = count * one.direct_sets
        seconds += 3 * _evaluating(one, terms * rule.k) + _averaging(
            one, terms * one.direct_vote_draws
        )
    classes = max(one.eta.class_count for one in problems)
    at_once = 16 * FEWEST_AT_ONCE * rule.k * (d + classes)
    return Cost(seconds, 8 * (count * (4 * d + 12 + len(problems)) + at_once))
