"""Majority votes: drawn, and with the neighbours' labels averaged away."""

import numpy as np

from nnsim.arrays import Floats, Ints
from nnsim.jit import kernel

_TILE = 64  # queries that go through the recurrence side by side, for the vectoriser


def majority_chance(etas: Floats, index: Ints) -> Floats:
    """P(the vote is 1) by view and query: a Poisson-binomial tail, plus half of a tie."""
    chance = np.empty((len(etas), len(index)))
    _majority(etas, index, chance, np.zeros((index.shape[1] // 2 + 1, _TILE)), np.zeros(_TILE))
    return chance


@kernel
def _majority(etas: Floats, index: Ints, chance: Floats, table: Floats, eta: Floats) -> None:
    """table[s] is P(s of the neighbours so far have label 1), for s up to k/2."""
    n, k = index.shape
    half = k // 2
    for view in range(len(etas)):
        for top in range(0, n, _TILE):
            used = min(_TILE, n - top)
            for s in range(half + 1):
                for i in range(used):
                    table[s, i] = s == 0
            for j in range(k):
                for i in range(used):
                    eta[i] = etas[view, index[top + i, j]]
                for s in range(min(j + 1, half), 0, -1):
                    row, below = table[s], table[s - 1]
                    for i in range(used):
                        row[i] += (below[i] - row[i]) * eta[i]
                for i in range(used):
                    table[0, i] *= 1 - eta[i]
            for i in range(used):
                lost = table[half, i] * (1.0 if k % 2 else 0.5)
                for s in range(half):
                    lost += table[s, i]
                chance[view, top + i] = 1 - lost


@kernel
def margins(eta: Floats, coins: Floats, index: Ints, out: Floats) -> None:
    """Drawn labels: each query's ones less its zeros."""
    for i in range(len(index)):
        ones = 0
        for j in index[i]:
            ones += coins[j] < eta[j]
        out[i] = 2 * ones - index.shape[1]


@kernel
def influence(eta: Floats, test_eta: Floats, index: Ints, weights: Floats) -> tuple[float, float]:
    """The variance, and the largest step, that training labels give the expected mistakes.

    Flipping a label moves them by at most the sum of |1 - 2·eta| over the test points it serves.
    """
    variance = largest = 0.0
    for i in range(len(test_eta)):
        stake = abs(1 - 2 * test_eta[i])
        for j in index[i]:
            weights[j] += stake
        if index.shape[1] % 2 == 0:  # the coin that settles a tie
            variance += stake * stake / 4
    for j in range(len(weights)):
        spread = eta[j] * (1 - eta[j])
        variance += weights[j] * weights[j] * spread
        largest = max(largest, weights[j] if spread > 0 else 0.0)
    return variance, largest
