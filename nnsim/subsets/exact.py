"""The error over all training subsets of one size, as a finite sum."""

import itertools
import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from nnsim.arrays import Floats, Ints

if TYPE_CHECKING:
    from nnsim.subsets.compiled.rank_losses import Tallies

MOST_ROWS = 20_000
_MOST_STEPS = 2e10
_MOST_TALLIES = 100_000
_LEFT_OUT = 1e-14  # the chance of the ranks that are too far to matter


@lru_cache(maxsize=256)
def rank_chances(others: int, m: int, k: int) -> Floats:
    """That the k-th nearest of m random rows among `others` has each rank, from 0."""
    r = np.arange(k, others - m + k, dtype=float)
    rises = np.log(r / (r - k + 1)) + np.log((others - r - m + k) / (others - r))
    logs = np.concatenate([[0.0], rises.cumsum()])
    chances = np.exp(logs - logs.max())
    chances = np.concatenate([np.zeros(k - 1), chances / chances.sum()])
    return chances[: np.count_nonzero(chances[::-1].cumsum() > _LEFT_OUT)]


def steps(rows: int, classes: int, m: int, k: int) -> float:
    """How long the sum is; infinite where it is not attempted."""
    tallies = math.comb(k + classes - 2, k - 1)
    if rows > MOST_ROWS or tallies * classes > 100 * _MOST_TALLIES or tallies > _MOST_TALLIES:
        return math.inf
    if math.comb(rows, min(k, rows // 2)) > 1e280:  # past the range of floats
        return math.inf
    total = rows * len(rank_chances(rows - 1, m, k)) * tallies * min(classes, k)
    return total if total <= _MOST_STEPS else math.inf


@lru_cache(maxsize=16)
def _tables(rows: int, classes: int, k: int) -> tuple[Floats | Ints, ...]:
    slots = min(classes, k - 1)
    cuts = itertools.combinations(range(k + classes - 2), min(classes - 1, k - 1))
    places = np.array(list(cuts), np.int64)
    if classes <= k:  # the places of the bars between the classes
        counts = np.diff(places, prepend=-1, append=k + classes - 2) - 1
    else:  # or, if they are fewer, of the neighbours
        counts = (places[..., None] - np.arange(k - 1)[:, None] == np.arange(classes)).sum(axis=1)
    present = np.argsort(counts == 0, axis=1, kind="stable")[:, :slots]
    present = np.where(np.take_along_axis(counts, present, 1) > 0, present, -1)
    most = counts.max(axis=1)
    choose = special.comb(np.arange(rows)[:, None], np.arange(k)).astype(float)
    return counts, present, most, (counts == most[:, None]).sum(axis=1), choose


def tallies(rows: int, classes: int, k: int) -> "Tallies":
    from nnsim.subsets.compiled.rank_losses import Tallies

    scratch = *np.zeros((2, classes), np.int64), np.zeros((2, k)), np.zeros(k)
    return Tallies._make([*map(np.ascontiguousarray, _tables(rows, classes, k)), *scratch])
