"""The quantities that need no training set: the Bayes risk and a rule's limit."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.eta import Eta
from nnsim.distributions.marginals import Marginal
from nnsim.distributions.noise import with_noise
from nnsim.distributions.quadrature import BATCHES, batch_size, sobol_batches
from nnsim.stats.intervals import Estimate, exact, mean_of
from nnsim.stats.streams import fixed

_MOST_SOBOL_DIMENSIONS = 100  # past it, Sobol points are slow to set up and gain little


class LimitVote(Protocol):
    """How a rule votes as m → ∞, when all its neighbours share the test point's eta."""

    def limit_chance(self, eta: Floats) -> Floats:
        """The chance that it says 1, treating the two labels alike.

        With K classes, from and to (point, class). It may then be an unbiased estimate, and cover
        only as many of the first points as time allows.
        """

    def __hash__(self) -> int: ...

    @property
    def copies_one_label(self) -> bool:
        """Whether that chance is eta itself, as for 1-NN, whose limit has closed forms."""


class ExactRisks(NamedTuple):
    bayes: Estimate
    limit: Estimate
    excess: Estimate  # limit - bayes, whose errors largely cancel when both are sampled


@lru_cache(maxsize=4096)
def exact_risks(eta: Eta, d: int, vote: LimitVote | None, noise: float = 0.0) -> ExactRisks:
    """Without a vote, the limit is the Bayes risk again. `noise` is that of the training labels."""
    bayes, limit = risk_batches(eta, d, vote, noise)
    if len(bayes) == 1:
        return ExactRisks(*(exact(float(value[0])) for value in (bayes, limit, limit - bayes)))
    # Sobol batches can agree by chance; one point's move within its stratum is an event.
    size = _batch_size(eta, d)
    stratum = 2 * size ** (-1 / (eta.coordinates_read or d))
    change = 0.5 if eta.lipschitz is None else min(0.5, eta.lipschitz * stratum)
    event = change / (size * BATCHES)
    return ExactRisks(*(mean_of(means, event) for means in (bayes, limit, limit - bayes)))


@lru_cache(maxsize=4096)
def risk_batches(eta: Eta, d: int, vote: LimitVote | None, noise: float) -> tuple[Floats, Floats]:
    """The Bayes risk and the limit: one number each, or each batch's mean if they are sampled."""
    eta = replace(eta, marginal=eta.marginal.of_first(eta.coordinates_read or d))
    if eta.class_count > 2:
        return _many_class_batches(_sampled_eta(eta, d), vote, noise)
    closed = eta.closed_form() if eta.marginal.is_uniform else None
    if closed and (vote is None or (vote.copies_one_label and not noise)):
        return np.array([closed[0]]), np.array([closed[1 if vote else 0]])
    nodes = eta.nodes(d)
    values = nodes.values[None] if nodes else _sampled_eta(eta, d)
    bayes, limit = (
        np.average(_mistake_chance(values, either, noise), axis=1, weights=nodes and nodes.weights)
        for either in (None, vote)
    )
    return np.array([closed[0]]) if closed else bayes, limit


def _mistake_chance(eta: Floats, vote: LimitVote | None, noise: float) -> Floats:
    rarer = np.minimum(eta, 1 - eta)
    if vote is None:
        return rarer
    return np.asarray(rarer + vote.limit_chance(with_noise(rarer, noise, 2)) * (1 - 2 * rarer))


def _many_class_batches(
    chances: Floats, vote: LimitVote | None, noise: float
) -> tuple[Floats, Floats]:
    likeliest = chances.max(axis=-1)
    bayes, excess = 1 - likeliest.mean(axis=1), np.zeros(len(chances))
    for number, batch in enumerate(chances if vote else ()):
        assert vote
        said = vote.limit_chance(with_noise(batch, noise, batch.shape[1]))
        used = slice(len(said))
        excess[number] = (likeliest[number, used] - (said * batch[used]).sum(axis=1)).mean()
    return bayes, bayes + excess


def _coordinates_needed(eta: Eta, d: int) -> int:
    return (eta.coordinates_read or d) if eta.marginal.coordinate_law else d


def _batch_size(eta: Eta, d: int) -> int:
    return min(batch_size(_coordinates_needed(eta, d)), batch_size(2 * eta.class_count))


@lru_cache(maxsize=4)
def _sampled_eta(eta: Eta, d: int) -> Floats:
    """As (batch, point), or (batch, point, class)."""
    batches = _batches(eta.marginal, _coordinates_needed(eta, d))
    return np.array([eta(points[: _batch_size(eta, d)]) for points in batches])


@lru_cache(maxsize=2)
def _batches(marginal: Marginal, d: int) -> list[Floats]:
    if d <= _MOST_SOBOL_DIMENSIONS and (law := marginal.coordinate_law):
        return [law.ppf(u) for u in sobol_batches(d, batch_size(d))]
    rng = fixed("limits", marginal, d)
    return [marginal.sample(rng, batch_size(d), d) for _ in range(BATCHES)]
