"""The quantities that need no training set: the Bayes risk and a rule's limit."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nnsim import cost
from nnsim.arrays import Floats
from nnsim.model.distributions.designs import PointMass
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.marginals import Marginal
from nnsim.model.distributions.moved import Moved
from nnsim.model.distributions.quadrature import BATCHES, Nodes, adaptive, batch_size
from nnsim.model.distributions.scipy_laws import ScipyMarginal
from nnsim.model.loss import ZERO_ONE, ClassLoss
from nnsim.model.rules.votes import Vote
from nnsim.model.source import Source
from nnsim.stats.intervals import Estimate, Z, exact, mean_of
from nnsim.stats.streams import fixed

_FINEST_ERROR = 1e-5
_USUAL_SPREAD = 0.1  # of the Bayes risk at one point
_QUADRATURE = 1e-13  # its usual error
_MOST_NUMBERS = 3e8  # coordinates and probabilities of sampled points


class ExactRisks(NamedTuple):
    bayes: Estimate
    limit: Estimate
    excess: Estimate  # limit - bayes, whose errors largely cancel when both are sampled


@lru_cache(maxsize=4096)
def exact_risks(
    eta: Distribution,
    d: int,
    vote: Vote | None,
    labels: Source | float = 0.0,
    effort: int = 1,
    loss: ClassLoss = ZERO_ONE,
) -> ExactRisks:
    """Without a vote, the limit is the Bayes risk again.

    `labels` are the training labels, or their rate of noise if they are otherwise eta's own.
    Where the risks are sampled, `effort` multiplies the points.
    """
    bayes, limit = risk_batches(eta.theory.with_random_class_sizes(), d, vote, labels, effort, loss)
    if len(bayes) == 1:
        return ExactRisks(*(exact(float(value[0])) for value in (bayes, limit, limit - bayes)))
    if vote and _is_unusual(labels, loss):
        least, eta = exact_risks(eta, d, None, 0.0, effort, loss).bayes, _with_labels(eta, labels)
        excess = mean_of(limit - bayes, loss.largest / (_batch_size(eta, d) * effort * BATCHES))
        return ExactRisks(least, least.plus(excess), excess)
    # Sobol batches can agree by chance; one point's move within its stratum is an event.
    size = _batch_size(eta, d) * effort
    stratum = 2 * size ** (-1 / (eta.coordinates_read or d))
    change = eta.marginal.largest_weighted_risk
    if eta.lipschitz is not None:
        change = min(change, eta.lipschitz * stratum)
    event = loss.largest * change / (size * BATCHES)
    return ExactRisks(*(mean_of(means, event) for means in (bayes, limit, limit - bayes)))


def _is_unusual(labels: Source | float, loss: ClassLoss) -> bool:
    """Closed forms assume the 0-1 loss and true labels, and nodes may swap the classes."""
    return isinstance(labels, Source) or loss != ZERO_ONE


def is_refined(eta: Distribution, labels: Source | float, loss: ClassLoss) -> bool:
    """Whether sampled risks follow the run's own error."""
    return eta.theory.refines_exact_risks or _is_unusual(labels, loss)


def effort_for(
    eta: Distribution,
    d: int,
    vote: Vote | None,
    labels: Source | float,
    se: float,
    loss: ClassLoss = ZERO_ONE,
) -> int:
    """The least at which sampled risks have under a third of this standard error, or 10^-5."""
    effort, wanted = 1, se / 3 if se > 3 * _FINEST_ERROR else _FINEST_ERROR
    truth, eta = eta, _with_labels(eta, labels) if vote else eta
    numbers = BATCHES * _batch_size(eta, d) * (_coordinates_needed(eta, d) + eta.class_count)
    while is_refined(eta, labels, loss) and 2 * effort * numbers <= _MOST_NUMBERS:
        risks = exact_risks(truth, d, vote, labels, effort, loss)
        limit_takes_more = not vote or effort * _batch_size(eta, d) < vote.most_limit_points
        error = max(part.se for part in risks) if limit_takes_more else risks.bayes.se
        if error <= wanted:
            break
        effort *= 4 if error > 2 * wanted and 4 * effort * numbers <= _MOST_NUMBERS else 2
    return effort


@lru_cache(maxsize=4096)
def seconds_of_limits(eta: Distribution, d: int, se: float) -> float:
    """Roughly, of sampling the Bayes risk and a limit, beside a risk with this error."""
    if not eta.theory.refines_exact_risks or _nodes(eta.theory.with_random_class_sizes(), d):
        return 0.0
    needed, read = _coordinates_needed(eta, d), eta.coordinates_read or d
    # Sobol points lose their edge as the dimension grows.
    least = BATCHES * _batch_size(eta, d)
    points = min(least * 2.0 ** min(needed - 2, 30), _MOST_NUMBERS / (needed + eta.class_count))
    points = max(min(points, (3 * _USUAL_SPREAD / max(se, _FINEST_ERROR)) ** 2), least)
    evaluating = cost.conditional_means(eta.name, points, read * eta.evaluation_steps, 2)
    return cost.sobol_points(eta.marginal.name, points, read, read) + evaluating


@lru_cache(maxsize=4096)
def risk_batches(
    eta: Distribution,
    d: int,
    vote: Vote | None,
    labels: Source | float,
    effort: int = 1,
    loss: ClassLoss = ZERO_ONE,
) -> tuple[Floats, Floats]:
    """The Bayes risk and the limit: one number each, or each batch's mean if they are sampled."""
    if vote and _is_unusual(labels, loss):
        least = risk_batches(eta, d, None, 0.0, effort, loss)[0]
        source = labels if isinstance(labels, Source) else Source(eta, 0, labels)
        above = _limit_excesses(eta, d, vote, source, effort, loss)
        return least + 0 * above, least + above
    noise = 0.0 if isinstance(labels, Source) else labels
    if "marginal" in eta.config_keys:
        eta = replace(eta, marginal=eta.marginal.of_first(eta.coordinates_read or d))
    is_usual = loss == ZERO_ONE or isinstance(eta.marginal, PointMass)
    closed = eta.theory.closed_form() if eta.marginal.is_uniform and is_usual else None
    if closed and (vote is None or (vote.copies_one_label and not noise)):
        return np.array([closed[0]]), np.array([closed[1 if vote else 0]])
    target, bayes, excess, nodes = eta.target, [], [], _nodes(eta, d) if is_usual else None
    if nodes and vote and not vote.has_exact_limit:
        nodes = None
    for means, weights in [nodes] if nodes else _sampled_nodes(eta, d, effort):
        least = loss.bayes_risk(target, means)
        bayes.append(closed[0] if closed else np.average(least, weights=weights))
        predicted = vote.limit_prediction(Source(eta, 0, noise).noisy(means)) if vote else means[:0]
        used = slice(len(predicted))
        above = target.risk(means[used], predicted) - least[used]
        excess.append(np.average(above, weights=weights[used]) if vote else 0.0)
    return np.array(bayes), np.add(bayes, excess)


def _with_labels(eta: Distribution, labels: Source | float) -> Distribution:
    """It reads all the coordinates that eta or the training labels do."""
    if not isinstance(labels, Source):
        return eta
    return Moved(inner=eta, marginal=eta.marginal, others=(labels.population,))


def _limit_excesses(
    eta: Distribution, d: int, vote: Vote, labels: Source, effort: int, loss: ClassLoss
) -> Floats:
    """The limit less the Bayes risk, by batch, for any training labels and loss."""
    both, target, marginal = _with_labels(eta, labels), eta.target, eta.marginal
    size, count, excesses = _batch_size(both, d), BATCHES, []
    if isinstance(marginal, PointMass) and vote.has_exact_limit:
        size = count = 1
    for batch in range(count):
        total = weight = 0.0
        for x in _blocks(marginal, _coordinates_needed(both, d), batch, size, effort):
            predicted = vote.limit_prediction(labels.noisy(labels.population.conditional_mean(x)))
            x = x[: len(predicted)]
            truth, weights = eta.conditional_mean(x), marginal.integration_weights(x)
            above = loss.risk(target, truth, predicted) - loss.bayes_risk(target, truth)
            total, weight = total + (above * weights).sum(), weight + weights.sum()
        excesses.append(total / weight)
    return np.array(excesses)


def class_shares_by_batch(eta: Distribution, d: int) -> Floats:
    """Independent estimates of the priors, by (batch, class)."""
    if eta.has_known_mean:
        batches = _sampled_nodes(eta, d, 1)
    else:
        drawn = (
            eta.marginal.training_sets(fixed("priors", n), 1, batch_size(d), d)
            for n in range(BATCHES)
        )
        batches = [Nodes(eta.label_means(points), np.ones(len(points.x))) for points in drawn]
    return np.array([np.average(eta.target.probabilities(v), 0, weights) for v, weights in batches])


@lru_cache(maxsize=8)
def _nodes(eta: Distribution, d: int) -> Nodes | None:
    marginal = eta.marginal
    if isinstance(marginal, PointMass):
        return Nodes(eta.conditional_mean(np.array([marginal.point])), np.ones(1))
    # A family's own nodes need smooth quantiles within the cube, which scipy's laws may lack.
    if not (isinstance(marginal, ScipyMarginal) and eta.theory.nodes_need_the_cube):
        return eta.theory.nodes(d)
    if (eta.coordinates_read or d) > 1 or (kinks := eta.theory.kinks()) is None:
        return None
    return adaptive(
        lambda u: eta.conditional_mean(marginal.precise_ppf(u)[:, None]), marginal.cdf(kinks)
    )


def with_numerical_error(estimate: Estimate, known: Estimate, error: float) -> Estimate:
    """Of an estimate that builds on a `known` value, allowing for that one's quadrature."""
    error = min(error + _QUADRATURE, abs(known.value))
    if known.se or not estimate.se or error < estimate.se / 10:
        return estimate
    return estimate.plus(Estimate(0.0, error, -Z * error, Z * error))


def _coordinates_needed(eta: Distribution, d: int) -> int:
    return (eta.coordinates_read or d) if eta.marginal.coordinate_law else d


def _batch_size(eta: Distribution, d: int) -> int:
    return min(batch_size(_coordinates_needed(eta, d)), batch_size(2 * eta.class_count))


@lru_cache(maxsize=2)
def _sampled_nodes(eta: Distribution, d: int, effort: int) -> list[Nodes]:
    """Independent batches, each made in blocks so that only its conditional means are kept."""
    size, needed, batches = _batch_size(eta, d), _coordinates_needed(eta, d), []
    for batch in range(BATCHES):
        blocks = _blocks(eta.marginal, needed, batch, size, effort)
        parts = [(eta.conditional_mean(x), eta.marginal.integration_weights(x)) for x in blocks]
        batches.append(Nodes(*map(np.concatenate, zip(*parts, strict=True))))
    return batches


def _blocks(marginal: Marginal, d: int, batch: int, size: int, effort: int) -> Iterable[Floats]:
    if effort == 1 and marginal.coordinate_law:  # these serve every eta
        return [_first_points(marginal, d)[batch][:size]]
    return map(marginal.integration_points(d, batch), [size] * effort)


@lru_cache(maxsize=2)
def _first_points(marginal: Marginal, d: int) -> list[Floats]:
    return [marginal.integration_points(d, batch)(batch_size(d)) for batch in range(BATCHES)]
