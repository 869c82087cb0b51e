"""The one choice of a problem's passes. It depends on the cell alone, never on a measured time.

The time to a given standard error is a pass's cost times its variance. The planner lists the passes
that the stages allow, takes the one for which that product is least, and then sets its budget.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from nnsim.cost import Cost
from nnsim.estimation import loop
from nnsim.estimation.labels.averaged import AVERAGED, is_exact
from nnsim.estimation.labels.binomial import BINOMIAL
from nnsim.estimation.labels.drawn import AS_DRAWN, REDRAWN
from nnsim.estimation.labels.many_parts import OF_MANY_PARTS
from nnsim.estimation.labels.moments import MOMENTS
from nnsim.estimation.neighbors import cubature
from nnsim.estimation.neighbors.ball_masses import BALL_MASSES
from nnsim.estimation.neighbors.drawn import DRAWN, search_cost
from nnsim.estimation.neighbors.sampled import ANTITHETIC, FEW_OF_MANY_PARTS, SAMPLED
from nnsim.estimation.problem import LARGE_K, Problem
from nnsim.estimation.stages import NOMINAL_TEST_POINTS, LabelStage, NeighborStage, Pass, Plan
from nnsim.estimation.test_points.kinds import GIVEN, PLAIN, WEIGHTED
from nnsim.estimation.test_points.lines import Design
from nnsim.estimation.test_points.proposal import neighbor_step
from nnsim.model.distributions.components import MixtureMarginal, as_mixture
from nnsim.model.rules.rule import NeighborRule

BY_BALLS = Pass(WEIGHTED, BALL_MASSES, (BINOMIAL,))
BY_CHANGES = Pass(WEIGHTED, ANTITHETIC, (AVERAGED,))
BY_FEW_PARTS = Pass(WEIGHTED, FEW_OF_MANY_PARTS, (OF_MANY_PARTS,))
BY_LABEL_SETS = Pass(WEIGHTED, SAMPLED, (REDRAWN,))

_ALWAYS_DRAWN = 100_000  # up to this m, `auto` gives the columns that need whole training sets
_MULTIPLES = [2.0**power for power in range(3, -11, -1)]
_PLAIN_SECONDS, _MOST_SECONDS = 0.01, 0.15  # of a replicate, where test points are costly
_CHECKING, _MOST_CHECKED = 0.05, 500  # the share of a replicate's time; and test points
_MANY_LABELS = 30
_THIN_LAYER = 0.05  # a neighbour's distance, below which plain test points seldom meet a surface


def estimator_of(plan: Plan) -> str:
    """Its name in the `estimator` column."""
    if plan.weighted:
        return "ball" if plan.estimate.neighbors == BALL_MASSES else "direct"
    return "drawn" if plan.engine == "draw" else "skip"


def why_not_skip(problem: Problem) -> str | None:
    if problem.train_error:
        return "it draws no training set, so it has no train_error"
    if problem.folds:
        return "it draws no training set for tune_over to cross-validate on"
    reason = SAMPLED.why_not(problem)
    return reason and f"it needs {reason}"


def plan_for(problem: Problem, engine: str) -> Plan:
    """For the config's `engine`, and a problem of the nominal number of test points."""
    may_sample = engine != "draw" and not why_not_skip(problem)
    drawn, sampled = (_one_pass(problem, neighbors) for neighbors in (DRAWN, SAMPLED))
    if problem.is_regression:  # both have the same test points, so only the later stages count
        on_sets, on_samples = (
            _time_to_an_error(problem, one._replace(points=PLAIN)) if may_sample else 0
            for one in (drawn, sampled)
        )
        best = sampled if engine == "skip" or on_samples < on_sets else drawn
        return Plan(best, best)
    if engine == "draw" or problem.folds:  # tuning needs the candidates' errors on the drawn sets
        return Plan(drawn, drawn)
    needs_no_set = engine == "skip" or problem.m > _ALWAYS_DRAWN or problem.parts.number > 1
    may_sample, plain = may_sample and needs_no_set, drawn
    if may_sample and (
        engine == "skip"
        or not BY_FEW_PARTS.why_not(problem)
        or _seconds(problem, sampled) < _seconds(problem, drawn)
    ):
        plain = sampled
    options = [plain, *_weighted_passes(problem)]
    best = min(options, key=lambda one: _time_to_an_error(problem, one))
    if best == BY_BALLS and may_sample:
        return _with_a_check(problem, _within_budget(problem, best, best._replace(points=PLAIN)))
    if best == plain:
        if plain == sampled and _is_costly(problem, best):
            best = best._replace(multiple=_multiple(_MOST_SECONDS / _marginal(problem, best), 1))
        return Plan(best, best)
    return _within_budget(problem, best, _one_pass(problem, plain.neighbors, beside=best))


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
    marginal, metric, d = problem.eta.marginal, problem.rule.distance_metric, problem.d
    if WEIGHTED.why_not(problem):
        return False
    k = 64 ** int(math.log(problem.labels_voting + 0.5, 64))
    step = neighbor_step(marginal, d, problem.m, k, metric.order if metric else 2.0)
    return step < _THIN_LAYER or (not marginal.is_uniform and d <= 4)


def _weighted_passes(problem: Problem) -> Iterator[Pass]:
    if problem.eta.lipschitz == 0:  # there is no place to favour
        return
    sampled = BY_LABEL_SETS if BY_FEW_PARTS.why_not(problem) else BY_FEW_PARTS
    options = BY_BALLS, BY_CHANGES if problem.vote else sampled
    yield from (one for one in options if not one.why_not(problem))


def _time_to_an_error(problem: Problem, stages: Pass) -> float:
    return _seconds(problem, stages) * _variance(problem, stages)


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
            step = neighbor_step(marginal, d, problem.m, k, problem.neighbor_rule.metric.order)
        return min(step + 1e-9, 0.5)
    if stages == BY_BALLS:
        return 1e-15 if _balls_are_precise(problem) else math.inf
    # Line sampling pays once the votes are in doubt only in a narrow band.
    return 1e-3 if k > _MANY_LABELS or problem.has_light_component else math.inf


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
    p = problem.neighbor_rule.metric.order
    step = neighbor_step(problem.marginal, problem.d, problem.m, k, p)
    return k > 8 * LARGE_K or not cubature.varies_within(problem.eta, problem.d, step)


def _seconds(problem: Problem, stages: Pass) -> float:
    """Asking for the training error must not change the other columns, so its cost is left out."""
    return loop.cost_of(
        [replace(problem, train_error=False)], {0: stages}, problem.needs_two_sets
    ).seconds


def _marginal(problem: Problem, stages: Pass) -> float:
    """The seconds that a further `multiple` of its test points adds."""
    once, twice = (_seconds(problem, stages._replace(multiple=n)) for n in (1, 2))
    return twice - once


def _multiple(wanted: float, most: float = 8, least: float = 1 / 64) -> float:
    allowed = [one for one in _MULTIPLES if least <= one <= most]
    return next((one for one in allowed if one <= wanted), allowed[-1])


def _is_costly(problem: Problem, estimate: Pass) -> bool:
    """Whether a test point is, so that a replicate must make do with fewer."""
    by_tree = as_mixture(problem.marginal, problem.d) is not None
    return by_tree or estimate == BY_BALLS or not problem.vote or problem.vote.k > LARGE_K


def _within_budget(problem: Problem, estimate: Pass, plain: Pass) -> Plan:
    each = _marginal(problem, estimate)
    if not _is_costly(problem, estimate):
        if plain.neighbors == DRAWN:
            # As much time as the drawn sets take, or up to five times that for as many test points.
            affordable = _seconds(problem, plain) / _seconds(problem, estimate)
            multiple = _multiple(max(affordable, min(5 * affordable, 1)), least=1 / 32)
        else:  # lines cost much to set up, so they get more test points
            is_on_lines = isinstance(WEIGHTED.key(problem, estimate), Design)
            multiple = _multiple(
                4 * _MANY_LABELS / problem.labels_voting, 4 if is_on_lines else 1, 1
            )
        return Plan(estimate._replace(multiple=multiple), plain)
    # Most measures come from the plain test points alone.
    is_measured = any(not one.needs_two_sets for one in problem.measures)
    wanted = _PLAIN_SECONDS * (2 if is_measured else 1) / _marginal(problem, plain)
    least = 1 / 64 if BY_FEW_PARTS.why_not(problem) else 1 / 1024
    plain = plain._replace(multiple=_multiple(wanted, 1, least))
    # The weighted ones get at least as long as the rest takes.
    rest = _seconds(problem, plain) + _seconds(problem, estimate._replace(multiple=1 / 32))
    seconds = _MOST_SECONDS if _is_hard(problem, estimate) else max(each, rest)
    if estimate == BY_BALLS and _has_jumps(problem):  # so that the error grows by small steps
        seconds = max(seconds, each * min(5 * LARGE_K / problem.labels_voting, 4))
    seconds = min(seconds, _MOST_SECONDS)
    return Plan(estimate._replace(multiple=_multiple(seconds / each, least=1 / 32)), plain)


def _has_jumps(problem: Problem) -> bool:
    """Cubature follows them less well than sampled neighbours do."""
    is_cubature = not isinstance(problem.marginal, MixtureMarginal)
    return (
        is_cubature
        and bool(problem.vote)
        and problem.eta.geometry.steepest_slope(problem.d) is None
    )


def _is_hard(problem: Problem, estimate: Pass) -> bool:
    """Beyond two normals, a large k's risk may gather in thin regions, and need more points."""
    mixture = problem.marginal
    if estimate != BY_BALLS:
        return estimate == BY_FEW_PARTS
    if not isinstance(mixture, MixtureMarginal) or problem.labels_voting <= LARGE_K:
        return False
    return len(mixture.components) > 2 or any(law.name != "norm" for law in mixture.laws)


def _with_a_check(problem: Problem, plan: Plan) -> Plan:
    """Where no training set is drawn, sampled neighbours check the balls if that is affordable."""
    checking = BY_LABEL_SETS if BY_FEW_PARTS.why_not(problem) else BY_FEW_PARTS
    each = _marginal(problem, checking._replace(points=PLAIN)) / NOMINAL_TEST_POINTS
    seconds = _seconds(problem, plan.estimate) + _seconds(problem, plan.plain)
    if (points := int(min(_CHECKING * seconds / each, _MOST_CHECKED))) < 2:
        return plan
    return plan._replace(checking=checking._replace(multiple=points / NOMINAL_TEST_POINTS))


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
