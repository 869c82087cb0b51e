"""What an interval must allow for beyond the replicates' spread: above all, unseen events.

An *event* is something rare that a run may have met too seldom, or never. Each function here gives
how far one such event would move the mean, or 0 if the run has met plenty. `mean_of` takes the
largest.
"""

import math
from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats
from nnsim.estimation.labels.averaged import AVERAGED, MOST_EXACT, plain_sets
from nnsim.estimation.neighbors.antithetic import FINEST_OFFSET
from nnsim.estimation.neighbors.ball_masses import BALL_MASSES
from nnsim.estimation.passes import estimator_of
from nnsim.estimation.problem import Problem
from nnsim.estimation.stages import Pass
from nnsim.estimation.test_points.kinds import WEIGHTED
from nnsim.estimation.test_points.lines import line_sampler
from nnsim.estimation.test_points.proposal import neighbor_step
from nnsim.model.distributions.components import MixtureMarginal
from nnsim.model.exact import ExactRisks
from nnsim.stats.intervals import Estimate, Z, exact, mean_of
from nnsim.stats.streams import fixed

_ETA_ROUNDING = 2.0**-52
_BALL_ROUNDING = 1e-15  # of a class's share; it matters in a band of width 1/√k
_FAR_NEIGHBOUR = 3  # in mean distances
_FEW_EVENTS = 25  # with more, Student's interval covers well enough
_FEW_ODD_REPLICATES = 10
_ENOUGH_TO_JUDGE = 3  # events, to take their size from the data
_RARE_SHARE = 0.1
_THIN = 30  # the test points' density over the training points'


class Terms(NamedTuple):
    """Of the terms at the estimate's test points, by replicate."""

    means: Floats
    mean_sizes: Floats
    root_mean_squares: Floats
    last_corrections: Floats | None = None  # what the finest numerical rule added to the means


def distance_estimate(problem: Problem, distances: Floats) -> Estimate:
    event, atoms = _tail_event(problem, len(distances)), problem.eta.marginal.atoms(problem.d)
    if math.isfinite(atoms):  # a training set may miss one of them
        event = (
            2 / math.pow(atoms, 1 / problem.d) / (min(atoms, problem.test_points) * len(distances))
        )
    event = max(event, _light_component(problem, len(distances) * problem.test_points))
    event = max(event, _absent_component(problem, len(distances)))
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
                _mean_distance(x, others, metric.order)
                for others in (component.sample(rng, 32), mixture.sample(rng, 32, d))
            )
            distance = to_own * (32 / max(count, 1)) ** (1 / d) + math.exp(-count) * to_any
            event = max(event, float(distance) * min(weight, 1 / points))
    return event


def _mean_distance(x: Floats, others: Floats, p: float) -> float:
    """To the nearest of the others. Each offset is scaled, since a large p would overflow."""
    offsets = np.abs(x[:, None] - others)
    largest = offsets.max(axis=-1).clip(1e-300)
    lengths = largest * np.linalg.norm(offsets / largest[..., None], p, axis=-1)
    return float(lengths.min(axis=1).mean())


def _absent_component(problem: Problem, replicates: int) -> float:
    """In a training set with none of its points, a component's neighbours are in the others."""
    mixture, metric = problem.eta.marginal, problem.rule.distance_metric
    if not (isinstance(mixture, MixtureMarginal) and metric) or mixture.fixed_size:
        return 0.0
    event, rng = 0.0, fixed("absent components")
    sets = replicates * _sets_tested_in(mixture, problem, problem.plan.plain)
    for component, weight, count in zip(mixture.components, mixture.weights, sets, strict=True):
        share = _unseen_share(math.pow(1 - weight, problem.m), count)
        if share > _ETA_ROUNDING:
            x = component.sample(rng, 32)
            others = np.vstack([c.sample(rng, 8) for c in mixture.components if c is not component])
            distance = _mean_distance(x, others, metric.order)
            event = max(event, float(distance * weight * share))
    return event


def _tail_event(problem: Problem, replicates: int) -> float:
    """On a line, each stretch of x adds 1/2m per unit length to the mean distance.

    That includes tails that hold training points, yet are too thin for any test point.
    """
    near, far = 3 / (replicates * problem.test_points), 1 / (problem.m + 1)
    if problem.d > 1 or far >= near:
        return 0.0
    return problem.eta.marginal.tail_length(far, min(near, 0.5)) / (4 * problem.m)


def gap_estimate(problem: Problem, terms: Terms, risks: ExactRisks, distance: float) -> Estimate:
    """The risk less its limit, with Student's interval unless the run shows rare events."""
    eta, vote = problem.eta, problem.vote
    pure_chance = (
        problem.is_textbook and not risks.bayes.se and risks.bayes.value >= 1 - 1 / eta.class_count
    )
    if pure_chance or (vote and eta.lipschitz == 0):
        return exact(0.0)
    only_adds = bool(terms.mean_sizes.any() and (terms.means == terms.mean_sizes).all())
    only_adds |= not problem.estimates_gap
    event = rare_event(problem, terms, risks, distance)
    estimate = _with_allowances(terms.means, problem, terms, distance, event, only_adds)
    return estimate.within(-risks.excess.hi, problem.class_loss.largest - risks.limit.lo)


def excess_estimate(problem: Problem, terms: Terms, limits: Floats, distance: float) -> Estimate:
    """Where the same test points give both the gap and the limit."""
    is_seen = terms.mean_sizes.any() or limits.any()
    largest = problem.class_loss.largest * largest_term(problem, distance)
    event = 0 if is_seen else largest / _points(problem, terms)
    excesses = terms.means + limits
    return _with_allowances(excesses, problem, terms, distance, event, True).within(
        0, problem.class_loss.largest
    )


def _with_allowances(
    values: Floats,
    problem: Problem,
    terms: Terms,
    distance: float,
    event: float,
    only_adds: bool,
) -> Estimate:
    """For rounding, for what no test point may have met, and for a numerical rule's bias."""
    eta = problem.eta
    rounding = 0.0 if _keeps_digits(problem) else _ETA_ROUNDING * (1 + (eta.lipschitz or 0))
    if estimator_of(problem.plan) == "ball":
        rounding = _BALL_ROUNDING / math.sqrt(problem.labels_voting)
    lost = max(one.numerical_error(problem.m) for one in (eta.marginal, problem.marginal))
    rounding = max(rounding, lost / _root_k(problem))
    unit = problem.class_loss.largest  # the allowances are for a loss of at most 1
    scaled, gap = values / unit, abs(float(terms.means.mean())) / unit
    unreached = max(_unreached(problem, scaled, distance), _narrow(problem, scaled, distance))
    too_few = component_with_too_few(problem, problem.plan.estimate, len(values), gap)
    unreached = max(unreached, _far_from_training(problem, scaled))
    event = max(event, unit * unreached, unit * too_few)
    estimate = mean_of(values, event, unit * rounding, only_adds and not unreached)
    # The bias that the finest rule leaves is about its own correction (Giles, 2008).
    last = exact(0.0) if terms.last_corrections is None else mean_of(terms.last_corrections)
    bias = max(last.lo, -last.hi)
    return estimate.plus(Estimate(0.0, bias, -Z * bias, Z * bias)) if bias > 0 else estimate


def _root_k(problem: Problem) -> float:
    return math.sqrt(problem.labels_voting if problem.rule.neighbor_count else 1)


def _points(problem: Problem, terms: Terms) -> int:
    return len(terms.means) * problem.plan.estimate.count_for(problem)


def _keeps_digits(problem: Problem) -> bool:
    """Whether changes of eta are computed with their digits, however small they are."""
    eta, d, vote = problem.eta, problem.d, problem.vote
    if not (problem.weighted_points and eta.marginal.density and problem.task.has_no_shift):
        return False
    if vote and (vote.factors or (vote.is_majority and vote.k > MOST_EXACT)):
        return False
    if not (design := WEIGHTED.design(problem)):
        return eta.geometry.singular_points(d) is not None
    step = neighbor_step(eta.marginal, d, problem.m, design.k, design.p)
    return step > FINEST_OFFSET or ((eta.coordinates_read or d) == 1 and eta.class_count == 2)


def rare_event(problem: Problem, terms: Terms, risks: ExactRisks, distance: float) -> float:
    """How far one event would move the gap, if the run rests on few of them; otherwise 0."""
    unit = problem.class_loss.largest
    event = _rare_point(problem, terms, unit * largest_term(problem, distance))
    averaged = problem.rule.neighbor_count and not problem.eta.marginal.fixed_size
    if problem.plan.estimate.neighbors.shares_training_set and not averaged:
        event = max(event, _rare_training_set(terms.means, unit - 2 * risks.bayes.value))
    return event


def _unreached(problem: Problem, values: Floats, distance: float) -> float:
    """For a kink or jump that importance sampling does not reach, and no point may have met.

    The smooth parts of eta then fill the sample with small terms, which say nothing about it.
    """
    eta, replicates = problem.eta, len(values)
    largest = largest_term(problem, distance)
    if WEIGHTED.covers_every_surface(problem):
        return 0.0
    slope = eta.geometry.steepest_slope(problem.d)
    if slope is None and not eta.geometry.piecewise_linear:
        event = largest / (replicates * problem.plan.estimate.count_for(problem))
    elif problem.weighted_points and slope:  # antithetic pairs leave little but the kinks
        event = min(_FAR_NEIGHBOUR * largest, 1) / (replicates * problem.weighted_points)
        event = max(event, slope * _tail_event(problem, replicates))
    else:
        return 0.0
    return _if_few(values, event)


def _far_from_training(problem: Problem, values: Floats) -> float:
    """For a gap from places that have few training points, or from a source that seldom votes.

    Importance sampling covers the test points' own tails. What is left is a layer where the
    training density vanishes, so thin that few test points meet it.
    """
    task = problem.task
    if not problem.estimates_gap or task.has_no_shift:
        return 0.0
    points = len(values) * problem.plan.estimate.count_for(problem)
    event = _unseen_source(problem, points)
    has_tails = not (task.test_point or task.test.marginal.on_cube(problem.d))
    if not problem.weighted_points and (has_tails or _may_thin_out(problem)):
        event = 1 / points
    elif _may_thin_out(problem):
        slope = problem.eta.geometry.steepest_slope(problem.d) or 1
        event = (slope if math.isfinite(slope) else 1) * _FEW_EVENTS / points**2
    return _if_few(values, event)


def _may_thin_out(problem: Problem) -> bool:
    return not problem.task.test_point and problem.task.largest_density_ratio > _THIN


def _unseen_source(problem: Problem, points: int) -> float:
    """The share of test points with a neighbour from a source that the run may never have met."""
    k, task = problem.rule.neighbor_count, problem.task
    if not k or problem.rule.quotas or task.has_one_labelling:
        return 0.0
    fewest = min(source.m for source in task.sources if source.m)
    return _unseen_share(k * fewest / problem.m, points)


def _if_few(values: Floats, event: float) -> float:
    return event if mean_of(values).se < math.sqrt(_FEW_EVENTS) * event else 0.0


def _narrow(problem: Problem, values: Floats, distance: float) -> float:
    """For a formula's narrow smooth feature, which adds in the second order."""
    slope, design = problem.eta.geometry.narrow_slope(problem.d), WEIGHTED.design(problem)
    if not slope or (design and line_sampler(design).covers_slope(slope)):
        return 0.0
    term = 1.0
    if problem.vote:
        radius = _FAR_NEIGHBOUR * distance * math.pow(problem.vote.k, 1 / problem.d)
        term = min(_root_k(problem) * (slope * radius) ** 2, 1)
    return _if_few(values, term / (len(values) * problem.plan.estimate.count_for(problem)))


def component_with_too_few(problem: Problem, stages: Pass, replicates: int, gap: float) -> float:
    """For a light component that is nearly always found, but may have too few points."""
    mixture = problem.eta.marginal
    if not isinstance(mixture, MixtureMarginal) or stages.neighbors == BALL_MASSES:
        return 0.0
    sets = replicates * _sets_tested_in(mixture, problem, stages)
    events = (
        weight * _unseen_share(problem.chance_of_too_few(weight), count)
        for weight, count in zip(mixture.weights, sets, strict=True)
        if gap < _RARE_SHARE * weight
    )
    return max(events, default=0.0)


def _sets_tested_in(mixture: MixtureMarginal, problem: Problem, stages: Pass) -> Floats:
    """For each component, how many of a replicate's training sets get a test point from it."""
    points = stages.count_for(problem)
    if stages.points.is_weighted:
        return points * mixture.sampling_shares
    return np.asarray(np.minimum(points * mixture.weights, stages.sets_for(problem)))


def _unseen_share(chance: float, sets: float) -> float:
    """The share of odd training sets that a run may have missed, if it expects few of them."""
    return min(chance, 1 / sets) if chance * sets < _FEW_ODD_REPLICATES else 0.0


def _rare_point(problem: Problem, terms: Terms, largest: float) -> float:
    """If a small share of the test points carries the gap, so does that share of training ones."""
    stages = problem.plan.estimate
    points: float = stages.count_for(problem)
    if not problem.weighted_points:
        points *= plain_sets(problem) if AVERAGED in stages.labels else 1
    if stages.neighbors.draws_sets:
        in_a_set = min(problem.m, problem.eta.marginal.atoms(problem.d))
        points = min(points, in_a_set * stages.sets_for(problem))
    return _of_few_terms(terms, points * len(terms.means), largest)


def _of_few_terms(terms: Terms, points: float, largest: float | None = None) -> float:
    """If few of the terms matter. Where they are too few to judge by, each may be the largest."""
    if not (mean_size := float(terms.mean_sizes.mean())):
        return (largest or 0) / points
    share = 1 / float(np.square(terms.root_mean_squares / mean_size).mean())
    events = share * points
    if share > _RARE_SHARE or events >= _FEW_EVENTS:
        return 0.0
    return mean_size / events if events >= _ENOUGH_TO_JUDGE or largest is None else largest / points


def squared_error_event(
    problem: Problem, terms: Terms, varying: float, step: float | None
) -> float:
    """For regression. `varying` is the mean less any part that is the same at every test point.

    A probe of f may have found a narrow peak or a jump that the run has not. `step` is how far the
    neighbours are along one axis, or None if the probe says nothing of these test points.
    """
    geometry, d, points = problem.eta.geometry, problem.d, _points(problem, terms)
    slope, largest = geometry.steepest_slope(d), geometry.largest_change(d)
    if slope is None and WEIGHTED.covers_every_surface(problem):
        slope = 0.0
    if slope is not None and step is not None:
        slope = max(slope, geometry.narrow_slope(d), problem.eta.lipschitz or 0)
        if _may_thin_out(problem):  # see `_far_from_training`
            step = max(step, _FEW_EVENTS / points)
        largest = min(largest, slope * _FAR_NEIGHBOUR * step)
    event = _of_few_terms(terms, points)
    if step is not None and varying < _FEW_EVENTS * largest**2 / points:
        event = largest**2 / points
    of_one_neighbor = geometry.largest_change(d) / (problem.rule.neighbor_count or 1)
    return max(event, of_one_neighbor**2 * _unseen_source(problem, points))


def _rare_training_set(gaps: Floats, largest: float) -> float:
    """With drawn labels, a rule that nearly always votes alike may turn on an odd training set."""
    departures = np.abs(gaps - np.median(gaps))
    odd = np.count_nonzero(departures)
    if odd >= min(_FEW_ODD_REPLICATES, len(gaps) / 2):
        return 0.0
    return (float(departures.max()) if odd >= _ENOUGH_TO_JUDGE else largest) / len(gaps)


def largest_term(problem: Problem, distance: float) -> float:
    """Roughly, the most that one test point adds, as a share of the largest loss.

    `distance` is the mean distance to a first neighbour.
    """
    eta, rule = problem.eta, problem.rule
    largest = eta.geometry.largest_change(problem.d) if problem.is_textbook else 1.0
    if problem.scales or not (problem.estimates_gap and problem.task.has_one_labelling):
        return largest
    slope = eta.geometry.steepest_slope(problem.d)
    if slope is None or math.isfinite(eta.marginal.atoms(problem.d)):
        return largest**2
    assert rule.neighbor_count
    radius = distance * math.pow(rule.neighbor_count, 1 / problem.d)
    if not eta.coordinates_read and rule.distance_metric and rule.distance_metric.order > 2:
        radius *= math.sqrt(problem.d)
    return largest * min(largest, slope * radius)
