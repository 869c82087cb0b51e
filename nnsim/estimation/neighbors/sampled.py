"""Sampled neighbours: each test point has a training set of its own, of which few are drawn."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnsim import cost
from nnsim.cost import Cost
from nnsim.estimation.neighbors import antithetic
from nnsim.estimation.neighbors.drawn import ks_by_size
from nnsim.estimation.neighbors.found import ConditionalMeans, Neighbors, for_each_k
from nnsim.estimation.neighbors.sampler import (
    Offsets,
    Randomness,
    sample_by_source,
    sample_neighbors,
    sampling_seconds,
    why_not_sampled,
)
from nnsim.estimation.problem import Problem
from nnsim.estimation.stages import Found, NeighborStage, Pass, TestPoints
from nnsim.estimation.test_points.kinds import WEIGHTED
from nnsim.estimation.test_points.proposal import Proposal, rank_stretch
from nnsim.model.distributions.anchored import AnchoredPoints
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.rules.rule import NeighborRule
from nnsim.model.sample import Sample
from nnsim.model.source import PooledMarginal
from nnsim.search.points import Points
from nnsim.search.search import Nearest

_COORDINATES_AT_ONCE = 1 << 15  # of neighbours: few enough to stay in the processor's cache
_FEWEST_AT_ONCE = 32  # test points
FIRST_PARTS = 16  # that stand for very many, before any refinement


class SampledNeighbors(Neighbors):
    """They are known as offsets, which keep their digits however small they are."""

    def __init__(
        self, sample: Sample, queries: AnchoredPoints, found: Offsets, rng: np.random.Generator
    ) -> None:
        super().__init__(sample, queries.x)
        self.queries, self._found, self._rng = queries, found, rng
        self.distances, self.nearest = found.distances, found.distances.min(axis=1)

    @cached_property
    def search(self) -> Nearest:  # type: ignore[override]
        """Points are listed rank by rank, so that a smaller k gets the first of the same labels."""
        d, k, count = self._found.offsets.shape
        places = np.add(self.x, self._found.offsets.transpose(1, 2, 0), order="C").reshape(-1, d)
        if self.sample.marginal.density:  # rounding may carry a point just past a face
            places.clip(-1, 1, out=places)
        uniforms, rows = self._rng.random(k * count), np.arange(k * count).reshape(k, -1).T.copy()
        labels, sources = (
            None if a is None else a.T.ravel() for a in (self._found.labels, self._found.sources)
        )
        return Nearest(Points(places, uniforms, labels, sources), rows, self.distances)


class _AntitheticNeighbors(SampledNeighbors):
    is_on_lines = False

    def conditional_means(self, eta: Distribution, sets: int) -> Iterator[ConditionalMeans]:
        offsets = self._found.offsets
        if self.is_on_lines and eta.marginal.density:
            yield antithetic.by_stretching(eta, self.queries, offsets.transpose(1, 2, 0))
        else:
            yield antithetic.in_coordinate_sets(eta, self.queries, offsets, sets)


class Sampled(NeighborStage):
    def why_not(self, problem: Problem) -> str | None:
        if not isinstance(problem.rule, NeighborRule):
            return f"a rule that weighs neighbours, and {problem.rule.name} needs every point"
        if problem.scales:
            return "points with no transform"
        if problem.parts.number > 1 and problem.marginal.fixed_size:
            return "parts that are independent, which those of a set with fixed sizes are not"
        return why_not_sampled(problem.marginal)

    def _is_one_batch(self, problem: Problem, stages: Pass) -> bool:
        """Such a batch can serve every m and k of a group."""
        return problem.parts.number == 1 and (
            problem.is_regression or not stages.points.is_weighted
        )

    def key(self, problem: Problem, stages: Pass) -> Hashable:
        rule, marginal = problem.neighbor_rule, problem.marginal
        if not self._is_one_batch(problem, stages):
            return marginal, rule.metric, rule.k, rule.quotas, problem.m, problem.parts.number
        # A tree gives a smaller k other neighbours, so one search cannot serve several.
        is_nested = marginal.density and not problem.is_sampled_by_tree
        return marginal, rule.metric, None if is_nested else rule.k, rule.quotas

    def find(
        self, problems: Sequence[Problem], stages: Pass, tests: TestPoints, sample: Sample
    ) -> Iterator[tuple[int, Found]]:
        first, metric = problems[0], problems[0].neighbor_rule.metric
        purpose = "skip", sample.marginal, sample.d, metric, stages.points
        if not self._is_one_batch(first, stages):
            rng = sample.streams.of(*purpose)
            for found in in_batches(first, tests.points, first.parts.number, sample, rng):
                yield from ((position, found) for position in range(len(problems)))
            return
        k = max(one.neighbor_rule.k for one in problems)
        for m, ks in ks_by_size(problems).items():
            rng = sample.streams.of(*purpose)
            randomness = Randomness.draw(rng, len(tests.weights))
            offsets = _sampled(first, tests.points, m, k, randomness)
            found = SampledNeighbors(sample, tests.points, offsets, rng)
            yield from for_each_k(found, ks, len(tests.weights))

    def parts_sampled(self, problem: Problem) -> float:
        return problem.parts.number

    def cost(self, problems: Sequence[Problem], stages: Pass) -> Cost:
        first, count = problems[0], stages.count_for(problems[0])
        d, k = first.d, max(one.neighbor_rule.k for one in problems)
        sizes = {one.part_size for one in problems}
        seconds = count * sum(_seconds_of_a_query(first, m, k) for m in sizes)
        if stages.points.is_weighted and first.marginal.density and not first.marginal.is_uniform:
            design = WEIGHTED.key(first, stages)
            seconds *= (
                1 if isinstance(design, Proposal) and not design.with_peaks else cost.IN_TAILS
            )
        at_once = count if self._is_one_batch(first, stages) else _FEWEST_AT_ONCE
        classes = max(one.eta.class_count for one in problems)
        memory = cost.neighbor_memory(at_once, k, d + classes, at_once * k)
        return Cost(seconds * self.parts_sampled(first) + cost.CALLS * len(sizes), memory)


def _sampled(
    problem: Problem, queries: AnchoredPoints, m: int, k: int, randomness: Randomness
) -> Offsets:
    rule, marginal = problem.neighbor_rule, problem.marginal
    if rule.quotas:
        assert isinstance(marginal, PooledMarginal)
        return sample_by_source(queries, rule.quotas, rule.metric, marginal, randomness)
    return sample_neighbors(queries, m, k, rule.metric, marginal, randomness)


def _seconds_of_a_query(problem: Problem, m: int, k: int) -> float:
    sources, quotas = problem.task.sources, problem.rule.quotas
    sizes = [source.m for source in sources] if len(sources) > 1 else [m]
    seconds = 0.0
    for source, size, quota in zip(sources, sizes, quotas or [k] * len(sizes), strict=True):
        marginal = source.population.marginal
        if not (problem.task.has_no_shift or problem.eta.marginal.on_cube(problem.d)):
            marginal = marginal.as_scipy()
        if count := min(quota, size):
            seconds += sampling_seconds(size, problem.d, count, problem.metric_order, marginal)
    return seconds


def in_batches(
    problem: Problem, points: AnchoredPoints, parts: int, sample: Sample, rng: np.random.Generator
) -> Iterator[SampledNeighbors]:
    """The neighbours of these points in so many parts, a few points and parts at a time."""
    rule, count = problem.neighbor_rule, len(points.offset)
    at_once = max(4 * _COORDINATES_AT_ONCE // (rule.k * problem.d), 1)
    for top in range(0, count, at_once):
        rows = slice(top, min(top + at_once, count))
        step = max(at_once // (rows.stop - top), 1)
        for done in range(0, parts, step):
            stacked = min(step, parts - done)
            queries = points.take(np.tile(np.arange(count)[rows], stacked))
            randomness = Randomness.draw(rng, len(queries.offset))
            offsets = _sampled(problem, queries, problem.part_size, rule.k, randomness)
            found = SampledNeighbors(sample, queries, offsets, rng)
            found.rows, found.part_count = rows, stacked
            found.is_last = rows.stop == count and done + stacked == parts
            yield found


@dataclass(frozen=True)
class Antithetic(Sampled):
    """Each neighbour is averaged with its mirror image, and only changes of eta are computed.

    The first distance comes from the test points' evenly spread numbers, and in low d far
    neighbours are made more common. So a gap far below the rounding of eta keeps its digits.
    """

    finds_changes = True

    def why_not(self, problem: Problem) -> str | None:
        if problem.marginal.fixed_size:
            return "independent training points"
        return super().why_not(problem)

    def find(
        self, problems: Sequence[Problem], stages: Pass, tests: TestPoints, sample: Sample
    ) -> Iterator[tuple[int, Found]]:
        first, rule, count = problems[0], problems[0].neighbor_rule, len(tests.weights)
        design, rng = WEIGHTED.key(first, stages), sample.streams.of("direct", sample.marginal)
        stretch = design.stretch if isinstance(design, Proposal) else rank_stretch(first.d, rule.k)
        randomness = Randomness.draw(rng, count)._replace(first_numbers=tests.spare.copy())
        at_once = max(_COORDINATES_AT_ONCE // (rule.k * first.d), _FEWEST_AT_ONCE)
        for top in range(0, count, at_once):
            rows = slice(top, min(top + at_once, count))
            queries, own = tests.points.take(rows), randomness.take(rows)
            offsets = sample_neighbors(
                queries, first.m, rule.k, rule.metric, sample.marginal, own, stretch
            )
            found = _AntitheticNeighbors(sample, queries, offsets, rng)
            found.rows, found.is_last = rows, rows.stop == count
            found.importance_weights, found.nearest = offsets.weights, None
            found.is_on_lines = not isinstance(design, Proposal)
            yield from ((position, found) for position in range(len(problems)))


class PartsOnDemand(Found):
    def __init__(self, sample: Sample, points: AnchoredPoints) -> None:
        self.sample, self.points = sample, points


class FewOfManyParts(Sampled):
    """The third stage asks for as many parts as each test point needs."""

    def why_not(self, problem: Problem) -> str | None:
        if not (problem.parts.vote and problem.parts.number > 3 * FIRST_PARTS):
            return f"over {3 * FIRST_PARTS} parts that vote"
        return super().why_not(problem) if problem.eta.class_count == 2 else "two classes"

    def find(
        self, problems: Sequence[Problem], stages: Pass, tests: TestPoints, sample: Sample
    ) -> Iterator[tuple[int, Found]]:
        return ((i, PartsOnDemand(sample, tests.points)) for i in range(len(problems)))

    def parts_sampled(self, problem: Problem) -> float:
        return 2.5 * FIRST_PARTS


SAMPLED, ANTITHETIC, FEW_OF_MANY_PARTS = Sampled(), Antithetic(), FewOfManyParts()


def neighbor_count(problem: Problem, stages: Pass) -> float:
    """For the cost model: of the neighbours whose labels a pass averages out."""
    neighbors, parts = stages.neighbors, float(problem.parts.number)
    if isinstance(neighbors, Sampled):
        parts = neighbors.parts_sampled(problem)
    k = problem.rule.neighbor_count or 0
    if neighbors.draws_sets and not neighbors.shares_training_set:
        k = problem.neighbor_rule.k
    return stages.count_for(problem) * parts * k


def point_count(problem: Problem, stages: Pass) -> float:
    """The same for the distinct training points among them."""
    return min(neighbor_count(problem, stages), problem.m * stages.sets_for(problem))
