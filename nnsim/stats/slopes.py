"""Slopes on log-log axes, fitted where a quantity stands clear of its noise."""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from nnsim.arrays import Floats
from nnsim.stats.intervals import Estimate, resolved, student
from nnsim.stats.streams import fixed

_FEWEST_POINTS = 3
_RESAMPLES = 500
_MOST_BLOCKS = 256


def fitting_range(estimates: Sequence[Estimate]) -> list[int]:
    """The upper half of the longest run of resolved points, since rates are asymptotic."""
    value, _, lo, hi = np.array(estimates).T
    clear = resolved(value, lo, hi).tolist()
    groups = itertools.groupby(range(len(clear)), lambda position: clear[position])
    runs = [list(run) for ok, run in groups if ok]
    longest = max(reversed(runs), key=len, default=[])
    if len(longest) < _FEWEST_POINTS:
        return []
    return longest[-max(_FEWEST_POINTS, (len(longest) + 1) // 2) :]


def slope(ms: Sequence[int], replicates: Sequence[Floats]) -> Estimate | None:
    """Points on a curve share draws, so the interval resamples the replicates that all have."""
    count = min(map(len, replicates))
    blocks = min(count, _MOST_BLOCKS)
    edges = np.arange(blocks) * count // blocks
    sums = np.array([np.add.reduceat(values[:count], edges) for values in replicates])
    # einsum, not a matrix product, whose rounding depends on the number of threads.
    totals = np.einsum("rb,pb->rp", _resampling(blocks), sums)
    x = np.array([math.log1p((m - ms[0]) / ms[0]) for m in ms])
    x -= x.mean()
    if count == 1 or totals.min() <= 0:
        return None
    slopes = (np.log(totals) * x).sum(axis=1) / (x * x).sum()
    value, se = float(slopes[0]), float(slopes[1:].std()) * math.sqrt(blocks / (blocks - 1))
    se = max(se, 1e-13)  # the rounding of the logs
    return Estimate(value, se, value - student(blocks) * se, value + student(blocks) * se)


@lru_cache(maxsize=16)
def _resampling(blocks: int) -> Floats:
    """How often each block is taken: once in the first row, at random in the others."""
    counts = fixed("bootstrap").multinomial(blocks, np.full(blocks, 1 / blocks), _RESAMPLES)
    return np.vstack([np.ones(blocks), counts])
