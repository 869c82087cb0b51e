"""Whether many real training sets give the estimate sooner than a plan that does without them.

The other passes gain from neighbours that lie close together, and from aiming at rare events. Where
neither holds, as in most problems of modest size, a real set is the cheapest source of neighbours.
The variances here are guesses, fitted to the referee's ordinary problems.
"""

import math
from functools import lru_cache

import numpy as np

from nnsim.estimation.budget import MOST_SECONDS, affordable, further_seconds, seconds_of
from nnsim.estimation.labels.averaged import AVERAGED, is_exact
from nnsim.estimation.labels.drawn import REDRAWN
from nnsim.estimation.labels.moments import MOMENTS
from nnsim.estimation.neighbors.balls import sphere_scales
from nnsim.estimation.neighbors.many_sets import ManySets
from nnsim.estimation.passes import BY_BALLS, BY_CHANGES
from nnsim.estimation.problem import Problem
from nnsim.estimation.stages import NOMINAL_TEST_POINTS, LabelStage, Pass, Plan
from nnsim.estimation.test_points.kinds import GIVEN, QUASI_RANDOM, WEIGHTED
from nnsim.model.distributions.components import MixtureMarginal
from nnsim.model.distributions.designs import GridDesign
from nnsim.model.distributions.distribution import Distribution
from nnsim.stats.streams import fixed

_LEAST_GAIN = 1.2
_LEAST_SECONDS, _USUAL_SECONDS = 0.006, 0.03  # of a replicate
_TIMES_THE_PLAIN_PASS = 3
_MOST_AVERAGED = 100  # past this k, redrawn labels are quicker than a majority's exact chance
_BROAD_VOTE = 8  # labels
_MOST_PROBABILITIES = 1 << 16  # test points times classes
_PROBE_POINTS, _RARE_RISK = 256, 0.003
_LIGHT_WEIGHT = 0.04  # of a component, which that probe cannot judge


def with_real_sets(problem: Problem, plan: Plan) -> Plan:
    """The better of this plan and one whose estimate comes from many real training sets."""
    if ManySets(1).why_not(problem) or problem.eta.lipschitz == 0:
        return plan
    stages = _one_set(problem, plan)
    each, count = _seconds_of_a_set(problem, stages), stages.count_for(problem)
    rival, before = plan.estimate, seconds_of(problem, plan.estimate)
    # Both are per second: the precision, in test points on real sets.
    ours = count / each / (1 + _shared_variance(problem, count))
    theirs = rival.count_for(problem) / before / _variance(problem, rival, stages)
    if ours < _LEAST_GAIN * theirs or each > 2 * MOST_SECONDS or _needs_weights(problem, plan):
        return plan
    # It gets long enough to be as precise, and for the plain pass to take little of the time.
    seconds, plain = max(before * theirs / ours, min(before, _USUAL_SECONDS), _LEAST_SECONDS), None
    if not problem.is_regression:
        plain = affordable(problem, plan.plain)
        seconds = max(seconds, _TIMES_THE_PLAIN_PASS * seconds_of(problem, plain))
    classes = 2 if problem.is_regression else problem.eta.class_count
    sets = min(min(seconds, MOST_SECONDS) / each, _MOST_PROBABILITIES / (count * classes))
    stages = stages._replace(multiple=stages.multiple * _power_of_2(sets))
    return Plan(stages, plain or stages)


def _power_of_2(number: float) -> int:
    """The nearest. Sobol points are evenest in such numbers."""
    return 1 << max(round(math.log2(number)), 0)


def _one_set(problem: Problem, plan: Plan) -> Pass:
    """With as many test points as balance the set's cost and variance against theirs."""
    vote, points = problem.vote, QUASI_RANDOM
    labels: LabelStage = MOMENTS if problem.is_regression else REDRAWN
    if vote and is_exact(vote) and vote.k <= _MOST_AVERAGED:
        labels = AVERAGED
    # A squared error may gather in far tails.
    is_in_tails = (
        problem.is_regression and plan.weighted and not problem.marginal.on_cube(problem.d)
    )

    def with_points(count: int) -> Pass:
        kind = GIVEN if problem.task.test_point else WEIGHTED if is_in_tails else points
        return Pass(kind, ManySets(count), (labels,), count / NOMINAL_TEST_POINTS)

    if problem.task.test_point:
        return with_points(1)
    trial = _power_of_2(min(problem.m / 8, 1024))
    once, twice = (_seconds_of_a_set(problem, with_points(n * trial)) for n in (1, 2))
    of_a_point = max(twice - once, once / 100) / trial
    of_the_set = max(once - trial * of_a_point, once / 100)
    count = math.sqrt(of_the_set / of_a_point / _shared_variance(problem, 1))
    return with_points(_power_of_2(min(count, MOST_SECONDS / of_a_point, 1 << 13)))


def _seconds_of_a_set(problem: Problem, stages: Pass) -> float:
    return further_seconds(problem, stages, 64 * stages.multiple) / 64


def _shared_variance(problem: Problem, count: int) -> float:
    """That of a training set's points, over that of so many test points on it."""
    if problem.task.test_point:
        return count - 1
    if isinstance(problem.marginal, GridDesign):  # only its ties differ from set to set
        return count / (1 << 20)
    k = problem.labels_voting if problem.rule.neighbor_count else problem.m
    return count * math.pow(k, 0.4) / (4 * problem.m)


def _variance(problem: Problem, rival: Pass, ours: Pass) -> float:
    """For each test point of another pass, beside one of ours with a training set to itself."""
    marginal, d = problem.marginal, problem.d
    if rival.neighbors.shares_training_set:
        is_averaged = AVERAGED in rival.labels or problem.is_regression
        return (1.5 if is_averaged else 3) * (1 + _shared_variance(problem, NOMINAL_TEST_POINTS))
    if not rival.points.is_weighted:  # mirror images help regression
        return 0.5 if problem.is_regression and marginal.density else 2
    # Importance sampling and antithetic pairs gain more, the closer the neighbours are.
    spacing = math.pow(problem.labels_voting / problem.m, 1 / (marginal.dimension(d) or d))
    is_smooth, variance = problem.eta.geometry.steepest_slope(d) is not None, 6.0
    if rival[:3] == BY_CHANGES[:3]:
        variance = (0.4 if is_smooth else 1.5) if marginal.density else 4
        is_majority = problem.vote and problem.vote.is_binomial
        if is_majority and is_smooth and marginal.density and d <= 2:  # its doubt is in a band
            variance *= min(_BROAD_VOTE / problem.labels_voting, 1)
    elif rival[:3] == BY_BALLS[:3]:
        scales = None
        if is_smooth and isinstance(marginal, MixtureMarginal):
            scales = sphere_scales(marginal, d, problem.metric_order)
        # With one scale the boundary is flat, so lines follow it in any dimension.
        is_flat = scales is not None and not np.ptp(scales)
        if problem.parts.number > 1 and not (is_flat or (is_smooth and d == 1)):
            return min(1000 * spacing, variance)
        variance = 0.1 if is_smooth and marginal.density else 3
        if scales is not None:
            variance = 0.1 * (1 if is_flat else min(max(d * d / 4, 1), 100))
    elif not problem.is_regression:  # whole votes are in doubt in a band that narrows with k alone
        return variance / math.sqrt(problem.labels_voting)
    if problem.vote and ours.labels == (REDRAWN,):  # only theirs has the limit as a control variate
        variance *= min(5 * spacing, 1)
    return variance * min(3 * spacing, 1)


def _needs_weights(problem: Problem, plan: Plan) -> bool:
    """Whether mistakes may be so rare that only the plan's importance sampling would meet them."""
    if problem.is_regression or not plan.weighted:
        return False
    mixture = problem.marginal
    if isinstance(mixture, MixtureMarginal) and mixture.weights.min() < _LIGHT_WEIGHT:
        return True
    return not problem.eta.code_digest and _rough_risk(problem.eta, problem.d) < _RARE_RISK


@lru_cache(maxsize=4096)
def _rough_risk(eta: Distribution, d: int) -> float:
    """That of 1-NN on a small fixed sample, by leave-one-out."""
    x = eta.marginal.sample(fixed("rough risk"), _PROBE_POINTS, d)
    distances = sum(np.abs(np.subtract.outer(column, column)) for column in x.T)
    nearest = (distances + np.diag(np.full(len(x), np.inf))).argmin(axis=1)
    means = eta.conditional_mean(x)
    return float(eta.target.risk(means, means[nearest]).mean())
