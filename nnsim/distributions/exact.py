"""The quantities that need no training set: the Bayes risk and a rule's limit."""

from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.eta import Eta
from nnsim.distributions.marginals import Marginal
from nnsim.distributions.quadrature import BATCHES, batch_size, sobol_batches
from nnsim.stats.intervals import Estimate, exact, mean_of
from nnsim.stats.streams import fixed

_MOST_SOBOL_DIMENSIONS = 100  # past it, Sobol points are slow to set up and gain little


class LimitVote(Protocol):
    """How a rule votes as m → ∞, when all its neighbours share the test point's eta."""

    def limit_chance(self, eta: Floats) -> Floats:
        """The chance that it says 1. It must treat the two labels alike."""

    def __hash__(self) -> int: ...

    @property
    def copies_one_label(self) -> bool:
        """Whether that chance is eta itself, as for 1-NN, whose limit has closed forms."""


class ExactRisks(NamedTuple):
    bayes: Estimate
    limit: Estimate
    excess: Estimate  # limit - bayes, whose errors largely cancel when both are sampled


@lru_cache(maxsize=4096)
def exact_risks(eta: Eta, d: int, vote: LimitVote | None) -> ExactRisks:
    """Without a vote, the limit is the Bayes risk again."""
    closed = eta.closed_form() if eta.marginal.is_uniform else None
    if closed and vote is None:
        bayes = limit = closed[0]
    elif closed and vote and vote.copies_one_label:
        bayes, limit = closed
    elif nodes := eta.nodes(d):
        total = nodes.weights.sum()
        bayes = float((_mistake_chance(nodes.values, None) * nodes.weights).sum() / total)
        limit = float((_mistake_chance(nodes.values, vote) * nodes.weights).sum() / total)
        if closed:
            bayes = closed[0]
    else:
        return _sampled_risks(eta, d, vote)
    return ExactRisks(exact(bayes), exact(limit), exact(limit - bayes))


def risk_batches(eta: Eta, d: int, vote: LimitVote | None) -> tuple[Floats, Floats]:
    """The Bayes risk and the limit: each batch's mean if they are sampled, else one number."""
    bayes, limit, _ = exact_risks(eta, d, vote)
    if bayes.se or limit.se:
        return _batch_means(eta, d, None), _batch_means(eta, d, vote)
    return np.array([bayes.value]), np.array([limit.value])


@lru_cache(maxsize=4096)
def _batch_means(eta: Eta, d: int, vote: LimitVote | None) -> Floats:
    return np.asarray(_mistake_chance(_sampled_eta(eta, d), vote).mean(axis=1))


def _mistake_chance(eta: Floats, vote: LimitVote | None) -> Floats:
    rarer = np.minimum(eta, 1 - eta)
    if vote is None:
        return rarer
    return np.asarray(rarer + vote.limit_chance(rarer) * (1 - 2 * rarer))


def _sampled_risks(eta: Eta, d: int, vote: LimitVote | None) -> ExactRisks:
    values = _sampled_eta(eta, d)
    bayes, limit = _batch_means(eta, d, None), _batch_means(eta, d, vote)
    # Sobol batches can agree by chance; one point's move within its stratum is an event.
    stratum = 2 * values.shape[1] ** (-1 / (eta.coordinates_read or d))
    change = 0.5 if eta.lipschitz is None else min(0.5, eta.lipschitz * stratum)
    event = change / values.size
    return ExactRisks(*(mean_of(means, event) for means in (bayes, limit, limit - bayes)))


@lru_cache(maxsize=8)
def _sampled_eta(eta: Eta, d: int) -> Floats:
    """As (batch, point)."""
    needed = (eta.coordinates_read or d) if eta.marginal.coordinate_law else d
    return np.array([eta(points) for points in _batches(eta.marginal, needed)])


@lru_cache(maxsize=2)
def _batches(marginal: Marginal, d: int) -> list[Floats]:
    if d <= _MOST_SOBOL_DIMENSIONS and (law := marginal.coordinate_law):
        return [law.ppf(u) for u in sobol_batches(d, batch_size(d))]
    rng = fixed("limits", marginal, d)
    return [marginal.sample(rng, batch_size(d), d) for _ in range(BATCHES)]
