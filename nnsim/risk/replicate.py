"""One replicate: draw, predict, and reduce each cell to a row of numbers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from nnsim.arrays import Bools, Floats
from nnsim.risk.ball_estimator import Terms, weighted_terms
from nnsim.risk.cell import RiskCell
from nnsim.risk.estimators import Observation, aimed_terms, direct_gap_terms, observe
from nnsim.risk.measures import Prediction
from nnsim.risk.parts import wins
from nnsim.risk.problem import Problem
from nnsim.risk.validation import held_out_shares
from nnsim.rules.rule import NeighborRule
from nnsim.search.sample import Points, Sample
from nnsim.stats.streams import Streams

T = TypeVar("T")


class Row(NamedTuple, Generic[T]):
    """Numbers of one replicate, or arrays of them. A stored row goes on with the measures."""

    gap: T  # risk less its limit (less the Bayes risk, for a rule with no limit)
    mean_size: T  # of the terms that `gap` is the mean of
    root_mean_square: T  # of the same; the two sizes show if few terms matter
    unweighted_gap: T  # from the plain test points, even if `gap` is the direct estimator's
    plain_gap: T  # the same in coordinate set 0 alone, which is the one that `test_error` counts
    control: T  # the mean of the control variate of those two
    distance: T
    test_error: T
    train_error: T
    label_variance: T  # of test_error, given the points
    label_step: T  # the most that one label can move test_error
    lipschitz_excess: T  # the most by which a gap or a change in eta exceeds c·distance
    k_chosen: T
    largest_coordinate: T  # of a test point, where the marginal may leave the cube
    limit_excess: T  # the limit less the Bayes risk, at the importance-sampled test points
    mean_weight: T  # of those points
    last_correction: T  # what the ball estimator's finest numerical rule added to `gap`
    by_neighbors: T  # what sampled neighbours in place of its balls would add
    held_out_loss: T  # by cross-validation on the training set
    drawn_excess: T  # the risk less the Bayes risk, with the training labels as they were drawn


def simulate(cells: Sequence[RiskCell], streams: Streams) -> Floats:
    problems = [c.problem._replace(eta=c.problem.eta.in_replicate(streams)) for c in cells]
    first, marginal = cells[0], problems[0].eta.marginal
    # The training error is measured on the first training points, as many as test points.
    count = problems[0].test_points
    retested = min(count, max(cell.m for cell in cells)) if first.train_error else 0
    sample = Sample.draw(streams, marginal, problems[0].d, count, retested)
    training = sample.training().read(retested) if retested else None
    sample = replace(
        sample, wants_shares=any(one.needs_vote_shares for one in first.measures or ())
    )
    largest = 1.0 if marginal.coordinate_law else np.abs(sample.test.x).max()
    rows, measures, others = {}, {}, _second_predictions(problems, sample)
    for position, seen in observe(problems, sample):
        rows[position] = _row(problems[position], seen, sample.test, training, largest)
        measures[position] = _measures(problems[position], seen, others.get(position))
    for position, terms in direct_gap_terms(problems, sample):
        rows[position] = _with_terms(rows[position], terms)
    for position, problem in enumerate(problems):
        if problem.has_own_test_points:
            found = (weighted_terms if problem.method.by_ball else aimed_terms)(problem, sample)
            rows[position] = _with_terms(rows[position], found)
            measures[position] |= found.measures
    for position, labels, shares in held_out_shares(problems, sample) if first.folds else ():
        rows[position] = rows[position]._replace(
            held_out_loss=_loss(cells[position], labels, shares)
        )
    table = np.full(
        (len(cells), len(Row._fields) + max(len(c.stored_names) for c in cells)), np.nan
    )
    for position, cell in enumerate(cells):
        own = *rows[position], *(measures[position][name].mean() for name in cell.stored_names)
        table[position, : len(own)] = own
    return table


def _with_terms(row: Row[float], terms: Terms) -> Row[float]:
    gap, mean_size, root_mean_square = mean_and_sizes(terms.gap)
    return row._replace(
        gap=gap,
        mean_size=mean_size,
        root_mean_square=root_mean_square,
        limit_excess=float(terms.limit.mean()),
        mean_weight=float(terms.weights.mean()),
        last_correction=terms.last_correction,
        by_neighbors=terms.by_neighbors,
    )


def _second_predictions(problems: Sequence[Problem], sample: Sample) -> dict[int, Floats]:
    """At the same test points from an independent training set, where a measure needs them."""
    positions = [i for i, one in enumerate(problems) if not one.has_own_test_points]
    if not (positions and any(one.needs_two_sets for one in problems[0].measures)):
        return {}
    second = Sample(
        sample.streams.branch("second set"), sample.marginal, sample.test, only_predictions=True
    )
    found = observe([problems[position] for position in positions], second)
    return {positions[i]: seen.prediction.probabilities for i, seen in found if seen.prediction}


def _loss(cell: RiskCell, labels: Floats, shares: Floats) -> float:
    """Of held-out points. A tied vote counts as its share of a mistake."""
    prediction, classes = Prediction(wins(shares), shares), cell.eta.class_count
    for measure in (one for one in cell.measures or () if cell.tuned_by in one.columns):
        means = {k: v.mean(keepdims=True) for k, v in measure.terms(labels, prediction).items()}
        return float(measure.of_replicates(means, classes)[str(cell.tuned_by)][0])
    return 1 - float(np.einsum("pj,pj", labels, prediction.probabilities)) / len(labels)


def _row(
    problem: Problem, seen: Observation, test: Points, training: Points | None, largest: float
) -> Row[float]:
    n, target, terms = problem.test_points, problem.eta.target, seen.terms
    distance = lipschitz_excess = train_error = math.nan
    if seen.distance is not None:
        distance, lipschitz_excess = seen.distance.sum() / n, 0.0
        if seen.largest_change is not None:
            most = np.maximum(terms.max(axis=0), seen.largest_change)
            lipschitz_excess = (most - (problem.eta.lipschitz or 0) * seen.distance).max()
    if training:
        labels = problem.training_set.labels(training.take(slice(problem.m)))
        train_error = _share(seen.predicted[n:] != labels)
    k_chosen, drawn_excess = seen.k_chosen, math.nan
    if problem.rule.chooses_k and isinstance(problem.rule, NeighborRule):
        k_chosen = float(np.mean(problem.rule.counts(test.x, problem.part_size)))
    if problem.folds:
        drawn = target.risk(seen.truth, target.one_hot(seen.predicted[:n])) - target.bayes_risk(
            seen.truth
        )
        drawn_excess = float(drawn.mean())
    mistakes = seen.predicted[:n] != target.draw(seen.truth, test.uniforms)
    # A test label is right or wrong, with at most the variance of its likeliest class.
    wrong = np.minimum(target.bayes_risk(seen.truth), 0.5)
    return Row(
        *mean_and_sizes(terms if seen.gap_terms is None else seen.gap_terms),
        unweighted_gap=terms.sum() / terms.size,
        plain_gap=terms[0].sum() / n,
        control=seen.control.sum() / n,
        distance=distance,
        test_error=_share(mistakes) + seen.correction,
        train_error=train_error,
        label_variance=((wrong * (1 - wrong)).sum() + seen.label_variance) / n**2,
        label_step=max(seen.label_step, 1) / n,
        lipschitz_excess=lipschitz_excess,
        k_chosen=k_chosen,
        largest_coordinate=largest,
        limit_excess=math.nan,
        mean_weight=math.nan,
        last_correction=0.0,
        by_neighbors=math.nan,
        held_out_loss=math.nan,
        drawn_excess=drawn_excess,
    )


def _measures(problem: Problem, seen: Observation, other: Floats | None) -> dict[str, Floats]:
    measures = [one for one in problem.measures if other is not None or not one.needs_two_sets]
    if not measures:
        return {}
    assert seen.prediction
    truth, prediction = (
        problem.eta.target.probabilities(seen.truth),
        seen.prediction._replace(other=other),
    )
    return {k: v for one in measures for k, v in one.terms(truth, prediction).items()}


def mean_and_sizes(terms: Floats) -> tuple[float, float, float]:
    sizes = np.abs(terms)
    mean_size = float(sizes.sum()) / terms.size
    if mean_size:
        sizes /= mean_size  # squares of the terms themselves could underflow
    root_mean_square = mean_size * math.sqrt(np.square(sizes, out=sizes).sum() / terms.size)
    return float(terms.sum()) / terms.size, mean_size, root_mean_square


def _share(mistakes: Bools) -> float:
    return int(np.count_nonzero(mistakes)) / len(mistakes)
