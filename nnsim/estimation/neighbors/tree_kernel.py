"""Search a k-d tree (Friedman, Bentley and Finkel, 1977) whose nodes are drawn as they are visited.

A node is a box of quantile levels with a known count of points. It splits at its median point,
whose level is a Beta variate, and given that the points of either half are uniform again. Only the
boxes that could hold a neighbour are ever split, so the cost grows as log m.

Levels are offsets from the query's own, and each axis is mirrored so that the query's is in the
lower half. They then keep their digits in tiny boxes and in far tails.
"""

import math
from typing import NamedTuple

from nnsim.arrays import Floats, Ints
from nnsim.jit import inlined, kernel
from nnsim.search.heap import distance, replace_worst, sort_heap
from nnsim.stats.variates import gamma, uniform

BUCKET, BUCKETS = 1 / 32, 1400  # the index of a quantile table: its step in depth, and its length
_LEAF = 5
_LINEAR = 1e-5  # over this share of a piece of its table, a quantile is linear
_NODES_PER_CALL, MOST_NODES = 1 << 18, 1 << 26
_LOW, _HIGH, _LOW_OFFSET, _HIGH_OFFSET, _SPREAD = range(5)  # the rows of a box


class Laws(NamedTuple):
    """Each component's independent coordinates, by (component, axis)."""

    pieces: Floats  # of all the quantile tables: a cubic's coefficients, its start and its width
    buckets: Ints  # (law, tail, bucket): the piece in which the bucket starts
    table: Ints
    scales: Floats
    rotations: Floats  # (component, coordinate, axis)
    is_rotated: Ints


class Queries(NamedTuple):
    """By (query, component, axis)."""

    levels: Floats  # of the nearer tail
    is_upper: Ints
    standardised: Floats
    counts: Ints  # (query, component)
    order: Ints  # (query, position): the likeliest component first
    streams: Ints


class Work(NamedTuple):
    p: float
    dual: float
    offsets: Floats  # the result, as (coordinate, rank, query)
    distances: Floats  # and as (query, rank); a heap until its query is done
    components: Ints  # (query, rank)
    slots: Ints
    kept: Floats  # (slot, coordinate and then component)
    boxes: Floats  # the stack, as (depth, row, axis)
    nodes: Ints  # (depth, count and the axis of its median point, or -1)
    axes: Floats  # (axis; the query's level, tail, quantile, slope, table, scale and linear range)
    vectors: Floats  # three of scratch space; the last stays 0


@inlined
def _tail_quantile(laws: Laws, law: int, tail: int, level: float) -> tuple[float, float, float]:
    """And its derivative, and the width of its piece."""
    depth = max(-math.log(2 * max(level, 1e-300)), 0.0)
    bucket = min(int(depth / BUCKET), BUCKETS - 2)
    first, last = laws.buckets[law, tail, bucket], laws.buckets[law, tail, bucket + 1]
    while first < last:
        middle = (first + last + 1) // 2
        first, last = (middle, last) if laws.pieces[middle, 4] <= depth else (first, middle - 1)
    c = laws.pieces[first]
    t = depth - c[4]
    value = ((c[0] * t + c[1]) * t + c[2]) * t + c[3]
    return value, -((3 * c[0] * t + 2 * c[1]) * t + c[2]) / level, c[5]


@inlined
def _offset(laws: Laws, axis: Floats, change: float) -> float:
    """Of the quantile at the query's level plus this change, along the mirrored axis."""
    level, tail, law = axis[0], int(axis[1]), int(axis[4])
    if abs(change) < axis[6]:
        return float(change * axis[3] * axis[5])
    if level + change <= 0.5:
        quantile = _tail_quantile(laws, law, tail, level + change)[0]
    else:
        quantile = -_tail_quantile(laws, law, 1 - tail, (1 - level) - change)[0]
    return float((quantile - axis[2]) * axis[5])


@inlined
def _measure_spread(laws: Laws, work: Work, box: Floats, j: int) -> None:
    """What this axis adds to the distance of the box's points, beyond the least that it can.

    It goes by their quartiles, since a heavy tail's far end says nothing of most of them.
    """
    quarter = (box[_HIGH, j] - box[_LOW, j]) / 4
    lower = _offset(laws, work.axes[j], box[_LOW, j] + quarter)
    far = max(-lower, _offset(laws, work.axes[j], box[_HIGH, j] - quarter))
    near = max(box[_LOW_OFFSET, j], -box[_HIGH_OFFSET, j], 0.0)
    box[_SPREAD, j] = (
        far - near if work.p == 1 else far if work.p > 8 else (far - near) * (far + near)
    )


@inlined
def _plant(laws: Laws, queries: Queries, work: Work, query: int, component: int) -> None:
    box = work.boxes[0]
    for j in range(len(work.axes)):
        axis, law = work.axes[j], laws.table[component, j]
        level, tail = queries.levels[query, component, j], queries.is_upper[query, component, j]
        if level > 1e-18:
            axis[2], axis[3], width = _tail_quantile(laws, law, tail, level)
            axis[6] = max(_LINEAR * width, 1e-14) * level
        else:  # it is outside the support, or as good as
            axis[6] = 0.0
            level, axis[2] = 0.0, queries.standardised[query, component, j] * (1 - 2 * tail)
        axis[0], axis[1], axis[4], axis[5] = level, tail, law, laws.scales[component, j]
        box[_LOW, j], box[_HIGH, j] = -level, 1 - level
        box[_LOW_OFFSET, j] = _offset(laws, axis, -level)
        box[_HIGH_OFFSET, j] = _offset(laws, axis, 1 - level)
        _measure_spread(laws, work, box, j)
    work.nodes[0, 0], work.nodes[0, 1] = queries.counts[query, component], -1


@inlined
def _to_coordinates(laws: Laws, work: Work, component: int) -> None:
    """From the mirrored axes in the first scratch vector, to the problem's own in the second."""
    on_axes, result = work.vectors[0], work.vectors[1]
    for j in range(len(result)):
        result[j] = on_axes[j] = on_axes[j] * (1 - 2 * work.axes[j, 1])
    for i in range(len(result) * laws.is_rotated[component]):
        total = 0.0
        for j in range(len(result)):
            total += laws.rotations[component, i, j] * on_axes[j]
        result[i] = total


@inlined
def _least_distance(laws: Laws, work: Work, box: Floats, component: int) -> float:
    nearest, origin = work.vectors[0], work.vectors[2]
    for j in range(len(nearest)):
        nearest[j] = min(max(box[_LOW_OFFSET, j], 0.0), box[_HIGH_OFFSET, j])
    if work.p == 2 or not laws.is_rotated[component]:
        return distance(nearest, origin, work.p)
    # The box lies beyond the plane through its nearest point, whose distance is by the dual norm.
    length = distance(nearest, origin, 2.0)
    _to_coordinates(laws, work, component)
    return length * length / distance(work.vectors[1], origin, work.dual) if length else 0.0


@inlined
def _draw_point(
    laws: Laws, work: Work, box: Floats, stream: Ints, query: int, component: int, median: int
) -> None:
    """On the axis `median`, if any, it lies on the box's face towards the query."""
    point, worst, total = work.vectors[0], work.distances[query, 0], 0.0
    can_stop = work.p == 2 or not laws.is_rotated[component]
    for j in range(len(point)):
        if median >= 0 and j == median // 2:
            point[j] = box[_LOW_OFFSET + median % 2, j]
        else:
            change = box[_LOW, j] + (box[_HIGH, j] - box[_LOW, j]) * uniform(stream)
            point[j] = _offset(laws, work.axes[j], change)
        size = abs(point[j]) / worst
        total = total + size * size if work.p == 2 else total + size if work.p == 1 else size
        if can_stop and total >= 1:
            return
    _to_coordinates(laws, work, component)
    offset = work.vectors[1]
    length = distance(offset, work.vectors[2], work.p)
    if length < worst:
        slot = work.slots[0]
        for j in range(len(offset)):
            work.kept[slot, j] = offset[j]
        work.kept[slot, len(offset)] = component
        replace_worst(work.distances[query], work.slots, len(work.slots), length, slot)


@inlined
def _split(laws: Laws, work: Work, depth: int, stream: Ints) -> None:
    """Along the axis of most spread. The near half goes above it on the stack."""
    far, near, count = work.boxes[depth], work.boxes[depth + 1], work.nodes[depth, 0]
    if work.nodes[depth, 1] >= 0:  # a far half is measured only if it comes to be split
        _measure_spread(laws, work, far, work.nodes[depth, 1] // 2)
    j, widest = 0, -1.0
    for t in range(len(work.axes)):
        for row in range(5):
            near[row, t] = far[row, t]
        if far[_SPREAD, t] > widest:
            j, widest = t, far[_SPREAD, t]
    below, above = count // 2, (count - 1) // 2
    lower, upper = gamma(stream, below + 1.0), gamma(stream, above + 1.0)
    cut = (far[_LOW, j] * upper + far[_HIGH, j] * lower) / (lower + upper)
    offset = _offset(laws, work.axes[j], cut)
    far_end = _LOW if offset > 0 else _HIGH  # the end of the far half that moves to the cut
    far[far_end, j], far[_LOW_OFFSET + far_end, j] = cut, offset
    near[1 - far_end, j], near[_HIGH_OFFSET - far_end, j] = cut, offset
    _measure_spread(laws, work, near, j)
    work.nodes[depth, 0], work.nodes[depth, 1] = above if offset > 0 else below, 2 * j + far_end
    work.nodes[depth + 1, 0], work.nodes[depth + 1, 1] = below if offset > 0 else above, -1


@kernel
def advance(laws: Laws, queries: Queries, work: Work, first_query: int) -> int:
    """Work through some queries from this one; return the one to go on with, or -1 if stuck."""
    k, d, budget = len(work.slots), len(work.axes), _NODES_PER_CALL
    for query in range(first_query, len(work.distances)):
        if budget < 0:
            return query
        stream, heap = queries.streams[query], work.distances[query]
        for slot in range(k):
            heap[slot], work.slots[slot] = math.inf, slot
        for component in queries.order[query]:
            _plant(laws, queries, work, query, component)
            depth = 0
            while depth >= 0:
                budget -= 1
                if budget < -MOST_NODES:
                    return -1
                box, median = work.boxes[depth], work.nodes[depth, 1]
                if _least_distance(laws, work, box, component) >= heap[0]:
                    depth -= 1
                    continue
                is_leaf = work.nodes[depth, 0] <= _LEAF
                for _ in range((median >= 0) + is_leaf * work.nodes[depth, 0]):
                    _draw_point(laws, work, box, stream, query, component, median)
                    median = -1
                if not is_leaf:
                    _split(laws, work, depth, stream)
                depth += -1 if is_leaf else 1
        sort_heap(heap, work.slots)
        for rank in range(k):
            for j in range(d):
                work.offsets[j, rank, query] = work.kept[work.slots[rank], j]
            work.components[query, rank] = work.kept[work.slots[rank], d]
    return len(work.distances)
