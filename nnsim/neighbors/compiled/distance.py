"""The one float64 distance that every search and engine reports."""

import math

from nnsim.arrays import Floats
from nnsim.jit import inlined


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
