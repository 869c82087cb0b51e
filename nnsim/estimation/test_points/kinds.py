"""The kinds of test points: plain, quasi-random, given, and importance-sampled."""

import math
from collections.abc import Hashable, Sequence
from functools import lru_cache

import numpy as np

from nnsim import cost
from nnsim.arrays import Floats, Ints
from nnsim.cost import Cost
from nnsim.estimation.problem import LARGE_K, Problem
from nnsim.estimation.stages import Pass, TestPoints, TestPointStage
from nnsim.estimation.test_points import proposal
from nnsim.estimation.test_points.lines import Design, line_sampler
from nnsim.estimation.test_points.proposal import Proposal, neighbor_step
from nnsim.model.distributions.components import as_mixture
from nnsim.model.distributions.distribution import Distribution
from nnsim.search.points import Points
from nnsim.stats.streams import Streams


class Plain(TestPointStage):
    """Independent points of the test population. Their spare numbers decide their labels."""

    def place(self, problem: Problem, stages: Pass, streams: Streams) -> TestPoints:
        marginal, count = problem.eta.marginal, stages.count_for(problem)
        rng = streams.of("test points", marginal, problem.d)
        if not problem.eta.has_known_mean:
            return TestPoints.at(marginal.training_sets(rng, 1, count, problem.d))
        uniforms = rng.random(count)
        # The checks of a risk need independent points. Regression's do not.
        draw = marginal.stratified_sample if problem.is_regression else marginal.sample
        return TestPoints.at(Points(draw(rng, count, problem.d), uniforms))

    def key(self, problem: Problem, stages: Pass) -> Hashable:
        return problem.eta.marginal

    def cost(self, problems: Sequence[Problem], stages: Pass) -> Cost:
        first, count = problems[0], stages.count_for(problems[0])
        return Cost(cost.CALLS + cost.points(first.eta.marginal.name, count, first.d), 256 * count)


class QuasiRandom(Plain):
    """Randomised Sobol points: each has the test population's law, and together they fill it."""

    def place(self, problem: Problem, stages: Pass, streams: Streams) -> TestPoints:
        marginal, count = problem.eta.marginal, stages.count_for(problem)
        rng = streams.of("quasi-random test points", marginal, problem.d)
        x = marginal.quasi_random_sample(rng, count, problem.d)
        return TestPoints.at(Points(x, rng.random(count)))

    def cost(self, problems: Sequence[Problem], stages: Pass) -> Cost:
        first, count = problems[0], stages.count_for(problems[0])
        seconds = cost.CALLS + cost.sobol_points(first.eta.marginal.name, count, first.d)
        return Cost(seconds, count * (256 + 32 * first.d))


class Given(Plain):
    """The task's one test point, again and again."""

    def place(self, problem: Problem, stages: Pass, streams: Streams) -> TestPoints:
        count, point = stages.count_for(problem), problem.task.test_point
        assert point
        return TestPoints.at(Points(np.tile(point, (count, 1)), np.zeros(count)))


class Weighted(TestPointStage):
    """Importance sampling, which puts the test points where the gap or the excess risk lies.

    Line sampling finds any surface. Where all that matters lies on the axes, it needs no lines,
    and a proposal for each axis does.
    """

    is_weighted = True

    def why_not(self, problem: Problem) -> str | None:
        marginal = problem.eta.marginal
        if not (marginal.density or as_mixture(marginal, problem.d)):
            return "a bounded density on the cube, one of scipy's marginals or a mixture"
        return None

    def key(self, problem: Problem, stages: Pass) -> Design | Proposal:
        """All that the points depend on."""
        eta, d, m, k = problem.eta, problem.d, problem.m, problem.labels_voting
        p, loss = problem.metric_order, problem.task.loss
        if problem.is_regression:  # cells with about the same k share their test points
            return Design(eta, loss, d, m, rough_k(problem), p, at_large_k=False)
        if not stages.neighbors.finds_changes:
            return Design(eta, loss, d, m, k, p, at_large_k=k > LARGE_K or not problem.vote)
        if _needs_lines(eta, d, m, k, p):
            return Design(eta, loss, d, m, k, p, at_large_k=False)
        return proposal.proposal_for(eta, d, m, k, p)

    def place(self, problem: Problem, stages: Pass, streams: Streams) -> TestPoints:
        design, count = self.key(problem, stages), stages.count_for(problem)
        if isinstance(design, Proposal):
            return proposal.draw(design, problem.d, count, streams)
        rng = streams.of("lines", problem.eta.marginal, problem.d)
        candidates = stages.neighbors.candidates(problem)
        tests = line_sampler(design).test_points(rng, count * candidates)
        if not len(tests.weights):  # the later stages need a point, but it counts for nothing
            return (
                PLAIN.place(problem, stages, streams).take(slice(1))._replace(weights=np.zeros(1))
            )
        if candidates == 1:
            return tests
        guesses = stages.neighbors.guess(problem, tests.points.x)
        rows, chances = subsample(guesses * tests.weights, count, rng)
        return tests.take(rows)._replace(weights=tests.weights[rows] / (chances * candidates))

    def cost(self, problems: Sequence[Problem], stages: Pass) -> Cost:
        first, count = problems[0], stages.count_for(problems[0])
        eta, d, memory = first.eta, first.d, 8 * count * (4 * first.d + 12 + 3 * len(problems))
        if isinstance(self.key(first, stages), Proposal):
            return Cost(cost.CALLS + 2 * cost.points(eta.marginal.name, count, d + 2), memory)
        surfaces = len(eta.geometry.surfaces(d) or ())
        each = cost.line_sampling(first.seconds_to_evaluate(1), eta.coordinates_read or d, surfaces)
        seconds = 8 * cost.CALLS + count * stages.neighbors.candidates(first) * each
        return Cost(seconds, 3e7 + memory)

    def design(self, problem: Problem) -> Design | None:
        """Given if line sampling places the test points of the problem's estimate."""
        weighted = problem.plan.weighted
        key = self.key(problem, weighted) if weighted else None
        return key if isinstance(key, Design) else None

    def covers_every_surface(self, problem: Problem) -> bool:
        """Whether the estimate's test points reach every kink and jump at which it can gather."""
        geometry, design = problem.eta.geometry, self.design(problem)
        if design is None:
            return bool(problem.plan.weighted) and geometry.singular_points(problem.d) is not None
        if design.at_large_k and geometry.steepest_slope(problem.d) is not None:
            return True
        return line_sampler(design).finds_every_surface


PLAIN, QUASI_RANDOM, GIVEN, WEIGHTED = Plain(), QuasiRandom(), Given(), Weighted()


def rough_k(problem: Problem) -> int:
    return int(64 ** int(math.log(problem.labels_voting + 0.5, 64)))


@lru_cache(maxsize=4096)
def _needs_lines(eta: Distribution, d: int, m: int, k: int, p: float) -> bool:
    """Whether the gap gathers at surfaces or in tails that a `Proposal` does not reach."""
    if not eta.marginal.density:
        return True
    if eta.geometry.singular_points(d) is not None or eta.geometry.surfaces(d) is None:
        return False
    return k > LARGE_K or neighbor_step(eta.marginal, d, m, k, p) < 0.1


def subsample(sizes: Floats, count: float, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """About `count` rows, likelier where a guess at the term's size is large; and their chances.

    It is systematic sampling, so with Horvitz-Thompson weights any guess leaves it unbiased.
    """
    order = np.argsort(sizes, kind="stable")
    sizes = sizes[order] + 1e-300
    chances = np.minimum(count * (0.4 / len(sizes) + 0.6 * sizes / sizes.sum()), 1)
    kept = np.flatnonzero(np.diff(np.floor(chances.cumsum() + rng.random()), prepend=0))
    return order[kept], chances[kept]
