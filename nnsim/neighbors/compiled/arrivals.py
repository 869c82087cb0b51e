"""The skip engine's kernel: the k nearest of m points, in about k·log m steps.

Training points arrive one by one, and only one inside the ball of the k-th best so far matters.
An envelope covers that ball with probability q, so the wait for the next arrival inside it is
geometric, and the arrivals in between need not be drawn. Everything is an offset from the test
point, because at m = 10^18 the neighbour is closer than the spacing of floats.
"""

import math
from typing import Any

import numpy as np

from nnsim.arrays import Floats, Ints
from nnsim.distributions.marginals import Density
from nnsim.jit import inlined, kernel
from nnsim.neighbors.compiled.distance import distance
from nnsim.neighbors.compiled.heap import replace_worst
from nnsim.neighbors.compiled.variates import exponential, gamma, normals, uniform
from nnsim.neighbors.metrics import log_ball_volume

_NEVER = 2**62  # past any m
_COORDINATES_PER_CALL = 1 << 21
_PLAIN, _BOX, _BALL = range(3)


class Arrivals:
    def __init__(self, x: Floats, k: int, p: float, density: Density, seeds: Ints) -> None:
        n, d = x.shape
        self.offsets = np.zeros((n, k, d))
        self.distances = np.full((n, k), np.inf)  # a heap of the slots of `offsets`
        self._slots = slots = np.tile(np.arange(k), (n, 1))
        upcoming = np.ones(n, np.int64)  # the number of the next arrival that may matter
        self._state = (x, self.offsets, self.distances, slots, upcoming, seeds)
        self._law = (p, log_ball_volume(d, p), tuple(density))
        self._scratch = np.zeros((2, d))

    def advance(self, m: int) -> None:
        """Let the first m points arrive. Stopping at a smaller m first changes nothing."""
        point = 0
        while point < len(self.offsets):
            point = _advance(self._state, self._law, m, point, self._scratch)

    def nearest_first(self) -> tuple[Ints, Floats]:
        order = self.distances.argsort(axis=1)
        slots = np.take_along_axis(self._slots, order, 1)
        return slots, np.take_along_axis(self.distances, order, 1)


@inlined
def _is_flat(density: Any) -> bool:
    return bool(density[0] == 0 and density[1] == 0 and density[2] == 0)


@inlined
def _log_density(x: float, density: Any) -> float:
    left, right, curvature, constant, _ = density
    total: float = constant - curvature * x * x / 2
    if left:
        total += left * math.log1p(x)
    if right:
        total += right * math.log1p(-x)
    return total


@inlined
def _coordinate(stream: Ints, density: Any) -> float:
    """One coordinate from the marginal itself."""
    left, right, curvature, _, _ = density
    if left or right:
        a, b = gamma(stream, left + 1), gamma(stream, right + 1)
        return (a - b) / (a + b)
    while curvature > 1:
        x = normals(stream)[0] / math.sqrt(curvature)
        if abs(x) <= 1:
            return x
    while True:
        x = 2 * uniform(stream) - 1
        if curvature == 0 or exponential(stream) > curvature * x * x / 2:
            return x


@inlined
def _envelope(x: Floats, radius: float, law: Any) -> tuple[int, float, float]:
    """Its shape, its probability, and the log of the highest density in it."""
    _, log_unit_ball, density = law
    if radius == math.inf:
        return _PLAIN, 1.0, 0.0
    d = len(x)
    log_peak = d * density[3]
    if not _is_flat(density):
        log_peak = 0.0
        for t in range(d):
            log_peak += _log_density(min(max(density[4], x[t] - radius), x[t] + radius), density)
    shape, log_volume = _BALL, log_unit_ball + d * math.log(radius)
    log_box, sides = 0.0, 1.0
    for t in range(d):
        sides *= min(radius, 1 - x[t]) + min(radius, 1 + x[t])
        if not 1e-200 < sides < 1e200:
            log_box, sides = log_box + math.log(sides), 1.0
    log_box += math.log(sides)
    if log_box <= log_volume + 1e-9:  # on a tie the box is quicker to draw from
        shape, log_volume = _BOX, log_box
    if log_volume + log_peak >= 0:
        return _PLAIN, 1.0, 0.0
    return shape, math.exp(log_volume + log_peak), log_peak


@inlined
def _in_ball(stream: Ints, radius: float, p: float, offset: Floats, origin: Floats) -> None:
    """Coordinates with density ∝ exp(-|z|^p) give a direction that is uniform for the p-norm."""
    d = len(offset)
    if p == 2:
        for t in range(0, d, 2):
            offset[t], offset[min(t + 1, d - 1)] = normals(stream)
    else:
        for t in range(d):
            offset[t] = (2 * uniform(stream) - 1) * math.pow(gamma(stream, 1 + 1 / p), 1 / p)
    stretch = radius * math.pow(uniform(stream), 1 / d) / distance(offset, origin, p)
    for t in range(d):
        offset[t] *= stretch


@inlined
def _propose(
    stream: Ints, x: Floats, radius: float, shape: int, log_peak: float, law: Any, scratch: Floats
) -> bool:
    """Draw an offset in the envelope, and say whether it is a point of the marginal."""
    p, _, density = law
    offset, d = scratch[0], len(x)
    if shape == _PLAIN:
        for t in range(d):
            offset[t] = _coordinate(stream, density) - x[t]
        return True
    if shape == _BOX:
        for t in range(d):
            down, up = min(radius, 1 + x[t]), min(radius, 1 - x[t])
            offset[t] = (down + up) * uniform(stream) - down
    else:
        _in_ball(stream, radius, p, offset, scratch[1])
        for t in range(d):
            if not -1 - x[t] <= offset[t] <= 1 - x[t]:
                return False
    if _is_flat(density):
        return True
    log_density = 0.0
    for t in range(d):
        log_density += _log_density(x[t] + offset[t], density)
    return exponential(stream) >= log_peak - log_density


@kernel
def _advance(state: Any, law: Any, m: int, first: int, scratch: Floats) -> int:
    """Work through the test points from `first`; return the one to go on with."""
    points, offsets, distances, slots, upcoming, streams = state
    d, k = points.shape[1], distances.shape[1]
    budget = _COORDINATES_PER_CALL // d + 1
    for i in range(first, len(points)):
        if upcoming[i] > m:
            continue
        x, heap, stream = points[i], distances[i], streams[i]
        shape, q, log_peak = _envelope(x, heap[0], law)
        while upcoming[i] <= m:
            budget -= 1
            if budget < 0:
                return i
            if _propose(stream, x, heap[0], shape, log_peak, law, scratch):
                length = distance(scratch[0], scratch[1], law[0])
                if length < heap[0]:
                    slot = slots[i, 0]
                    for t in range(d):
                        offsets[i, slot, t] = scratch[0, t]
                    replace_worst(heap, slots[i], k, length, slot)
                    shape, q, log_peak = _envelope(x, heap[0], law)
            wait = 0.0 if shape == _PLAIN else exponential(stream) / -math.log1p(-q)
            # Compared as a float first: the wait can exceed any integer.
            upcoming[i] += 1 + int(wait) if wait < _NEVER else _NEVER
    return len(points)
