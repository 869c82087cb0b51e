"""The intervals that the estimators' designs justify."""

import math

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.exact import ExactRisks
from nnsim.estimators.nearest import mirrors
from nnsim.estimators.protocol import Problem
from nnsim.estimators.views import view_count
from nnsim.stats.intervals import Estimate, exact, mean_of, mean_of_crossings

_ETA_ROUNDING = 2.0**-52
_FAR_NEIGHBOUR = 3  # in mean distances
_FEW = 10


def distance_estimate(problem: Problem, distances: Floats) -> Estimate:
    return mean_of(distances, _tail_event(problem, len(distances))).within(0, math.inf)


def _tail_event(problem: Problem, replicates: int) -> float:
    """On a line, each stretch of x adds 1/2m per unit length to the mean distance.

    That includes tails that hold training points, yet are too thin for any test point.
    """
    near, far = 3 / (replicates * problem.test_points), 1 / (problem.m + 1)
    if problem.d > 1 or far >= near:
        return 0.0
    return problem.eta.marginal.tail_length(far, min(near, 0.5)) / (4 * problem.m)


def gap_estimate(problem: Problem, gaps: Floats, risks: ExactRisks, distance: float) -> Estimate:
    """The risk less its limit. No spread is claimed as certainty unless the gap is exact."""
    eta, law, k = problem.eta, problem.rule.vote_law, problem.rule.neighbor_count
    test_count = len(gaps) * problem.test_points
    if risks.bayes == exact(0.5) or (law and eta.lipschitz == 0):
        return exact(0.0)
    if not (law and k):
        # If the rule is nearly always Bayes's, a rare training set might turn every vote.
        units = len(gaps) if np.count_nonzero(gaps) < _FEW else test_count
        return mean_of(gaps, (1 - 2 * risks.bayes.value) / units)
    # A rare event befalls one test point, or the share k/m of them with the same neighbours.
    alike = max(problem.test_points * k / problem.m, 1) if problem.engine.shares_training_set else 1
    trials = test_count * view_count(problem)
    if eta.jump and k == 1 and len(gaps) > 1:
        return mean_of_crossings(gaps, eta.jump**2, trials, alike)
    event = _largest_term(problem, k, distance, law.cheap) * alike / trials
    rounding = _ETA_ROUNDING * (1 + (eta.lipschitz or 0)) * min(k, 128)
    tails = (eta.lipschitz or 0) * _tail_event(problem, len(gaps))
    return mean_of(gaps, max(event, tails), rounding)


def _largest_term(problem: Problem, k: int, distance: float, averaged: bool) -> float:
    """Roughly, of one test point: how far eta can move between it and its k-th neighbour."""
    eta, metric = problem.eta, problem.rule.distance_metric
    if eta.lipschitz is None:
        return 1.0
    radius = distance * math.pow(k, 1 / problem.d)
    if mirrors(problem):  # only events at faces and kinks are left, and those have far neighbours
        radius *= _FAR_NEIGHBOUR
    if not eta.coordinates_read and metric and metric.order > 2:
        radius *= math.sqrt(problem.d)
    return min(1.0, eta.lipschitz * radius + (0 if averaged else 1 / math.sqrt(k)))
