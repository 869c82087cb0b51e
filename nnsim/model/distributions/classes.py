"""Arithmetic on class probabilities. Only this module tells two classes from more.

A *conditional mean* is the mean of the one-hot label: an array with each class's probability on its
last axis. Two classes need just P(Y = 1) and no such axis, which halves the work.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from nnsim.arrays import Bools, Floats, Labels
from nnsim.errors import KeyFault
from nnsim.parameters import spell
from nnsim.registry import OpenFamily

TIE = 1e-12  # vote shares this close are equal but for rounding


@dataclass(frozen=True)
class Classes:
    """Any number of classes, numbered from 0."""

    count: int

    @property
    def axis(self) -> tuple[int, ...]:
        """The shape of one point's conditional mean."""
        return (self.count,)

    def probabilities(self, mean: Floats, total: float = 1.0) -> Floats:
        """With a last axis for the classes. Those of a change in the mean have a `total` of 0."""
        return mean

    def from_probabilities(self, probabilities: Floats) -> Floats:
        return probabilities

    def draw(self, mean: Floats, uniforms: Floats) -> Labels:
        """Labels by inversion, so that the same uniform numbers serve every distribution."""
        return np.asarray((uniforms[:, None] >= mean[:, :-1].cumsum(axis=1)).sum(axis=1))

    def one_hot(self, labels: Labels) -> Floats:
        return np.asarray(labels[..., None] == np.arange(self.count), float)

    def bayes_risk(self, mean: Floats) -> Floats:
        return np.asarray(1 - mean.max(axis=-1))

    def margin(self, mean: Floats) -> Floats:
        """The most by which the choice of a class can change the risk."""
        return np.asarray(np.ptp(mean, axis=-1))

    def risk(self, mean: Floats, predicted: Floats) -> Floats:
        """P(a mistake), where `predicted` is the mean of an independent one-hot prediction."""
        return 1 + self.risk_change(mean, predicted)

    def risk_change(self, mean: Floats, change: Floats) -> Floats:
        """What a change in `predicted` adds to that."""
        return np.asarray(-np.einsum("...j,...j", mean, change))

    def vote_totals(self, labels: Labels, weights: Floats) -> Floats:
        """Each class's weight, from the labels by (query, rank) and weights of that shape."""
        slots = labels + self.count * np.arange(len(labels))[:, None]
        totals = np.bincount(slots.ravel(), weights.ravel(), self.count * len(labels))
        return np.asarray(totals, float).reshape(-1, self.count)


class _TwoClasses(Classes):
    axis = ()

    def probabilities(self, mean: Floats, total: float = 1.0) -> Floats:
        return np.stack([total - mean, mean], axis=-1)

    def from_probabilities(self, probabilities: Floats) -> Floats:
        return probabilities[..., -1]

    def draw(self, mean: Floats, uniforms: Floats) -> Labels:
        return uniforms < mean

    def one_hot(self, labels: Labels) -> Floats:
        return labels.astype(float)

    def bayes_risk(self, mean: Floats) -> Floats:
        return np.minimum(mean, 1 - mean)

    def margin(self, mean: Floats) -> Floats:
        return np.abs(1 - 2 * mean)

    def risk(self, mean: Floats, predicted: Floats) -> Floats:
        return mean * (1 - predicted) + (1 - mean) * predicted

    def risk_change(self, mean: Floats, change: Floats) -> Floats:
        return change * (1 - 2 * mean)

    def vote_totals(self, labels: Labels, weights: Floats) -> Floats:
        return np.asarray(np.einsum("qk,qk->q", labels, weights))


TWO_CLASSES = _TwoClasses(2)


def classes(count: int) -> Classes:
    return TWO_CLASSES if count == 2 else Classes(count)


def _leaders(scores: Floats) -> Bools:
    """With the classes on a first axis, since numpy reduces a short last axis slowly."""
    by_class = np.moveaxis(scores, -1, 0)
    return np.asarray(by_class >= reduce(np.maximum, by_class) - TIE)


def wins(scores: Floats) -> Floats:
    """Each class's chance of winning a vote with these scores, which are on a last axis."""
    leads = _leaders(scores)
    return np.asarray(np.moveaxis(leads / sum(leads), 0, -1))


def winners(scores: Floats, rng: np.random.Generator) -> Labels:
    """The class that does win. Ties are settled at random."""
    leads = _leaders(scores)
    if len(leads) > 2:
        return np.asarray((np.moveaxis(leads, 0, -1) + rng.random(scores.shape)).argmax(axis=-1))
    if not (leads[0] & leads[1]).any():
        return np.asarray(leads[1])
    return np.asarray(leads[1] & (~leads[0] | (rng.random(leads[1].shape) < 0.5)))


@dataclass(frozen=True, kw_only=True)
class ByClass(OpenFamily):
    """A config's mapping from classes to numbers. Its parameters are named by the class."""

    registered_as = "by class"

    def values(self, key: str, count: int, default: float) -> tuple[float, ...]:
        """For each of so many classes. `key` is the config's, for the message."""
        if (last := max(map(int, self.parameters))) >= count:
            raise KeyFault(key, f"names class {last}, but the classes are 0 to {count - 1}")
        return tuple(float(self.parameters.get(str(j), default)) for j in range(count))

    def __str__(self) -> str:
        return f"{{{', '.join(f'{j}: {spell(value)}' for j, value in self.arguments)}}}"
