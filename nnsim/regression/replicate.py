"""One replicate: two independent training sets, whose errors give squared bias and variance."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from nnsim.arrays import Floats
from nnsim.direct.lines import line_sampler
from nnsim.regression.cell import RegressionCell
from nnsim.regression.fits import fits, model_of
from nnsim.risk.problem import Problem
from nnsim.risk.replicate import mean_and_sizes
from nnsim.risk.validation import held_out_predictions
from nnsim.rules.rule import NeighborRule
from nnsim.search.sample import Points, Sample
from nnsim.stats.streams import Streams

T = TypeVar("T")


class Row(NamedTuple, Generic[T]):
    """Numbers of one replicate, or arrays of them."""

    excess: T
    root_mean_square: T  # of its terms, which shows if few of them matter
    bias2: T
    variance: T
    drawn_excess: T  # of the first training set, with its noise as it was drawn
    first_excess: T  # the same with the noise averaged out
    held_out_loss: T
    k_chosen: T
    mean_weight: T  # of the test points


def _test_points(cell: RegressionCell, streams: Streams) -> tuple[Floats, Floats]:
    """With their importance weights."""
    count, rng = cell.problem.test_points, streams.of("test points", cell.marginal, cell.d)
    if cell.point is not None:
        return np.tile(cell.point, (count, 1)), np.ones(count)
    if cell.aim and len((found := line_sampler(cell.aim).test_points(rng, count)).weights):
        return found.points.x, found.weights * (len(found.weights) / count)
    return cell.marginal.stratified_sample(rng, count, cell.d), np.full(count, float(not cell.aim))


def simulate(cells: Sequence[RegressionCell], streams: Streams) -> Floats:
    problems, (x, weights) = [cell.problem for cell in cells], _test_points(cells[0], streams)
    sample = Sample(streams, cells[0].marginal, Points(x, np.zeros(len(x))))
    is_symmetric = cells[0].point is None and not cells[0].aim
    seconds = dict(
        fits(problems, replace(sample, streams=streams.branch("second set")), is_symmetric)
    )
    losses = dict(_held_out_losses(problems, sample)) if cells[0].folds else {}
    rows = np.empty((len(cells), len(Row._fields)))
    for position, first in fits(problems, sample, is_symmetric):
        second, problem = seconds.pop(position), problems[position]
        # The product of two independent errors has the squared bias as its mean.
        bias2 = first.error * second.error
        spread, noise = np.square(first.error - second.error) / 2, (first.noise + second.noise) / 2
        # The part that is the same everywhere needs no importance weights, which would blur it.
        level = cells[position].constant_noise
        variance = (spread + noise - level) * weights + level
        excess, _, root_mean_square = mean_and_sizes(
            np.atleast_2d(bias2 * weights + variance).mean(axis=0)
        )
        k_chosen = math.nan
        if isinstance(problem.rule, NeighborRule) and problem.rule.chooses_k:
            k_chosen = float(np.mean(problem.rule.counts(x, problem.part_size) * weights))
        rows[position] = Row(
            excess=excess,
            root_mean_square=root_mean_square,
            bias2=float(np.mean(bias2 * weights)),
            variance=float(variance.mean()),
            drawn_excess=float(np.mean(np.square(first.drawn_error) * weights)),
            first_excess=float(
                np.mean(np.atleast_2d(np.square(first.error) + first.noise)[0] * weights)
            ),
            held_out_loss=losses.get(position, math.nan),
            k_chosen=k_chosen,
            mean_weight=float(weights.mean()),
        )
    return rows


def _held_out_losses(problems: Sequence[Problem], sample: Sample) -> Iterator[tuple[int, float]]:
    def responses(problem: Problem, points: Points) -> Floats:
        return model_of(problem).responses(points.x, points.uniforms)

    def averaged(problem: Problem, values: Floats, weights: Floats) -> Floats:
        return np.asarray((values * weights).sum(axis=1) / weights.sum(axis=-1))

    def refitted(problem: Problem, fold: Sample) -> Floats:
        return next(fits([problem], fold))[1].drawn_error + problem.eta.conditional_mean(
            fold.test.x
        )

    for position, own, predicted in held_out_predictions(
        problems, sample, responses, averaged, refitted
    ):
        yield position, float(np.mean(np.square(own - predicted)))
