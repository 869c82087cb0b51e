"""Differences and ratios of two cells' risks, replicate by replicate.

That is right whether or not the cells share draws; if they do, most of the noise cancels.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats
from nnsim.stats.intervals import Estimate, Z, mean_of, student

_ROUNDING = 1e-13  # of an exact part
_MOST_RIVALS = 8
_NOTHING = np.zeros(1)


class Score(NamedTuple):
    """A cell's risk: the mean of `values`, plus `fixed`, which replicates do not change.

    The parts are kept apart so that a tiny gap keeps its digits. `fixed` and `least` are one exact
    number, or the means of the batches that sampled it.
    """

    values: Floats
    spread: float  # of the mean of the values, as the cell's own interval has it
    fixed: Floats = _NOTHING
    least: Floats = _NOTHING  # the Bayes risk
    event: float = 0.0  # how far one disagreement that was not seen would move a difference

    @property
    def unseen(self) -> float:
        """The part of the spread that allows for events that no replicate shows."""
        seen = mean_of(self.values).spread
        return math.sqrt(self.spread**2 - seen**2) if self.spread > 1.001 * seen else 0.0


class Pairs:
    """Compares scores by their positions in a list."""

    def __init__(self, scores: Sequence[Score], higher_is_better: bool = False) -> None:
        self._scores, self._unseen = scores, [score.unseen for score in scores]
        self._sign = -1 if higher_is_better else 1

    def replicates(self, first: int, second: int) -> int:
        return min(len(self._scores[first].values), len(self._scores[second].values))

    def difference(self, first: int, second: int) -> Estimate:
        a, b, count = self._scores[first], self._scores[second], self.replicates(first, second)
        found, fixed = mean_of(a.values[:count] - b.values[:count], a.event), a.fixed - b.fixed
        if np.abs(fixed).max() > _ROUNDING:
            sampled = mean_of(fixed) if len(fixed) > 1 else None
            found = found.plus(sampled or Estimate(fixed[0], 0.0, fixed[0], fixed[0]))
        unseen = math.hypot(self._unseen[first], self._unseen[second])
        return found.plus(Estimate(0.0, unseen, -Z * unseen, Z * unseen)) if unseen else found

    def excess_ratio(self, first: int, second: int) -> Estimate | None:
        """With Fieller's (1954) interval, which needs the second excess to be clearly above 0."""
        a, b, count = self._scores[first], self._scores[second], self.replicates(first, second)
        parts = [(a.values[:count], b.values[:count])]
        fixed = np.broadcast_arrays(a.fixed - a.least, b.fixed - b.least)
        parts.append((fixed[0], fixed[1]))
        top, bottom = (float(parts[0][i].mean() + parts[1][i].mean()) for i in (0, 1))
        if not bottom > 0:
            return None
        ratio = top / bottom
        if count == 1:
            return Estimate(ratio, math.nan, math.nan, math.nan)
        # Half-widths, as a share of the bottom: of the bottom, and of top - ratio · bottom.
        unseen = Z * np.array([self._unseen[first], self._unseen[second]])
        of_bottom, of_rest = [unseen * [0, 1]], [unseen * [1, -ratio]]
        for tops, bottoms in (part for part in parts if len(part[0]) > 1):
            factor = student(len(tops)) / math.sqrt(len(tops) * (len(tops) - 1))
            of_bottom.append(factor * (bottoms - bottoms.mean()))
            of_rest.append(factor * (tops - tops.mean()) - ratio * of_bottom[-1])
        low, rest = np.concatenate(of_bottom) / bottom, np.concatenate(of_rest) / bottom
        clear, tilt = 1 - float((low * low).sum()), float((low * rest).sum())
        if clear <= 0:
            return Estimate(ratio, math.nan, math.nan, math.nan)
        half = math.sqrt(tilt**2 + clear * float((rest * rest).sum()))
        lo, hi = ratio - (tilt + half) / clear, ratio - (tilt - half) / clear
        return Estimate(ratio, math.nan, lo, hi).within(0, math.inf)

    def ranked(self, group: Sequence[int]) -> list[int]:
        """Best first. Equal fixed parts drop out, so that they cannot hide the others' digits."""
        fixed = np.array([self._scores[i].fixed.mean() for i in group])
        fixed -= fixed.min()
        means = np.array([self._scores[i].values.mean() for i in group])
        totals = np.where(fixed > _ROUNDING, fixed, 0) + means
        order = np.argsort(self._sign * totals, kind="stable")
        return [group[i] for i in order]

    def could_be_best(self, ranked: Sequence[int]) -> Iterator[bool]:
        """True unless a rival is clearly better.

        The true best has one chance to lose against each of the others, and they share the 5%.
        """
        tail = 0.05 / max(len(ranked) - 1, 1)

        def beaten(position: int, rival: int) -> bool:
            pair = (position, rival)[:: self._sign]
            found, count = self.difference(*pair), self.replicates(position, rival)
            widening = student(count, tail) / student(count)
            return bool(found.value > widening * (found.value - found.lo))

        for place, position in enumerate(ranked):
            yield not any(beaten(position, rival) for rival in ranked[: min(place, _MOST_RIVALS)])

    def between_best(
        self,
        compare: Callable[[int, int], Estimate | None],
        own: Sequence[int],
        other: Sequence[int],
    ) -> Estimate | None:
        """The true best of one group against the other's, though neither is known.

        With least as best, that is min over i of max over j of the pairs' contrasts. An end of the
        interval fixes one true best and takes the extreme over the other group's cells, which
        share that end's 2.5% (Bonferroni). Cells that are clearly beaten take no part.
        """
        firsts, seconds = (
            list(compress(ranked, self.could_be_best(ranked)))
            for ranked in map(self.ranked, (own, other))
        )
        if not (winners := compare(firsts[0], seconds[0])) or math.isnan(winners.lo):
            return winners
        unknown = Estimate(*[math.nan] * 4)
        found = np.array([[compare(i, j) or unknown for j in seconds] for i in firsts])
        count = self.replicates(firsts[0], seconds[0])
        down, up = (
            student(count, 0.025 / len(group)) / student(count)
            for group in (seconds, firsts)[:: self._sign]
        )
        value, _, lo, hi = np.moveaxis(found, -1, 0)
        lows, highs = value - down * (value - lo), value + up * (hi - value)
        if self._sign < 0:
            lows, highs = lows.T, highs.T
        return winners._replace(lo=lows.max(axis=1).min(), hi=highs.min(axis=0).max())
