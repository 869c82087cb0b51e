"""The vote of very many parts between two classes, from the neighbours of a few.

Given the test point, every part votes 1 with the same probability P, so the result is a binomial
tail in P. Putting a mean over a few parts in P's place would be biased. So a random few test points
get twice as many parts, and twice as many again, and each difference that this makes is added back
with its inverse probability (Rhee and Glynn, 2015).
"""

import math

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.anchored import AnchoredPoints
from nnsim.risk.parts import (
    averaged_over_labels,
    combine,
    label_probabilities,
    sampled_ballots,
    sampled_parts,
)
from nnsim.risk.problem import FIRST_PARTS, Problem
from nnsim.rules.limits import binomial_majority
from nnsim.rules.votes import Majority
from nnsim.stats.streams import Streams

_GOING_ON = 2**-1.5  # between the growth of the cost and the fall of the differences' variance
_FINEST = 4096  # times the parts that vote; the mean then adds under 0.03% to the vote's variance


def sampled_votes(
    problem: Problem, points: AnchoredPoints, rng: np.random.Generator, streams: Streams
) -> Floats:
    """For any neighbour rule: an unbiased estimate of each answer's chance, by test point."""
    if problem.samples_few_parts:
        return _of_very_many(problem, points, rng)
    ballots = sampled_ballots(problem, points, rng)
    return combine(problem, ballots, len(points.offset), streams).probabilities


def _of_very_many(problem: Problem, points: AnchoredPoints, rng: np.random.Generator) -> Floats:
    rows, parts, splits = np.arange(len(points.offset)), FIRST_PARTS, problem.splits
    moments, chances = _moments(problem, points, parts, rng), np.ones(len(rows))
    result = np.array(binomial_majority(splits, moments[0]))
    while parts < _FINEST * splits:
        # Where the mean's error could well turn the vote, the refinement is certain.
        error = np.sqrt((moments[1] - np.square(moments[0])).clip(0) / parts)
        could_turn = (np.abs(moments[0] - 0.5) < 4 * error) & (error > 0.3 / math.sqrt(splits))
        going_on = np.where(could_turn, 1, _GOING_ON)
        if not (chosen := rng.random(len(rows)) < going_on).any():
            break
        rows, chances = rows[chosen], (chances * going_on)[chosen]
        halves = np.array([moments[:, chosen], _moments(problem, points.take(rows), parts, rng)])
        moments, parts = halves.mean(axis=0), 2 * parts
        finer, coarser = (binomial_majority(splits, one) for one in (moments[0], halves[:, 0]))
        result[rows] += (finer - coarser.mean(axis=0)) / chances
    return problem.eta.target.probabilities(result)


def _moments(
    problem: Problem, points: AnchoredPoints, parts: int, rng: np.random.Generator
) -> Floats:
    """The first two, over so many parts, of the probability that one votes 1 given its points."""
    from nnsim.rules.compiled import majority_change

    rule, total = problem.neighbor_rule, np.zeros((2, len(points.offset)))
    for found in sampled_parts(
        problem._replace(m=parts * problem.part_size, splits=parts), points, rng
    ):
        means = label_probabilities(problem, found)
        if isinstance(rule.vote, Majority) and rule.vote.is_exact:
            votes = majority_change(np.zeros((1, len(means))), means[None, ..., 1].swapaxes(1, 2))[
                0
            ]
        else:
            weights = rule.weights(found.distances, found.x, problem.part_size)
            votes = averaged_over_labels(means, weights, rng)[:, 1]
        by_part = votes.reshape(-1, found.rows.stop - found.rows.start)
        total[:, found.rows] += by_part.sum(axis=0), np.square(by_part).sum(axis=0)
    return (total / parts).clip(0, 1)
