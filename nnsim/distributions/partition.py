"""How often a test point's box of the proof's partition holds no training point."""

import math
from functools import lru_cache

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.marginals import Marginal
from nnsim.distributions.quadrature import sobol_batches
from nnsim.stats.intervals import Estimate, exact, mean_of
from nnsim.theory.nearest import boxes_per_side

_MOST_LISTED = 1 << 18
_SAMPLED = 1024  # boxes in each batch


@lru_cache(maxsize=4096)
def empty_box_probability(marginal: Marginal, d: int, m: int) -> Estimate | None:
    """The sum over boxes of mass·(1 - mass)^m; None where the masses are unknown."""
    side = boxes_per_side(d, m)
    boxes = side**d
    law = marginal.coordinate_law
    if law is None:
        return None
    if side == 1:
        return exact(0.0)

    def mass(index: Floats) -> Floats:
        return law.cdf(2 * (index + 1) / side - 1) - law.cdf(2 * index / side - 1)

    def total(masses: Floats) -> float:
        with np.errstate(divide="ignore"):  # a box may hold all the mass
            return float(boxes * np.mean(masses * np.exp(m * np.log1p(-masses))))

    if marginal.is_uniform:
        return exact(total(np.array(1 / boxes)))
    if boxes <= _MOST_LISTED:
        one_axis, masses = mass(np.arange(side, dtype=float)), np.ones(1)
        for _ in range(d):
            masses = np.outer(masses, one_axis).ravel()
        return exact(total(masses))
    # Boxes are sampled evenly, not by mass: the nearly empty ones are the ones that count.
    batches = sobol_batches(d, _SAMPLED)
    totals = np.array([total(mass(np.floor(u * side)).prod(axis=1)) for u in batches])
    return mean_of(totals, event=boxes / (math.e * m) / (_SAMPLED * len(totals)))
