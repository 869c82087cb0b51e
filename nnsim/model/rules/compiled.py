"""The kernel rule's inner loop."""

import math

from nnsim.arrays import Floats, Ints
from nnsim.jit import kernel
from nnsim.search.heap import distance

_NEGLIGIBLE = 80.0  # e^-80 is 2e-35: even 10^18 such weights cannot move a sum of size 1


@kernel
def accumulate(
    queries: Floats,
    points: Floats,
    signs: Floats,
    p: float,
    bandwidth: float,
    nearest: Floats,
    scores: Floats,
) -> None:
    """Add each point's weight times its signs (one per eta) to each query's scores.

    Weights are relative to the nearest point so far, so they cannot all underflow. Points are
    added one by one, so the sums do not depend on where the blocks end.
    """
    rate = 1 / (bandwidth * bandwidth)
    for i in range(len(queries)):
        least, sums = nearest[i], scores[i]
        for j in range(len(points)):
            length = distance(queries[i], points[j], p)
            exponent = (length - least) * (length + least) * rate
            if exponent > _NEGLIGIBLE:
                continue
            weight = math.exp(-abs(exponent))
            if exponent < 0:
                least = length
                for e in range(len(sums)):
                    sums[e] = sums[e] * weight + signs[j, e]
            else:
                for e in range(len(sums)):
                    sums[e] += weight * signs[j, e]
        nearest[i] = least


@kernel
def votes_until_a_lead(labels: Ints, needed: Floats, votes: Ints) -> None:
    """Count each query's labels in turn, until one class has more than is needed at that rank."""
    for query in range(len(labels)):
        for rank in range(labels.shape[1]):
            label = labels[query, rank]
            votes[query, label] += 1
            if votes[query, label] > needed[rank]:
                break
