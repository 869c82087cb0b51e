"""Where a falling curve crosses a target for the last time, with an interval."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from nnsim.arrays import Floats
from nnsim.stats.intervals import Estimate
from nnsim.stats.streams import fixed

_RESAMPLES = 1000
_BLOCKS = 64


def plausible_curves(estimates: Sequence[Estimate], replicates: Sequence[Floats]) -> Floats:
    """As (point, curve): the estimates, then copies that stray as far as their intervals say.

    A copy gives each replicate a random weight, which keeps the points' correlation even where
    they have different numbers of replicates.
    """
    counts = {len(values) for values in replicates}
    edges = np.unique([np.arange(_BLOCKS) * count // _BLOCKS for count in counts])
    sums = np.zeros((len(estimates), len(edges)))
    for row, values in zip(sums, replicates, strict=True):
        starts = edges[edges < len(values)]
        row[: len(starts)] = np.add.reduceat(values - values.mean(), starts)
    sums[~sums.any(axis=1), 0] = 1  # equal replicates can still have an allowance for rare events
    sums /= np.abs(sums).max(axis=1, keepdims=True)
    sums /= np.sqrt(np.square(sums).sum(axis=1, keepdims=True))
    # einsum, not a matrix product, whose rounding depends on the number of threads.
    noise = np.einsum("pb,bc->pc", sums, _weights(len(edges)))
    noise = np.concatenate([np.zeros((len(sums), 1)), noise, -noise], axis=1)
    value, spread = np.array([(e.value, e.spread) for e in estimates]).T[..., None]
    return np.asarray(value + np.nan_to_num(spread) * noise)


@lru_cache(maxsize=16)
def _weights(blocks: int) -> Floats:
    """Whitened, so that so few of them have exactly the variance that they should."""
    weights = fixed("crossing").standard_normal((blocks, _RESAMPLES // 2))
    for number, row in enumerate(weights[: _RESAMPLES // 4]):
        before = weights[:number]
        row -= np.einsum("b,bc->c", np.einsum("bc,c->b", before, row), before) / len(row)
        row /= np.sqrt(np.square(row).mean())
    return weights


def last_crossing(ms: Sequence[int], curves: Floats, target: float) -> Estimate:
    """The least m from which the curve stays at most the target, interpolated on log-log axes.

    Nothing is extrapolated: an m below the grid is 0, and one above it is infinite.
    """
    over = curves > target
    last = len(ms) - 1 - over[::-1].argmax(axis=0)
    after, column = np.minimum(last + 1, len(ms) - 1), np.arange(curves.shape[1])
    high, low, log_m = curves[last, column], curves[after, column], np.log(np.array(ms, float))
    with np.errstate(all="ignore"):  # off the grid, which is overwritten below
        along = np.where(low > 0, np.log(high / target) / np.log(high / low), 0)
        crossings = np.exp(log_m[last] + along * (log_m[after] - log_m[last]))
    crossings[over[-1]], crossings[~over.any(axis=0)] = math.inf, 0
    lo, hi = np.sort(crossings[1:])[[_RESAMPLES // 40 - 1, -_RESAMPLES // 40]].tolist()
    value = float(crossings[0])
    if 0 < value < math.inf and low[0] <= 0:  # a log scale cannot say where in this step it is
        return Estimate(math.nan, math.nan, lo, max(hi, ms[after[0]]))
    return Estimate(value, math.nan, min(lo, value), max(hi, value))
