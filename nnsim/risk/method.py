"""The one choice of a cell's engine and estimator."""

import math
from collections.abc import Sequence

import numpy as np

from nnsim.direct import balls, cubature
from nnsim.direct.proposal import neighbor_step
from nnsim.direct.sampler import why_not_skip
from nnsim.distributions.components import MixtureMarginal, as_mixture
from nnsim.risk.costs import cost_of, seconds_of_sampled_votes
from nnsim.risk.problem import LARGE_K, NOMINAL_TEST_POINTS, Method, Problem
from nnsim.rules.rule import NeighborRule
from nnsim.stats.streams import fixed

_ALWAYS_DRAWN = 100_000  # up to this m, `auto` gives the columns that need whole training sets
_DIRECT_MULTIPLES = (8, 4, 2, 1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)
_PLAIN_MULTIPLES = (1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32, 1 / 64)
_PLAIN_SECONDS, _MOST_SECONDS = 0.01, 0.15  # of a replicate, where test points are costly
_CHECKING, _MOST_CHECKED = 0.05, 500  # the share of a replicate's time; and test points
_MANY_LABELS = 30
_MOST_RISE = 6  # of eta across a ball, at its steepest slope, that the coarsest cubature can follow


def why_not_skip_engine(problem: Problem, train_error: bool) -> str | None:
    if problem.rule.neighbor_count is None:
        return f"it finds only nearest neighbours, and {problem.rule.name} needs every point"
    if train_error:
        return "it draws no training set, so it has no train_error"
    if problem.folds:
        return "it draws no training set for tune_over to cross-validate on"
    if problem.splits > 1 and problem.eta.marginal.fixed_size:
        return "the parts of a set with fixed class sizes are not independent"
    return why_not_skip(problem.eta.marginal)


def why_not_ball(problem: Problem) -> str | None:
    """As the end of a sentence that starts with "it needs"."""
    eta, rule, d, m = problem.eta, problem.rule, problem.d, problem.part_size
    if not (isinstance(rule, NeighborRule) and (rule.vote or rule.chooses_k)):
        return "a rule that weighs by rank, or local_knn"
    if not rule.is_plain_majority and not (
        problem.vote
        and problem.weighs_by_rank
        and problem.vote.effective_k > LARGE_K
        and eta.class_count == 2
        and not eta.marginal.fixed_size
    ):
        return f"equal weights; or over {LARGE_K} that matter, two random classes and no splits"
    if 2 * rule.k > m:
        return "k of at most m/2"
    marginal = eta.marginal
    if marginal.fixed_size and not problem.vote:
        return "class_sizes: random"
    if problem.splits > 1 and (
        problem.combine != "vote" or rule.chooses_k or (eta.class_count > 2 and rule.k > 1)
    ):
        return "parts that vote, with one k, between two classes"
    if isinstance(marginal, MixtureMarginal):
        if not balls.has_closed_form(marginal, d, rule.metric.order):
            return "isotropic normals and euclidean, or independent coordinates and chebyshev"
        if marginal.fixed_size and (
            any(one.needs_vote_shares for one in problem.measures)
            or eta.class_count > 2
            or problem.label_noise
            or min(marginal.class_sizes) < 2 * rule.k
        ):
            return (
                "class_sizes: random, or two classes of over 2k points, no label_noise and no brier"
            )
        return None
    if d > cubature.MOST_DIMENSIONS:
        return f"d of at most {cubature.MOST_DIMENSIONS}"
    if not marginal.suits_cubature:
        return "a marginal with a bounded density and light tails"
    if eta.steepest_slope(d) is None and eta.surfaces(d) is None:
        return "an eta that is Lipschitz, or a formula"
    return None


def _ball_pays(problem: Problem) -> bool:
    """Two classes of a mixture have exact masses and votes. Otherwise it takes a large k."""
    if why_not_ball(problem) or problem.eta.lipschitz == 0:
        return False
    eta, k = problem.eta, problem.labels_voting
    if problem.splits > 1:
        return True
    if isinstance(eta.marginal, MixtureMarginal):
        return eta.class_count == 2 or k == 1 or k > LARGE_K or problem.d > 10
    return k > LARGE_K and not _varies_within_a_ball(problem)


def _varies_within_a_ball(problem: Problem) -> bool:
    """Cubature then needs its finer rules, and sampled neighbours are quicker if k allows them."""
    eta, rule, vote = problem.eta, problem.neighbor_rule, problem.vote
    if eta.piecewise_linear or not (vote and vote.averages_labels):
        return False
    d = problem.d
    width = 2 * math.sqrt(d) * neighbor_step(eta.marginal, d, problem.m, rule.k, rule.metric.order)
    if (slope := eta.steepest_slope(d)) is not None:
        return slope * width > _MOST_RISE * eta.largest_margin
    # Chords are cut at only one jump each.
    rng = fixed("chords")
    starts, directions = eta.marginal.sample(rng, 200, d), rng.choice([-1, 1], (200, d))
    chords = starts + np.linspace(0, width / math.sqrt(d), 9)[:, None, None] * directions
    sides = (one.side(chords.clip(*eta.marginal.support)) for one in eta.surfaces(d) or ())
    return any(np.mean(np.count_nonzero(np.diff(one, axis=0), axis=0) > 1) > 0.1 for one in sides)


def _hides_in_tails(problem: Problem) -> bool:
    """Beyond two normals, a large k's risk may gather in thin regions, and need more points."""
    mixture = problem.eta.marginal
    if not isinstance(mixture, MixtureMarginal) or problem.labels_voting <= LARGE_K:
        return False
    return len(mixture.components) > 2 or any(law.name != "norm" for law in mixture.laws)


def choose(problem: Problem, engine: str, train_error: bool) -> Method:
    """For the config's `engine`. It depends on the cell alone, and never on a measured time."""
    if problem.folds and engine == "auto":  # the candidates' errors on the drawn sets are needed
        return Method("draw")
    is_served = not why_not_skip_engine(problem, train_error)
    if engine == "draw" or (engine == "skip" and not is_served):
        return Method(engine)
    may_skip = is_served and (problem.m > _ALWAYS_DRAWN or problem.splits > 1)
    if _ball_pays(problem):
        plain = "skip" if may_skip or engine == "skip" else "draw"
        return _with_a_check(problem, _within_budget(problem, Method(plain, 1, by_ball=True)))
    if may_skip and (
        problem.samples_few_parts
        or _seconds(problem, Method("skip")) < _seconds(problem, Method("draw"))
    ):
        engine = "skip"
    return (_with_a_limit if problem.vote else _without_a_limit)(problem, engine == "skip")


def _with_a_check(problem: Problem, method: Method) -> Method:
    """Where no training set is drawn, sampled neighbours check the balls if that is affordable."""
    if method.engine == "draw" or why_not_skip(problem.eta.marginal):
        return method
    each = seconds_of_sampled_votes(problem)
    points = min(_CHECKING * _seconds(problem, method) / each, _MOST_CHECKED)
    return method._replace(checked_multiple=(points >= 2) * int(points) / NOMINAL_TEST_POINTS)


def _without_a_limit(problem: Problem, skips: bool) -> Method:
    """Line sampling pays once the votes are in doubt only in a narrow band."""
    is_served = not why_not_skip_engine(problem, train_error=False)
    aims = is_served and problem.labels_voting > _MANY_LABELS and problem.eta.lipschitz != 0
    if not (skips or aims):
        return Method("draw")
    return _within_budget(problem, Method("skip" if skips else "draw", float(aims)))


def _with_a_limit(problem: Problem, skips: bool) -> Method:
    eta, vote = problem.eta, problem.vote
    assert vote
    by_tree = as_mixture(eta.marginal, problem.d) is not None
    has_density = eta.marginal.density or (by_tree and not eta.marginal.fixed_size)
    can_be_direct = vote.averages_labels and has_density and eta.lipschitz != 0
    if skips:
        # Lines cost much to set up, so they get more test points, unless those are costly.
        on_lines = can_be_direct and problem.aim and vote.k <= _MANY_LABELS
        method = Method("skip", 4 if on_lines else 1 if can_be_direct else 0)
    elif not can_be_direct:
        return Method("draw")
    else:
        # Variance times cost is the time to a given standard error.
        drawing = _seconds(problem, Method("draw"))
        affordable = drawing / (_seconds(problem, Method("draw", 1)) - drawing)
        if affordable * _variance_ratio(problem) < 2:  # the drawn sets are paid for in any case
            return Method("draw")
        # As much time as the drawn sets take, or up to five times that for as many test points.
        most = max(affordable, min(5 * affordable, 1))
        method = Method("draw", _multiple(_DIRECT_MULTIPLES, most))
    return _within_budget(problem, method) if by_tree or vote.k > LARGE_K else method


def _seconds(problem: Problem, method: Method) -> float:
    one = problem._replace(method=method)
    return cost_of([one], one.test_points).seconds


def _within_budget(problem: Problem, method: Method) -> Method:
    """With fewer test points where they are costly; each is then worth more, too."""
    plain = _seconds(problem, method._replace(plain_multiple=2)) - _seconds(problem, method)
    if not method.direct_multiple:
        return method._replace(plain_multiple=_multiple(_PLAIN_MULTIPLES, _MOST_SECONDS / plain))
    once, twice = (_seconds(problem, method._replace(direct_multiple=n)) for n in (1, 2))
    # Most measures come from the plain test points alone.
    measured = any(not one.needs_two_sets for one in problem.measures)
    budget = _PLAIN_SECONDS * (2 if measured else 1)
    multiples = _PLAIN_MULTIPLES + (1 / 256, 1 / 1024) * problem.samples_few_parts
    method = method._replace(plain_multiple=_multiple(multiples, budget / plain))
    # The aimed ones get at least as long as the rest takes.
    rest = _seconds(problem, method._replace(direct_multiple=_DIRECT_MULTIPLES[-1]))
    is_hard = _hides_in_tails(problem) if method.by_ball else problem.samples_few_parts
    wanted = math.inf if is_hard else max(twice - once, rest)
    most = min(wanted, _MOST_SECONDS) / (twice - once)
    return method._replace(direct_multiple=_multiple(_DIRECT_MULTIPLES, most))


def _multiple(falling: Sequence[float], most: float) -> float:
    return next((one for one in falling if one <= most), falling[-1])


def _variance_ratio(problem: Problem) -> float:
    """Roughly, a drawn replicate's variance over that of as many directly sampled test points.

    Test points that share a training set see only about m/k separate groups of neighbours. And
    antithetic pairs or importance sampling gain more, the closer the neighbours are.
    """
    rule = problem.neighbor_rule
    step = (rule.k / problem.m) ** (1 / problem.d)
    if problem.eta.marginal.density:
        step = neighbor_step(problem.eta.marginal, problem.d, problem.m, rule.k, rule.metric.order)
    # Where the risk turns on a light component's few points, a training set is one observation.
    shared = NOMINAL_TEST_POINTS * (1 if problem.may_starve else math.sqrt(rule.k) / problem.m)
    return 4 * (1 + shared) / min(2 * step + 1e-9, 1)
