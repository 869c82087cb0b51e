"""Labels that are drawn: the training set's own, or many fresh sets of them.

Both serve any rule, in any number of parts, under any loss for classes.
"""

from collections.abc import Sequence

import numpy as np

from nnsim import cost
from nnsim.arrays import Floats
from nnsim.cost import Cost
from nnsim.estimation.labels.averaged import AVERAGED, plain_sets
from nnsim.estimation.neighbors.drawn import Fitted
from nnsim.estimation.neighbors.found import Neighbors
from nnsim.estimation.neighbors.sampled import neighbor_count, point_count
from nnsim.estimation.problem import Problem
from nnsim.estimation.stages import Answers, Found, LabelStage, Pass, Totals
from nnsim.estimation.test_points.kinds import PLAIN
from nnsim.model.distributions.classes import winners, wins
from nnsim.model.measures import Prediction
from nnsim.model.rules.rule import NeighborRule, Predictions
from nnsim.model.sample import Sample

MOST_SETS = 32  # of labels, over all the parts
_SETS_OF_A_READER = 8


def label_means(problem: Problem, found: Neighbors, stages: Pass | None = None) -> Floats:
    """Of the labels of the points that the search lists, with their noise."""
    # `Averaged` needs all the coordinate sets, and they are evaluated once for both.
    source, sets = (
        problem.source,
        plain_sets(problem) if stages and AVERAGED in stages.labels else 1,
    )
    return source.noisy(found.point_means(source.population, sets)[0])


def _label_sets(problem: Problem, stages: Pass) -> int:
    if not problem.neighbor_rule.is_linear:  # each set takes a call of the rule
        return _SETS_OF_A_READER if problem.parts.number == 1 else _SETS_OF_A_READER // 2
    if stages.points != PLAIN:
        return MOST_SETS if problem.parts.number < 8 else MOST_SETS // 2
    return 1 << max((MOST_SETS // 2 // problem.parts.number).bit_length() - 1, 0)


class AsDrawn(LabelStage):
    """The training set's own labels give the answer that a plain loop would."""

    def add(self, problem: Problem, stages: Pass, found: Found, rng: np.random.Generator) -> Totals:
        if isinstance(found, Fitted):
            assert isinstance(found.result, Predictions)
            return self._of_predictions(problem, found.result, rng)
        assert isinstance(found, Neighbors)
        (points, rows, _), distances = found.search, found.distances
        labels = problem.eta.target.draw(label_means(problem, found, stages), points.uniforms).take(
            rows
        )
        rule = problem.neighbor_rule
        shares = rule.shares(distances, labels, found.x, problem.part_size, found.search.sources)
        totals = {"shares": problem.parts.contribution(shares, problem.class_loss, rng)}
        if (counts := rule.counts_given(labels)) is not None:
            totals["k_chosen"] = counts / problem.parts.number
        return totals

    def _of_predictions(
        self, problem: Problem, predictions: Predictions, rng: np.random.Generator
    ) -> Totals:
        """The rule has given its own answer, which need not follow from its probabilities."""
        (labels, _, k_chosen, shares, ranking), target, parts = (
            predictions,
            problem.eta.target,
            problem.parts,
        )
        if problem.heeds_loss_by_shares:
            assert shares is not None
            labels = winners(problem.class_loss.scores(shares), rng)
        answers = target.probabilities(target.one_hot(labels))
        if shares is None or parts.vote:
            shares = answers
        totals = {"shares": shares, "k_chosen": np.full(len(labels), k_chosen)}
        if parts.number == 1:
            return totals | {"answers": answers} | ({} if ranking is None else {"ranking": ranking})
        return {name: values / parts.number for name, values in totals.items()}

    def finish(self, problem: Problem, totals: Totals, sample: Sample, answers: Answers) -> Answers:
        shares, count, target = totals["shares"], len(sample.test.x), problem.eta.target
        scores = totals.get("answers", problem.parts.scores(shares, problem.class_loss))
        predicted = winners(scores, sample.streams.of("ties"))
        k_chosen = np.nan
        if "k_chosen" in totals:
            k_chosen = float(totals["k_chosen"][:count].mean())
        elif isinstance(problem.rule, NeighborRule) and problem.rule.chooses_k:
            k_chosen = float(np.mean(problem.rule.counts(sample.test.x, problem.part_size)))
        answers = answers._replace(
            predicted=predicted, shares=shares, k_chosen=k_chosen, ranking=totals.get("ranking")
        )
        if not problem.measures:
            return answers
        one_hot = target.probabilities(target.one_hot(predicted[:count]))
        return answers._replace(prediction=Prediction(one_hot, shares[:count]))

    def cost(self, problems: Sequence[Problem], stages: Pass) -> Cost:
        problem = problems[0]
        neighbors, count = neighbor_count(problem, stages), stages.count_for(problem)
        points = point_count(problem, stages)
        evaluating = problem.seconds_to_evaluate(plain_sets(problem) * (points + count))
        return Cost(evaluating + cost.sorted_neighbors(int(neighbors), 1))


class Redrawn(LabelStage):
    """Several sets of labels, drawn afresh for each test point, nearly average them out."""

    def why_not(self, problem: Problem) -> str | None:
        is_weighing = problem.rule.as_neighbor_rule(problem.part_size)
        return None if is_weighing else "a rule that weighs neighbours"

    def add(self, problem: Problem, stages: Pass, found: Found, rng: np.random.Generator) -> Totals:
        assert isinstance(found, Neighbors)
        rule, parts = problem.neighbor_rule, problem.parts
        means = problem.eta.target.probabilities(label_means(problem, found, stages))
        sets = _label_sets(problem, stages)
        shares = shares_by_set(problem, found, means, sets, rng)
        totals = {"shares by set": parts.contribution(shares, problem.class_loss, rng)}
        if not (found.sample.wants_shares and parts.number == 1 and rule.is_linear):
            return totals
        weights = rule.unit_weights(found.distances, found.x, problem.m, found.search.sources)
        means = means.take(found.search.rows, axis=0)
        return totals | {
            "share mean": np.einsum("qk,qkj->qj", weights, means),
            "share variance": np.einsum("qk,qkj->qj", weights**2, means * (1 - means)),
        }

    def finish(self, problem: Problem, totals: Totals, sample: Sample, answers: Answers) -> Answers:
        tests = slice(len(sample.test.x))
        by_set = totals["shares by set"][tests]
        won = wins(problem.parts.scores(by_set, problem.class_loss))
        probabilities = np.einsum("qsj->qj", won) / won.shape[1]
        if "share mean" in totals:
            mean, variance = totals["share mean"][tests], totals["share variance"][tests]
            return answers._replace(prediction=Prediction(probabilities, mean, variance))
        return answers._replace(prediction=Prediction(probabilities, by_set[:, 0]))

    def cost(self, problems: Sequence[Problem], stages: Pass) -> Cost:
        problem, neighbors = problems[0], neighbor_count(problems[0], stages)
        count, parts = stages.count_for(problem), problem.parts
        queries = neighbors / problem.neighbor_rule.k
        seconds = cost.label_sets(queries, neighbors, problem.eta.class_count, parts.vote)
        if not problem.neighbor_rule.is_linear:
            sets, is_users = _label_sets(problem, stages), bool(problem.rule.code_digest)
            seconds = cost.rule_calls(
                sets * queries, sets * neighbors, problem.eta.class_count, is_users
            )
        if AS_DRAWN not in stages.labels:
            seconds += problem.seconds_to_evaluate(point_count(problem, stages) + count)
        return Cost(seconds, 32 * MOST_SETS * count * problem.eta.class_count)


AS_DRAWN, REDRAWN = AsDrawn(), Redrawn()


def shares_by_set(
    problem: Problem, found: Neighbors, means: Floats, sets: int, rng: np.random.Generator
) -> Floats:
    """As (query, set of labels, class), from the labels' chances by (point, class)."""
    from nnsim.estimation.labels.compiled import LABEL_SETS, stratified_totals

    rule, m, rows, distances = (
        problem.neighbor_rule,
        problem.part_size,
        found.search.rows,
        found.distances,
    )
    cumulative, uniforms = means[:, :-1].cumsum(axis=1), rng.random(rows.shape)
    sources = found.search.sources
    if rule.is_linear:
        weights = rule.unit_weights(distances, found.x, m, sources).copy()
        # The classes come first in memory, since numpy is slow along a short last axis.
        shares = np.zeros((means.shape[1], len(rows), LABEL_SETS))
        stratified_totals(
            np.ascontiguousarray(cumulative), np.ascontiguousarray(rows), weights, uniforms, shares
        )
        shares[-1] = 1
        for j in range(len(shares) - 1, 0, -1):
            shares[j] -= shares[j - 1]
        return np.moveaxis(shares[..., :sets], 0, -1)
    # Each neighbour's uniform numbers fall one in each stratum. Strata that keep one order for
    # all the neighbours would make the sets too alike.
    steps = 2 * rng.integers(sets, size=rows.shape[1], dtype=np.uint8) + 1
    starts, places = np.divmod(uniforms * sets, 1)
    limits = np.ceil(np.moveaxis(cumulative[rows], -1, 0) * sets - places).clip(0).astype(np.uint8)
    strata, by_set = starts.astype(np.uint8), []
    for _ in range(sets):
        labels = (strata >= limits).sum(axis=0, dtype=np.uint8)
        by_set.append(rule.shares(distances, labels, found.x, m, sources))
        strata += steps
        strata &= sets - 1
    return np.stack(by_set, axis=1)
