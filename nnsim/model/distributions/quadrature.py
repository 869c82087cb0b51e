"""Weighted nodes that stand for a distribution, so that any mean under it is a weighted sum.

Nodes follow the tanh-sinh rule (Takahasi and Mori, 1974) between given kinks, on the scale of the
CDF. It crowds towards each kink, so it resolves the thin layers that a large c or k puts there.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from nnsim.arrays import Floats, Ints
from nnsim.stats.streams import fixed

BATCHES = 16
MOST_SOBOL_DIMENSIONS = 100  # past it, Sobol points are slow to set up and gain little
_LOBATTO_POINTS, _MOST_INTERVALS = 7, 200_000
_LEAST_LEAD = 1e-6  # the band of doubt of 10^12 labels
_FOURIER_TERMS, _REACH = 256, 20  # the series spans this many standard deviations either way
_STEP = {1: 1 / 48, 2: 1 / 24}  # by the number of dimensions that are integrated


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


def adaptive(mean: Callable[[Floats], Floats], edges: ArrayLike = ()) -> Nodes | None:
    """Nodes for a conditional mean on (0, 1) whose kinks are unknown; None if it has too many.

    Gauss-Lobatto rules see a jump anywhere in an interval. One is halved until its halves agree
    with it on the mean, its square and the Bayes risk (Gander and Gautschi, 2000). They must also
    agree on the root of the winner's lead, so that nodes crowd where a large vote is in doubt.
    A feature narrower than 10^-5 is found only if some of the `edges` close in on it.
    """
    inner, inner_weights = special.roots_jacobi(_LOBATTO_POINTS - 2, 1, 1)
    end_weight = 2 / (_LOBATTO_POINTS * (_LOBATTO_POINTS - 1))
    along = np.concatenate([[0], (inner + 1) / 2, [1]])
    shares = np.concatenate([[end_weight], inner_weights / (1 - inner**2), [end_weight]]) / 2

    def rule(starts: Floats, widths: Floats) -> tuple[Floats, Floats, Floats]:
        u = np.clip(starts[:, None] + widths[:, None] * along, 2.0**-53, 1 - 2.0**-53)
        values, weights = mean(u.ravel()), widths[:, None] * shares
        columns = values.reshape(*u.shape, -1)
        ranked = np.sort(np.dstack([columns, 1 - columns.sum(axis=-1)]))
        root = np.sqrt(ranked[..., -1] - ranked[..., -2] + _LEAST_LEAD)
        tested = np.dstack([columns, columns**2, ranked[..., -1], root])
        return (
            values.reshape(*u.shape, *values.shape[1:]),
            weights,
            np.einsum("in,inj->ij", weights, tested),
        )

    tails = 2.0 ** -np.arange(12, 52)
    edges = np.unique(np.concatenate([np.arange(2049) / 2048, tails, 1 - tails, np.ravel(edges)]))
    starts, widths = edges[:-1], np.diff(edges)
    whole, done = rule(starts, widths)[2], list[tuple[Floats, Floats]]()
    while len(starts):
        starts, widths = (
            np.column_stack([starts, starts + widths / 2]).ravel(),
            widths.repeat(2) / 2,
        )
        if len(starts) + sum(len(weights) for _, weights in done) > _MOST_INTERVALS:
            return None
        values, weights, halves = rule(starts, widths)
        settled = (np.abs(halves[::2] + halves[1::2] - whole).max(axis=1) < 1e-14).repeat(2)
        done.append((values[settled], weights[settled]))
        starts, widths, whole = starts[~settled], widths[~settled], halves[~settled]
    values, weights = map(np.concatenate, zip(*done, strict=True))
    return Nodes(values.reshape(-1, *values.shape[2:]), weights.ravel())


def plane(
    outer: Nodes,
    inner: Univariate,
    kinks: Callable[[Floats], Floats],
    function: Callable[[Floats, Floats], Floats],
) -> Nodes:
    """Nodes for function(a, b), with a from `outer` and b from `inner`, split at kinks(a)."""
    a = outer.values[outer.weights > 0, None]
    b = line(inner, kinks(a), dimensions=min(len(a), 2))
    weights = outer.weights[outer.weights > 0, None] * b.weights
    return Nodes(function(a, b.values)[weights > 0], weights[weights > 0])


class _Interval(NamedTuple):
    low: float
    width: float

    def cdf(self, x: Floats) -> Floats:
        return np.clip((x - self.low) / self.width, 0, 1)

    def ppf(self, u: Floats) -> Floats:
        return self.low + self.width * u


def squared_length(law: Univariate, d: int, kinks: Floats) -> Nodes | None:
    """Nodes for the sum of d squared coordinates in [-1, 1]; None if its density is too rough.

    The density is a Fourier series, whose terms are one coordinate's to the power d.
    """
    x = line(law, [])
    mean = float((x.weights * x.values**2).sum())
    centred = x.values**2 - mean
    sd = np.sqrt(d * (x.weights * centred**2).sum())
    frequencies = np.arange(1, _FOURIER_TERMS + 1) * np.pi / (_REACH * sd)
    terms = (x.weights * np.exp(1j * np.outer(frequencies, centred))).sum(axis=1) ** d
    if not np.abs(terms[-_FOURIER_TERMS // 4 :]).max() < 1e-12:
        return None
    bulk = sd * np.array([-4.0, 4.0])
    offset = line(
        _Interval(-_REACH * sd, 2 * _REACH * sd), np.concatenate([kinks - d * mean, bulk])
    )
    density = 1 + 2 * (terms * np.exp(-1j * np.outer(offset.values, frequencies))).real.sum(axis=1)
    return Nodes(np.maximum(d * mean + offset.values, 0), offset.weights * density.clip(0))


def batch_size(d: int) -> int:
    """Points per batch where a mean has to be sampled: a power of two, smaller in high d."""
    return 1 << max(6, min(15, 19 - (d - 1).bit_length()))


def sobol_batches(d: int, size: int) -> Iterator[Floats]:
    """Independently scrambled Sobol points in the unit cube; their spread gives an error."""
    for batch in range(BATCHES):
        yield sobol_sequence(d, batch)(size)


def sobol_sequence(d: int, *purpose: object) -> Callable[[int], Floats]:
    """A function that gives the next n points of one scrambling."""
    from scipy.stats import qmc  # slow to import, and most runs never need it

    return qmc.Sobol(d, bits=52, rng=fixed("sobol", d, *purpose)).random


def shifted_sobol(rng: np.random.Generator, n: int, d: int) -> Floats:
    """Points in (0, 1)^d that are each uniform, and together evenly spread: a digital shift."""
    spread = min(d, MOST_SOBOL_DIMENSIONS)
    digits = _sobol_digits(n, spread) ^ rng.integers(1 << 52, size=spread)
    points = (digits + 0.5) * 2.0**-52
    return np.hstack([points, rng.random((n, d - spread)).clip(2.0**-53)]) if d > spread else points


@lru_cache(maxsize=8)
def _sobol_digits(n: int, d: int) -> Ints:
    points = sobol_sequence(d, "shifted")(1 << (n - 1).bit_length())
    return (points[:n] * 2.0**52).astype(np.int64)
