"""Labels that are independent given a ball, so that a vote is a binomial tail."""

from collections.abc import Sequence

import numpy as np

from nnsim.arrays import Floats
from nnsim.cost import Cost
from nnsim.estimation.labels.ball_votes import BallVotes, ball_votes, chances_to_win
from nnsim.estimation.labels.plurality import Draws, with_common_draws
from nnsim.estimation.neighbors.ball_masses import BallsAround
from nnsim.estimation.neighbors.balls import (
    MixtureBalls,
    order_statistic,
    vote_with_fixed_sizes,
    weighted_order_statistic,
)
from nnsim.estimation.problem import LARGE_K, Problem
from nnsim.estimation.stages import Answers, Found, LabelStage, Pass, Totals
from nnsim.model.distributions.components import MixtureMarginal
from nnsim.model.measures import Prediction
from nnsim.model.rules.rule import NeighborRule
from nnsim.model.sample import Sample


class Binomial(LabelStage):
    gives_gap = True

    def why_not(self, problem: Problem) -> str | None:
        rule, vote, parts, classes = (
            problem.rule,
            problem.vote,
            problem.parts,
            problem.eta.class_count,
        )
        marginal = problem.marginal
        if not problem.has_limits:
            return "a limit"
        if not (
            isinstance(rule, NeighborRule) and rule.is_linear and (rule.vote or rule.chooses_k)
        ):
            return "a rule that weighs by rank, or local_knn"
        if len(set(problem.vote_factors or ())) > 1 and not (
            classes == 2 and rule.is_plain_majority and not marginal.fixed_size
        ):
            return "equal costs, or equal weights and two random classes"
        has_many = vote and vote.rank_weights and vote.effective_k > LARGE_K
        if not (rule.is_plain_majority or (has_many and classes == 2 and not marginal.fixed_size)):
            return f"equal weights; or over {LARGE_K} that matter, two random classes and no splits"
        if parts.number > 1 and (not parts.vote or rule.chooses_k or (classes > 2 and rule.k > 1)):
            return "parts that vote, with one k, between two classes"
        if not (isinstance(marginal, MixtureMarginal) and marginal.fixed_size):
            return None
        is_simple = (
            vote and classes == 2 and not (problem.needs_vote_shares or problem.source.label_noise)
        )
        if not (is_simple and min(marginal.stratum_sizes) >= 2 * rule.k):
            return (
                "class_sizes: random, or two classes of over 2k points, no label_noise and no brier"
            )
        return None

    def add(self, problem: Problem, stages: Pass, found: Found, rng: np.random.Generator) -> Totals:
        assert isinstance(found, BallsAround)
        eta, vote, x = problem.eta, problem.vote, found.sample.test.x
        truth, draws = eta.target.probabilities(eta.conditional_mean(x)), None
        source, shares = problem.source, truth  # those of the training labels, in the limit
        if not problem.task.has_no_shift:
            shares = eta.target.probabilities(source.population.conditional_mean(x))
        shares = source.noisy_probabilities(shares)
        if vote and vote.k > 1 and eta.class_count > 2 and stages.points.is_weighted:
            draws = Draws.of(vote.k, shares, rng)
        result, ratios = _votes(problem, stages, found, draws, rng)
        votes, mean, variance, *_ = result.prediction
        assert mean is not None
        regrets = problem.class_loss.regrets(truth)
        totals = {"mean": mean, "variance": variance + 0 * mean}
        if not stages.points.is_weighted:
            correction = np.einsum("pj,pj->p", regrets, votes - result.coarse_votes)
            return totals | {
                "votes": votes,
                "coarse": result.coarse_votes,
                "correction": correction,
            }
        if not vote:
            control = np.eye(eta.class_count)[problem.class_loss.gains(truth).argmax(axis=1)]
        elif draws:
            control = with_common_draws(vote.k, shares, draws, rng)
        else:
            control = chances_to_win(problem, vote.k, shares, rng)
        changes = ratios[:, None] * (votes - control)
        return totals | {
            "votes": control + changes,
            "gap": np.einsum("pj,pj->p", regrets, changes),
            "limit": np.einsum("pj,pj->p", regrets, control),
            "last": np.einsum("pj,pj->p", regrets, result.last_correction) * ratios,
        }

    def finish(self, problem: Problem, totals: Totals, sample: Sample, answers: Answers) -> Answers:
        prediction = Prediction(totals["votes"], totals["mean"], totals["variance"])
        if "gap" in totals:
            gap, limit, last = totals["gap"][None], totals["limit"], totals["last"]
            return Answers(prediction=prediction, gap=gap, limit=limit, last_correction=last)
        # An answer can be drawn only from true probabilities, which are the coarsest rule's.
        target, rule, x = problem.eta.target, problem.neighbor_rule, sample.test.x
        uniforms = sample.streams.of("ball answers").random(len(x))
        return Answers(
            predicted=target.draw(target.from_probabilities(totals["coarse"]), uniforms),
            k_chosen=float(np.mean(rule.counts(x, problem.part_size)))
            if rule.chooses_k
            else np.nan,
            correction=totals["correction"],
            prediction=prediction,
        )

    def cost(self, problems: Sequence[Problem], stages: Pass) -> Cost:
        return Cost(3 * problems[0].seconds_to_evaluate(stages.count_for(problems[0])))


BINOMIAL = Binomial()


def _votes(
    problem: Problem,
    stages: Pass,
    found: BallsAround,
    draws: Draws | None,
    rng: np.random.Generator,
) -> tuple[BallVotes, Floats]:
    """With the importance weights of the balls' masses."""
    (x, spare, *_), balls, m = found.sample.test, found.balls, problem.part_size
    k, ratios, is_weighted = (
        problem.neighbor_rule.counts(x, m),
        np.ones(len(x)),
        stages.points.is_weighted,
    )
    if isinstance(balls, MixtureBalls) and balls.class_sizes:
        uniforms = spare if is_weighted else rng.random(len(x))
        votes = vote_with_fixed_sizes(balls, problem.neighbor_rule.k, uniforms, rng)
        return BallVotes(Prediction(votes, votes, 0 * votes), votes, 0 * votes), ratios
    if is_weighted and problem.has_light_component and problem.parts.number == 1:
        mass, ratios = weighted_order_statistic(k + 1, m, len(x), rng)
    else:
        mass = order_statistic(k + 1, m, len(x), rng)
    return ball_votes(problem, balls, k, mass, rng, draws), ratios
