"""A wave along the first coordinate, and the product of two."""

import math
from dataclasses import dataclass

import numpy as np

from nnsim.arrays import Floats
from nnsim.model.distributions.anchored import FACES, AnchoredPoints, SingularPoint
from nnsim.model.distributions.distribution import IntegrableDistribution
from nnsim.model.distributions.knowledge import MOST_KINKS
from nnsim.model.distributions.marginals import Marginal
from nnsim.model.distributions.quadrature import Nodes, line
from nnsim.parameters import Number
from nnsim.registry import parameter, register


def _zeros(frequency: float, most: int) -> Floats | None:
    last = int(frequency / math.pi)
    if 2 * last + 1 > most:
        return None
    return np.arange(-last, last + 1, dtype=np.float64) * (math.pi / max(frequency, 1))


def sine_nodes(
    marginal: Marginal, frequency: float, dimensions: int, most_kinks: int
) -> Nodes | None:
    """Nodes for |sin(frequency·X)|."""
    law = marginal.coordinate_law
    if law is None:
        return None
    if marginal.is_uniform:  # whole half-waves are all alike, however many there are
        whole, rest = divmod(frequency, math.pi)
        x = line(law, [], dimensions)
        phase, share = (x.values + 1) / 2, whole * math.pi / max(frequency, 1)
        values = np.sin(np.concatenate([math.pi * phase, rest * phase]))
        return Nodes(values, np.concatenate([share * x.weights, (1 - share) * x.weights]))
    zeros = _zeros(frequency, most_kinks)
    if zeros is None:
        return None
    x = line(law, zeros, dimensions)
    return Nodes(np.abs(np.sin(frequency * x.values)), x.weights)


def sine_area(t: Floats, frequency: float) -> Floats:
    """E sin(frequency·X)·[X ≤ t] for uniform X, in a form that is stable at frequency 0."""
    half = frequency / 2
    return np.sin(half * (t - 1)) * np.sinc(half * (t + 1) / math.pi) * (t + 1) / 2


def sine_change(phase: Floats, turn: Floats, sign_bias: Floats) -> Floats:
    """The mean of sin(phase ± turn) - sin(phase), without subtracting nearly equal numbers."""
    change = -2 * np.sin(phase) * np.sin(turn / 2) ** 2
    odd = np.sin(turn, out=np.zeros(turn.shape), where=sign_bias != 0)  # often most of them are 0
    return np.asarray(change + sign_bias * np.cos(phase) * odd)


@register("eta", "sine")
@dataclass(frozen=True, kw_only=True)
class Sine(IntegrableDistribution):
    """1/2 + amplitude·sin(c·x1 / amplitude)."""

    coordinates_read = 1

    amplitude: float = parameter(Number(1e-9, 0.5), 0.5)

    def conditional_mean(self, x: Floats) -> Floats:
        return 0.5 + self.amplitude * np.sin(self.c / self.amplitude * x[..., 0])

    def largest_change(self, d: int) -> float:
        return 2 * self.amplitude

    def gap_order(self, d: int, labels_needed: int) -> int:
        return 2

    def singular_points(self, d: int) -> tuple[SingularPoint, ...]:
        return FACES

    def mean_change(self, places: AnchoredPoints, step: Floats, sign_bias: Floats) -> Floats:
        frequency = self.c / self.amplitude
        phase, turn = frequency * places.x[..., 0], frequency * step[..., 0]
        return self.amplitude * sine_change(phase, turn, sign_bias[..., 0])

    def kinks(self) -> Floats | None:
        return _zeros(self.c / self.amplitude, MOST_KINKS)

    def nodes(self, d: int) -> Nodes | None:
        sine = sine_nodes(self.marginal, self.c / self.amplitude, 1, MOST_KINKS)
        return sine and Nodes(0.5 + self.amplitude * sine.values, sine.weights)

    def primitive(self, corner: Floats) -> Floats:
        return 2 * self.amplitude * sine_area(corner[..., 0], self.c / self.amplitude)


_MOST_KINKS = 25  # the nodes of the two axes multiply


@register("eta", "checkerboard")
class Checkerboard(IntegrableDistribution):
    """1/2 + sin(2c·x1)·sin(2c·x2)/2, for d of at least 2."""

    coordinates_read = 2

    def conditional_mean(self, x: Floats) -> Floats:
        return 0.5 + 0.5 * np.sin(2 * self.c * x[..., 0]) * np.sin(2 * self.c * x[..., 1])

    def gap_order(self, d: int, labels_needed: int) -> int:
        return 2

    def singular_points(self, d: int) -> tuple[SingularPoint, ...]:
        return FACES

    def mean_change(self, places: AnchoredPoints, step: Floats, sign_bias: Floats) -> Floats:
        phase = 2 * self.c * places.x
        wave, change = np.sin(phase), sine_change(phase, 2 * self.c * step, sign_bias)
        first, second = change[..., 0], change[..., 1]
        return np.asarray((first * wave[..., 1] + wave[..., 0] * second + first * second) / 2)

    def kinks(self) -> Floats:
        return np.empty(0)  # averaged over a uniform x2, eta is 1/2 at every x1

    def nodes(self, d: int) -> Nodes | None:
        sine = sine_nodes(self.marginal, 2 * self.c, 2, _MOST_KINKS)
        if sine is None:
            return None
        values, weights = (np.outer(array, array).ravel() for array in sine)
        return Nodes(0.5 + 0.5 * values, weights)

    def primitive(self, corner: Floats) -> Floats:
        return sine_area(corner[..., 0], 2 * self.c) * sine_area(corner[..., 1], 2 * self.c)
