"""What the two direct samplers share: training points as arrivals, and the k best so far.

Give each of the m training points a uniform *rank*, such that a low rank means a point near the
query. The lowest ranks can be drawn in order, so only the first few points are ever made. A rank
only proposes a place, and a proposal may be turned down. The points that were turned down, or never
reached, lie beyond what has been searched; they are drawn only if that is not far enough.

Everything is an offset from the query, since at m = 10^18 a neighbour is closer than the spacing
of floats.
"""

import math
from typing import NamedTuple

from nnsim.arrays import Floats, Ints
from nnsim.jit import inlined
from nnsim.search.heap import replace_worst, sort_heap
from nnsim.stats.variates import exponential

# Past this rank it is quicker to draw all the remaining points.
LAST_RANK = 0.5
# A kernel returns after about this many coordinates, so that a signal is soon acted on.
COORDINATES_PER_CALL = 1 << 22

# Positions in `Job.progress`, from which a kernel goes on in the middle of a query.
STARTED, CLOCK, RANK, ARRIVED, ACCEPTED, OWN = range(6)


class Job(NamedTuple):
    room_below: Floats  # (query, coordinate): how far the cube reaches
    room_above: Floats
    first_numbers: Floats  # uniform: one bit gives the first arrival's side, the rest its rank
    streams: Ints  # (query, word)
    m: int
    stretch: float  # of the waits for the first k arrivals
    weights: Floats  # each query's importance weight
    offsets: Floats  # the result, as (coordinate, rank, query)
    distances: Floats  # and as (query, rank); a heap until its query is done
    slots: Ints  # for each entry of that heap, its row of `kept`
    kept: Floats  # (slot, coordinate)
    candidate: Floats
    progress: Floats


@inlined
def _stretched(job: Job, query: int, wait: float) -> float:
    if job.stretch != 1:
        job.weights[query] *= job.stretch * math.exp(wait * (1 - job.stretch))
    return wait * job.stretch


@inlined
def begin(job: Job, query: int) -> None:
    for slot in range(len(job.slots)):
        job.distances[query, slot], job.slots[slot] = math.inf, slot
    job.progress[STARTED], job.progress[ARRIVED], job.progress[ACCEPTED] = 1, 1, 0
    doubled = 2 * job.first_numbers[query]
    job.weights[query] = 1.0
    job.progress[CLOCK] = _stretched(job, query, -math.log1p(math.floor(doubled) - doubled)) / job.m
    job.progress[RANK] = -math.expm1(-job.progress[CLOCK])


@inlined
def next_arrival(job: Job, query: int) -> None:
    """The next order statistic of m uniform ranks, by exponential spacings (Rényi, 1953)."""
    left = job.m - job.progress[ARRIVED]
    wait = exponential(job.streams[query])
    if job.progress[ARRIVED] < len(job.slots):
        wait = _stretched(job, query, wait)
    job.progress[CLOCK] += wait / left if left else math.inf
    job.progress[RANK] = -math.expm1(-job.progress[CLOCK])
    job.progress[ARRIVED] += 1


@inlined
def accept(job: Job, query: int, length: float) -> None:
    """The candidate is a training point, at this distance."""
    job.progress[ACCEPTED] += 1
    if length < job.distances[query, 0]:
        slot = job.slots[0]
        for t in range(len(job.candidate)):
            job.kept[slot, t] = job.candidate[t]
        replace_worst(job.distances[query], job.slots, len(job.slots), length, slot)


@inlined
def finish(job: Job, query: int) -> None:
    sort_heap(job.distances[query], job.slots)
    for rank in range(len(job.slots)):
        for t in range(len(job.candidate)):
            job.offsets[t, rank, query] = job.kept[job.slots[rank], t]
    job.progress[STARTED] = 0
