"""The intervals that the estimators' designs justify."""

import math

import numpy as np

from nnsim.arrays import Floats
from nnsim.direct.changes import FINEST_OFFSET
from nnsim.direct.lines import line_sampler
from nnsim.direct.proposal import neighbor_step
from nnsim.distributions.components import MixtureMarginal
from nnsim.distributions.exact import ExactRisks
from nnsim.risk.problem import Problem
from nnsim.risk.replicate import Row
from nnsim.stats.intervals import Estimate, Z, exact, mean_of
from nnsim.stats.streams import fixed

_ETA_ROUNDING = 2.0**-52
_BALL_ROUNDING = 1e-15  # of a class's share; it matters in a band of width 1/√k
_FAR_NEIGHBOUR = 3  # in mean distances
_FEW_EVENTS = 25  # with more, Student's interval covers well enough
_FEW_ODD_REPLICATES = 10
_ENOUGH_TO_JUDGE = 3  # events, to take their size from the data
_RARE_SHARE = 0.1


def distance_estimate(problem: Problem, distances: Floats) -> Estimate:
    event, atoms = _tail_event(problem, len(distances)), problem.eta.marginal.atoms(problem.d)
    if math.isfinite(atoms):  # a training set may miss one of them
        event = (
            2 / math.pow(atoms, 1 / problem.d) / (min(atoms, problem.test_points) * len(distances))
        )
    event = max(event, _light_component(problem, len(distances) * problem.test_points))
    return mean_of(distances, event).within(0, math.inf)


def _light_component(problem: Problem, points: int) -> float:
    """A component that few test points meet has few training points too, and so distant ones."""
    mixture, d, metric = problem.eta.marginal, problem.d, problem.rule.distance_metric
    if not (isinstance(mixture, MixtureMarginal) and metric):
        return 0.0
    event, rng = 0.0, fixed("light components")
    for component, weight in zip(mixture.components, mixture.weights, strict=True):
        if weight * points < _FEW_EVENTS:
            x, count = component.sample(rng, 32), problem.m * weight
            to_own, to_any = (
                np.linalg.norm(x[:, None] - others, metric.order, axis=-1).min(axis=1).mean()
                for others in (component.sample(rng, 32), mixture.sample(rng, 32, d))
            )
            distance = to_own * (32 / max(count, 1)) ** (1 / d) + math.exp(-count) * to_any
            event = max(event, float(distance) * min(weight, 1 / points))
    return event


def _tail_event(problem: Problem, replicates: int) -> float:
    """On a line, each stretch of x adds 1/2m per unit length to the mean distance.

    That includes tails that hold training points, yet are too thin for any test point.
    """
    near, far = 3 / (replicates * problem.test_points), 1 / (problem.m + 1)
    if problem.d > 1 or far >= near:
        return 0.0
    return problem.eta.marginal.tail_length(far, min(near, 0.5)) / (4 * problem.m)


def gap_estimate(
    problem: Problem, rows: Row[Floats], risks: ExactRisks, distance: float
) -> Estimate:
    """The risk less its limit, with Student's interval unless the run shows rare events."""
    eta, vote = problem.eta, problem.vote
    pure_chance = not risks.bayes.se and risks.bayes.value >= 1 - 1 / eta.class_count
    if pure_chance or (vote and eta.lipschitz == 0):
        return exact(0.0)
    only_adds = bool(rows.mean_size.any() and (rows.gap == rows.mean_size).all()) or not vote
    event = rare_event(problem, rows, risks, distance)
    estimate = _with_allowances(rows.gap, problem, rows, distance, event, only_adds)
    return estimate.within(-risks.excess.hi, 1 - risks.limit.lo)


def excess_estimate(problem: Problem, rows: Row[Floats], distance: float) -> Estimate:
    """Where the same test points give both the gap and the limit."""
    is_seen = rows.mean_size.any() or rows.limit_excess.any()
    event = 0 if is_seen else largest_term(problem, distance) / _points(problem, rows)
    excesses = rows.gap + rows.limit_excess
    return _with_allowances(excesses, problem, rows, distance, event, True).within(0, 1)


def _with_allowances(
    values: Floats,
    problem: Problem,
    rows: Row[Floats],
    distance: float,
    event: float,
    only_adds: bool,
) -> Estimate:
    """For rounding, for what no test point may have met, and for a numerical rule's bias."""
    eta = problem.eta
    rounding = 0.0 if _keeps_digits(problem) else _ETA_ROUNDING * (1 + (eta.lipschitz or 0))
    if problem.method.by_ball:
        rounding = _BALL_ROUNDING / math.sqrt(problem.labels_voting)
    rounding = max(rounding, eta.marginal.numerical_error(problem.m) / _root_k(problem))
    unaimed = max(_unaimed(problem, values, distance), _narrow(problem, values, distance))
    starved = _starved_component(problem, len(values), abs(float(rows.gap.mean())))
    event = max(event, unaimed, starved)
    estimate = mean_of(values, event, rounding, only_adds and not unaimed)
    # The bias that the finest rule leaves is about its own correction (Giles, 2008).
    last = mean_of(rows.last_correction)
    bias = max(last.lo, -last.hi)
    return estimate.plus(Estimate(0.0, bias, -Z * bias, Z * bias)) if bias > 0 else estimate


def _root_k(problem: Problem) -> float:
    return math.sqrt(problem.labels_voting if problem.rule.neighbor_count else 1)


def _points(problem: Problem, rows: Row[Floats]) -> int:
    return len(rows.gap) * (problem.direct_points or problem.test_points)


def _keeps_digits(problem: Problem) -> bool:
    """Whether changes of eta are computed with their digits, however small they are."""
    eta, d = problem.eta, problem.d
    if not (problem.direct_points and eta.marginal.density):
        return False
    if not problem.aim:
        return eta.singular_points(d) is not None
    step = neighbor_step(eta.marginal, d, problem.m, problem.aim.k, problem.aim.p)
    return step > FINEST_OFFSET or ((eta.coordinates_read or d) == 1 and eta.class_count == 2)


def is_aimed(problem: Problem) -> bool:
    """Whether importance sampling covers every place where the gap can gather."""
    if not problem.direct_points:
        return False
    if not (aim := problem.aim):
        return problem.eta.singular_points(problem.d) is not None
    if aim.at_large_k and problem.eta.steepest_slope(problem.d) is not None:
        return True
    return line_sampler(aim).finds_every_surface


def rare_event(problem: Problem, rows: Row[Floats], risks: ExactRisks, distance: float) -> float:
    """How far one event would move the gap, if the run rests on few of them; otherwise 0."""
    event = _rare_point(problem, rows, largest_term(problem, distance))
    vote = problem.vote
    averaged = (
        vote.averages_labels if vote else problem.rule.neighbor_count
    ) and not problem.eta.marginal.fixed_size
    if problem.engine.shares_training_set and not (averaged or problem.direct_points):
        event = max(event, _rare_training_set(rows.gap, 1 - 2 * risks.bayes.value))
    return event


def _unaimed(problem: Problem, values: Floats, distance: float) -> float:
    """The same for a kink or jump that no test point was aimed at, and that none may have met.

    The smooth parts of eta then fill the sample with small terms, which say nothing about it.
    """
    eta, replicates = problem.eta, len(values)
    largest = largest_term(problem, distance)
    if is_aimed(problem):
        return 0.0
    slope = eta.steepest_slope(problem.d)
    if slope is None and not eta.piecewise_linear:
        event = largest / (replicates * (problem.direct_points or problem.test_points))
    elif problem.direct_points and slope:  # antithetic pairs leave little but the kinks
        event = min(_FAR_NEIGHBOUR * largest, 1) / (replicates * problem.direct_points)
        event = max(event, slope * _tail_event(problem, replicates))
    else:
        return 0.0
    return _if_few(values, event)


def _if_few(values: Floats, event: float) -> float:
    return event if mean_of(values).se < math.sqrt(_FEW_EVENTS) * event else 0.0


def _narrow(problem: Problem, values: Floats, distance: float) -> float:
    """The same for a formula's narrow smooth feature, which adds in the second order."""
    slope, aim = problem.eta.narrow_slope(problem.d), problem.direct_points and problem.aim
    if not slope or (aim and line_sampler(aim).aims_at_slope(slope)):
        return 0.0
    term = 1.0
    if problem.vote:
        radius = _FAR_NEIGHBOUR * distance * math.pow(problem.vote.k, 1 / problem.d)
        term = min(_root_k(problem) * (slope * radius) ** 2, 1)
    return _if_few(values, term / (len(values) * (problem.direct_points or problem.test_points)))


def _starved_component(problem: Problem, replicates: int, gap: float) -> float:
    """The same for a light component that is nearly always found, but may have too few points."""
    mixture = problem.eta.marginal
    if not isinstance(mixture, MixtureMarginal) or problem.method.by_ball:
        return 0.0
    if problem.direct_points:
        sets = replicates * problem.direct_points * mixture.sampling_shares
    elif problem.engine.shares_training_set:
        sets = np.full(len(mixture.weights), replicates)
    else:
        sets = replicates * problem.test_points * mixture.weights
    event = 0.0
    for weight, count in zip(mixture.weights, sets, strict=True):
        chance = problem.chance_of_too_few(weight)
        if gap < _RARE_SHARE * weight and chance * count < _FEW_ODD_REPLICATES:
            event = max(event, weight * min(chance, 1 / count))
    return event


def _rare_point(problem: Problem, rows: Row[Floats], largest: float) -> float:
    """If a small share of the test points carries the gap, so does that share of training ones."""
    points: float = problem.direct_points or problem.test_points * problem.plain_sets
    if problem.engine.shares_training_set and not problem.direct_points:
        points = min(points, problem.m, problem.eta.marginal.atoms(problem.d))
    points *= len(rows.gap)
    mean_size = float(rows.mean_size.mean())
    if not mean_size:
        return largest / points
    share = 1 / float(np.square(rows.root_mean_square / mean_size).mean())
    events = share * points
    if share > _RARE_SHARE or events >= _FEW_EVENTS:
        return 0.0
    return mean_size / events if events >= _ENOUGH_TO_JUDGE else largest / points


def _rare_training_set(gaps: Floats, largest: float) -> float:
    """With drawn labels, a rule that nearly always votes alike may turn on an odd training set."""
    departures = np.abs(gaps - np.median(gaps))
    odd = np.count_nonzero(departures)
    if odd >= min(_FEW_ODD_REPLICATES, len(gaps) / 2):
        return 0.0
    return (float(departures.max()) if odd >= _ENOUGH_TO_JUDGE else largest) / len(gaps)


def largest_term(problem: Problem, distance: float) -> float:
    """Roughly, the most that one test point adds, given the mean distance to a first neighbour."""
    eta, rule, vote = problem.eta, problem.rule, problem.vote
    if not (vote and vote.averages_labels):
        return eta.largest_margin
    slope = eta.steepest_slope(problem.d)
    if slope is None or math.isfinite(eta.marginal.atoms(problem.d)):
        return eta.largest_margin**2
    assert rule.neighbor_count
    radius = distance * math.pow(rule.neighbor_count, 1 / problem.d)
    if not eta.coordinates_read and rule.distance_metric and rule.distance_metric.order > 2:
        radius *= math.sqrt(problem.d)
    return eta.largest_margin * min(eta.largest_margin, slope * radius)
