"""Exponential tilting: the direct sampler for high d, a uniform marginal and Euclidean distance.

There almost none of a ball lies in the cube, so shells would propose in vain. Instead give each
training point the *level* r² - E/θ, where r is its distance and E is exponential. Points with a
level near ℓ have a density ∝ exp(-θr²) wherever r² ≥ ℓ, which is a product of truncated normals.
They arrive by rising level, and none can be nearer than its level says. Any θ > 0 is exact.
"""

import math

from nnsim.arrays import Floats, Ints
from nnsim.estimation.neighbors.arrivals import (
    ACCEPTED,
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
from nnsim.stats.variates import exponential, normal, uniform

_LOG_MASS = OWN  # a further position in `Job.progress`
_NEARLY_FLAT = 0.2  # below this θ, most normal variates would miss the cube


@inlined
def _log_mass(below: Floats, above: Floats, theta: float) -> float:
    """log E exp(-θr²), for a uniform point."""
    root = math.sqrt(theta)
    unit = math.sqrt(math.pi / theta) / 4
    total, product = 0.0, 1.0
    for t in range(len(below)):
        product *= unit * (math.erf(root * below[t]) + math.erf(root * above[t]))
        if product < 1e-200:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@inlined
def _tilted_offset(
    stream: Ints, below: Floats, above: Floats, theta: float, offset: Floats
) -> float:
    """Fill in the offset, and return its squared length."""
    t, d, square, sd = 0, len(offset), 0.0, math.sqrt(0.5 / theta)
    while t < d:
        if theta < _NEARLY_FLAT:
            step = 2 * uniform(stream) - below[t]
            coin, exponent = uniform(stream), theta * step * step
            inside = coin < 1 - exponent or coin < math.exp(-exponent)
        else:
            step = sd * normal(stream)
            inside = (-below[t] <= step) & (step <= above[t])
        # Without a branch, which the processor would often guess wrong.
        offset[t], square, t = step, square + inside * step * step, t + inside
    return square


@inlined
def _draw_beyond(job: Job, query: int, theta: float, level: float) -> None:
    """Try for one of the points whose level is above this one."""
    stream, square = job.streams[query], 0.0
    for t in range(len(job.candidate)):
        job.candidate[t] = step = 2 * uniform(stream) - job.room_below[query, t]
        square += step * step
    if square - exponential(stream) / theta > level:
        accept(job, query, math.sqrt(square))


@kernel
def advance(job: Job, theta: float, first_query: int) -> int:
    """Work through the queries from this one; return the one to go on with."""
    at, budget = job.progress, COORDINATES_PER_CALL // len(job.candidate)
    for query in range(first_query, len(job.distances)):
        below, above = job.room_below[query], job.room_above[query]
        if not at[STARTED]:
            begin(job, query)
            at[_LOG_MASS] = _log_mass(below, above, theta)
        while at[ACCEPTED] < job.m:
            level = (math.log(min(at[RANK], LAST_RANK)) - at[_LOG_MASS]) / theta
            if level > job.distances[query, 0] ** 2:
                break
            budget -= 1
            if budget < 0:
                return query
            if at[RANK] > LAST_RANK:
                _draw_beyond(job, query, theta, level)
                continue
            square = _tilted_offset(job.streams[query], below, above, theta, job.candidate)
            if level <= square:
                accept(job, query, math.sqrt(square))
            next_arrival(job, query)
        finish(job, query)
    return len(job.distances)
