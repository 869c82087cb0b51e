"""Eta families that oscillate."""

import math
from dataclasses import dataclass

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.eta import MOST_KINKS, Eta
from nnsim.distributions.marginals import Marginal, Product, Uniform
from nnsim.distributions.quadrature import Nodes, line
from nnsim.parameters import Number
from nnsim.registry import parameter, register

_MOST_CHECKERBOARD_KINKS = 25  # the nodes of the two axes multiply


def _zeros(frequency: float, most: int) -> Floats | None:
    last = int(frequency / math.pi)
    if 2 * last + 1 > most:
        return None
    return np.arange(-last, last + 1, dtype=np.float64) * (math.pi / max(frequency, 1))


def _sine_nodes(marginal: Marginal, frequency: float, dimensions: int) -> Nodes | None:
    """Nodes for |sin(frequency·X)|."""
    if isinstance(marginal, Uniform):  # whole half-waves are all alike, however many there are
        whole, rest = divmod(frequency, math.pi)
        x = line(marginal, [], dimensions)
        phase, share = (x.values + 1) / 2, whole * math.pi / max(frequency, 1)
        values = np.sin(np.concatenate([math.pi * phase, rest * phase]))
        return Nodes(values, np.concatenate([share * x.weights, (1 - share) * x.weights]))
    zeros = _zeros(frequency, MOST_KINKS if dimensions == 1 else _MOST_CHECKERBOARD_KINKS)
    if zeros is None or not isinstance(marginal, Product):
        return None
    x = line(marginal, zeros, dimensions)
    return Nodes(np.abs(np.sin(frequency * x.values)), x.weights)


def _sine_area(t: Floats, frequency: float) -> Floats:
    """E sin(frequency·X)·[X ≤ t] for uniform X, in a form that is stable at frequency 0."""
    half = frequency / 2
    return np.sin(half * (t - 1)) * np.sinc(half * (t + 1) / math.pi) * (t + 1) / 2


@register("eta", "sine")
@dataclass(frozen=True, kw_only=True)
class Sine(Eta):
    """1/2 + amplitude·sin(c·x1 / amplitude)."""

    width = 1
    gap_order = 2

    amplitude: float = parameter(Number(1e-9, 0.5), 0.5)

    def __call__(self, x: Floats) -> Floats:
        return 0.5 + self.amplitude * np.sin(self.c / self.amplitude * x[..., 0])

    def kinks(self) -> Floats | None:
        return _zeros(self.c / self.amplitude, MOST_KINKS)

    def nodes(self, d: int) -> Nodes | None:
        sine = _sine_nodes(self.marginal, self.c / self.amplitude, 1)
        return sine and Nodes(0.5 + self.amplitude * sine.values, sine.weights)

    def primitive(self, corner: Floats) -> Floats:
        return 2 * self.amplitude * _sine_area(corner[..., 0], self.c / self.amplitude)


@register("eta", "checkerboard")
class Checkerboard(Eta):
    """1/2 + sin(2c·x1)·sin(2c·x2)/2, for d of at least 2."""

    width = 2
    gap_order = 2

    def __call__(self, x: Floats) -> Floats:
        return 0.5 + 0.5 * np.sin(2 * self.c * x[..., 0]) * np.sin(2 * self.c * x[..., 1])

    def kinks(self) -> Floats:
        return np.empty(0)  # averaged over a uniform x2, eta is 1/2 at every x1

    def nodes(self, d: int) -> Nodes | None:
        sine = _sine_nodes(self.marginal, 2 * self.c, 2)
        if sine is None:
            return None
        values, weights = (np.outer(array, array).ravel() for array in sine)
        return Nodes(0.5 + 0.5 * values, weights)

    def primitive(self, corner: Floats) -> Floats:
        return _sine_area(corner[..., 0], 2 * self.c) * _sine_area(corner[..., 1], 2 * self.c)
