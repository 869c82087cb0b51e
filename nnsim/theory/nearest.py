"""Limits and bounds for nearest-neighbour rules on the cube [-1, 1]^d."""

import math

import numpy as np
from scipy import special

from nnsim.arrays import Floats


def limit_vote(eta: Floats, k: int | None) -> Floats:
    """P(the vote is 1) when all k neighbours share this eta; the Bayes rule's if k is None."""
    if k is None:
        return (eta > 0.5).astype(float)
    majority = (k + 1) // 2  # with a fair coin for ties, k = 2j votes as k = 2j - 1 does
    return eta if majority == 1 else np.asarray(special.betainc(majority, majority, eta))


def pointwise_limit(eta: Floats, k: int | None) -> Floats:
    """The chance that such a vote is wrong."""
    least = np.minimum(eta, 1 - eta)
    return np.asarray(least + limit_vote(least, k) * (1 - 2 * least))


def limit_bound(bayes: float, k: int) -> float:
    """The most that the k-NN limit can be."""
    odd = k - 1 + k % 2
    return 2 * bayes * (1 - bayes) if odd == 1 else bayes + 1 / math.sqrt(odd * math.e)


def rate_term(c: float, d: int, m: int) -> float:
    return c * 4 * math.sqrt(d) * math.pow(m, -1 / (d + 1))


def cells_per_side(d: int, m: int) -> int:
    """The integer part of the (d + 1)-th root of m, which floats alone can miss by one."""
    side = round(math.pow(m, 1 / (d + 1)))
    return side if side ** (d + 1) <= m else side - 1


def partition_distance(d: int, m: int, empty: float) -> float:
    """A bound on E‖X - X'‖: a cell's diagonal, or the cube's when the cell is empty."""
    return math.sqrt(d) * (2 / cells_per_side(d, m) * (1 - empty) + 2 * empty)


def empty_cells_distance(d: int, m: int) -> float:
    """The same, with the chance of an empty cell bounded for every marginal."""
    side = cells_per_side(d, m)
    empty = math.pow(side, d) / (math.e * m) if side > 1 else 0.0
    return math.sqrt(d) * (2 / side + 2 * empty)


def fractional_rate_term(c: float, d: int, m: int) -> float:
    """What the proof reaches if the number of cells per side may be fractional."""
    return rate_term(c, d, m) * (1 + 1 / math.e) / 2
