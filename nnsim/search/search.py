"""Exact k-nearest-neighbour search over training points that arrive in blocks."""

from importlib import import_module
from typing import NamedTuple

import numpy as np

from nnsim import cost
from nnsim.arrays import Floats, Ints
from nnsim.search.points import Points

_STEPS_PER_CALL = 1 << 29  # under a second even if every pair has to be measured


class Nearest(NamedTuple):
    """Each query's k nearest training points, nearest first."""

    points: Points  # the training points that are some query's neighbour
    rows: Ints  # (query, rank): positions in `points`
    distances: Floats  # (query, rank)

    @property
    def sources(self) -> Ints | None:
        """By (query, rank), where there are several."""
        return None if self.points.sources is None else self.points.sources[self.rows]


class Search:
    """Keeps only the points that are some query's neighbour, so memory does not grow with m."""

    def __init__(self, queries: Floats, k: int, p: float, scales: tuple[float, ...] = ()) -> None:
        """Distances are taken after the coordinates are multiplied by any `scales`."""
        self._queries, self._scales = queries * scales if scales else queries, scales
        self._p, self._seen = p, 0
        self._distances = np.full((len(queries), k), np.inf)
        self._indices: Ints = np.full((len(queries), k), -1)  # rows of the pool; -1 for none
        self._pool = Points(queries[:0], np.empty(0))

    def add(self, block: Points) -> None:
        block = block.scaled(self._scales)
        (n, k), (count, d), first = self._distances.shape, block.x.shape, len(self._pool.x)
        seconds = cost.searches(n, count, d, k, self._p, self._seen)
        quickest = min(seconds, key=seconds.__getitem__)
        search = import_module(f"nnsim.search.{quickest}").search
        self._seen += count
        step = max(32, _STEPS_PER_CALL // (count * (d + k.bit_length())))
        for top in range(0, n, step):
            rows = slice(top, top + step)
            heaps = self._distances[rows], self._indices[rows]
            search(self._queries[rows], block.x, first, self._p, *heaps)
        used, self._indices = _renumber(self._indices, first + count)
        old = used.searchsorted(first)
        fresh = block.take(used[old:] - first)
        self._pool = self._pool.take(used[:old]).followed_by(fresh) if old else fresh

    def nearest(self) -> Nearest:
        """Nearest first."""
        from nnsim.search.heap import sort_heaps

        distances, indices = self._distances.copy(), self._indices.copy()
        k = distances.shape[1]
        if k > 1:
            step = max(1, (1 << 21) // k)
            for top in range(0, len(distances), step):
                sort_heaps(distances[top : top + step], indices[top : top + step])
        return Nearest(self._pool.restored(), indices, distances)


def nearest_in_each_set(queries: Floats, sets: Points, k: int, p: float) -> Nearest:
    """`queries` is (set, query, coordinate), and `sets` lists equal sets one after another."""
    (count, n, d), m = queries.shape, len(sets.x) // len(queries)
    if cost.searches_as_a_stack(n, m, d, k, p):
        from nnsim.search.threshold import in_each_set

        distances, rows = in_each_set(queries, sets.x.reshape(count, m, d), k, p)
    else:
        distances, rows = np.empty((count, n, k)), np.empty((count, n, k), np.int64)
        for number in range(count):
            # Each point carries its row in the place of its uniform number.
            own, search = slice(number * m, (number + 1) * m), Search(queries[number], k, p)
            search.add(Points(sets.x[own], np.arange(own.start, own.stop, dtype=float)))
            points, positions, distances[number] = search.nearest()
            rows[number] = points.uniforms[positions]
    rows = rows.reshape(-1, k)
    if n * k < m:  # most points are nobody's neighbour
        used, rows = _renumber(rows, count * m)
        sets = sets.take(used)
    return Nearest(sets, rows, distances.reshape(-1, k))


def everything_in_each_set(queries: Floats, sets: Points, p: float) -> Nearest:
    """The same with every point of a set as a neighbour, in no order."""
    from scipy.spatial.distance import cdist

    count, n, d = queries.shape
    pairs = zip(queries, sets.x.reshape(count, -1, d), strict=True)
    distances = np.concatenate([cdist(own, x, "minkowski", p=p) for own, x in pairs])
    return Nearest(sets, np.arange(len(sets.x)).reshape(count, -1).repeat(n, axis=0), distances)


def narrow(neighbors: Nearest, queries: int, k: int) -> Nearest:
    """Exactly what a search for only the first queries and the first k would have found."""
    if neighbors.rows.shape == (queries, k):
        return neighbors
    used, index = _renumber(neighbors.rows[:queries, :k], len(neighbors.points.x))
    return Nearest(neighbors.points.take(used), index, neighbors.distances[:queries, :k])


def _renumber(index: Ints, size: int) -> tuple[Ints, Ints]:
    """The rows in use, in order, and `index` as positions among them. -1 stays -1."""
    in_use = np.zeros(size + 1, bool)
    in_use[index] = True
    used = np.flatnonzero(in_use[:size])
    position = np.empty(size + 1, np.int64)
    position[used], position[-1] = np.arange(len(used)), -1
    return used, position[index]
