"""Labels that are drawn: the training set's own, or many fresh sets of them.

Both serve any rule, in any number of parts, under any loss for classes.
"""

from collections.abc import Sequence

import numpy as np

from nnsim import cost
from nnsim.arrays import Floats
from nnsim.cost import Cost
from nnsim.estimation.labels.averaged import plain_sets
from nnsim.estimation.neighbors.drawn import Fitted
from nnsim.estimation.neighbors.found import Neighbors
from nnsim.estimation.neighbors.sampled import neighbor_count
from nnsim.estimation.problem import Problem
from nnsim.estimation.stages import Answers, Found, LabelStage, Pass, Totals
from nnsim.model.distributions.classes import winners, wins
from nnsim.model.measures import Prediction
from nnsim.model.rules.rule import NeighborRule, Predictions
from nnsim.model.sample import Sample

LABEL_SETS = 16  # over all the parts


def label_means(problem: Problem, found: Neighbors) -> Floats:
    """Of the labels of the points that the search lists, with their noise."""
    source = problem.source
    return source.noisy(found.point_means(source.population, plain_sets(problem))[0])


class AsDrawn(LabelStage):
    """The training set's own labels give the answer that a plain loop would."""

    def add(self, problem: Problem, stages: Pass, found: Found, rng: np.random.Generator) -> Totals:
        if isinstance(found, Fitted):
            assert isinstance(found.result, Predictions)
            return self._of_predictions(problem, found.result)
        assert isinstance(found, Neighbors)
        points, rows, distances = found.search
        labels = problem.eta.target.draw(label_means(problem, found), points.uniforms).take(rows)
        shares = problem.neighbor_rule.shares(distances, labels, found.x, problem.part_size)
        return {"shares": problem.parts.contribution(shares, problem.class_loss, rng)}

    def _of_predictions(self, problem: Problem, predictions: Predictions) -> Totals:
        """The rule has given its own answer, which need not follow from its probabilities."""
        (labels, _, k_chosen, shares), target, parts = (
            predictions,
            problem.eta.target,
            problem.parts,
        )
        answers = target.probabilities(target.one_hot(labels))
        if shares is None or parts.vote:
            shares = answers
        totals = {"shares": shares, "k_chosen": np.full(len(labels), k_chosen)}
        if parts.number == 1:
            return totals | {"answers": answers}
        return {name: values / parts.number for name, values in totals.items()}

    def finish(self, problem: Problem, totals: Totals, sample: Sample, answers: Answers) -> Answers:
        shares, count, target = totals["shares"], len(sample.test.x), problem.eta.target
        scores = totals.get("answers", problem.parts.scores(shares, problem.class_loss))
        predicted = winners(scores, sample.streams.of("ties"))
        k_chosen = float(totals["k_chosen"][0]) if "k_chosen" in totals else np.nan
        if isinstance(problem.rule, NeighborRule) and problem.rule.chooses_k:
            k_chosen = float(np.mean(problem.rule.counts(sample.test.x, problem.part_size)))
        answers = answers._replace(predicted=predicted, shares=shares, k_chosen=k_chosen)
        if not problem.measures:
            return answers
        one_hot = target.probabilities(target.one_hot(predicted[:count]))
        return answers._replace(prediction=Prediction(one_hot, shares[:count]))

    def cost(self, problems: Sequence[Problem], stages: Pass) -> Cost:
        problem = problems[0]
        neighbors, count = neighbor_count(problem, stages), stages.count_for(problem)
        points = min(neighbors, problem.m) if stages.neighbors.shares_training_set else neighbors
        evaluating = problem.seconds_to_evaluate(plain_sets(problem) * (points + count))
        return Cost(evaluating + cost.sorted_neighbors(int(neighbors), 1))


class Redrawn(LabelStage):
    """Several sets of labels, drawn afresh for each test point, nearly average them out."""

    def why_not(self, problem: Problem) -> str | None:
        return None if isinstance(problem.rule, NeighborRule) else "a rule that weighs neighbours"

    def add(self, problem: Problem, stages: Pass, found: Found, rng: np.random.Generator) -> Totals:
        assert isinstance(found, Neighbors)
        rule, parts = problem.neighbor_rule, problem.parts
        means = problem.eta.target.probabilities(label_means(problem, found))[found.search.rows]
        sets = 1 << max((LABEL_SETS // parts.number).bit_length() - 1, 0)
        shares = shares_by_set(problem, found, means, sets, rng)
        totals = {"shares by set": parts.contribution(shares, problem.class_loss, rng)}
        if not (found.sample.wants_shares and parts.number == 1 and rule.is_linear):
            return totals
        weights = rule.unit_weights(found.distances, found.x, problem.m)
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
        seconds = cost.votes(3 * neighbors, 1, problem.eta.class_count, is_exact=False)
        return Cost(
            seconds + (0 if AS_DRAWN in stages.labels else problem.seconds_to_evaluate(neighbors))
        )


AS_DRAWN, REDRAWN = AsDrawn(), Redrawn()


def shares_by_set(
    problem: Problem, found: Neighbors, means: Floats, sets: int, rng: np.random.Generator
) -> Floats:
    """As (query, set of labels, class), from the labels' chances by (query, rank, class)."""
    from nnsim.estimation.labels.compiled import stratified_totals

    rule, distances, m = problem.neighbor_rule, found.distances, problem.part_size
    if rule.is_linear:
        weights = rule.unit_weights(distances, found.x, m).copy()
        shares = np.zeros((len(means), sets, means.shape[2]))
        stratified_totals(np.ascontiguousarray(means), weights, rng.random(weights.shape), shares)
        return shares
    # Each neighbour's uniform numbers fall one in each stratum.
    below, shifts = means.cumsum(axis=2)[..., :-1], rng.random((*distances.shape, 1))
    by_set = (((shifts + number / sets) % 1 >= below).sum(axis=2) for number in range(sets))
    return np.stack([rule.shares(distances, labels, found.x, m) for labels in by_set], axis=1)
