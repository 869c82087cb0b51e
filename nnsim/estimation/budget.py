"""How many test points each pass of a plan gets, as a multiple of `test_points`."""

from dataclasses import replace

from nnsim.estimation import loop
from nnsim.estimation.neighbors.drawn import DRAWN
from nnsim.estimation.passes import BY_BALLS, BY_FEW_PARTS, BY_LABEL_SETS, by_whole_votes
from nnsim.estimation.problem import LARGE_K, Problem
from nnsim.estimation.stages import NOMINAL_TEST_POINTS, Pass, Plan
from nnsim.estimation.test_points.kinds import PLAIN, WEIGHTED
from nnsim.estimation.test_points.lines import Design
from nnsim.model.distributions.components import MixtureMarginal, as_mixture

_MULTIPLES = [2.0**power for power in range(3, -11, -1)]
_PLAIN_SECONDS, MOST_SECONDS = 0.01, 0.15  # of a replicate, where test points are costly
_LONGEST = 0.6
_CHECKING, _MOST_CHECKED = 0.1, 500  # the share of a replicate's time; and test points
MANY_LABELS = 30


def seconds_of(problem: Problem, stages: Pass) -> float:
    """The training error's cost is left out, so that asking for it takes no test points away."""
    return loop.cost_of(
        [replace(problem, train_error=False)], {0: stages}, problem.needs_two_sets
    ).seconds


def further_seconds(problem: Problem, stages: Pass, multiple: float = 1) -> float:
    """The seconds that a further `multiple` of the config's test points adds."""
    once, twice = (seconds_of(problem, stages._replace(multiple=n * multiple)) for n in (1, 2))
    return twice - once


def _multiple(wanted: float, most: float = 8, least: float = 1 / 64) -> float:
    allowed = [one for one in _MULTIPLES if least <= one <= most]
    return next((one for one in allowed if one <= wanted), allowed[-1])


def _is_costly(problem: Problem, estimate: Pass) -> bool:
    """Whether a test point costs so much that a replicate must make do with fewer."""
    by_tree = any(as_mixture(one, problem.d) for one in problem.task.marginals)
    return by_tree or estimate == BY_BALLS or not problem.vote or problem.vote.k > LARGE_K


def alone(problem: Problem, plain: Pass) -> Plan:
    """Where the plain test points give the estimate too."""
    if plain.neighbors != DRAWN and _is_costly(problem, plain):
        wanted = MOST_SECONDS / further_seconds(problem, plain)
        plain = plain._replace(multiple=_multiple(wanted, most=1))
    return Plan(plain, plain)


def for_regression(problem: Problem, only: Pass) -> Plan:
    """Sampling from several sources costs so much that a large k gets fewer test points."""
    if len(problem.task.sources) > 1 and only.neighbors != DRAWN:
        only = only._replace(multiple=_multiple(_LONGEST / further_seconds(problem, only), most=1))
    return Plan(only, only)


def affordable(problem: Problem, plain: Pass) -> Pass:
    """The plain pass, beside one that gives the estimate. Most measures come from it alone."""
    if problem.task.test_point and plain.neighbors.shares_training_set:  # it has just the one
        return plain
    is_measured = any(not one.gathers_at_the_boundary for one in problem.measures)
    wanted = _PLAIN_SECONDS * (2 if is_measured else 1) / further_seconds(problem, plain)
    if any(one.ranks_test_points for one in problem.measures):  # it needs pairs of them
        return plain._replace(multiple=_multiple(wanted, 1, 1 / 16))
    least = 1 / 64 if BY_FEW_PARTS.why_not(problem) else 1 / 1024
    return plain._replace(multiple=_multiple(wanted, 1, least))


def within_budget(problem: Problem, estimate: Pass, plain: Pass) -> Plan:
    each = further_seconds(problem, estimate)
    if not _is_costly(problem, estimate):
        if plain.neighbors == DRAWN:
            # As much time as the drawn sets take, or up to five times that for as many test points.
            ratio = seconds_of(problem, plain) / seconds_of(problem, estimate)
            multiple = _multiple(max(ratio, min(5 * ratio, 1)), least=1 / 32)
        else:  # lines cost much to set up, so they get more test points
            is_on_lines = isinstance(WEIGHTED.key(problem, estimate), Design)
            multiple = _multiple(
                4 * MANY_LABELS / problem.labels_voting, 4 if is_on_lines else 1, 1
            )
        return Plan(estimate._replace(multiple=multiple), plain)
    plain = affordable(problem, plain)
    # The weighted ones get at least as long as the rest takes.
    rest = seconds_of(problem, plain) + seconds_of(problem, estimate._replace(multiple=1 / 32))
    seconds = MOST_SECONDS if _is_hard(problem, estimate) else max(each, rest)
    if estimate == BY_BALLS and _has_jumps(problem):  # so that the error grows by small steps
        seconds = max(seconds, each * min(5 * LARGE_K / problem.labels_voting, 4))
    seconds = min(seconds, MOST_SECONDS)
    if estimate == BY_LABEL_SETS and not (
        problem.is_textbook and problem.neighbor_rule.is_linear
    ):  # no other pass serves its large k
        seconds = max(seconds, min(each, _LONGEST))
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


def with_a_check(problem: Problem, plan: Plan) -> Plan:
    """Where no training set is drawn, sampled neighbours check the balls if that is affordable."""
    checking = by_whole_votes(problem)
    each = further_seconds(problem, checking._replace(points=PLAIN)) / NOMINAL_TEST_POINTS
    seconds = seconds_of(problem, plan.estimate) + seconds_of(problem, plan.plain)
    if (points := int(min(_CHECKING * seconds / each, _MOST_CHECKED))) < 2:
        return plan
    return plan._replace(checking=checking._replace(multiple=points / NOMINAL_TEST_POINTS))
