"""Regression's noise, averaged out by its first two moments.

Given the points, weights that add up to 1 predict Σ w·f(Xᵢ), with a variance of Σ w²·σ²(Xᵢ).
"""

from collections.abc import Sequence

import numpy as np

from nnsim import cost
from nnsim.arrays import Floats
from nnsim.cost import Cost
from nnsim.estimation.neighbors.antithetic import mirror_images
from nnsim.estimation.neighbors.drawn import Fitted
from nnsim.estimation.neighbors.found import Neighbors
from nnsim.estimation.neighbors.sampled import neighbor_count, point_count
from nnsim.estimation.problem import Problem
from nnsim.estimation.stages import Answers, Fit, Found, LabelStage, Pass, Totals
from nnsim.estimation.test_points.kinds import PLAIN, QUASI_RANDOM
from nnsim.model.distributions.anchored import AnchoredPoints
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.functions import Function, Regression
from nnsim.model.sample import Sample
from nnsim.model.source import Source

_MOST_SHIFTS, _MOST_SAMPLED_SHIFTS = 20, 3  # with sampled neighbours, evaluating f takes most time
_COORDINATES_AT_ONCE = 1 << 16  # of mirror images, which need many arrays of that size


def _shifts(problem: Problem, stages: Pass) -> int:
    """With i.i.d. coordinates, each cyclic shift of them is a further observation."""
    is_symmetric = problem.is_symmetric and stages.points in (PLAIN, QUASI_RANDOM)
    if not is_symmetric or problem.rule.code_digest or problem.parts.number > 1:
        return 1
    most = _MOST_SHIFTS if stages.neighbors.shares_training_set else _MOST_SAMPLED_SHIFTS
    return min(problem.d, most)


class Moments(LabelStage):
    def add(self, problem: Problem, stages: Pass, found: Found, rng: np.random.Generator) -> Totals:
        if isinstance(found, Fitted):
            assert isinstance(found.result, Fit)
            error, noise, drawn = found.result
        elif not problem.neighbor_rule.is_linear:
            assert isinstance(found, Neighbors)
            drawn = _with_drawn_responses(problem, found)
            error, noise = drawn[None], np.zeros((1, len(drawn)))
        else:
            assert isinstance(found, Neighbors)
            models, rule = (problem.source._replace(m=0), problem.eta), problem.neighbor_rule
            is_mirrored = not stages.neighbors.draws_sets and problem.parts.number == 1
            is_mirrored &= not problem.is_sampled_by_tree
            sources = found.search.sources
            weights = rule.unit_weights(found.distances, found.x, problem.part_size, sources)
            changes, variances = found.shared(
                _moments, *models, _shifts(problem, stages), is_mirrored
            )
            error = np.einsum("qk,sqk->sq", weights, changes)
            noise = np.einsum("qk,sqk->sq", np.square(weights), variances)
            drawn = np.einsum("qk,qk->q", weights, found.shared(_drawn_changes, *models))
        parts = problem.parts.number
        return {"error": error.T / parts, "noise": noise.T / parts**2, "drawn": drawn / parts}

    def finish(self, problem: Problem, totals: Totals, sample: Sample, answers: Answers) -> Answers:
        return answers._replace(fit=Fit(totals["error"].T, totals["noise"].T, totals["drawn"]))

    def cost(self, problems: Sequence[Problem], stages: Pass) -> Cost:
        problem, neighbors = problems[0], neighbor_count(problems[0], stages)
        points, shifts = point_count(problem, stages), _shifts(problem, stages)
        evaluating = problem.seconds_to_evaluate(points + stages.count_for(problem))
        return Cost((shifts + 1) * (evaluating + cost.weighted_moments(neighbors)))


MOMENTS = Moments()


def _truth(found: Neighbors, truth: Distribution, x: Floats) -> Floats:
    return truth.conditional_mean(x) if truth.has_known_mean else found.sample.truth(truth)


def _with_drawn_responses(problem: Problem, found: Neighbors) -> Floats:
    """The fit less f, for a rule whose weights depend on the responses."""
    search, rule = found.search, problem.neighbor_rule
    seen = problem.source.responses(search.points)[search.rows]
    weights = rule.unit_weights(found.distances, found.x, problem.part_size, search.sources, seen)
    return np.asarray(np.einsum("qk,qk->q", weights, seen) - _truth(found, problem.eta, found.x))


def _drawn_changes(found: Neighbors, source: Source, truth: Distribution) -> Floats:
    """Each neighbour's Y less the test point's f."""
    points, rows, _ = found.search
    return source.responses(points)[rows] - _truth(found, truth, found.x)[:, None]


def _moments(
    found: Neighbors, source: Source, truth: Distribution, shifts: int, is_mirrored: bool
) -> Floats:
    """The mean and the variance of the same, by (moment, shift, test point, rank)."""
    (points, rows, _), model = found.search, source.population
    moments = np.empty((2, shifts, *rows.shape))
    at_once = max(_COORDINATES_AT_ONCE // (rows.shape[1] * found.x.shape[1]), 1)
    for shift in range(shifts):
        x, places = (np.roll(a, shift, axis=1) if shift else a for a in (found.x, points.x))
        own, shifted = moments[:, shift], points._replace(x=places)
        own[:] = model.label_means(shifted)[rows], model.label_variances(shifted)[rows]
        if is_mirrored and isinstance(model, Regression):
            for top in range(0, len(x), at_once):
                block = slice(top, top + at_once)
                own[:, block] = _with_images(model, x[block], places[rows[block]], *own[:, block])
        own[0] -= _truth(found, truth, x)[:, None]
    return moments


def _with_images(
    model: Regression, x: Floats, neighbors: Floats, means: Floats, variances: Floats
) -> tuple[Floats, Floats]:
    """The moments of a Y that is either a neighbour's or its mirror image's."""
    x = x[:, None]
    steps, bias = mirror_images(model.marginal, AnchoredPoints.at(x), neighbors - x)
    images, chance = (x + steps).clip(-1, 1), (1 - bias) / 2
    apart = model.conditional_mean(images) - means
    if isinstance(model.noise, Function):
        variances = variances + chance * (model.conditional_variance(images) - variances)
    return means + chance * apart, variances + chance * (1 - chance) * np.square(apart)
