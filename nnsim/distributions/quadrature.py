"""Weighted nodes that stand for a distribution, so that any mean under it is a weighted sum.

Nodes follow the tanh-sinh rule between given kinks, on the scale of the CDF. That rule crowds
towards each kink, so it also resolves the thin layers that a large c or k puts there.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from nnsim.arrays import Floats
from nnsim.stats.streams import fixed

BATCHES = 16
_STEP = {1: 1 / 48, 2: 1 / 16}  # by the number of dimensions that are integrated


class Univariate(Protocol):
    def cdf(self, x: Floats) -> Floats: ...
    def ppf(self, u: Floats) -> Floats: ...


class Nodes(NamedTuple):
    values: Floats
    weights: Floats


def line(law: Univariate, kinks: ArrayLike, dimensions: int = 1) -> Nodes:
    """Nodes for `law`, split at the kinks on the last axis; other axes are separate integrals."""
    step = _STEP[dimensions]
    t = np.arange(-3.125, 3.125 + step / 2, step)
    position = special.expit(np.pi * np.sinh(t))
    share = np.cosh(t) * position * position[::-1]
    cuts = np.sort(law.cdf(np.asarray(kinks, float)), axis=-1)
    zero = np.zeros((*cuts.shape[:-1], 1))
    edges = np.concatenate([zero, cuts, zero + 1], axis=-1)
    widths = np.diff(edges)[..., None]
    u = np.clip(edges[..., :-1, None] + widths * position, 2.0**-53, 1 - 2.0**-53)
    weights = (widths * (share / share.sum())).reshape(*cuts.shape[:-1], -1)
    values = np.zeros(weights.shape)
    values[weights > 0] = law.ppf(u.reshape(weights.shape)[weights > 0])
    return Nodes(values, weights)


def plane(
    outer: Nodes,
    inner: Univariate,
    kinks: Callable[[Floats], Floats],
    function: Callable[[Floats, Floats], Floats],
) -> Nodes:
    """Nodes for function(a, b), with a from `outer` and b from `inner`, split at kinks(a)."""
    a = outer.values[outer.weights > 0, None]
    b = line(inner, kinks(a), dimensions=2)
    weights = outer.weights[outer.weights > 0, None] * b.weights
    return Nodes(function(a, b.values)[weights > 0], weights[weights > 0])


def batch_size(d: int) -> int:
    """Points per batch where a mean has to be sampled: a power of two, smaller in high d."""
    return 1 << max(6, min(15, 19 - (d - 1).bit_length()))


def sobol_batches(d: int, size: int) -> Iterator[Floats]:
    """Independently scrambled Sobol points in the unit cube; their spread gives an error."""
    from scipy.stats import qmc  # slow to import, and most runs never need it

    for batch in range(BATCHES):
        yield qmc.Sobol(d, bits=52, rng=fixed("sobol", d, batch)).random(size)
