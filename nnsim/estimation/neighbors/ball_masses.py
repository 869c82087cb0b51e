"""In place of the neighbours: the classes' masses in a ball around each test point."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from nnsim import cost
from nnsim.arrays import Floats
from nnsim.cost import Cost
from nnsim.estimation.neighbors import cubature
from nnsim.estimation.neighbors.balls import Balls, MixtureBalls, has_closed_form, order_statistic
from nnsim.estimation.problem import Problem
from nnsim.estimation.stages import Found, NeighborStage, Pass, TestPoints
from nnsim.estimation.test_points.proposal import neighbor_step
from nnsim.model.distributions.components import MixtureMarginal
from nnsim.model.rules.rule import NeighborRule
from nnsim.model.sample import Sample

COARSE_BALLS = 7  # for each test point, if it has parts or unequal weights
_MOST_RATIO = 1e4  # of the densities; farther out, one varies too much within a ball


class BallsAround(Found):
    def __init__(self, sample: Sample, balls: Balls) -> None:
        self.sample, self.balls = sample, balls


class BallMasses(NeighborStage):
    """Its cost depends on neither m nor k."""

    def why_not(self, problem: Problem) -> str | None:
        rule, marginal, d = problem.rule, problem.marginal, problem.d
        if not isinstance(rule, NeighborRule):
            return "a rule that weighs by rank, or local_knn"
        if 2 * rule.k > problem.part_size:
            return "k of at most m/2"
        if problem.scales:
            return "points with no transform"
        if len(problem.task.sources) > 1:
            return "one source"
        if problem.task.largest_density_ratio > _MOST_RATIO:
            return "test points that keep out of the training points' far tails"
        if isinstance(marginal, MixtureMarginal):
            if not problem.source.population.labels_are_components:
                return "labels that are a mixture's own classes, with noise that ignores x"
            if has_closed_form(marginal, d, rule.metric.order):
                return None
            return "isotropic normals and euclidean, or independent coordinates and chebyshev"
        if d > cubature.MOST_DIMENSIONS:
            return f"d of at most {cubature.MOST_DIMENSIONS}"
        if not cubature.suits(marginal):
            return "a marginal with a bounded density and light tails"
        geometry = problem.source.population.geometry
        if geometry.steepest_slope(d) is None and geometry.surfaces(d) is None:
            return "an eta that is Lipschitz, or a formula"
        return None

    def find(
        self, problems: Sequence[Problem], stages: Pass, tests: TestPoints, sample: Sample
    ) -> Iterator[tuple[int, Found]]:
        problem, x = problems[0], sample.test.x
        rng, marginal = sample.streams.of("balls", stages.points), problem.marginal
        p, k = problem.metric_order, problem.labels_voting
        if isinstance(marginal, MixtureMarginal):
            found = BallsAround(sample, MixtureBalls(marginal, x, p, k))
        else:
            population = problem.source.population
            found = BallsAround(sample, cubature.CubatureBalls(population, x, p, k, rng))
        if not (stages.points.is_weighted or sample.only_predictions):
            found.nearest = _first_distances(problem, found.balls, len(x), rng)
        return ((position, found) for position in range(len(problems)))

    def candidates(self, problem: Problem) -> int:
        is_exact = isinstance(problem.marginal, MixtureMarginal)
        return 1 if is_exact else {2: 2, 3: 16}.get(problem.d, 1)

    def guess(self, problem: Problem, x: Floats) -> Floats:
        """With eta at the middle of the part of the ball's box that is in the support."""
        eta, d, k = problem.eta, problem.d, problem.labels_voting
        step = neighbor_step(problem.marginal, d, problem.m, k, problem.metric_order)
        radius = 1.3 * math.sqrt(d) * step
        low, high = ((x + side * radius).clip(*problem.marginal.support) for side in (-1, 1))
        truth = eta.target.probabilities(eta.conditional_mean(x))
        there = eta.target.probabilities(eta.conditional_mean((low + high) / 2))
        loss = problem.class_loss
        votes, gains = special.softmax(loss.scores(there) * math.sqrt(k), axis=1), loss.gains(truth)
        terms = (gains.max(axis=1) - np.einsum("pj,pj->p", gains, votes)).clip(0) / loss.largest
        if eta.geometry.steepest_slope(d) is None:
            # At a jump, votes err in a layer whose depth comes from their noise and its curvature.
            depth = radius * (1 / math.sqrt(k) + radius / 4)
            for surface in eta.geometry.surfaces(d) or ():
                terms += 0.5 / (
                    1 + (surface.distances_and_normals(x, d)[0].clip(0, 1) / depth) ** 4
                )
        return np.asarray(terms)

    def cost(self, problems: Sequence[Problem], stages: Pass) -> Cost:
        problem = problems[0]
        marginal, d, eta, vote = problem.marginal, problem.d, problem.eta, problem.vote
        if isinstance(marginal, MixtureMarginal):
            is_normal = all(law.name == "norm" for law in marginal.laws)
            are_boxes = problem.metric_order == math.inf or not is_normal
            each = cost.ball_masses(d, len(marginal.components), is_normal, are_boxes)
        else:
            nodes = cubature.nodes_per_ball(d)
            each = cost.cubature(nodes, problem.seconds_to_evaluate(1), d, marginal.is_uniform)
        if problem.parts.number > 1 or (vote and vote.rank_weights):
            each *= COARSE_BALLS
        # Plain test points need one more ball, for the first neighbour's distance.
        count = stages.count_for(problem) * (1 if stages.points.is_weighted else 2)
        return Cost(count * each, 3e7 + 64 * count * (d + eta.evaluation_steps + eta.class_count))


BALL_MASSES = BallMasses()


def _first_distances(
    problem: Problem, balls: Balls, count: int, rng: np.random.Generator
) -> Floats:
    everyone = np.arange(count)
    if not (isinstance(balls, MixtureBalls) and balls.class_sizes):
        mass = order_statistic(1, problem.parts.number * problem.part_size, count, rng)
        return balls.radii(everyone, mass)[0]
    masses = [order_statistic(1, size, count, rng) for size in balls.class_sizes] * balls.priors[
        :, None
    ]
    radii = (balls.radii(everyone, mass, parts=slice(j, j + 1))[0] for j, mass in enumerate(masses))
    return np.minimum(*radii)
