"""The hypothesis classes, each as its signed masses and a search for the best gain."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nnsim.arrays import Bools, Floats, Ints
from nnsim.erm.learner import HypothesisClass, error_of_zeros
from nnsim.model.distributions.distribution import IntegrableDistribution
from nnsim.parameters import Number
from nnsim.registry import parameter, register


class _OnALine(HypothesisClass[tuple[int, ...]]):
    """Masses are running sums along x1: one up to each cut, and last the total."""

    def mass_count(self, d: int) -> int:
        return 0 if self.size == math.inf else int(self.size) + 1

    def sample_masses(self, x: Floats, signs: Floats) -> Floats:
        return _running_sums(x[:, 0], signs, int(self.size) + 1)

    def true_masses(self, eta: IntegrableDistribution, d: int) -> Floats:
        if self.size == math.inf:  # -1 twice, for the empty interval
            cuts = np.append(-1.0, _turning_points(eta))
        else:
            cuts = _edges(int(self.size) + 1)[1:-1]
        return _mass_up_to(eta, d, 0, np.append(cuts, 1))

    def refusal(self, eta: IntegrableDistribution, d: int) -> str | None:
        reason = super().refusal(eta, d)
        if not reason and self.size == math.inf and eta.kinks() is None:
            return f"{eta} at c = {eta.c:g} crosses 1/2 too often for size: inf; give a size"
        return reason

    def _learn(
        self, eta: IntegrableDistribution, x: Floats, signs: Floats
    ) -> tuple[float, float, Floats]:
        if self.size < math.inf:
            return super()._learn(eta, x, signs)
        (m, d), order = x.shape, np.argsort(x[:, 0])
        ordered, signs = x[order, 0], signs[order]
        # One cut in the middle of each stretch; the first is doubled, for the empty interval.
        ends = np.concatenate([[-1.0], ordered, [1.0]])
        middles = (ends[:-1] + ends[1:]) / 2
        masses = np.cumsum(np.concatenate([[0.0, 0.0], signs, [0.0]]))
        choice = self.best(masses)
        cuts = middles[np.maximum(np.array(choice) - 1, 0)]
        true = self.gain(_mass_up_to(eta, d, 0, np.append(cuts, 1)), tuple(range(len(cuts))))
        # The difference peaks on either side of a data point, or where the truth turns.
        turns = _turning_points(eta)
        places = ordered.searchsorted(turns)
        after = np.cumsum(np.insert(signs, places, 0.0))
        truth = _mass_up_to(eta, d, 0, np.insert(ordered, places, turns))
        sides = np.column_stack([np.append(0.0, after[:-1]), after]) / m - truth[:, None]
        return self.gain(masses, choice), true, sides.ravel()


@register("hypothesis_class", "thresholds")
@dataclass(frozen=True, kw_only=True)
class Thresholds(_OnALine):
    """1[x1 > t], for `size` evenly spaced t, or every t at size: inf."""

    size: float = parameter(Number(1, 10**7, whole=True, infinite=True), 100)

    def count(self, d: int) -> float:
        return self.size

    @property
    def vc_dimension(self) -> int | None:
        return 1 if self.size == math.inf else None

    def best(self, masses: Floats) -> tuple[int, ...]:
        return (int(masses[:-1].argmin()),)

    def gain(self, masses: Floats, hypothesis: tuple[int, ...]) -> float:
        return float(masses[-1] - masses[hypothesis[0]])


@register("hypothesis_class", "intervals")
@dataclass(frozen=True, kw_only=True)
class Intervals(_OnALine):
    """1[s < x1 ≤ t], for s < t among `size` evenly spaced cuts, or anywhere at size: inf."""

    size: float = parameter(Number(2, 10**7, whole=True, infinite=True), 100)

    def count(self, d: int) -> float:
        return self.size if self.size == math.inf else math.comb(int(self.size), 2)

    @property
    def vc_dimension(self) -> int | None:
        return 2 if self.size == math.inf else None

    def best(self, masses: Floats) -> tuple[int, ...]:
        highest_after = np.maximum.accumulate(masses[-2:0:-1])[::-1]
        start = int((highest_after - masses[:-2]).argmax())
        return start, start + 1 + int(masses[start + 1 : -1].argmax())

    def gain(self, masses: Floats, hypothesis: tuple[int, ...]) -> float:
        return float(masses[hypothesis[1]] - masses[hypothesis[0]])


@register("hypothesis_class", "stumps")
@dataclass(frozen=True, kw_only=True)
class Stumps(HypothesisClass[int]):
    """`size` thresholds on each coordinate, with either sign."""

    size: int = parameter(Number(1, 10**7, whole=True), 100)

    def count(self, d: int) -> int:
        return 2 * d * self.size

    def mass_count(self, d: int) -> int:
        return d * (self.size + 1)

    def sample_masses(self, x: Floats, signs: Floats) -> Floats:
        return self._gains([_running_sums(column, signs, self.size + 1) for column in x.T])

    def true_masses(self, eta: IntegrableDistribution, d: int) -> Floats:
        cuts = np.append(_edges(self.size + 1)[1:-1], 1)
        return self._gains([_mass_up_to(eta, d, axis, cuts) for axis in range(d)])

    @staticmethod
    def _gains(running_sums: list[Floats]) -> Floats:
        """By coordinate, then position, then sign."""
        sums = np.array(running_sums)
        return np.stack([sums[:, -1:] - sums[:, :-1], sums[:, :-1]], axis=-1).ravel()

    def best(self, masses: Floats) -> int:
        return int(masses.argmax())

    def gain(self, masses: Floats, hypothesis: int) -> float:
        return float(masses[hypothesis])


@register("hypothesis_class", "histogram")
@dataclass(frozen=True, kw_only=True)
class Histogram(HypothesisClass[Bools]):
    """Any labelling of the size^d equal bins."""

    size: int = parameter(Number(1, 10**7, whole=True), 8)

    def count(self, d: int) -> int:
        return 1 << self.mass_count(d)

    def mass_count(self, d: int) -> int:
        return int(self.size**d)

    def sample_masses(self, x: Floats, signs: Floats) -> Floats:
        flat = np.zeros(len(x), np.int64)
        for column in x.T:
            flat = flat * self.size + _bins(column, self.size)
        return np.asarray(np.bincount(flat, signs, self.mass_count(x.shape[1])), float)

    def true_masses(self, eta: IntegrableDistribution, d: int) -> Floats:
        width, edges = eta.coordinates_read or d, _edges(self.size).clip(-1, 1)
        masses = eta.primitive(np.stack(np.meshgrid(*[edges] * width, indexing="ij"), axis=-1))
        for axis in range(width):
            masses = np.diff(masses, axis=axis)
        alike = self.size ** (d - width)
        return np.asarray(np.repeat(masses.ravel() / alike, alike))

    def best(self, masses: Floats) -> Bools:
        return masses > 0

    def gain(self, masses: Floats, hypothesis: Bools) -> float:
        return float(masses[hypothesis].sum())


@lru_cache(maxsize=16)
def _edges(bins: int) -> Floats:
    return np.concatenate([[-np.inf], -1 + 2 * np.arange(1, bins) / bins, [np.inf]])


def _bins(x: Floats, count: int) -> Ints:
    """A point on an edge goes to the left. Guessing and mending is quicker than bisection."""
    guess, edges = ((x + 1) * (count / 2)).astype(np.int64), _edges(count)
    guess -= x <= edges[guess]
    guess += x > edges[guess + 1]
    return guess


def _running_sums(x: Floats, signs: Floats, bins: int) -> Floats:
    return np.cumsum(np.bincount(_bins(x, bins), signs, bins), dtype=float)


def _turning_points(eta: IntegrableDistribution) -> Floats:
    kinks = eta.kinks()
    assert kinks is not None
    return np.unique(np.append(kinks, [-1, 1]).clip(-1, 1))


def _mass_up_to(eta: IntegrableDistribution, d: int, axis: int, cuts: Floats) -> Floats:
    width = eta.coordinates_read or d
    if axis >= width:
        return (2 * error_of_zeros(eta, d) - 1) * (cuts + 1) / 2
    corners = np.ones((len(cuts), width))
    corners[:, axis] = cuts
    return eta.primitive(corners)
