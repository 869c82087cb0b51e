"""The one choice of a problem's passes. It depends on the cell alone, never on a measured time.

The time to a given standard error is a pass's cost times its variance. The planner lists the passes
that the stages allow, takes the one for which that product is least, and gives it a budget.
"""

import math
from collections.abc import Iterator

from nnsim.estimation.budget import (
    MANY_LABELS,
    alone,
    for_regression,
    seconds_of,
    with_a_check,
    within_budget,
)
from nnsim.estimation.labels.averaged import AVERAGED, is_exact
from nnsim.estimation.labels.drawn import AS_DRAWN, REDRAWN
from nnsim.estimation.labels.moments import MOMENTS
from nnsim.estimation.neighbors import cubature
from nnsim.estimation.neighbors.drawn import DRAWN
from nnsim.estimation.neighbors.sampled import SAMPLED
from nnsim.estimation.passes import BY_BALLS, BY_CHANGES, BY_FEW_PARTS, by_whole_votes
from nnsim.estimation.problem import LARGE_K, Problem
from nnsim.estimation.real_sets import with_real_sets
from nnsim.estimation.stages import NOMINAL_TEST_POINTS, LabelStage, NeighborStage, Pass, Plan
from nnsim.estimation.test_points.kinds import GIVEN, PLAIN, WEIGHTED, rough_k
from nnsim.estimation.test_points.proposal import neighbor_step
from nnsim.model.distributions.components import MixtureMarginal
from nnsim.model.rules.rule import NeighborRule

_ALWAYS_DRAWN = 100_000  # up to this m, `auto` gives the columns that need whole training sets
_FEW_SHARED = 1e-4  # of the points: so few voters that two test points seldom share any
_THIN_LAYER = 0.05  # a neighbour's distance, below which plain test points seldom meet a surface


def why_not_skip(problem: Problem) -> str | None:
    if problem.train_error:
        return "it draws no training set, so it has no train_error"
    if problem.folds:
        return "it draws no training set for tune_over to cross-validate on"
    for measure in (one for one in problem.measures if one.ranks_test_points):
        if (problem.rule.neighbor_count or 0) * problem.parts.number > _FEW_SHARED * problem.m:
            return f"{measure} ranks points on one training set, which matters for k > m/10,000"
    reason = SAMPLED.why_not(problem)
    return reason and f"it needs {reason}"


def plan_for(problem: Problem, engine: str) -> Plan:
    """For the config's `engine`, and a problem of the nominal number of test points."""
    plan = _within_one_engine(problem, engine)
    return with_real_sets(problem, plan) if engine == "auto" and not problem.folds else plan


def _within_one_engine(problem: Problem, engine: str) -> Plan:
    """A replicate then draws one training set at most, or two for a variance."""
    may_sample = engine != "draw" and not why_not_skip(problem)
    drawn, sampled = (_one_pass(problem, neighbors) for neighbors in (DRAWN, SAMPLED))
    if problem.is_regression:  # both have the same test points, so only the later stages count
        on_sets, on_samples = (
            _time_to_an_error(problem, one._replace(points=PLAIN)) if may_sample else 0
            for one in (drawn, sampled)
        )
        best = sampled if engine == "skip" or on_samples < on_sets else drawn
        return for_regression(problem, best)
    if engine == "draw" or problem.folds:  # tuning needs the candidates' errors on the drawn sets
        return Plan(drawn, drawn)
    needs_no_set = engine == "skip" or problem.m > _ALWAYS_DRAWN or problem.parts.number > 1
    # At one test point, a whole drawn set is a single observation.
    at_a_point = problem.task.test_point is not None
    may_sample, plain = may_sample and (needs_no_set or at_a_point), drawn
    if may_sample and (
        engine == "skip"
        or at_a_point
        or not BY_FEW_PARTS.why_not(problem)
        or seconds_of(problem, sampled) < seconds_of(problem, drawn)
    ):
        plain = sampled
    options = [plain, *_weighted_passes(problem)]
    best = min(options, key=lambda one: _time_to_an_error(problem, one))
    if best == BY_BALLS and may_sample and not any(m.needs_drawn_labels for m in problem.measures):
        return with_a_check(problem, within_budget(problem, best, best._replace(points=PLAIN)))
    if best == plain:
        return alone(problem, best)
    return within_budget(problem, best, _one_pass(problem, plain.neighbors, beside=best))


def _one_pass(problem: Problem, neighbors: NeighborStage, beside: Pass | None = None) -> Pass:
    """It gives the estimate too, unless it runs beside a pass that does."""
    if problem.is_regression:
        points = GIVEN if problem.task.test_point else WEIGHTED if _gathers(problem) else PLAIN
        return Pass(points, neighbors, (MOMENTS,))
    labels: list[LabelStage] = [AS_DRAWN]
    vote, is_searched = problem.vote, isinstance(problem.rule, NeighborRule)
    # Exact terms make the checks sharper, so they are computed beside other passes too.
    if vote and (not beside or (is_exact(vote) and (beside != BY_BALLS or vote.k <= LARGE_K))):
        labels.append(AVERAGED)
    # Tuning picks a candidate by the drawn labels, so its measures must come from those too.
    if is_searched and ((problem.measures and not problem.folds) or not (vote or beside)):
        labels.append(REDRAWN)
    return Pass(PLAIN, neighbors, tuple(labels))


def _gathers(problem: Problem) -> bool:
    """Whether a squared error may gather in tails, or in thin layers at faces and jumps."""
    marginal, d = problem.eta.marginal, problem.d
    if WEIGHTED.why_not(problem):
        return False
    step = neighbor_step(marginal, d, problem.m, rough_k(problem), problem.metric_order)
    return step < _THIN_LAYER or (not marginal.is_uniform and d <= 4)


def _weighted_passes(problem: Problem) -> Iterator[Pass]:
    if problem.eta.lipschitz == 0:  # there is no place to favour
        return
    has_pairs = problem.vote and len(problem.task.sources) == 1
    options = BY_BALLS, BY_CHANGES if has_pairs else by_whole_votes(problem)
    yield from (one for one in options if not one.why_not(problem))


def _time_to_an_error(problem: Problem, stages: Pass) -> float:
    return seconds_of(problem, stages) * _variance(problem, stages)


def _variance(problem: Problem, stages: Pass) -> float:
    """A guess, for one replicate, beside that of plain test points with sampled neighbours."""
    k, d, marginal = problem.labels_voting, problem.d, problem.marginal
    # Test points that share a training set see only about m/k separate groups of neighbours. Where
    # the risk turns on a light component's few points, they are all one observation.
    shared = NOMINAL_TEST_POINTS * (1 if problem.has_light_component else math.sqrt(k) / problem.m)
    if problem.is_regression:
        if stages.neighbors != DRAWN:
            return 1.0
        # Cyclic shifts of the coordinates make up for much of that, and drawn sets get more.
        shifted = (1 + shared / d) * math.sqrt(min(3 / d, 1))
        return NOMINAL_TEST_POINTS if problem.task.test_point else shifted
    if not stages.points.is_weighted:
        # Sampled neighbours are for large m, where plain points may miss thin layers altogether.
        return 1 + shared if stages.neighbors == DRAWN else 100.0
    if stages == BY_CHANGES:  # antithetic pairs gain more, the closer the neighbours are
        step = math.pow(k / problem.m, 1 / d)
        if marginal.density:
            step = neighbor_step(marginal, d, problem.m, k, problem.metric_order)
        return min(step + 1e-9, 0.5)
    if stages == BY_BALLS:
        return 1e-15 if _balls_are_precise(problem) else math.inf
    # Line sampling pays once the votes are in doubt only in a narrow band.
    return 1e-3 if k > MANY_LABELS or problem.has_light_component else math.inf


def _balls_are_precise(problem: Problem) -> bool:
    """Two classes of a mixture have exact masses and votes. Otherwise it takes a large k."""
    k = problem.labels_voting
    if problem.parts.number > 1:
        return True
    if isinstance(problem.marginal, MixtureMarginal):
        return problem.eta.class_count == 2 or k == 1 or k > LARGE_K or problem.d > 10
    if k <= LARGE_K:
        return False
    # Where cubature needs its finer rules, sampled neighbours are quicker if k allows them.
    p = problem.metric_order
    step = neighbor_step(problem.marginal, problem.d, problem.m, k, p)
    return k > 8 * LARGE_K or not cubature.varies_within(problem.source.population, problem.d, step)
