"""One replicate: two independent training sets, whose errors give squared bias and variance."""

import math
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from nnsim.arrays import Floats
from nnsim.estimation import loop
from nnsim.estimation.loop import Outcome, Sizes
from nnsim.estimation.problem import Problem
from nnsim.estimation.validation import answers_at_training, held_out_answers
from nnsim.model.measures import PointwiseMeasure
from nnsim.model.rules.rule import NeighborRule
from nnsim.regression.cell import RegressionCell
from nnsim.search.points import Points
from nnsim.stats.streams import Streams

T = TypeVar("T")


class Row(NamedTuple, Generic[T]):
    """Numbers of one replicate, or arrays of them. A stored row goes on with the measures."""

    excess: T
    root_mean_square: T  # of its terms, which shows if few of them matter
    bias2: T
    variance: T
    drawn_excess: T  # of the first training set, with its noise as it was drawn
    first_excess: T  # the same with the noise averaged out
    held_out_loss: T
    k_chosen: T
    mean_weight: T  # of the test points
    bias: T
    train_error: T


def simulate(cells: Sequence[RegressionCell], streams: Streams) -> Floats:
    problems, length = [cell.problem for cell in cells], len(Row._fields)
    rows = np.empty((len(cells), length + len(cells[0].measures or ())))
    passes = {i: problem.plan.estimate for i, problem in enumerate(problems)}
    for i, outcome in loop.run(problems, passes, streams, two_sets=True):
        rows[i] = *_row(cells[i], outcome), *_measures(cells[i], outcome)
    for i, training, errors in held_out_answers(problems, streams) if cells[0].folds else ():
        rows[i, Row._fields.index("held_out_loss")] = _loss(problems[i], training, errors)
    for i, training, answers in (
        answers_at_training(problems, streams) if cells[0].train_error else ()
    ):
        assert answers.fit
        rows[i, Row._fields.index("train_error")] = _loss(
            problems[i], training, answers.fit.drawn_error
        )
    return rows


def _loss(problem: Problem, training: Points, errors: Floats) -> float:
    """The mean squared residual, from the predictions less f at these training points."""
    eta = problem.eta
    truth = eta.conditional_mean(training.x) if eta.has_known_mean else eta.label_means(training)
    return float(np.mean(np.square(errors - (problem.source.responses(training) - truth))))


def _row(cell: RegressionCell, outcome: Outcome) -> Row[float]:
    assert outcome.second
    first, second, rule = outcome.answers.fit, outcome.second.answers.fit, cell.rule
    assert first
    assert second

    def weighted(terms: Floats) -> Floats:
        """Averaged over the symmetries, which are on a first axis."""
        return outcome.weighted(terms.mean(axis=0), cell.problem.test_points)

    # The product of two independent errors has the squared bias as its mean.
    bias2 = weighted(first.error * second.error)
    spread, noise = np.square(first.error - second.error) / 2, (first.noise + second.noise) / 2
    # The part that is the same everywhere needs no importance weights, which would blur it.
    variance = weighted(spread + noise - cell.constant_noise) + cell.constant_noise
    excess, _, root_mean_square = Sizes.of(bias2 + variance)
    k_chosen = math.nan
    if isinstance(rule, NeighborRule) and rule.chooses_k:
        counts = rule.counts(outcome.sample.test.x, cell.problem.part_size)
        k_chosen = float(weighted(np.atleast_2d(counts)).mean())
    return Row(
        excess=excess,
        root_mean_square=root_mean_square,
        bias2=float(bias2.mean()),
        variance=float(variance.mean()),
        drawn_excess=float(weighted(np.square(first.drawn_error)[None]).mean()),
        first_excess=float(weighted((np.square(first.error) + first.noise)[:1]).mean()),
        held_out_loss=math.nan,
        k_chosen=k_chosen,
        mean_weight=float(outcome.weights.sum()) / cell.problem.test_points,
        bias=float(weighted((first.error + second.error) / 2).mean()),
        train_error=math.nan,
    )


def _measures(cell: RegressionCell, outcome: Outcome) -> Iterator[float]:
    """Each training set's fit is measured with its noise as it was drawn."""
    x, fits = outcome.sample.test.x, [one.answers.fit for one in (outcome, outcome.second) if one]
    for measure in cell.measures or ():
        assert isinstance(measure, PointwiseMeasure)
        truth = cell.problem.eta.conditional_mean(x)
        terms = [measure.values(truth, truth + fit.drawn_error, x) for fit in fits if fit]
        yield float(outcome.weighted(np.mean(terms, axis=0), cell.problem.test_points).mean())
