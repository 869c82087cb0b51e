"""The vote of very many parts between two classes, from the neighbours of a few.

Given the test point, every part votes 1 with the same probability P, so the result is a binomial
tail in P. Putting a mean over a few parts in P's place would be biased. So a random few test points
get twice as many parts, and twice as many again, and each difference that this makes is added back
with its inverse probability (Rhee and Glynn, 2015).
"""

import math
from collections.abc import Sequence

import numpy as np

from nnsim.arrays import Floats
from nnsim.cost import Cost
from nnsim.estimation.labels.averaged import is_exact
from nnsim.estimation.labels.drawn import MOST_SETS, REDRAWN, label_means, shares_by_set
from nnsim.estimation.neighbors.sampled import FIRST_PARTS, PartsOnDemand, in_batches
from nnsim.estimation.problem import Problem
from nnsim.estimation.stages import Answers, Found, LabelStage, Pass, Totals
from nnsim.model.distributions.anchored import AnchoredPoints
from nnsim.model.distributions.classes import wins
from nnsim.model.loss import ZERO_ONE
from nnsim.model.measures import Prediction
from nnsim.model.rules.limits import binomial_majority
from nnsim.model.sample import Sample

_GOING_ON = 2**-1.5  # between the growth of the cost and the fall of the differences' variance
_FINEST = 4096  # times the parts that vote; the mean then adds under 0.03% to the vote's variance


class OfManyParts(LabelStage):
    def add(self, problem: Problem, stages: Pass, found: Found, rng: np.random.Generator) -> Totals:
        assert isinstance(found, PartsOnDemand)
        return {"votes": _of_very_many(problem, found.points, found.sample, rng)}

    def finish(self, problem: Problem, totals: Totals, sample: Sample, answers: Answers) -> Answers:
        return answers._replace(prediction=Prediction(totals["votes"]))

    def cost(self, problems: Sequence[Problem], stages: Pass) -> Cost:
        return REDRAWN.cost(problems, stages)


OF_MANY_PARTS = OfManyParts()


def _of_very_many(
    problem: Problem, points: AnchoredPoints, sample: Sample, rng: np.random.Generator
) -> Floats:
    rows, parts, splits = np.arange(len(points.offset)), FIRST_PARTS, problem.parts.number
    moments, chances = _moments(problem, points, parts, sample, rng), np.ones(len(rows))
    result = np.array(binomial_majority(splits, moments[0]))
    while parts < _FINEST * splits:
        # Where the mean's error could well turn the vote, the refinement is certain.
        error = np.sqrt((moments[1] - np.square(moments[0])).clip(0) / parts)
        could_turn = (np.abs(moments[0] - 0.5) < 4 * error) & (error > 0.3 / math.sqrt(splits))
        going_on = np.where(could_turn, 1, _GOING_ON)
        if not (chosen := rng.random(len(rows)) < going_on).any():
            break
        rows, chances = rows[chosen], (chances * going_on)[chosen]
        more = _moments(problem, points.take(rows), parts, sample, rng)
        halves = np.array([moments[:, chosen], more])
        moments, parts = halves.mean(axis=0), 2 * parts
        finer, coarser = (binomial_majority(splits, one) for one in (moments[0], halves[:, 0]))
        result[rows] += (finer - coarser.mean(axis=0)) / chances
    return problem.eta.target.probabilities(result)


def _moments(
    problem: Problem, points: AnchoredPoints, parts: int, sample: Sample, rng: np.random.Generator
) -> Floats:
    """The first two, over so many parts, of the probability that one votes 1 given its points."""
    from nnsim.estimation.labels.compiled import majority_change

    vote, loss, total = problem.rule.vote, problem.class_loss, np.zeros((2, len(points.offset)))
    for found in in_batches(problem, points, parts, sample, rng):
        means = label_means(problem, found)
        if vote and is_exact(vote) and loss == ZERO_ONE:
            chances = means[found.search.rows].T[None]
            votes = majority_change(np.zeros((1, chances.shape[2])), chances)[0]
        else:
            both = problem.eta.target.probabilities(means)
            shares = shares_by_set(problem, found, both, MOST_SETS, rng)
            votes = wins(loss.scores(shares))[..., 1].mean(axis=1)
        by_part = votes.reshape(found.part_count, -1)
        total[:, found.rows] += by_part.sum(axis=0), np.square(by_part).sum(axis=0)
    return (total / parts).clip(0, 1)
