"""What the compiled searches share: one distance, and a heap of the k best points so far.

The heap is a max-heap by (distance, index), so the earliest point wins a tie.
"""

import math

from nnsim.arrays import Floats, Ints
from nnsim.jit import inlined, kernel


@inlined
def distance(a: Floats, b: Floats, p: float) -> float:
    total = 0.0
    if p == 2:
        for t in range(len(a)):
            total += (a[t] - b[t]) * (a[t] - b[t])
        return math.sqrt(total)
    if p == 1:
        for t in range(len(a)):
            total += abs(a[t] - b[t])
        return total
    largest = 0.0
    for t in range(len(a)):
        largest = max(largest, abs(a[t] - b[t]))
    if p == math.inf or largest == 0:
        return largest
    for t in range(len(a)):  # scaled, so that a large p does not underflow
        total += math.pow(abs(a[t] - b[t]) / largest, p)
    return largest * math.pow(total, 1 / p)


@inlined
def is_worse(distance: float, index: int, other_distance: float, other_index: int) -> bool:
    return (distance > other_distance) | ((distance == other_distance) & (index > other_index))


@inlined
def replace_worst(distances: Floats, indices: Ints, size: int, distance: float, index: int) -> None:
    hole, child = 0, 1
    while child < size:
        other = min(child + 1, size - 1)
        child += is_worse(distances[other], indices[other], distances[child], indices[child])
        if not is_worse(distances[child], indices[child], distance, index):
            break
        distances[hole], indices[hole] = distances[child], indices[child]
        hole, child = child, 2 * child + 1
    distances[hole], indices[hole] = distance, index


@inlined
def offer(distances: Floats, indices: Ints, distance: float, index: int) -> None:
    if distance <= distances[0] and is_worse(distances[0], indices[0], distance, index):
        replace_worst(distances, indices, len(distances), distance, index)


@inlined
def _reverse_if_sorted(distances: Floats, indices: Ints) -> bool:
    last = len(distances) - 1
    for i in range(last):
        if is_worse(distances[i + 1], indices[i + 1], distances[i], indices[i]):
            return False
    for i in range(len(distances) // 2):
        distances[i], distances[last - i] = distances[last - i], distances[i]
        indices[i], indices[last - i] = indices[last - i], indices[i]
    return True


@inlined
def sort_heap(distances: Floats, indices: Ints) -> None:
    """Turn a heap into a list, nearest first."""
    if _reverse_if_sorted(distances, indices):
        return
    for last in range(len(distances) - 1, 0, -1):
        distance, index = distances[last], indices[last]
        distances[last], indices[last] = distances[0], indices[0]
        replace_worst(distances, indices, last, distance, index)


@kernel
def sort_heaps(distances: Floats, indices: Ints) -> None:
    for row in range(len(distances)):
        sort_heap(distances[row], indices[row])
