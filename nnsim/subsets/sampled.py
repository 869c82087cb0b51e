"""The error over random training subsets, with and without each group of rows."""

import math

import numpy as np

from nnsim.arrays import Floats, Ints
from nnsim.subsets.ranking import Ranking

GROUPS = 20
DRAWS = 16  # training subsets for each test row, in each of a replicate's two halves
_POOL_FACTOR = 12
_LEAST_POOL = 64


def pool_size(rows: int, m: int) -> int:
    """A random subset of a random pool is a random subset, and a small pool is quick to rank."""
    wanted = max(_POOL_FACTOR * m, _LEAST_POOL)
    return wanted if 2 * wanted < rows else rows


def depth(pool: int, m: int, k: int) -> int:
    """Past this rank a vote reaches with a chance under 1e-12."""
    needed = 1.1 * k + 8 * math.sqrt(k) + 30
    return min(math.ceil(needed * pool / m), pool)


class Draws:
    """Adds up one cell's losses over rankings."""

    def __init__(self, labels: Ints, groups: Ints, classes: int, m: int, k: int) -> None:
        self._labels, self._groups, self._classes, self._sizes = labels, groups, classes, (m, k)
        self.depth = depth(pool_size(len(labels), m), m, k)
        self.losses: Floats = np.zeros(1 + GROUPS)

    def add(self, ranking: Ranking, streams: Ints) -> None:
        from nnsim.subsets.compiled.draws import Job, add_draws

        width = ranking.rows.shape[1]
        order, chosen, votes, in_group = (
            np.zeros(length, np.int64) for length in (width, width, self._classes, GROUPS)
        )
        scratch = order, chosen, votes, in_group, np.empty(4, np.uint64)
        job = Job(
            self._labels, self._groups, *self._sizes, self.depth, streams, self.losses, *scratch
        )
        add_draws(ranking, job)
