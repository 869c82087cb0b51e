"""How a weighted vote falls when all its labels have the same probabilities, as when m → ∞."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from nnsim.arrays import Floats, Ints
from nnsim.model.distributions.classes import TIE, wins
from nnsim.stats.streams import fixed

_MOST_COUNTED = 38  # labels; each half of them has 2^19 subsets
_MOST_OUTCOMES = 3000  # past it, the limit is sampled
_STEPS_PER_BATCH = 1 << 22
_TERMS_AT_ONCE, _MOST_TERMS = 32, 4096
_DEGREE = 96
_NEARLY_NORMAL = 1000  # labels


def binomial_majority(k: Ints | int, eta: Floats) -> Floats:
    """P(most of k labels are 1), with a fair coin for a tie."""
    half = (k + 1) // 2
    if np.max(k) < _NEARLY_NORMAL:
        return eta if np.max(half) == 1 else np.asarray(special.betainc(half, half, eta))
    # It is a tail of Student's t, here by Wallace's (1959) normal score, which errs by O(1/k²).
    lead = (2 * eta - 1).clip(-1, 1)
    with np.errstate(divide="ignore"):
        score = np.sqrt(-(2 * half - 0.5) * np.log1p(-lead * lead))
    found = np.asarray(special.ndtr(np.copysign(score, lead)))
    if isinstance(k, np.ndarray) and (few := k < _NEARLY_NORMAL).any():
        found[few] = binomial_majority(k[few], eta[few])
    return found


def ones_to_beat(k: Ints | int, factors: tuple[float, ...]) -> tuple[Ints, Floats]:
    """The most ones of k labels that do not win outright, and the chance that they win a tie."""
    threshold = factors[0] / sum(factors)
    nearest = np.rint(threshold * np.asarray(k))
    is_tied = np.abs(nearest / k - threshold) * sum(factors) <= TIE
    return np.where(is_tied, nearest, np.floor(threshold * k)).astype(int), is_tied / 2


def binomial_vote(k: Ints | int, factors: tuple[float, ...], eta: Floats) -> Floats:
    """P(the answer is 1), where each class's count of labels is multiplied by its factor."""
    most, tie = ones_to_beat(k, factors)

    def at_least(ones: Ints) -> Floats:
        tail = special.betainc(np.maximum(ones, 1), np.maximum(k + 1 - ones, 1), eta.clip(0, 1))
        return np.where(ones < 1, 1.0, np.where(ones > k, 0.0, tail))

    won = at_least(most + 1)
    return np.asarray(won + tie * (at_least(most) - won)) if tie.any() else won


def of_two_classes(weights: tuple[float, ...], eta: Floats) -> Floats:
    """P(the vote is 1)."""
    return _curve(weights)(eta)


@lru_cache(maxsize=256)
def _curve(weights: tuple[float, ...]) -> Callable[[Floats], Floats]:
    w = np.array(weights)
    if len(w) <= _MOST_COUNTED:
        return partial(_from_counts, _winning_subsets(w))
    # Farther than this from 1/2 the vote is certain, to e^-35 by Hoeffding's inequality.
    noise = 4.2 * float(np.sqrt(np.square(w).sum()))
    reach = min(noise, 0.5)
    span = min(reach + noise, 0.55 * float(np.abs(w).sum()))  # of the total, on either side
    fitted = _through(lambda eta: _by_fourier_series(w, eta, span), reach)

    def curve(eta: Floats) -> Floats:
        inside = np.abs(eta - 0.5) < reach
        return np.where(inside, fitted(np.where(inside, eta, 0.5)).clip(0, 1), eta > 0.5)

    return curve


def _from_counts(winning: Floats, eta: Floats) -> Floats:
    total, ones = np.zeros(eta.shape), np.ones(eta.shape)
    for of_this_size in winning:
        total = total * (1 - eta) + of_this_size * ones
        ones *= eta
    return total


def _through(function: Callable[[Floats], Floats], reach: float) -> Chebyshev:
    """Interpolated at Chebyshev's points, by plain sums, whose digits no thread count changes."""
    angles = np.pi * (np.arange(_DEGREE) + 0.5) / _DEGREE
    lower = function(0.5 - reach * np.cos(angles[: _DEGREE // 2]))
    values = np.concatenate([1 - lower, lower[::-1]])  # the two labels are treated alike
    coefficients = 2 * (values * np.cos(np.outer(np.arange(_DEGREE), angles))).mean(axis=1)
    coefficients[0] /= 2
    return Chebyshev(coefficients, domain=[0.5 - reach, 0.5 + reach])


def _subsets(weights: Floats) -> tuple[Floats, Ints]:
    sums, sizes = np.zeros(1), np.zeros(1, int)
    for weight in weights:
        sums, sizes = np.concatenate([sums, sums + weight]), np.concatenate([sizes, sizes + 1])
    order = np.argsort(sums, kind="stable")
    return sums[order], sizes[order]


def _winning_subsets(weights: Floats) -> Floats:
    """How many of each size, with a tie as half. Those of two halves meet in the middle."""
    (left, left_sizes), (right, right_sizes) = _subsets(weights[::2]), _subsets(weights[1::2])
    winning = np.zeros(len(weights) + 1)
    for size in range(len(weights) // 2 + 1):
        sums = right[right_sizes == size]
        short = sum(sums.searchsorted(0.5 - left + side) for side in (-TIE, TIE)) / 2
        found = np.bincount(left_sizes, len(sums) - short)
        winning[size : size + len(found)] += found
    return winning


def _by_fourier_series(weights: Floats, eta: Floats, span: float) -> Floats:
    """The mean of a square wave that is the vote's sign wherever the total can fall."""
    total = np.zeros(len(eta))
    for first in range(0, _MOST_TERMS, _TERMS_AT_ONCE):
        odd = 2 * np.arange(first, first + _TERMS_AT_ONCE) + 1
        frequencies = odd * np.pi / span
        terms = np.tile(np.exp(-0.5j * frequencies), (len(eta), 1))
        for weight in weights:
            terms *= 1 + eta[:, None] * np.expm1(1j * weight * frequencies)
        # Tapered, since a series that is cut off rings.
        total += (terms.imag / odd * np.exp(-30 * (odd / (2 * _MOST_TERMS)) ** 8)).sum(axis=1)
        if np.abs(terms[-len(eta) // 2 :]).max() < 1e-13:
            break
    return 0.5 + 2 / np.pi * total


def most_points(k: int, rank_weights: tuple[float, ...], factors: tuple[float, ...]) -> int:
    """How many points of a batch `of_many_classes` has time for."""
    outcomes, classes = _outcomes(k, rank_weights, factors), len(factors)
    steps = classes * (len(outcomes[0]) if outcomes else k if rank_weights else 8)
    return 1 << max((_STEPS_PER_BATCH // steps).bit_length(), 8)


def of_many_classes(
    k: int, rank_weights: tuple[float, ...], factors: tuple[float, ...], eta: Floats
) -> Floats:
    """P(each class wins), or an unbiased estimate, for as many first points as time allows."""
    outcomes = _outcomes(k, rank_weights, factors)
    eta = eta[: most_points(k, rank_weights, factors)]
    if outcomes is None:
        return wins(_drawn_totals(k, rank_weights, eta) * factors)
    counts, orders_won = outcomes
    probabilities = np.exp(np.einsum("pj,oj->po", np.log(eta.clip(1e-300)), counts))
    return np.asarray(np.einsum("po,oj->pj", probabilities, orders_won))


def _drawn_totals(k: int, rank_weights: tuple[float, ...], eta: Floats) -> Floats:
    rng = fixed("limit votes", eta[-1].tolist(), eta.sum(axis=0).tolist())  # one for each batch
    if not rank_weights:
        return rng.multinomial(k, eta / eta.sum(axis=1, keepdims=True)) / k
    below, reached = eta.cumsum(axis=1), np.zeros(eta.shape)
    for weight in rank_weights:
        reached += weight * (rng.random((len(eta), 1)) < below)
    return np.diff(reached, prepend=0)


@lru_cache(maxsize=64)
def _outcomes(
    k: int, rank_weights: tuple[float, ...], factors: tuple[float, ...]
) -> tuple[Floats, Floats] | None:
    """Each vector of class counts, and in how many of its orders each class wins."""
    classes = len(factors)
    if math.comb(k + classes - 1, k) > _MOST_OUTCOMES:
        return None
    orders = Counter([((0, 0.0),) * classes])  # by each class's count and weight
    for weight in rank_weights or [1 / k] * k:
        before, orders = orders, Counter()
        for state, number in before.items():
            for j, (count, total) in enumerate(state):
                orders[(*state[:j], (count + 1, total + weight), *state[j + 1 :])] += number
        if len(orders) > 10 * _MOST_OUTCOMES:
            return None
    won: dict[tuple[int, ...], Floats] = defaultdict(lambda: np.zeros(classes))
    for state, number in orders.items():
        counts, totals = zip(*state, strict=True)
        won[counts] += float(number) * wins(np.array(totals) * factors)
    return np.array(list(won), float), np.array(list(won.values()))
