"""The quantities that need no training set: the Bayes risk and the k-NN limit."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.eta import Eta
from nnsim.distributions.marginals import Marginal, Product, Uniform
from nnsim.distributions.quadrature import BATCHES, batch_size, sobol_batches
from nnsim.stats.intervals import Estimate, exact, mean_of
from nnsim.stats.streams import fixed
from nnsim.theory.nearest import pointwise_limit


class Limits(NamedTuple):
    bayes: Estimate
    limit: Estimate
    excess: Estimate  # limit - bayes, whose errors largely cancel when both are sampled


@lru_cache(maxsize=4096)
def limits(eta: Eta, d: int, k: int | None) -> Limits:
    """The limit is that of k-NN, or the Bayes risk again if k is None."""
    closed = eta.closed_form() if isinstance(eta.marginal, Uniform) else None
    if closed and k in (None, 1, 2):
        bayes, limit = closed[0], closed[k is not None]
    elif nodes := eta.nodes(d):
        bayes, limit = (
            float((pointwise_limit(nodes.values, j) * nodes.weights).sum() / nodes.weights.sum())
            for j in (None, k)
        )
        bayes = closed[0] if closed else bayes
    else:
        sampled = _sampled(eta, d)
        least, means = (pointwise_limit(sampled, j).mean(axis=1) for j in (None, k))
        # Sobol batches can agree by chance; one point's move within its stratum is an event.
        stratum = 2 * sampled.shape[1] ** (-1 / (eta.width or d))
        change = 0.5 if eta.lipschitz is None else min(0.5, eta.lipschitz * stratum)
        batches = least, means, means - least
        return Limits(*(mean_of(values, change / sampled.size) for values in batches))
    return Limits(exact(bayes), exact(limit), exact(limit - bayes))


@lru_cache(maxsize=8)
def _sampled(eta: Eta, d: int) -> Floats:
    width = (eta.width or d) if isinstance(eta.marginal, Product) else d
    return np.array([eta(points) for points in _batches(eta.marginal, width)])


@lru_cache(maxsize=2)
def _batches(marginal: Marginal, d: int) -> list[Floats]:
    if isinstance(marginal, Product):
        return [marginal.ppf(u) for u in sobol_batches(d, batch_size(d))]
    rng = fixed("limits", marginal, d)
    return [marginal.sample(rng, batch_size(d), d) for _ in range(BATCHES)]
