"""Trying out an eta that a user wrote, before a run."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats
from nnsim.model.distributions.marginals import Marginal
from nnsim.model.distributions.quadrature import Univariate
from nnsim.stats.checks import ROUNDING
from nnsim.stats.streams import fixed

PAIRS = 1024
_BISECTIONS = 24

Function = Callable[[Floats], Floats]  # from (point, coordinate) to (point, column)


class Segments(NamedTuple):
    a: Floats
    b: Floats
    at_a: Floats
    at_b: Floats

    @property
    def lengths(self) -> Floats:
        return np.asarray(np.linalg.norm(self.a - self.b, axis=1))

    @property
    def rises(self) -> Floats:
        return np.asarray(np.abs(self.at_a - self.at_b).max(axis=1))

    @property
    def slopes(self) -> Floats:
        """Without what rounding adds on very short segments."""
        rounding = 4 * np.spacing(np.abs(self.at_a).max(axis=1))
        return np.asarray((self.rises - rounding).clip(0) / self.lengths.clip(1e-300))


def bisections(eta: Function, marginal: Marginal, d: int) -> Iterator[Segments]:
    """Random segments, then their steeper halves, again and again: that finds jumps too."""
    a, b = np.split(marginal.sample(fixed("probe"), 2 * PAIRS, d), 2)
    along_axes = np.arange(PAIRS // 2)  # where random directions see little, in high d
    moved = b[along_axes, along_axes % d]
    b[along_axes] = a[along_axes]
    b[along_axes, along_axes % d] = moved
    return halvings(eta, a, b, _BISECTIONS)


def corners(law: Univariate, d: int) -> Floats:
    """A formula is likeliest to leave its range in a corner, which random points miss."""
    return law.ppf(np.abs(fixed("corners").integers(2, size=(64, d)) - 1e-9))


def halvings(eta: Function, a: Floats, b: Floats, count: int) -> Iterator[Segments]:
    at_a, at_b = eta(a), eta(b)
    for _ in range(count):
        yield Segments(a, b, at_a, at_b)
        middle = (a + b) / 2
        at_middle = eta(middle)
        rises = (np.abs(end - at_middle).max(axis=1, keepdims=True) for end in (at_a, at_b))
        first = np.greater(*rises)
        a, b = np.where(first, a, middle), np.where(first, middle, b)
        at_a, at_b = np.where(first, at_a, at_middle), np.where(first, at_middle, at_b)


def steepest_slope(ever_shorter: Iterable[Segments]) -> float | None:
    """None if it grows without limit on short segments, as at a jump, a pole or a cusp."""
    slopes = [float(one.slopes.max()) for one in ever_shorter]
    return max(slopes) if slopes[-1] <= 2 * max(slopes[:-4]) else None


def lipschitz_fault(
    eta: Function, marginal: Marginal, d: int, constant: float | None, name: str = "eta"
) -> str | None:
    """Two points that contradict the constant, if it finds any. Without one, eta is just called."""
    for segments in bisections(eta, marginal, d):
        if constant is None:
            break
        excess = segments.rises - constant * segments.lengths
        if excess[i := excess.argmax()] > ROUNDING * (1 + constant):
            a, b, at_a, at_b = (show(part[i]) for part in segments)
            return (
                f"is not {constant:g}-Lipschitz: {name}({a}) = {at_a} and {name}({b}) = {at_b}, "
                f"at distance {segments.lengths[i]:.10g}"
            )
    return None


def show_value(value: float) -> str:
    if not np.isnan(value):
        return f"{value:.10g}"
    return "nan. If exp overflows there, write exp(z)/(1 + exp(z)) as 1/(1 + exp(-z))"


def show(point: Floats) -> str:
    shown = ", ".join(f"{value:.10g}" for value in point[:8])
    return f"{shown}, ..." if len(point) > 8 else shown
