"""Each training point's neighbours outside its own fold, for cross-validation.

The points come in random order, so consecutive stretches of them are random folds.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from nnsim.arrays import Floats
from nnsim.cost import block_size
from nnsim.search.points import Points
from nnsim.search.search import Nearest, Search


def nearest(queries: Floats, training: Points, k: int, p: float) -> Nearest:
    search, step = Search(queries, k, p), block_size(queries.shape[1])
    for top in range(0, len(training.x), step):
        search.add(training.take(slice(top, top + step)))
    return search.nearest()


def fitting_size(m: int, folds: int) -> int:
    """The fewest points that any fold's rule is fitted on."""
    return m + -m // folds


def split(training: Points, folds: int) -> Iterator[tuple[Points, Points]]:
    """Each fold in turn, and all the other points."""
    everyone = np.arange(len(training.x))
    for held in np.array_split(everyone, folds):
        yield training.take(held), training.take(np.delete(everyone, held))


def held_out_neighbors(training: Points, folds: int, k: int, p: float) -> Nearest:
    """One search for each fold serves every k and rule, and one in all serves leave-one-out."""
    if folds < len(training.x):
        found = [nearest(held.x, rest, k, p) for held, rest in split(training, folds)]
        starts = np.cumsum([0, *(len(one.points.x) for one in found)])
        points = reduce(Points.followed_by, (one.points for one in found))
        rows = np.concatenate([one.rows + start for one, start in zip(found, starts, strict=False)])
        return Nearest(points, rows, np.concatenate([one.distances for one in found]))
    points, rows, distances = nearest(training.x, training, k + 1, p)
    itself = points.uniforms[rows] == training.uniforms[:, None]  # which tells it from its copies
    past_itself = np.logical_or.accumulate(itself, axis=1)[:, :-1]
    return Nearest(points, *(np.where(past_itself, a[:, 1:], a[:, :-1]) for a in (rows, distances)))
