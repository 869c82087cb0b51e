"""The leaves of a k-d tree, each of one vector of points, and the boxes that bound them.

The search is exact whatever their order, so a split may miss the median.
"""

import math

from nnsim.arrays import Floats, Ints, Singles
from nnsim.jit import inlined
from nnsim.search.lanes import WIDTH

_MOST_ROUNDS = 12  # of one selection; equal keys would otherwise take quadratic time


@inlined
def _select(keys: Floats, order: Ints, low: int, high: int, place: int) -> None:
    """Hoare's selection with Lomuto's partition, which takes no branch."""
    for _ in range(_MOST_ROUNDS):
        if not low < place < high:
            return
        a, b, c = keys[low], keys[(low + high) // 2], keys[high - 1]
        pivot, below = max(min(a, b), min(max(a, b), c)), low
        for j in range(low, high):
            key, row = keys[j], order[j]
            keys[j], order[j] = keys[below], order[below]
            keys[below], order[below] = key, row
            below += key < pivot
        if below < place:
            low = below
        else:
            high = below


@inlined
def order_by_leaf(points: Floats, keys: Floats, order: Ints) -> None:
    """Permute `order`, by splitting on each coordinate in turn. `keys` is scratch space."""
    (m, d), half, axis = points.shape, WIDTH, 0
    while 2 * half < m:
        half *= 2
    while half >= WIDTH:
        for j in range(m):
            keys[j] = points[order[j], axis]
        for start in range(0, m, 2 * half):
            _select(keys, order, start, min(start + 2 * half, m), start + half)
        half, axis = half // 2, (axis + 1) % d


@inlined
def bound_leaves(packed: Singles, m: int, lows: Singles, highs: Singles) -> None:
    """`packed` has a point in each lane, and the others a leaf. Spare lanes are infinitely far."""
    for leaf in range(len(lows) * WIDTH):
        used = min(m - leaf * WIDTH, WIDTH)
        for t in range(packed.shape[1]):
            low, high = math.inf, -math.inf if used > 0 else math.inf
            for lane in range(used):
                low, high = min(low, packed[leaf, t, lane]), max(high, packed[leaf, t, lane])
            lows[leaf // WIDTH, t, leaf % WIDTH], highs[leaf // WIDTH, t, leaf % WIDTH] = low, high
