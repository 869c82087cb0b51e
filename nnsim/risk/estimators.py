"""From a replicate's neighbours to what each test point adds to the risk.

The test point's own label is always averaged out, and the neighbours' labels are where the rule's
vote allows (Rao-Blackwellisation). The risk in the limit, or else the Bayes rule's, is subtracted
at each test point as a control variate, since its mean is known.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats, Labels
from nnsim.direct.importance import CommonRandomNumbers, ImportanceSampler, LineNeighborSampler
from nnsim.direct.lines import line_sampler
from nnsim.distributions.anchored import AnchoredPoints
from nnsim.distributions.distribution import Distribution
from nnsim.risk import ball_estimator, many_parts, parts
from nnsim.risk.ball_estimator import Terms
from nnsim.risk.measures import Prediction
from nnsim.risk.problem import Problem, by_direct_neighbors
from nnsim.rules.rule import WholeSetRule, weighted_vote
from nnsim.rules.votes import Vote
from nnsim.search.neighbors import Neighbors, TrainingNeighbors
from nnsim.search.sample import Sample

_MOST_REMEMBERED = 1 << 18  # test points, summed over the limits

LimitRisks = Callable[[Distribution, Vote, float, int], Floats]


class Observation(NamedTuple):
    """What one rule did at the plain test points."""

    predicted: Labels  # with drawn training labels, at the test points and then training queries
    truth: Floats  # the conditional mean at the test points
    control: Floats  # (test point): the control variate
    terms: Floats  # (coordinate set, test point): the risk less that
    distance: Floats | None = None  # (test point), to the first neighbour
    gap_terms: Floats | None = None  # from the limit, where `terms` are not and only serve checks
    largest_change: Floats | None = None  # (test point): for 1-NN, of eta at the neighbour
    label_variance: float = 0.0  # at least what the labels that were averaged out add to mistakes
    label_step: float = 0.0  # the most mistakes that one such label decides
    prediction: Prediction | None = None  # for measures; by default just the drawn labels
    k_chosen: float = math.nan
    correction: float = 0.0  # what finer numerical rules add to the share of mistakes


def observe(problems: Sequence[Problem], sample: Sample) -> Iterator[tuple[int, Observation]]:
    """Each problem's position and observation, which does not depend on the other problems.

    They share their draws: one search serves every eta, m, k and neighbour rule.
    """
    first = problems[0]
    if first.plain_by_ball or first.splits > 1:
        one_by_one = _by_ball if first.plain_by_ball else _in_parts
        yield from enumerate(one_by_one(problem, sample) for problem in problems)
        return

    if isinstance(first.rule, WholeSetRule):
        predictions = first.rule.predict([one.training_set for one in problems], sample)
        for position, (labels, distance, k_chosen, shares) in predictions:
            seen = _against_bayes(problems[position], sample, labels, distance)
            yield (
                position,
                _with_drawn_shares(seen, problems[position], shares)._replace(k_chosen=k_chosen),
            )
        return

    @lru_cache(maxsize=1 + _MOST_REMEMBERED // len(sample.test.x))
    def limit_risks(eta: Distribution, vote: Vote, noise: float, sets: int) -> Floats:
        truth = sample.test_means(eta, sets)[0]
        return eta.target.risk(truth, vote.limit_prediction(eta.target.with_noise(truth, noise)))

    positions: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, problem in enumerate(problems):
        positions[problem.m][problem.neighbor_rule.k].append(position)
    largest_k, metric = max(map(max, positions.values())), first.neighbor_rule.metric
    for m, found in first.engine.neighbors(sample, sorted(positions), largest_k, metric):
        for k, alike in positions[m].items():
            neighbors = found.first(sample.queries_at(m), k)
            for position in alike:
                yield position, _of_neighbors(problems[position], neighbors, limit_risks)


def _against_bayes(
    problem: Problem, sample: Sample, predicted: Labels, distance: Floats | None
) -> Observation:
    """With the training labels as they were drawn."""
    target, truth = problem.eta.target, sample.test_means(problem.eta, 1)[0]
    bayes, tests = target.bayes_risk(truth), slice(len(truth))
    terms = target.risk(truth, target.one_hot(predicted[tests])) - bayes
    distance = None if distance is None else distance[tests]
    return Observation(predicted, truth, bayes, np.maximum(terms, 0)[None], distance)


def _with_drawn_shares(seen: Observation, problem: Problem, shares: Floats | None) -> Observation:
    target, tests = problem.eta.target, slice(len(seen.truth))
    drawn = target.probabilities(target.one_hot(seen.predicted[tests]))
    return seen._replace(prediction=Prediction(drawn, None if shares is None else shares[tests]))


def regrets(truth: Floats, probabilities: Floats) -> Floats:
    """The risk less the Bayes risk at each point. Both arguments are (point, class)."""
    return np.asarray(
        np.einsum("pj,pj->p", truth.max(axis=1, keepdims=True) - truth, probabilities)
    )


def _by_ball(problem: Problem, sample: Sample) -> Observation:
    predicted, distance, votes = ball_estimator.plain_votes(problem, sample)
    seen = _against_bayes(problem, sample, predicted, distance)
    change = votes.prediction.probabilities - votes.coarse_votes
    correction = regrets(problem.eta.target.probabilities(seen.truth), change)
    return seen._replace(
        terms=seen.terms + correction,
        prediction=votes.prediction,
        correction=float(correction.mean()),
    )


def _in_parts(problem: Problem, sample: Sample) -> Observation:
    if problem.engine.shares_training_set:
        retested = min(sample.training_queries, problem.m)
        sample = replace(sample, training_queries=retested, wants_shares=False)
        ballots = parts.drawn_ballots(problem, sample)
    else:
        ballots = parts.sampled_ballots(
            problem, AnchoredPoints.at(sample.test.x), sample.streams.of("parts")
        )
    found, tests = (
        parts.combine(problem, ballots, len(sample.queries), sample.streams),
        len(sample.test.x),
    )
    seen = _with_drawn_shares(
        _against_bayes(problem, sample, found.labels, found.distances), problem, found.shares
    )
    if not problem.folds:
        seen = seen._replace(
            prediction=Prediction(found.probabilities[:tests], found.shares[:tests])
        )
    terms = regrets(problem.eta.target.probabilities(seen.truth), found.probabilities[:tests])
    return seen._replace(gap_terms=terms, k_chosen=found.k_chosen)


def _of_neighbors(
    problem: Problem, neighbors: TrainingNeighbors, limit_risks: LimitRisks
) -> Observation:
    eta, noise, vote, sets = problem.eta, problem.label_noise, problem.vote, problem.plain_sets
    sample, target, (means, labels, weights) = (
        neighbors.sample,
        eta.target,
        parts.labelled(problem, neighbors),
    )
    predicted, tests = weighted_vote(target, labels, weights, sample.streams), len(sample.test.x)
    distance = neighbors.distances[:tests, 0]
    if sample.only_predictions:
        seen = _against_bayes(problem, sample, predicted, distance)
    elif vote and not problem.unweighted_is_excess:
        terms = _gap_terms(problem, neighbors, sets, None)
        truth, control = sample.test_means(eta, sets)[0], limit_risks(eta, vote, noise, sets)
        seen = Observation(predicted, truth, control, terms, distance)
        seen = _with_label_noise_bounds(seen, problem, neighbors)
    else:
        seen = _against_bayes(problem, sample, predicted, distance)
        if problem.direct_points:
            pass  # other test points give the gap
        elif vote and not vote.averages_labels:
            limit = limit_risks(eta, vote, noise, sets)
            seen = seen._replace(gap_terms=seen.terms + (seen.control - limit))
        elif vote:
            rng = sample.streams.of("votes")
            seen = seen._replace(gap_terms=_gap_terms(problem, neighbors, sets, rng))
    if (vote or problem.direct_points) and not problem.measures:
        return seen
    shares = np.broadcast_to(weights / weights.sum(axis=-1, keepdims=True), labels.shape)[:tests]
    means = means[neighbors.rows[:tests]]
    averaged = parts.averaged_over_labels(means, shares, sample.streams.of("label sets"))
    if not vote:
        seen = seen._replace(gap_terms=regrets(target.probabilities(seen.truth), averaged))
    if problem.folds:  # the choice among candidates depends on the labels
        return _with_drawn_shares(seen, problem, parts.own_shares(target, labels[:tests], shares))
    if not sample.wants_shares:
        return seen._replace(prediction=Prediction(averaged))
    mean = np.einsum("qk,qkj->qj", shares, means)
    variance = np.einsum("qk,qkj->qj", shares**2, means * (1 - means))
    return seen._replace(prediction=Prediction(averaged, mean, variance))


def _gap_terms(
    problem: Problem,
    neighbors: Neighbors,
    sets: int,
    rng: np.random.Generator | None,
    draws: int = 1,
) -> Floats:
    """Risk less limit, by (coordinate set, test point), from any sampler's neighbours."""
    vote, blocks = problem.vote, []
    assert vote
    for means in neighbors.conditional_means(problem.eta, sets):
        terms = [vote.risk_change(means, problem.label_noise, rng) for _ in range(draws)]
        blocks.append(np.mean(terms, axis=0) if draws > 1 else terms[0])
    return np.concatenate(blocks, axis=1)


def _with_label_noise_bounds(
    seen: Observation, problem: Problem, neighbors: TrainingNeighbors
) -> Observation:
    """What the checks need to know about the labels that were averaged out.

    A label moves the mistakes by at most the margins of the test points that it serves, and the
    random number that settles a tie by one margin.
    """
    margins, k = problem.eta.target.margin(seen.truth), neighbors.rows.shape[1]
    stakes = np.bincount(neighbors.rows[: len(margins)].ravel(), margins.repeat(k))
    variance = (np.square(stakes).sum() + (k % 2 == 0) * np.square(margins).sum()) / 4
    seen = seen._replace(label_variance=variance, label_step=stakes.max())
    if k > 1 or not problem.eta.lipschitz:
        return seen
    sets = problem.plain_sets
    there = neighbors.point_means(problem.eta, sets).take(neighbors.rows[: len(margins), 0], axis=1)
    changes = np.abs(there - neighbors.sample.test_means(problem.eta, sets))
    return seen._replace(largest_change=changes.max(axis=(0, *range(2, changes.ndim))))


def direct_gap_terms(problems: Sequence[Problem], sample: Sample) -> Iterator[tuple[int, Terms]]:
    """The position and weighted terms of each problem that uses the direct estimator."""
    random_numbers = cache(lambda count: CommonRandomNumbers(sample, count))
    for positions in by_direct_neighbors(problems):
        alike = [problems[position] for position in positions]
        first, rule = alike[0], alike[0].neighbor_rule
        sampler = (
            LineNeighborSampler(first.aim, first.direct_points)
            if first.aim
            else ImportanceSampler(first.proposal, random_numbers(first.direct_points))
        )
        rngs = [
            sample.streams.of("direct votes") if p.unweighted_is_excess else None for p in alike
        ]
        settings = [
            (p.direct_sets, rng, p.direct_vote_draws) for p, rng in zip(alike, rngs, strict=True)
        ]
        batches: list[list[Floats]] = [[np.empty((3, 0))] for _ in alike]
        for _, neighbors in sampler.neighbors(sample, [first.m], rule.k, rule.metric):
            for problem, own, batch in zip(alike, settings, batches, strict=True):
                terms = _gap_terms(problem, neighbors, *own)
                limit = _limit_terms(problem, neighbors.test_points)
                unweighted = [terms.sum(axis=0) / len(terms), limit, np.ones(len(limit))]
                batch.append(np.array(unweighted) * neighbors.importance_weights)
        for position, batch in zip(positions, batches, strict=True):
            found = np.hstack(batch)  # some points have no weight, and are left out
            gap, limit, weights = np.pad(found, [(0, 0), (0, first.direct_points - found.shape[1])])
            yield position, Terms(gap, limit, weights, {})


def _limit_terms(problem: Problem, x: Floats) -> Floats:
    """The limit less the Bayes risk, whose known mean checks the importance weights."""
    target, vote = problem.eta.target, problem.vote
    if not (vote and vote.has_exact_limit):
        return np.full(len(x), np.nan)
    truth = problem.eta.conditional_mean(x)
    predicted = vote.limit_prediction(target.with_noise(truth, problem.label_noise))
    return target.risk(truth, predicted) - target.bayes_risk(truth)


def aimed_terms(problem: Problem, sample: Sample) -> Terms:
    """For a rule with no limit: from line sampling, with each test point's neighbours sampled."""
    assert problem.aim
    rng, eta, count = (
        sample.streams.of("lines", sample.marginal, sample.d),
        problem.eta,
        problem.direct_points,
    )
    points, weights, _ = line_sampler(problem.aim).test_points(rng, count)
    if not len(weights):
        points, weights = AnchoredPoints.at(sample.test.x[:1]), np.zeros(1)

    def votes() -> Floats:
        return many_parts.sampled_votes(problem, points, rng, sample.streams)

    def weighted(terms: Floats) -> Floats:
        return np.pad(terms * weights, (0, count - len(weights)))

    truth = eta.target.probabilities(eta.conditional_mean(points.x))
    first = votes()
    measures: dict[str, Floats] = {}
    for measure in (one for one in problem.measures if one.needs_two_sets):
        terms = measure.terms(truth, Prediction(first, other=votes()))
        measures |= {name: weighted(values) for name, values in terms.items()}
    ones = np.ones(len(weights))
    return Terms(weighted(regrets(truth, first)), np.zeros(count), weighted(ones), measures)
