"""Each cell's cross-validated answers on a replicate's training set, by which `tune_over` chooses.

They depend on that cell alone, so candidates can be added, sharded and resumed.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from nnsim.arrays import Floats
from nnsim.estimation import loop
from nnsim.estimation.labels.drawn import AS_DRAWN
from nnsim.estimation.labels.moments import MOMENTS
from nnsim.estimation.neighbors.drawn import DRAWN
from nnsim.estimation.neighbors.found import Neighbors, for_each_k
from nnsim.estimation.problem import Problem
from nnsim.estimation.stages import Answers, Pass, TestPoints
from nnsim.estimation.test_points.kinds import GIVEN
from nnsim.model.distributions.marginals import Marginal
from nnsim.model.rules.rule import Rule
from nnsim.model.sample import Sample, TrainingSequence
from nnsim.search.held_out import fitting_size, held_out_neighbors, split
from nnsim.search.points import Points
from nnsim.stats.streams import Streams


def as_drawn(problem: Problem) -> Pass:
    """The pass that a plain loop would take, at points that the caller gives."""
    return Pass(GIVEN, DRAWN, (MOMENTS if problem.is_regression else AS_DRAWN,))


def held_out_answers(
    problems: Sequence[Problem], streams: Streams
) -> Iterator[tuple[int, Points, Floats]]:
    """Each problem's position, its training points, and what the other folds make of each.

    That is the vote shares, or for regression the prediction less f. One search for each fold
    serves all the neighbour rules. Any other rule is fitted anew for each fold.
    """
    first, nowhere = problems[0], Points(np.empty((0, problems[0].d)), np.empty(0))
    sample = Sample(streams, first.marginal, nowhere, wants_shares=first.needs_vote_shares)
    longest = sample.training().read(max(one.m for one in problems))
    for m in dict.fromkeys(one.m for one in problems):
        training = longest.take(slice(m))
        own = {i: one for i, one in enumerate(problems) if one.m == m}
        if not first.shares_a_search_for_folds:
            for i, problem in own.items():
                yield i, training, np.concatenate(list(_refitted(problem, training, sample)))
            continue
        folds = next(iter(own.values())).folds  # for leave-one-out it depends on m
        own = {i: _fitted_to(one, fitting_size(m, folds)) for i, one in own.items()}
        ks = {i: one.neighbor_rule.k for i, one in own.items()}
        search = held_out_neighbors(training, folds, max(ks.values()), first.metric_order)
        at_training = replace(sample, test=training)
        for i, found in for_each_k(Neighbors(at_training, training.x, search), ks, m):
            stages, rng = as_drawn(own[i]), streams.of("held out")
            totals = stages.labels[0].add(own[i], stages, found, rng)
            yield i, training, totals["drawn" if first.is_regression else "shares"]


def answers_at_training(
    problems: Sequence[Problem], streams: Streams
) -> Iterator[tuple[int, Points, Answers]]:
    """Each problem's position, as many of its training points as it has test points, and its fit.

    A point is its own nearest neighbour.
    """
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for i, problem in enumerate(problems):
        groups[problem.m, DRAWN.key(problem, as_drawn(problem))].append(i)
    for group in groups.values():
        alike, first = [problems[i] for i in group], problems[group[0]]
        sequence = TrainingSequence(streams, first.marginal, first.d)
        retested = sequence.read(min(first.m, first.given_test_points))
        sample = Sample(streams, first.marginal, retested)
        for i, outcome in loop.answer(
            alike, list(map(as_drawn, alike)), TestPoints.at(retested), sample
        ):
            yield group[i], retested, outcome.answers


def _refitted(problem: Problem, training: Points, sample: Sample) -> Iterator[Floats]:
    sample = replace(sample, wants_shares=problem.wants_shares)
    for number, (held, rest) in enumerate(split(training, problem.folds)):
        fold = replace(sample, streams=sample.streams.branch("fold", number), test=held, given=rest)
        yield _result(loop.answer_at(_fitted_to(problem, len(rest.x)), as_drawn(problem), fold))


def _result(answers: Answers) -> Floats:
    if answers.fit:
        return answers.fit.drawn_error
    assert answers.shares is not None
    return answers.shares


def _fitted_to(problem: Problem, m: int) -> Problem:
    rule = _rule_for(problem.rule, problem.marginal, problem.d, problem.parts.size(m))
    return problem.trained_on(m, rule)


@lru_cache(maxsize=4096)
def _rule_for(rule: Rule, marginal: Marginal, d: int, size: int) -> Rule:
    return rule.for_sample(marginal, d, size)
