"""The neighbour sampler of the direct estimator, with three kinds of variance reduction.

- Importance sampling puts the test points where the gap is (`proposal.py`, `lines.py`).
- Antithetic pairs: each neighbour is averaged with its mirror image in the test point, which
  cancels the noise that is linear in the offset.
- Randomised quasi-Monte Carlo: the first coordinate is stratified, and the first distance comes
  from a shifted golden-ratio lattice (Cranley and Patterson, 1976).

Only changes of eta are computed, so a gap far below the rounding of eta keeps its digits.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from nnsim.arrays import Floats
from nnsim.direct import changes
from nnsim.direct.lines import Aim, line_sampler
from nnsim.direct.proposal import NEGLIGIBLE_POINTS, Proposal, axes, rank_stretch
from nnsim.direct.sampler import Randomness, Sampled, sample_neighbors
from nnsim.distributions.anchored import AnchoredPoints
from nnsim.distributions.distribution import Distribution
from nnsim.search.metrics import Metric
from nnsim.search.neighbors import ConditionalMeans, Neighbors, NeighborSampler
from nnsim.search.sample import Sample

_COORDINATES_AT_ONCE = 1 << 15  # of neighbours: few enough to stay in the processor's cache
FEWEST_AT_ONCE = 32  # test points
_GOLDEN = (math.sqrt(5) - 1) / 2


class CommonRandomNumbers:
    """Of one replicate's test points, under every proposal, so that cells stay paired."""

    def __init__(self, sample: Sample, count: int) -> None:
        self._marginal, self._size, self._streams = (
            sample.marginal,
            (count, sample.d),
            sample.streams,
        )
        self._rng = rng = sample.streams.of("direct", sample.marginal, sample.d, count)
        lattice = rng.random() + _GOLDEN * np.arange(count)
        lattice -= np.floor(lattice)
        self.of_neighbors = Randomness.draw(rng, count)._replace(first_numbers=lattice)
        self._quantiles = [(np.arange(count) + rng.random(count)) / count]

    @cached_property
    def _stratified(self) -> Floats:
        rng = self._streams.of("spread", self._marginal, *self._size)
        return self._marginal.stratified_sample(rng, *self._size)

    @cached_property
    def _plain(self) -> Floats:
        """Beside a coordinate with a proposal, the others matter too little to be stratified."""
        rng = self._streams.of("unfocused", self._marginal, *self._size)
        return self._marginal.sample(rng, *self._size)

    def test_points(self, proposal: Proposal) -> tuple[AnchoredPoints, Floats]:
        """With their importance weights."""
        x = self._plain.copy() if proposal.with_peaks else self._stratified
        points, weights = AnchoredPoints.at(x), np.ones(len(x))
        for number, axis in enumerate(axes(proposal)):
            if number == len(self._quantiles):
                self._quantiles.append(self._rng.permutation(self._quantiles[0]))
            on_axis, factors = axis.place(self._quantiles[number])
            points.anchor[:, number], points.offset[:, number] = on_axis
            weights *= factors
        if proposal.with_peaks and not proposal.marginal.is_uniform:
            # Together these cannot move the gap, and their neighbours take for ever to find.
            remote = weights < NEGLIGIBLE_POINTS / proposal.m
            points.anchor[remote], points.offset[remote] = 0, self._plain[remote]
            weights[remote] = 0
        return points, weights


class ImportanceSampler(NeighborSampler):
    """Draws test points of its own from the proposal, and samples their neighbours directly."""

    def __init__(self, proposal: Proposal, numbers: CommonRandomNumbers) -> None:
        self._proposal, self._numbers = proposal, numbers

    def neighbors(
        self, sample: Sample, ms: Sequence[int], k: int, metric: Metric
    ) -> Iterator[tuple[int, "_AntitheticNeighbors"]]:
        points, weights = self._numbers.test_points(self._proposal)
        at_once = max(_COORDINATES_AT_ONCE // (k * sample.d), FEWEST_AT_ONCE)
        for m in ms:
            for rows in (slice(top, top + at_once) for top in range(0, len(weights), at_once)):
                some = points.take(rows)
                randomness, stretch = self._numbers.of_neighbors.take(rows), self._proposal.stretch
                found = sample_neighbors(some, m, k, metric, sample.marginal, randomness, stretch)
                yield m, _AntitheticNeighbors(some, found, weights[rows])


class _AntitheticNeighbors(Neighbors):
    def __init__(self, test_points: AnchoredPoints, found: Sampled, weights: Floats) -> None:
        self._test_points, self._offsets = test_points, found.offsets
        self.distances, self.importance_weights = found.distances, weights * found.weights

    @property
    def test_points(self) -> Floats:
        return self._test_points.x

    def conditional_means(self, eta: Distribution, sets: int) -> Iterator[ConditionalMeans]:
        read, density = eta.coordinates_read or len(self._offsets), eta.marginal.density
        assert density

        def in_sets(array: Floats) -> Floats:
            """From (coordinate, rank, point) to (coordinate set, rank, point, coordinate)."""
            used = np.ascontiguousarray(array[: sets * read])
            return used.reshape(sets, read, *used.shape[1:]).transpose(0, 2, 3, 1)

        steps = in_sets(self._offsets)
        points = AnchoredPoints(*(in_sets(part.T[:, None]) for part in self._test_points))
        found = eta.mean_change(points, steps, density.sign_bias(points, steps))
        mean, complement = eta.both_probabilities(points)
        yield ConditionalMeans(mean[:, 0], complement[:, 0], found)


class LineNeighborSampler(NeighborSampler):
    """The same for any eta whose surfaces are known, with test points from line sampling."""

    def __init__(self, aim: Aim, count: int) -> None:
        self._aim, self._count = aim, count

    def neighbors(
        self, sample: Sample, ms: Sequence[int], k: int, metric: Metric
    ) -> Iterator[tuple[int, "_AntitheticNeighbors"]]:
        rng, marginal = sample.streams.of("lines", sample.marginal, sample.d), sample.marginal
        tests = line_sampler(self._aim).test_points(rng, self._count)
        randomness = Randomness.draw(rng, len(tests.weights))._replace(
            first_numbers=tests.spare.copy()
        )
        at_once, stretch = (
            max(_COORDINATES_AT_ONCE // (k * sample.d), FEWEST_AT_ONCE),
            rank_stretch(sample.d, k),
        )
        for m in ms:
            for rows in (
                slice(top, top + at_once) for top in range(0, len(tests.weights), at_once)
            ):
                some, weights, _ = tests.take(rows)
                found = sample_neighbors(
                    some, m, k, metric, marginal, randomness.take(rows), stretch
                )
                yield m, _NeighborsOfAnyEta(some, found, weights)


class _NeighborsOfAnyEta(_AntitheticNeighbors):
    def conditional_means(self, eta: Distribution, sets: int) -> Iterator[ConditionalMeans]:
        steps = self._offsets.transpose(1, 2, 0)
        if eta.marginal.density:
            yield changes.on_the_cube(eta, self._test_points, steps)
        else:
            yield changes.anywhere(eta, self._test_points.x, steps)
