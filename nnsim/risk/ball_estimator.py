"""What each test point adds to a vote's risk, from the mass of a ball around it."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from nnsim.arrays import Floats, Labels
from nnsim.direct.balls import (
    Balls,
    MixtureBalls,
    order_statistic,
    vote_with_fixed_sizes,
    weighted_order_statistic,
)
from nnsim.direct.cubature import CubatureBalls
from nnsim.direct.lines import TestPoints, line_sampler, subsample
from nnsim.direct.proposal import neighbor_step
from nnsim.distributions.anchored import AnchoredPoints
from nnsim.distributions.components import MixtureMarginal
from nnsim.risk import many_parts
from nnsim.risk.ball_votes import BallVotes, ball_votes, winners
from nnsim.risk.measures import Prediction
from nnsim.risk.problem import Problem
from nnsim.search.sample import Sample

_CHECKED_REPLICATES = 0.25  # a share; the check has a fixed cost in each


def _balls(problem: Problem, x: Floats, rng: np.random.Generator) -> Balls:
    marginal, p, k = problem.eta.marginal, problem.neighbor_rule.metric.order, problem.labels_voting
    if isinstance(marginal, MixtureMarginal):
        return MixtureBalls(marginal, x, p, k)
    return CubatureBalls(problem.eta, x, p, k, rng)


class Terms(NamedTuple):
    """Importance-weighted, for each test point."""

    gap: Floats  # the risk less its limit, or less the Bayes risk for a rule with no limit
    limit: Floats  # the limit less the Bayes risk, where that is computed
    weights: Floats
    measures: dict[str, Floats]  # those that gather at the decision boundary
    last_correction: float = 0.0  # what the finest numerical rule added to the mean gap
    by_neighbors: float = math.nan  # what sampled neighbours at the same points would add to it


def weighted_terms(problem: Problem, sample: Sample) -> Terms:
    assert problem.aim
    rng, count = sample.streams.of("lines", sample.marginal, sample.d), problem.direct_points
    tests = line_sampler(problem.aim).test_points(rng, drawn := count * problem.candidates)
    if drawn > count and len(tests.weights):
        rows, chances = subsample(_rough_terms(problem, tests.points.x) * tests.weights, count, rng)
        tests = tests.take(rows)._replace(weights=tests.weights[rows] / chances)
    if not len(tests.weights):
        tests = TestPoints(AnchoredPoints.at(sample.test.x[:1]), np.zeros(1), np.full(1, 0.5))
    eta, x, count = problem.eta, tests.points.x, max(count, len(tests.weights))
    truth, balls = eta.target.probabilities(eta.conditional_mean(x)), _balls(problem, x, rng)
    regrets = truth.max(axis=1, keepdims=True) - truth
    limit = np.eye(eta.class_count)[truth.argmax(axis=1)]
    if problem.vote:
        noisy = eta.target.with_noise(truth, problem.label_noise)
        limit = winners(problem, problem.vote.k, noisy, rng)
    found, ratios = _votes(problem, balls, x, tests.spare, rng, problem.may_starve)
    changes = ratios[:, None] * (found.prediction.probabilities - limit)
    votes, measures = limit + changes, dict[str, Floats]()
    for measure in (one for one in problem.measures if one.needs_two_sets):
        other = _votes(problem, balls, x, rng.random(len(x)), rng)[0].prediction.probabilities
        measures |= measure.terms(truth, Prediction(votes, other=other))

    def weighted(terms: Floats) -> Floats:
        return np.pad(terms * tests.weights * (count / drawn), (0, count - len(terms)))

    def weighted_regret(votes: Floats) -> Floats:
        return weighted(np.einsum("pj,pj->p", regrets, votes))

    by_neighbors = math.nan
    if problem.checked_points:
        by_neighbors = _by_sampled_neighbors(problem, tests, regrets, votes, sample) / drawn
    return Terms(
        weighted_regret(changes),
        weighted_regret(limit),
        weighted(np.ones(len(x))),
        {name: weighted(terms) for name, terms in measures.items()},
        float(weighted_regret(ratios[:, None] * found.last_correction).mean()),
        by_neighbors,
    )


def _by_sampled_neighbors(
    problem: Problem, tests: TestPoints, regrets: Floats, votes: Floats, sample: Sample
) -> float:
    """The sum of the terms from sampled neighbours, less the balls', from a few of the points."""
    rng = sample.streams.of("checked points")
    if rng.random() > _CHECKED_REPLICATES:
        return 0.0
    sizes = np.abs(np.einsum("pj,pj->p", regrets, votes)) * tests.weights
    rows, chances = subsample(sizes, problem.checked_points / _CHECKED_REPLICATES, rng)
    if not len(rows):
        return 0.0
    sampled = many_parts.sampled_votes(problem, tests.points.take(rows), rng, sample.streams)
    weights = tests.weights[rows] / (chances * _CHECKED_REPLICATES)
    return float(np.einsum("p,pj,pj", weights, regrets[rows], sampled - votes[rows]))


def _rough_terms(problem: Problem, x: Floats) -> Floats:
    """With eta at the middle of the part of the ball's box that is in the support."""
    eta, d, k = problem.eta, problem.d, problem.labels_voting
    step = neighbor_step(eta.marginal, d, problem.m, k, problem.neighbor_rule.metric.order)
    radius = 1.3 * math.sqrt(d) * step
    middle = sum((x + side * radius).clip(*eta.marginal.support) for side in (-1, 1)) / 2
    truth, there = (
        eta.target.probabilities(eta.conditional_mean(at)) for at in (x, np.asarray(middle))
    )
    votes = special.softmax(there * math.sqrt(k), axis=1)
    terms = (truth.max(axis=1) - np.einsum("pj,pj->p", truth, votes)).clip(0)
    # At a jump, votes err in a layer whose depth comes from their noise and from its curvature.
    depth = radius * (1 / math.sqrt(k) + radius / 4)
    for surface in (eta.surfaces(d) or ()) if eta.steepest_slope(d) is None else ():
        terms += 0.5 / (1 + (surface.distances_and_normals(x, d)[0].clip(0, 1) / depth) ** 4)
    return np.asarray(terms)


def _votes(
    problem: Problem,
    balls: Balls,
    x: Floats,
    uniforms: Floats,
    rng: np.random.Generator,
    favours_large_balls: bool = False,
) -> tuple[BallVotes, Floats]:
    """With the importance weight of each test point's ball."""
    m, ratios = problem.part_size, np.ones(len(x))
    k = problem.neighbor_rule.counts(x, m)
    if isinstance(balls, MixtureBalls) and balls.class_sizes:
        votes = vote_with_fixed_sizes(balls, problem.neighbor_rule.k, uniforms, rng)
        return BallVotes(Prediction(votes), votes, 0 * votes), ratios
    if favours_large_balls and problem.splits == 1:
        mass, ratios = weighted_order_statistic(k + 1, m, len(x), rng)
    else:
        mass = order_statistic(k + 1, m, uniforms, rng)
    return ball_votes(problem, balls, k, mass, rng), ratios


def plain_votes(problem: Problem, sample: Sample) -> tuple[Labels, Floats, BallVotes]:
    """At the plain test points: a vote drawn by the coarsest rule, and the first distance."""
    target, x, everyone = problem.eta.target, sample.test.x, np.arange(len(sample.test.x))
    rng = sample.streams.of("ball votes", sample.marginal, sample.d)
    balls, uniforms = _balls(problem, x, rng), rng.random((3, len(x)))
    found, _ = _votes(problem, balls, x, uniforms[0], rng)
    predicted = target.draw(target.from_probabilities(found.coarse_votes), uniforms[1])
    if isinstance(balls, MixtureBalls) and balls.class_sizes:
        firsts = [order_statistic(1, size, rng.random(len(x)), rng) for size in balls.class_sizes]
        radii = [
            balls.radii(everyone, mass * balls.priors[j], parts=slice(j, j + 1))[0]
            for j, mass in enumerate(firsts)
        ]
        return predicted, np.minimum(*radii), found
    mass = order_statistic(1, problem.splits * problem.part_size, uniforms[2], rng)
    return predicted, balls.radii(everyone, mass)[0], found
