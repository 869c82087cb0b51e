"""The chance of a majority, given the chances of its labels."""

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


def majority_change(eta: Floats, changes: Floats) -> Floats:
    """P(the vote is 1) with chances eta + changes, less that with eta alone."""
    result, scratch = np.empty(eta.shape), np.empty((2, changes.shape[1] // 2 + 1, _TILE))
    _majority_change(np.ascontiguousarray(eta), np.ascontiguousarray(changes), result, scratch)
    return result


@kernel
def _majority_change(etas: Floats, changes: Floats, result: Floats, scratch: Floats) -> None:
    """Carries the difference itself, since the two chances may agree in all their digits.

    binomial[s] is P(s ones so far) with eta alone, and difference[s] what the changes add to it.
    """
    views, k, n = changes.shape
    half, binomial, difference = k // 2, scratch[0], scratch[1]
    for view in range(views):
        for top in range(0, n, _TILE):
            used = min(_TILE, n - top)
            eta, won = etas[view, top : top + used], result[view, top : top + used]
            for i in range(used):
                won[i] = 0.0
            for s in range(half + 1):
                for i in range(used):
                    binomial[s, i], difference[s, i] = s == 0, 0.0
            for j in range(k):
                change = changes[view, j, top : top + used]
                for i in range(used):
                    won[i] += (
                        difference[half, i] * (eta[i] + change[i]) + binomial[half, i] * change[i]
                    )
                for s in range(min(j + 1, half), 0, -1):
                    own, own_below = binomial[s], binomial[s - 1]
                    extra, extra_below = difference[s], difference[s - 1]
                    for i in range(used):
                        rise = own_below[i] - own[i]
                        extra[i] += (extra_below[i] - extra[i]) * (
                            eta[i] + change[i]
                        ) + rise * change[i]
                        own[i] += rise * eta[i]
                for i in range(used):
                    difference[0, i] -= (
                        difference[0, i] * (eta[i] + change[i]) + binomial[0, i] * change[i]
                    )
                    binomial[0, i] *= 1 - eta[i]
            if k % 2 == 0:
                for i in range(used):
                    won[i] += difference[half, i] / 2
