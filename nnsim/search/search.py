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


class Search:
    """Keeps only the points that are some query's neighbour, so memory does not grow with m."""

    def __init__(self, queries: Floats, k: int, p: float) -> None:
        self._queries, self._p, self._seen = queries, p, 0
        self._distances = np.full((len(queries), k), np.inf)
        self._indices: Ints = np.full((len(queries), k), -1)  # rows of the pool; -1 for none
        self._pool = Points(queries[:0], np.empty(0))

    def add(self, block: Points) -> None:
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
        return Nearest(self._pool, indices, distances)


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
