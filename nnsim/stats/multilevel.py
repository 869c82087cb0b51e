"""Removing a numerical rule's bias by randomised multilevel Monte Carlo (Rhee and Glynn, 2015).

Every test point gets the coarsest rule. A random few get the next finer one, fewer still the one
after, and each difference is added back with its inverse probability. So a coarse rule's error
shows in the standard error, and not as a bias.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats, Ints

_LARGE_DOUBT, _MORE_IN_DOUBT = 0.25, 5


class Levels(NamedTuple):
    finest: int = 0
    growth: float = 2.0  # of the cost, from one level to the next
    first_chance: float = 0.0  # of going on from level 0, where nothing is in doubt


class Refined(NamedTuple):
    estimate: Floats
    coarsest: Floats
    last_correction: Floats  # what the finest level added. Its mean measures the bias that is left


def refine(
    at_level: Callable[[Ints, int], Floats],
    doubt: Callable[[Ints, Floats, Floats], Floats],
    count: int,
    levels: Levels,
    rng: np.random.Generator,
) -> Refined:
    """`at_level` gives some rows' values, and `doubt` how unsettled two levels leave them."""
    rows, reached = np.arange(count), np.ones(count)
    coarsest = coarser = at_level(rows, 0)
    estimate, last = coarsest.copy(), np.zeros(coarsest.shape)
    going_on = levels.first_chance * (1 + _MORE_IN_DOUBT * doubt(rows, coarsest, coarsest))
    for level in range(1, levels.finest + 1):
        if not (chosen := rng.random(len(rows)) < going_on).any():
            break
        rows, reached = rows[chosen], (reached * going_on)[chosen]
        coarser, finer = coarser[chosen], at_level(rows, level)
        correction = ((finer - coarser).T / reached).T
        estimate[rows] += correction
        if level == levels.finest:
            last[rows] = correction
        # The best chance goes as the difference over the root of its cost.
        size = np.minimum(doubt(rows, finer, coarser) / _LARGE_DOUBT, 1)
        going_on = np.maximum(size / np.sqrt(levels.growth), 1 / (2 * levels.growth))
        coarser = finer
    return Refined(estimate, coarsest, last)
