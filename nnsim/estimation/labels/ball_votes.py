"""The probability of each answer at a test point, from the masses of balls around it."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from nnsim.arrays import Floats, Ints
from nnsim.estimation.labels.plurality import Draws, of_equal_weights, with_common_draws
from nnsim.estimation.neighbors.ball_masses import COARSE_BALLS
from nnsim.estimation.neighbors.balls import Balls
from nnsim.estimation.problem import Problem
from nnsim.model.measures import Prediction
from nnsim.model.rules.limits import binomial_vote
from nnsim.model.rules.votes import Vote
from nnsim.stats.multilevel import Levels, refine

_FIRST_NODES = 32  # radii of a part, or shells of a weighted vote, at level 1
_FINEST_FOR_PARTS = 5
_FARTHEST_SCORE = 7.0


class BallVotes(NamedTuple):
    """Each array is (test point, class)."""

    prediction: Prediction  # unbiased, so that a probability may lie outside [0, 1]
    coarse_votes: Floats  # true probabilities, but by the coarsest rule
    last_correction: Floats


class _Shares(NamedTuple):
    """Of the labels or parts that vote. Each array is (test point, class)."""

    mean: Floats
    alike: Floats | None = None  # if they differ: the chances that would give all the same vote
    variance: Floats | None = None  # if they differ
    range: Floats | float = 0.0  # over the balls, where that bodes ill for this level's rule


def _weighs_by_rank(problem: Problem) -> bool:
    return bool(problem.vote and problem.vote.rank_weights)


def chances_to_win(
    problem: Problem, count: Ints | int, shares: Floats, rng: np.random.Generator
) -> Floats:
    """P(each class wins), if so many labels or parts all have these probabilities."""
    if problem.parts.number > 1:  # each part has already heeded the loss
        return of_equal_weights(count, shares, rng)
    if not _weighs_by_rank(problem):
        return _of_labels(problem, count, shares, rng)
    assert problem.vote
    rarer = problem.vote.limit_prediction(shares.min(axis=1))[:, None]
    return np.where(shares < shares[:, ::-1], rarer, 1 - rarer)


def _of_labels(problem: Problem, k: Ints | int, shares: Floats, rng: np.random.Generator) -> Floats:
    factors = problem.vote_factors
    if not factors or len(set(factors)) == 1:
        return of_equal_weights(k, shares, rng)
    return problem.eta.target.probabilities(binomial_vote(k, factors, shares[:, 1]))


def ball_votes(
    problem: Problem,
    balls: Balls,
    k: Ints | int,
    mass: Floats,
    rng: np.random.Generator,
    draws: Draws | None,
) -> BallVotes:
    """`mass` is that of the ball out to the (k + 1)-th neighbour. Parts average theirs out.

    `draws` are those of the limit, if that is to be subtracted from a vote of over two classes.
    """
    voters = problem.vote.effective_k if problem.vote else k
    voters = np.broadcast_to(
        problem.parts.number if problem.parts.number > 1 else voters, len(mass)
    )
    shells = _Shells(problem, balls, mass, rng) if _weighs_by_rank(problem) else None

    def votes_and_shares(rows: Ints, level: int) -> tuple[Floats, _Shares]:
        nonlocal draws
        count: Ints | int = k if isinstance(k, int) else k[rows]
        if shells:
            found = shells.at_level(rows, level)
        elif problem.parts.number > 1:
            found, count = _vote_of_a_part(problem, balls, rows, level, rng), problem.parts.number
        else:
            found = _Shares(_noisy_shares(problem, balls, rows, mass[rows, None], level)[:, 0])
        if found.variance is None:
            found = found._replace(variance=found.mean * (1 - found.mean) / voters[rows, None])
        alike = found.mean if found.alike is None else found.alike
        if problem.eta.class_count == 2 or np.max(voters) == 1:
            return chances_to_win(problem, count, alike, rng), found
        if not level:  # finer rules reuse these, or their differences would be all noise
            draws = draws.renewed(count, alike, rng) if draws else Draws.of(count, alike, rng)
        assert draws
        return with_common_draws(count, alike, draws.take(rows), rng), found

    if not (levels := levels_of(problem, balls.levels)).finest:
        votes, shares = votes_and_shares(np.arange(len(mass)), 0)
        assert shares.variance is not None
        return BallVotes(Prediction(votes, shares.mean, shares.variance), votes, 0 * votes)

    def at_level(rows: Ints, level: int) -> Floats:
        """As (row, number, class): the vote, its shares' mean and mean square, and their range."""
        votes, (mean, _, variance, extent) = votes_and_shares(rows, level)
        assert variance is not None
        return np.stack(np.broadcast_arrays(votes, mean, mean**2 + variance, extent), axis=1)

    def doubt(rows: Ints, finer: Floats, coarser: Floats) -> Floats:
        """How far the shares moved, in standard deviations; or how much they vary with radius."""
        moved = np.abs(finer[:, 1] - coarser[:, 1]).max(axis=1) * np.sqrt(voters[rows])
        return np.asarray(np.maximum(moved, finer[:, 3, 0]))

    found = refine(at_level, doubt, len(mass), levels, rng)
    votes, mean, square, _ = found.estimate.swapaxes(0, 1)
    prediction = Prediction(votes, mean, square - mean**2)
    return BallVotes(prediction, found.coarsest[:, 0], found.last_correction[:, 0])


def levels_of(problem: Problem, of_balls: Levels) -> Levels:
    if problem.parts.number == 1 and not _weighs_by_rank(problem):
        return of_balls
    finest = _FINEST_FOR_PARTS
    if _weighs_by_rank(problem):  # there every rank has a shell of its own
        finest = 1 + (problem.neighbor_rule.k // _FIRST_NODES).bit_length()
    if not of_balls.finest:
        return Levels(finest, 2, 1 / 64)
    # Both the balls' nodes and their number grow, so the finest level must come sooner.
    finest = min(finest, (of_balls.finest + 1) // 2)
    return Levels(finest, 2 * of_balls.growth, of_balls.first_chance / 10)


def _noisy_shares(problem: Problem, balls: Balls, rows: Ints, masses: Floats, level: int) -> Floats:
    """By (row, ball, class), from masses by (row, ball)."""
    shares = balls.class_shares(rows.repeat(masses.shape[1]), masses.ravel(), level)
    return problem.source.noisy_probabilities(shares.reshape(*masses.shape, -1))


def _vote_of_a_part(
    problem: Problem, balls: Balls, rows: Ints, level: int, rng: np.random.Generator
) -> _Shares:
    """Every part has the same probabilities: the mean over the mass of its ball."""
    k = problem.neighbor_rule.k
    masses, weights = _masses_of_a_part(problem.part_size, k, level)
    shares = _noisy_shares(problem, balls, rows, np.tile(masses, (len(rows), 1)), level)
    votes = _of_labels(problem, k, shares.reshape(-1, shares.shape[-1]), rng).reshape(shares.shape)
    mean = np.einsum("b,pbj->pj", weights, votes)
    return _Shares(mean, range=0.0 if level else np.ptp(shares, axis=1))


@lru_cache(maxsize=256)
def _masses_of_a_part(m: int, k: int, level: int) -> tuple[Floats, Floats]:
    """Gauss-Hermite nodes in their normal scores; then ever finer even steps, which suit a kink."""
    scores, weights = special.roots_hermitenorm(COARSE_BALLS)
    if level:
        scores = np.linspace(-_FARTHEST_SCORE, _FARTHEST_SCORE, _FIRST_NODES << (level - 1))
        weights = np.exp(-(scores**2) / 2)
    return _beta_quantiles(k + 1, m - k, special.ndtr(scores)), weights / weights.sum()


def _beta_quantiles(a: int, b: int, levels: Floats) -> Floats:
    """scipy's are far off at a = 1,000 and a large b. A Gamma's then err by under (a/b)²."""
    if b < 3000 * a:
        return np.asarray(special.betaincinv(a, b, levels))
    return np.asarray(-np.expm1(-special.gammaincinv(a, levels) / (b + (a - 1) / 2)))


class _Shells:
    """A vote with unequal weights, between two classes.

    Level 0 gives every label the vote's mean share. Later levels draw the masses out to ever more
    of the ranks, and in the end to all. A label then has the shares of its own shell or rim.
    """

    def __init__(self, problem: Problem, balls: Balls, mass: Floats, rng: np.random.Generator):
        assert problem.vote
        self._problem, self._vote, self._balls, self._rng = problem, problem.vote, balls, rng
        # The order statistics that have been drawn so far, by (row, rank).
        self._rows: Ints = np.arange(len(mass))
        self._ranks = np.array([0, problem.vote.k + 1])
        self._masses = np.column_stack([0 * mass, mass])

    def at_level(self, rows: Ints, level: int) -> _Shares:
        problem, vote = self._problem, self._vote
        if not level:
            fractions, coefficients = _inner_balls(vote, problem.d)
            masses = np.outer(self._masses[rows, -1], fractions)
            by_ball = _noisy_shares(problem, self._balls, rows, masses, 0)
            shares = np.einsum("b,pbj->pj", coefficients, by_ball).clip(0, 1)
            return _Shares(shares, range=np.ptp(by_ball, axis=1))
        masses = self._order_statistics(rows, level)
        found = self._balls.shares_within_and_on_rim(
            rows.repeat(masses.shape[1]), masses.ravel(), level
        )
        within, on_rims = (
            problem.source.noisy(shares[:, 1].reshape(masses.shape)) for shares in found
        )
        in_shells = np.diff(masses * within, prepend=0) / np.diff(masses, prepend=0).clip(1e-300)
        chances = np.hstack([in_shells, on_rims])
        first, second, third = _sums_of_powers(vote, tuple(self._ranks))
        # The masses' small errors cancel in the mean, but only if no chance is clipped.
        mean, spreads = np.einsum("s,ps->p", first, chances), (chances * (1 - chances)).clip(0)
        variance = np.einsum("s,ps->p", second, spreads)
        cumulant = np.einsum("s,ps->p", third, spreads * (1 - 2 * chances))
        alike = _like_labels(mean, variance, cumulant, second.sum(), third.sum())
        both = problem.eta.target.probabilities
        return _Shares(
            both(mean), both(alike), variance[:, None], np.ptp(within, axis=1)[:, None] ** 2
        )

    def _order_statistics(self, rows: Ints, level: int) -> Floats:
        """Each new one lies between two that are known, at a Beta-distributed place."""
        ranks, masses = self._ranks, self._masses[self._rows.searchsorted(rows)]
        while len(ranks) <= min(_FIRST_NODES << (level - 1), ranks[-1]):
            after = np.flatnonzero(np.diff(ranks) > 1) + 1
            low, high = ranks[after - 1], ranks[after]
            middle = (low + high) // 2
            along = self._rng.beta(middle - low, high - middle, (len(rows), len(after)))
            new = masses[:, after - 1] + along * (masses[:, after] - masses[:, after - 1])
            ranks, masses = np.insert(ranks, after, middle), np.insert(masses, after, new, axis=1)
        self._rows, self._ranks, self._masses = rows, ranks, masses
        return masses[:, 1:]


def _like_labels(
    mean: Floats, variance: Floats, cumulant: Floats, squares: float, cubes: float
) -> Floats:
    """The chance for every label that makes the vote as likely, given its first three cumulants.

    It matches the normal score, with Cornish and Fisher's term for the difference in skewness.
    """

    def chance(score: Floats) -> Floats:
        t = score * np.sqrt(squares)
        return np.asarray(0.5 + t / np.sqrt(1 + t * t) / 2)

    sd = np.sqrt(variance.clip(1e-20))
    score = (mean - 0.5) / sd
    own = chance(score).clip(1e-9, 1 - 1e-9)
    skewness = cumulant / sd**3 - cubes / squares**1.5 * (1 - 2 * own) / np.sqrt(own * (1 - own))
    # The expansion fails for a vote that few labels decide, or far in its tails.
    return chance(score + skewness.clip(-0.3, 0.3) * (np.minimum(score**2, 25) - 1) / 6)


@lru_cache(maxsize=64)
def _sums_of_powers(vote: Vote, ranks: tuple[int, ...]) -> Floats:
    """Of the weights to the powers 1 to 3: between each two of these ranks, then at each."""
    powers = np.pad(vote.weights, 1) ** np.array([[1], [2], [3]])
    ends = np.array(ranks[1:])
    totals = powers.cumsum(axis=1)
    return np.hstack([totals[:, ends - 1] - totals[:, ranks[:-1]], powers[:, ends]])


@lru_cache(maxsize=64)
def _inner_balls(vote: Vote, d: int) -> tuple[Floats, Floats]:
    """Masses, as fractions of the outermost ball's, and the coefficient of each ball's shares.

    By summation by parts, a vote with unequal weights is a weighted mean of j-NN's votes for j up
    to k. The shares of the j-th ball are interpolated in its radius, at Chebyshev's points.
    """
    ranks = np.arange(1, vote.k + 1)
    parts, radii = -np.diff(vote.weights, append=0) * ranks, ((ranks + 1) / (vote.k + 1)) ** (1 / d)
    nodes = radii[0] + (1 - radii[0]) * (1 + chebyshev.chebpts2(COARSE_BALLS)) / 2

    def lagrange(node: float) -> Floats:
        factors = [(radii - other) / (node - other) for other in nodes[nodes != node]]
        return np.asarray(np.prod(factors, axis=0))

    return nodes**d, np.array([(parts * lagrange(node)).sum() for node in nodes])
