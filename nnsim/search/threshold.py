"""Exact search in a stack of small training sets, by a threshold on float32 distances.

A vector holds one training point per lane. Bisection finds a threshold that a few more than k of
the scores are below, and only those points are measured in float64. A last look at the scores
allows for their worst rounding, so badly scaled data costs time but never a true neighbour.
Where it pays, the vectors are the leaves of a k-d tree, and only the nearby ones are scored.
"""

import math
from typing import NamedTuple

import numpy as np

from nnsim import cost
from nnsim.arrays import Floats, Ints, Singles
from nnsim.jit import inlined, kernel
from nnsim.search import lanes
from nnsim.search.heap import distance, is_worse
from nnsim.search.lanes import WIDTH, Lanes
from nnsim.search.leaves import bound_leaves, order_by_leaf

_FAR = 1e8  # scaled coordinates are cut off here, so that no score overflows
_HIGHEST_POWER = 4
_BISECTIONS = 16
_STEPS_PER_CALL = 1 << 29


class _Scratch(NamedTuple):
    packed: Singles  # (vector, coordinate, lane): the points, centred and scaled
    rows: Ints  # of those points
    keys: Floats  # for sorting them
    lows: Singles  # (vector, coordinate, lane): the corners of the leaves' boxes, if there are any
    highs: Singles
    least_scores: Singles  # (vector, lane): of any point in each leaf that is not yet scored
    scored: Ints  # the vectors of points that are
    scores: Singles  # (scored vector, lane)
    query: Singles
    shortlist: Ints
    lengths: Floats  # the distances of those on the shortlist
    rounded: Singles  # the same, by (vector, lane)
    order: Ints  # of the shortlist, nearest first


def search(
    queries: Floats, points: Floats, first: int, p: float, distances: Floats, indices: Ints
) -> None:
    """Fill each query's empty heap from `points`, which are numbered from `first`."""
    lengths, rows = in_each_set(queries[None], points[None], distances.shape[1], p)
    distances[:], indices[:] = lengths[0, :, ::-1], rows[0, :, ::-1] + first


def in_each_set(queries: Floats, sets: Floats, k: int, p: float) -> tuple[Floats, Ints]:
    """The distances and the rows of the k nearest, by (set, query, rank).

    `queries` and `sets` are (set, point, coordinate). Rows are counted through all the sets.
    """
    (count, m, d), n = sets.shape, queries.shape[1]
    vectors, longest = -(-m // WIDTH), min(k + k // 8 + 3, m)
    boxes = -(-vectors // WIDTH) if cost.sorts_into_leaves(n, m, d, k) else 0
    scratch = _Scratch(
        np.empty((vectors, d, WIDTH), np.float32),
        np.empty(m, np.int64),
        np.empty(m),
        np.empty((boxes, d, WIDTH), np.float32),
        np.empty((boxes, d, WIDTH), np.float32),
        np.empty((boxes, WIDTH), np.float32),
        np.arange(vectors),
        np.empty((vectors, WIDTH), np.float32),
        np.empty(d, np.float32),
        np.empty(longest, np.int64),
        np.empty(longest),
        np.empty((-(-longest // WIDTH), WIDTH), np.float32),
        np.empty(longest, np.int64),
    )
    distances, rows = np.empty((count, n, k)), np.empty((count, n, k), np.int64)
    queries, sets = np.ascontiguousarray(queries), np.ascontiguousarray(sets)
    step = max(_STEPS_PER_CALL // (n * m * d), 1)
    for start in range(0, count, step):
        _scan(queries, sets, start, min(start + step, count), float(p), distances, rows, scratch)
    return distances, rows


@inlined
def _scaled(coordinate: float, centre: float, scale: float) -> float:
    return min(max((coordinate - centre) * scale, -_FAR), _FAR)


@inlined
def _pack(points: Floats, scratch: _Scratch) -> float:
    """About the first point, and in units of its distance from the last. Returns the scale."""
    (m, d), packed, rows = points.shape, scratch.packed, scratch.rows
    scale = 1 / max(distance(points[0], points[m - 1], math.inf), 1e-100)
    for j in range(m):
        rows[j] = j
    if len(scratch.lows):
        order_by_leaf(points, scratch.keys, rows)
    for j in range(m):
        for t in range(d):
            packed[j // WIDTH, t, j % WIDTH] = _scaled(points[rows[j], t], points[0, t], scale)
    for j in range(m, len(packed) * WIDTH):
        for t in range(d):
            packed[j // WIDTH, t, j % WIDTH] = math.inf
    bound_leaves(packed, m, scratch.lows, scratch.highs)
    return scale


@inlined
def _step(total: Lanes, difference: Lanes, power: int) -> Lanes:
    """A power of 0 stands for the maximum."""
    if power == 0:
        return lanes.maximum(total, difference)
    if power == 1:
        return lanes.add(total, difference)
    factor = difference
    for _ in range(power - 2):
        factor = lanes.multiply(factor, difference)
    return lanes.multiply_add(factor, difference, total)


@inlined
def _score_in_power(start: int, stop: int, power: int, scratch: _Scratch) -> None:
    query, packed = scratch.query, scratch.packed
    for place in range(start, stop):
        total, vector = lanes.splat(np.float32(0)), packed[scratch.scored[place]]
        for t in range(len(query)):
            total = _step(total, lanes.apart(lanes.load(vector[t]), lanes.splat(query[t])), power)
        lanes.store(scratch.scores[place], total)


@inlined
def _score(start: int, stop: int, power: int, scratch: _Scratch) -> None:
    if power == 2:  # a constant lets the compiler drop the branches from the inner loop
        _score_in_power(start, stop, 2, scratch)
    else:
        _score_in_power(start, stop, power, scratch)


@inlined
def _score_boxes(power: int, scratch: _Scratch) -> None:
    """By the same arithmetic as the points, so that rounding never puts a box behind its points."""
    for vector in range(len(scratch.lows)):
        total, lows, highs = lanes.splat(np.float32(0)), scratch.lows[vector], scratch.highs[vector]
        for t in range(len(scratch.query)):
            own = lanes.splat(scratch.query[t])
            nearest = lanes.minimum(lanes.maximum(own, lanes.load(lows[t])), lanes.load(highs[t]))
            total = _step(total, lanes.apart(nearest, own), power)
        lanes.store(scratch.least_scores[vector], total)


@inlined
def _score_leaves_within(limit: float, done: int, power: int, scratch: _Scratch) -> int:
    """Those that may hold a score up to this. Returns how many vectors are then scored."""
    count, limits = done, lanes.splat(np.float32(limit))
    for vector in range(len(scratch.least_scores)):
        mask = lanes.at_most(lanes.load(scratch.least_scores[vector]), limits)
        while mask:
            scratch.scored[count] = vector * WIDTH + lanes.lowest_bit(mask)
            mask &= mask - 1
            count += 1
    for leaf in scratch.scored[done:count]:
        scratch.least_scores[leaf // WIDTH, leaf % WIDTH] = math.inf
    _score(done, count, power, scratch)
    return count


@inlined
def _count_at_most(values: Singles, limit: float) -> int:
    count, limits = 0, lanes.splat(np.float32(limit))
    for vector in range(len(values)):
        count += lanes.bit_count(lanes.at_most(lanes.load(values[vector]), limits))
    return count


@inlined
def _threshold(scores: Singles, least: int, most: int, guess: float) -> float:
    """Between so many scores are at most this, unless they tie. At least `least` always are."""
    low, high, factor = 0.0, 3e38, 1.5
    for _ in range(_BISECTIONS):
        count = _count_at_most(scores, guess)
        if least <= count <= most:
            return guess
        if count < least:
            low = guess
        else:
            high = guess
        if low == 0 or high == 3e38:  # widen the search until it has both ends
            guess = max(high / factor, 1e-37) if low == 0 else min(low * factor, 2e38)
            factor *= factor
        else:
            guess = math.sqrt(low * high)
    return high


@inlined
def _shortlist(threshold: float, scored: int, scratch: _Scratch) -> int:
    """Take the rows of points whose scores are at most this, and cross those scores out."""
    count, limits, shortlist = 0, lanes.splat(np.float32(threshold)), scratch.shortlist
    for place in range(scored):
        mask = lanes.at_most(lanes.load(scratch.scores[place]), limits)
        while mask and count < len(shortlist):
            shortlist[count] = place * WIDTH + lanes.lowest_bit(mask)
            mask &= mask - 1
            count += 1
    for i in range(count):
        place, lane = shortlist[i] // WIDTH, shortlist[i] % WIDTH
        scratch.scores[place, lane] = math.inf
        shortlist[i] = scratch.rows[scratch.scored[place] * WIDTH + lane]
    return count


@inlined
def _sort_roughly(count: int, scale: float, scratch: _Scratch) -> None:
    """A distance's place is the number of those up to it, which takes no branch to count."""
    rounded, order = scratch.rounded[: -(-count // WIDTH)], scratch.order
    lanes.store(rounded[-1], lanes.splat(np.float32(np.inf)))
    for i in range(count):
        rounded[i // WIDTH, i % WIDTH], order[i] = min(scratch.lengths[i] * scale, 3e38), -1
    for i in range(count - 1, -1, -1):
        place = _count_at_most(rounded, rounded[i // WIDTH, i % WIDTH]) - 1
        while order[place] >= 0:
            place -= 1
        order[place] = i


@inlined
def _insert(distances: Floats, rows: Ints, filled: int, length: float, row: int) -> None:
    """Into the first `filled` entries, which are in order. The last drops out if it must."""
    place = filled
    while place and is_worse(distances[place - 1], rows[place - 1], length, row):
        if place < len(rows):
            distances[place], rows[place] = distances[place - 1], rows[place - 1]
        place -= 1
    if place < len(rows):
        distances[place], rows[place] = length, row


@inlined
def _highest_score(radius: float, query: Singles, power: int) -> float:
    """Of any point within this scaled radius, however it was rounded."""
    size = 0.0
    for coordinate in query:
        size += abs(coordinate)
    length = (radius + 2.0**-22 * size) * (1 + (len(query) + 8) * 2.0**-22)
    return min(length ** max(power, 1) + 1e-36, 3e38)


@kernel
def _scan(
    queries: Floats,
    sets: Floats,
    start: int,
    stop: int,
    p: float,
    distances: Floats,
    rows: Ints,
    scratch: _Scratch,
) -> None:
    # A norm of a higher order is never larger, so it too can rule points out.
    power = math.ceil(p) if p <= _HIGHEST_POWER else 0
    scores, scaled, shortlist, k = scratch.scores, scratch.query, scratch.shortlist, rows.shape[2]
    leaves, threshold, of_boxes = k // WIDTH + 2, 1.0, 1.0  # so many leaves hold k points
    for number in range(start, stop):
        points, first = sets[number], number * sets.shape[1]
        scale = _pack(points, scratch)
        for i in range(queries.shape[1]):
            query, best, names = queries[number, i], distances[number, i], rows[number, i]
            for t in range(len(query)):
                scaled[t] = _scaled(query[t], points[0, t], scale)
            scored = len(scores)
            if len(scratch.lows):  # the nearest leaves give a threshold that is high enough
                _score_boxes(power, scratch)
                of_boxes = _threshold(scratch.least_scores, leaves + 2, 3 * leaves + 4, of_boxes)
                scored = _score_leaves_within(of_boxes, 0, power, scratch)
                threshold = _threshold(scores[:scored], k, 2 * k + 2, threshold)
                scored = _score_leaves_within(threshold, scored, power, scratch)
            else:
                _score(0, scored, power, scratch)
            threshold = _threshold(scores[:scored], k, len(shortlist), threshold)
            count = _shortlist(threshold, scored, scratch)
            for j in range(count):
                scratch.lengths[j] = distance(query, points[shortlist[j]], p)
            _sort_roughly(count, scale, scratch)
            for place in range(count):
                j = scratch.order[place]
                _insert(best, names, min(place, k), scratch.lengths[j], first + shortlist[j])
            limit = _highest_score(best[k - 1] * scale, scaled, power)
            for place in range(_score_leaves_within(limit, scored, power, scratch)):
                mask = lanes.at_most(lanes.load(scores[place]), lanes.splat(np.float32(limit)))
                while mask:
                    j = scratch.rows[scratch.scored[place] * WIDTH + lanes.lowest_bit(mask)]
                    mask &= mask - 1
                    _insert(best, names, k, distance(query, points[j], p), first + j)
