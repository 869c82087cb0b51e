"""The direct sampler for any marginal and metric: it searches outwards, shell by shell.

Each shell takes the next stretch of ranks, as long as an envelope's mass: the shell itself at the
highest density in it or, where little of that lies in the cube, its bounding box cut to the cube.
"""

import math
from typing import NamedTuple

from nnsim.arrays import Floats, Ints
from nnsim.estimation.neighbors.arrivals import (
    ACCEPTED,
    ARRIVED,
    COORDINATES_PER_CALL,
    LAST_RANK,
    OWN,
    RANK,
    STARTED,
    Job,
    accept,
    begin,
    finish,
    next_arrival,
)
from nnsim.jit import inlined, kernel
from nnsim.model.distributions.marginals import Density
from nnsim.search.heap import distance
from nnsim.stats.variates import exponential, gamma, normal, uniform

# Further positions in `Job.progress`: the present shell.
_SHAPE, _INNER, _OUTER, _LOG_VOLUME, _INNER_SHARE, _LOG_PEAK, _FROM_RANK, _TO_RANK = range(
    OWN, OWN + 8
)
_BALL, _BOX, _EVERYWHERE = range(3)
_FIRST_ARRIVALS = 3.0  # expected in the first shell


class Law(NamedTuple):
    p: float
    dual: float  # the norm that measures a gradient
    log_unit_ball: float
    density: Density
    origin: Floats  # zeros


@inlined
def _is_flat(density: Density) -> bool:
    return density.left == 0 and density.right == 0 and density.curvature == 0


@inlined
def _log_density(below: float, above: float, density: Density) -> float:
    """At the point that is this far from the two faces."""
    x = (below - above) / 2
    total = density.constant - density.curvature * x * x / 2
    if density.left:
        total += density.left * math.log(below)
    if density.right:
        total += density.right * math.log(above)
    return total


@inlined
def _log_peak(below: Floats, above: Floats, radius: float, density: Density) -> float:
    """Of the highest density in the box of this radius."""
    if _is_flat(density):
        return len(below) * density.constant
    total = 0.0
    for t in range(len(below)):
        to_mode = above[t] - (1 - density.mode) if density.mode > 0 else 1 + density.mode - below[t]
        step = min(max(to_mode, -radius), radius)
        total += _log_density(below[t] + step, above[t] - step, density)
    return total


@inlined
def _log_peak_by_slope(job: Job, query: int, radius: float, law: Law) -> float:
    """The log density is concave, so it lies under its tangent. In a tail that is far tighter."""
    below, above, density = job.room_below[query], job.room_above[query], law.density
    total, gradient = 0.0, job.candidate
    for t in range(len(below)):
        total += _log_density(below[t], above[t], density)
        gradient[t] = density.left / below[t] - density.right / above[t]
        gradient[t] -= density.curvature * (below[t] - above[t]) / 2
    return total + radius * distance(gradient, law.origin, law.dual)


@inlined
def _log_box_volume(below: Floats, above: Floats, radius: float) -> float:
    total, sides = 0.0, 1.0
    for t in range(len(below)):
        sides *= min(radius, below[t]) + min(radius, above[t])
        if not 1e-200 < sides < 1e200:
            total, sides = total + math.log(sides), 1.0
    return total + math.log(sides)


@inlined
def _next_shell(job: Job, query: int, law: Law, first: bool) -> None:
    """Of twice the volume, or as much more or less as keeps its arrivals few."""
    below, above, at, m = job.room_below[query], job.room_above[query], job.progress, job.m
    d = len(below)
    if first:
        at[_OUTER] = at[_TO_RANK] = 0.0
        local = math.log(_FIRST_ARRIVALS / m) - _log_peak(below, above, 0.0, law.density)
        base, growth = min(local, law.log_unit_ball + d * math.log(2.0 * d)), 0.0
    else:
        base = at[_LOG_VOLUME]
        growth = math.log(2) + min(max(-math.log(m * at[_TO_RANK]), 0.0), 30.0)
    most = max(3 * at[_TO_RANK], 1.5 * _FIRST_ARRIVALS / m)
    while True:
        outer = math.exp((base + growth - law.log_unit_ball) / d)
        log_peak = _log_peak(below, above, outer, law.density)
        if not _is_flat(law.density):
            by_slope = _log_peak_by_slope(job, query, outer, law)
            log_peak = by_slope if by_slope < log_peak else log_peak  # it is NaN on a face
        log_ball = base if first else base + math.log(math.expm1(growth))
        log_box = _log_box_volume(below, above, outer)
        # The ball's arrivals come in order of distance, which is worth some waste.
        shape = _BOX if log_box < log_ball - 1 else _BALL
        log_mass = log_peak + (log_box if shape == _BOX else log_ball)
        mass = math.exp(log_mass)
        if mass <= most:
            break
        if first:
            base -= log_mass - math.log(_FIRST_ARRIVALS / m)
        else:
            growth /= 2
    at[_INNER], at[_FROM_RANK] = at[_OUTER], at[_TO_RANK]
    at[_OUTER], at[_LOG_VOLUME], at[_LOG_PEAK] = outer, base + growth, log_peak
    at[_INNER_SHARE] = 0.0 if first else math.exp(-growth)
    at[_TO_RANK] += mass
    at[_SHAPE] = shape if at[_TO_RANK] <= LAST_RANK else _EVERYWHERE


@inlined
def _on_sphere(stream: Ints, radius: float, law: Law, offset: Floats) -> None:
    """Coordinates with density ∝ exp(-|z|^p) give a direction that is uniform for the p-norm."""
    d, p = len(offset), law.p
    if d == 1 or p == math.inf:
        for t in range(d):
            offset[t] = uniform(stream) - 0.5 + 2.0**-54  # never 0
    elif p == 2:
        for t in range(d):
            offset[t] = normal(stream)
    elif p == 1:
        for t in range(d):
            offset[t] = math.copysign(exponential(stream), uniform(stream) - 0.5)
    else:
        for t in range(d):
            offset[t] = (2 * uniform(stream) - 1) * math.pow(gamma(stream, 1 + 1 / p), 1 / p)
    factor = radius / distance(offset, law.origin, p)
    for t in range(d):
        offset[t] *= factor


@inlined
def _propose(job: Job, query: int, law: Law) -> None:
    """Place the present arrival in its shell's envelope, and accept it if it is a real point."""
    below, above, stream = job.room_below[query], job.room_above[query], job.streams[query]
    offset, at, d = job.candidate, job.progress, len(job.candidate)
    if at[_SHAPE] == _BALL:
        along = (at[RANK] - at[_FROM_RANK]) / (at[_TO_RANK] - at[_FROM_RANK])
        share = at[_INNER_SHARE] + along * (1 - at[_INNER_SHARE])
        length = at[_OUTER] * (share if d == 1 else math.pow(share, 1 / d))
        _on_sphere(stream, length, law, offset)
        if at[ARRIVED] == 1:
            offset[0] = math.copysign(offset[0], job.first_numbers[query] - 0.5)
        for t in range(d):
            if not -below[t] <= offset[t] <= above[t]:
                return
    else:
        for t in range(d):
            down, up = min(at[_OUTER], below[t]), min(at[_OUTER], above[t])
            offset[t] = (down + up) * uniform(stream) - down
        length = distance(offset, law.origin, law.p)
        if not at[_INNER] < length <= at[_OUTER]:
            return
    if not _is_flat(law.density):
        log_density = 0.0
        for t in range(d):
            log_density += _log_density(below[t] + offset[t], above[t] - offset[t], law.density)
        if exponential(stream) < at[_LOG_PEAK] - log_density:
            return
    accept(job, query, length)


@inlined
def _coordinate(stream: Ints, density: Density) -> float:
    """One coordinate from the marginal itself."""
    left, right, curvature = density.left, density.right, density.curvature
    if left or right:
        a, b = gamma(stream, left + 1), gamma(stream, right + 1)
        return (a - b) / (a + b)
    while curvature > 1:
        x = normal(stream) / math.sqrt(curvature)
        if abs(x) <= 1:
            return x
    while True:
        x = 2 * uniform(stream) - 1
        if curvature == 0 or exponential(stream) > curvature * x * x / 2:
            return x


@inlined
def _draw_beyond(job: Job, query: int, law: Law) -> None:
    """Try for one of the points that lie outside all the shells that were searched."""
    for t in range(len(job.candidate)):
        x = _coordinate(job.streams[query], law.density)
        job.candidate[t] = (1 + x) - job.room_below[query, t]
    length = distance(job.candidate, law.origin, law.p)
    if length > job.progress[_INNER]:
        accept(job, query, length)


@kernel
def advance(job: Job, law: Law, first_query: int) -> int:
    """Work through the queries from this one; return the one to go on with."""
    at, k, budget = job.progress, len(job.slots), COORDINATES_PER_CALL // len(job.candidate)
    for query in range(first_query, len(job.distances)):
        while True:
            budget -= 1
            if budget < 0:
                return query
            first = not at[STARTED]
            if first:
                begin(job, query)
            elif at[_SHAPE] == _EVERYWHERE:
                if at[ACCEPTED] == job.m:
                    break
                _draw_beyond(job, query, law)
                continue
            elif at[RANK] < at[_TO_RANK]:
                _propose(job, query, law)
                if at[ACCEPTED] >= k and at[_SHAPE] == _BALL:
                    break
                next_arrival(job, query)
                continue
            elif at[ACCEPTED] >= k:
                break
            _next_shell(job, query, law, first)
        finish(job, query)
    return len(job.distances)
