"""The chance that each class wins a vote of k independent labels with equal weights.

With over two classes it is an unbiased estimate. The counts of all but the two likeliest classes
are drawn. Given those, each of the two wins on a binomial tail. A random fraction that is added to
each count settles the ties.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from nnsim.arrays import Floats, Ints
from nnsim.model.rules.limits import binomial_majority

_NEAR, _FAR = 0.01, 1.0  # as a χ² divergence between two laws of the counts


class Draws(NamedTuple):
    """Each array is (point, class). The last two have the likeliest class first."""

    eta: Floats
    order: Ints
    counts: Ints
    fractions: Floats

    @classmethod
    def of(cls, k: Ints | int, eta: Floats, rng: np.random.Generator) -> "Draws":
        order = np.argsort(-eta, axis=1, kind="stable")
        ranked = np.take_along_axis(eta, order, axis=1).clip(0)
        counts = rng.multinomial(k, ranked / ranked.sum(axis=1, keepdims=True))
        return cls(eta, order, counts, rng.random(eta.shape))

    def divergence(self, k: Ints | int, eta: Floats) -> Floats:
        with np.errstate(all="ignore"):
            terms = np.where(eta == self.eta, 0, np.square(eta - self.eta) / np.abs(self.eta))
            return np.asarray(k * terms.sum(axis=1))

    def renewed(self, k: Ints | int, eta: Floats, rng: np.random.Generator) -> "Draws":
        """Drawn afresh for these chances, except where they are nearly its own."""
        is_near = (self.divergence(k, eta) < _NEAR)[:, None]
        pairs = zip(self, Draws.of(k, eta, rng), strict=True)
        return Draws._make(np.where(is_near, old, new) for old, new in pairs)

    def take(self, rows: Ints) -> "Draws":
        return Draws._make(part[rows] for part in self)


def of_equal_weights(k: Ints | int, eta: Floats, rng: np.random.Generator) -> Floats:
    """As (point, class), like `eta`."""
    if np.max(k) == 1:
        return eta
    if eta.shape[1] == 2:
        rarer = binomial_majority(k, np.minimum(eta[:, 0], eta[:, 1]))[:, None]
        return np.where(eta < eta[:, ::-1], rarer, 1 - rarer)
    return _given_draws(eta, Draws.of(k, eta, rng))


def with_common_draws(k: Ints | int, eta: Floats, draws: Draws, rng: np.random.Generator) -> Floats:
    """Where `draws` are for nearby chances, it reweights them by their likelihood ratio.

    The difference between two such estimates then has noise as small as itself.
    """
    is_near, found = draws.divergence(k, eta) < _FAR, np.empty(eta.shape)
    if not is_near.all():
        found[~is_near] = of_equal_weights(
            np.broadcast_to(k, len(eta))[~is_near], eta[~is_near], rng
        )
    eta, draws = eta[is_near], draws.take(np.flatnonzero(is_near))

    def merged(values: Floats | Ints) -> Floats:
        """Only the total count of the two likeliest classes matters."""
        return np.column_stack([values[:, :2].sum(axis=1), values[:, 2:]])

    own, base = (merged(np.take_along_axis(p, draws.order, axis=1)) for p in (eta, draws.eta))
    logs = special.xlog1py(merged(draws.counts), ((own - base) / base.clip(1e-300)).clip(-1))
    found[is_near] = np.exp(logs.sum(axis=1))[:, None] * _given_draws(eta, draws)
    return found


def _given_draws(eta: Floats, draws: Draws) -> Floats:
    _, order, counts, fractions = draws
    rows, won = np.arange(len(eta)), np.zeros(eta.shape)
    ranked = np.take_along_axis(eta, order, axis=1).clip(0)
    both, others = counts[:, :2].sum(axis=1), (counts + fractions)[:, 2:]
    for own, rival in (0, 1), (1, 0):
        to_beat = np.maximum(
            (both + fractions[:, rival] + fractions[:, own]) / 2, others.max(axis=1)
        )
        needed = np.floor(to_beat - fractions[:, own]) + 1
        share = ranked[:, own] / ranked[:, :2].sum(axis=1)
        tail = special.betainc(needed.clip(1), (both + 1 - needed).clip(1), share)
        won[rows, order[:, own]] = np.where(needed > both, 0, np.where(needed < 1, 1, tail))
    won[rows, order[rows, 2 + others.argmax(axis=1)]] = (1 - won.sum(axis=1)).clip(0)
    return won
