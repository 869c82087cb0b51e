"""A vote's risk less its limit, with the training labels averaged out (Rao-Blackwellisation).

The limit's risk at each test point is a control variate, since its mean is known. Only changes of
eta enter, so the difference keeps its digits however small they are.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft, special

from nnsim import cost
from nnsim.arrays import Floats
from nnsim.cost import Cost
from nnsim.estimation.neighbors.found import ConditionalMeans, Neighbors
from nnsim.estimation.neighbors.sampled import point_count
from nnsim.estimation.problem import LARGE_K, Problem
from nnsim.estimation.stages import Answers, Found, LabelStage, Pass, Totals
from nnsim.estimation.test_points.kinds import PLAIN, WEIGHTED
from nnsim.estimation.test_points.proposal import Proposal
from nnsim.model.loss import ZERO_ONE, ClassLoss
from nnsim.model.rules.limits import binomial_majority
from nnsim.model.rules.votes import Vote
from nnsim.model.sample import Sample
from nnsim.model.source import Source

MOST_EXACT = 256  # a majority's exact chance costs k² at each test point
_CORRECTED = 1 / 16  # of the test points, at which a larger one's is computed exactly


def is_exact(vote: Vote) -> bool:
    """Whether `risk_change` averages every label out, and so needs no random numbers."""
    return vote.k == 1 or (vote.is_binomial and vote.k <= MOST_EXACT)


def plain_sets(problem: Problem) -> int:
    """Coordinate sets: more where the search costs more, so that they never take most time."""
    eta, vote = problem.eta, problem.vote
    is_cheap = vote and vote.is_binomial and vote.k <= LARGE_K
    if not (is_cheap and eta.coordinates_read and problem.is_symmetric):
        return 1
    most = 4 if problem.m < 10_000 else 8 if problem.m < 100_000 else 16
    return min(problem.d // eta.coordinates_read, most)


def _coordinate_sets(problem: Problem, stages: Pass) -> int:
    """Weighted points use all, unless they favour the first, or a large k makes them costly."""
    if not stages.points.is_weighted:
        return plain_sets(problem)
    read, vote, design = problem.eta.coordinates_read, problem.vote, WEIGHTED.key(problem, stages)
    if not (read and vote and isinstance(design, Proposal)) or design.with_peaks:
        return 1
    if not problem.task.has_no_shift:
        return 1
    steps = vote.k**2 if is_exact(vote) else 16 * vote.k
    return min(problem.d // read, max(4, (1 << 13) // steps))


def _draws(vote: Vote, stages: Pass) -> int:
    """With many neighbours, drawing their labels again is cheap beside finding them."""
    return (
        3
        if stages.points.is_weighted and not (vote.is_majority or is_exact(vote)) and vote.k > 8
        else 1
    )


class Averaged(LabelStage):
    """Exactly for one neighbour or a majority, and otherwise by a telescoping sum."""

    gives_gap = True

    def why_not(self, problem: Problem) -> str | None:
        if problem.why_no_limit:
            return "a limit"
        return None if problem.vote else "weights that depend on rank alone, and no splits"

    def add(self, problem: Problem, stages: Pass, found: Found, rng: np.random.Generator) -> Totals:
        eta, vote, source, loss = problem.eta, problem.vote, problem.source, problem.class_loss
        assert isinstance(found, Neighbors)
        assert vote
        if found.sample.only_predictions:
            return {}
        sets, draws = _coordinate_sets(problem, stages), _draws(vote, stages)
        gaps, owns = [], list[Floats]()
        shifted = (
            None if problem.task.has_no_shift else found.sample.test_means(eta, 1)[:, found.rows]
        )
        for means in found.conditional_means(source.population, sets):
            done, own = sum(map(len, owns)), means.at_test_point[0]
            block = None if shifted is None else shifted[:, done : done + len(own)]
            gaps.append(
                sum(risk_change(vote, means, source, rng, block, loss) for _ in range(draws))
                / draws
            )
            owns.append(own)
        totals, own = {"gap": np.hstack(gaps).T}, np.concatenate(owns)
        truth = own if shifted is None else shifted[0]
        is_checked = stages.points == PLAIN and is_exact(vote)
        if vote.has_exact_limit and (stages.points.is_weighted or is_checked):
            limit = loss.risk(eta.target, truth, vote.limit_prediction(source.noisy(own)))
            totals["limit"] = limit - loss.bayes_risk(eta.target, truth)
        if is_checked:
            totals |= _for_the_checks(problem, found, truth, sets)
        return totals

    def finish(self, problem: Problem, totals: Totals, sample: Sample, answers: Answers) -> Answers:
        if "gap" not in totals:
            return answers
        answers = answers._replace(gap=totals["gap"].T, limit=totals.get("limit"))
        if "label variance" not in totals:
            return answers
        return answers._replace(
            label_variance=float(totals["label variance"].sum()),
            label_step=float(totals["label step"].max()),
            largest_change=totals.get("largest change"),
        )

    def cost(self, problems: Sequence[Problem], stages: Pass) -> Cost:
        problem, vote = problems[0], problems[0].vote
        assert vote
        terms = stages.count_for(problem) * _coordinate_sets(problem, stages)
        seconds = cost.votes(
            terms * _draws(vote, stages), vote.k, vote.target.count, is_exact(vote)
        )
        if stages.points.is_weighted:  # a change of eta takes several evaluations
            seconds += 3 * problem.seconds_to_evaluate(terms * vote.k)
        elif stages.points != PLAIN:  # at plain ones, drawing the labels has evaluated it
            points = point_count(problem, stages) * _coordinate_sets(problem, stages)
            seconds += problem.seconds_to_evaluate(terms + points)
        return Cost(seconds)


AVERAGED = Averaged()


def _for_the_checks(problem: Problem, found: Neighbors, truth: Floats, sets: int) -> Totals:
    """How far the labels that were averaged out could move the count of mistakes.

    A label moves it by at most the margins of the test points that it serves, and the random number
    that settles a tie by one margin.
    """
    eta, margins = problem.eta, problem.class_loss.margin(problem.eta.target, truth)
    rows, k = found.search.rows[: len(margins)], found.search.rows.shape[1]
    may_tie = k % 2 == 0 or bool(problem.vote and problem.vote.factors)
    stakes = np.bincount(rows.ravel(), margins.repeat(k))
    variance = np.square(stakes).sum() + (np.square(margins).sum() if may_tie else 0)
    totals = {"label variance": np.array([variance / 4]), "label step": np.array([stakes.max()])}
    if k > 1 or not eta.lipschitz:
        return totals
    there = found.point_means(eta, sets).take(rows[:, 0], axis=1)
    changes = np.abs(there - found.sample.test_means(eta, sets))
    return totals | {"largest change": changes.max(axis=(0, *range(2, changes.ndim)))}


def risk_change(
    vote: Vote,
    means: ConditionalMeans,
    source: Source,
    rng: np.random.Generator,
    truth: Floats | None = None,
    loss: ClassLoss = ZERO_ONE,
) -> Floats:
    """An unbiased estimate of the risk less the limit, by (coordinate set, test point).

    `means` are of the source's population. `truth` is the test population's, if that differs.
    """
    from nnsim.estimation.labels.compiled import majority_change, telescoping_sum

    target, own, changes = vote.target, means.at_test_point, source.noisy_change(means.changes)
    if vote.is_majority and vote.k > 1:
        return _of_a_majority(vote, means._replace(changes=changes), source, rng, truth, loss)
    truth = own if truth is None else truth
    if vote.k == 1:
        return loss.risk_change(target, truth, changes[:, 0])
    if is_exact(vote):
        return loss.risk_change(
            target, truth, majority_change(source.noisy(own), changes, vote.factors)
        )
    truth = np.ascontiguousarray(loss.gains(target.probabilities(truth)))
    factors = np.array(vote.factors or [1.0] * target.count)
    limits = np.ascontiguousarray(source.noisy_probabilities(target.probabilities(own)))
    changes = np.ascontiguousarray(target.probabilities(changes, total=0))
    result, scratch = (
        np.empty(truth.shape[:2]),
        (np.empty(vote.k, np.int64), np.empty(target.count)),
    )
    for true, limit, change, out in zip(truth, limits, changes, result, strict=True):
        uniforms = rng.random((vote.k, len(out)))
        telescoping_sum(true, limit, change, vote.weights, factors, uniforms, *scratch, out)
    return result


def _of_a_majority(
    vote: Vote,
    means: ConditionalMeans,
    source: Source,
    rng: np.random.Generator,
    truth: Floats | None,
    loss: ClassLoss,
) -> Floats:
    """It swaps the labels where 1 is the likelier, so that it works with small probabilities."""
    from nnsim.estimation.labels.compiled import majority_change

    own, complement, changes = means
    rarer, sign = np.minimum(own, complement), np.copysign(1.0, complement - own)
    chances, changes = source.noisy(rarer), changes * sign[:, None]
    if isinstance(source.label_noise, tuple):
        swapped = source._replace(label_noise=source.label_noise[::-1])
        chances = np.where(sign > 0, chances, swapped.noisy(rarer))
    if is_exact(vote):
        change = majority_change(chances, changes)
    else:
        change = _large_majority_change(chances, changes, rng)
    if truth is None and loss == ZERO_ONE:
        return vote.target.risk_change(rarer, change)
    return loss.risk_change(vote.target, own if truth is None else truth, sign * change)


def _large_majority_change(eta: Floats, changes: Floats, rng: np.random.Generator) -> Floats:
    """As `majority_change`. A binomial with the same mean and variance is a control variate."""
    k, mean, spread = changes.shape[1], changes.mean(axis=1), changes.var(axis=1)
    chance, half = (eta + mean).clip(0, 1), (k + 1) // 2
    unlike = (spread / (chance * (1 - chance)).clip(1e-300)).clip(0, 1 - 1e-6)
    step = mean + (chance - 0.5) * np.expm1(-np.log1p(-unlike) / 2)
    limit = special.betainc(half, half, eta)
    change = binomial_majority(k, (eta + step).clip(0, 1)) - binomial_majority(k, eta)
    sets, points = np.nonzero(rng.random(eta.shape) < _CORRECTED)
    if len(sets):
        exact = _poisson_binomial_majority(eta[sets, points, None] + changes[sets, :, points])
        change[sets, points] += (exact - limit[sets, points] - change[sets, points]) / _CORRECTED
    return np.asarray(change)


def _poisson_binomial_majority(chances: Floats) -> Floats:
    """From each label's chance by (test point, rank). Halves are convolved by Fourier transform."""
    count, k = chances.shape
    laws = np.stack([1 - chances, chances], axis=-1)  # (test point, group of labels, ones in it)
    while laws.shape[1] > 1:
        length = laws.shape[2]
        if laws.shape[1] % 2:
            laws = np.concatenate([laws, np.tile(np.eye(1, length), (count, 1, 1))], axis=1)
        spectra = fft.rfft(laws, size := fft.next_fast_len(2 * length - 1, real=True))
        laws = fft.irfft(spectra[:, ::2] * spectra[:, 1::2], size)[..., : 2 * length - 1]
    ones = np.arange(laws.shape[2])
    return np.asarray(np.einsum("pn,n->p", laws[:, 0], (np.sign(2 * ones - k) + 1) / 2))
