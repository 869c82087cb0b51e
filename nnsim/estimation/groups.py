"""Problems that run together: which those are, their passes, and what they cost."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from nnsim.cost import Cost
from nnsim.estimation import loop
from nnsim.estimation.labels.averaged import AVERAGED
from nnsim.estimation.neighbors.drawn import DRAWN, search_cost
from nnsim.estimation.problem import Problem
from nnsim.estimation.test_points.kinds import PLAIN
from nnsim.model.rules.rule import NeighborRule


def shared_work(problem: Problem) -> Hashable:
    """Equal for the problems that gain from running together. It changes none of their numbers."""
    plain, rule = problem.plan.plain, problem.rule
    searched = rule.distance_metric if isinstance(rule, NeighborRule) else rule
    # A tree gives a smaller k other neighbours, so one search cannot serve several.
    own_k = plain.neighbors != DRAWN and not problem.marginal.density and rule.neighbor_count
    points = plain.points, plain.points.key(problem, plain), problem.task.test_point, plain.multiple
    return (
        problem.marginal,
        problem.d,
        points,
        plain.neighbors,
        searched,
        own_k,
        problem.parts.number > 1,
    )


def passes_of(problems: Sequence[Problem]) -> Iterator[tuple[loop.Passes, bool]]:
    """Those of one replicate, each with whether it needs two training sets."""
    plans, two_sets = dict(enumerate(one.plan for one in problems)), problems[0].needs_two_sets
    # An estimate that gives whole votes, and not just their changes, measures instability too.
    gives_votes = {i for i, plan in plans.items() if plan.estimate.labels != (AVERAGED,)}
    separate = {i for i, plan in plans.items() if plan.estimate != plan.plain}
    for chosen, needs_two in (
        (plans.keys() - (separate & gives_votes), two_sets),
        (separate & gives_votes, False),
    ):
        yield {i: plans[i].plain for i in sorted(chosen)}, needs_two
    for chosen, needs_two in (separate & gives_votes, two_sets), (separate - gives_votes, False):
        yield {i: plans[i].estimate for i in sorted(chosen)}, needs_two


def cost_of(problems: Sequence[Problem]) -> Cost:
    """Of one replicate of problems that share their draws."""
    first = problems[0]
    costs = [loop.cost_of(problems, *passes) for passes in passes_of(problems)]
    checking = {
        i: one.plan.checking._replace(points=PLAIN)
        for i, one in enumerate(problems)
        if one.plan.checking
    }
    costs.append(loop.cost_of(problems, checking))
    held_out = max(one.m for one in problems)
    if first.folds and isinstance(first.rule, NeighborRule) and first.parts.number == 1:
        costs.append(search_cost(problems, held_out))
    elif first.folds:  # each fold is fitted anew
        folds = [replace(one, given_test_points=held_out // one.folds + 1) for one in problems]
        one_fold = loop.cost_of(folds, {i: one.plan.plain for i, one in enumerate(folds)})
        costs.append(one_fold._replace(seconds=one_fold.seconds * first.folds))
    return Cost(sum(one.seconds for one in costs), float(np.max([one.memory for one in costs])))
