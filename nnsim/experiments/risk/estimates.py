"""From a cell's rows to its estimates, with honest intervals."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.exact import Limits, limits
from nnsim.experiments.risk.cell import RiskCell
from nnsim.experiments.risk.replicate import Row
from nnsim.learners.knn import MOST_AVERAGED, mirrors
from nnsim.stats.intervals import Estimate, exact, mean_of, mean_of_crossings
from nnsim.theory.nearest import rate_term

_ETA_ROUNDING = 2.0**-52
_FAR_NEIGHBOUR = 3  # in mean distances
_FEW = 10


@dataclass(frozen=True)
class Measured:
    cell: RiskCell
    rows: Row[Floats]

    @property
    def replicates(self) -> int:
        return len(self.rows.gap)

    @property
    def test_count(self) -> int:
        return self.replicates * self.cell.test_points

    @cached_property
    def limits(self) -> Limits:
        return limits(self.cell.eta, self.cell.d, self.cell.k)

    @cached_property
    def bound_applies(self) -> bool:
        return self.cell.bound_applies and bool(self.rows.reach.max() <= 1)

    @property
    def rate_term(self) -> float:
        return rate_term(self.cell.c or 0, self.cell.d, self.cell.m)

    @property
    def bound(self) -> float:
        return 2 * self.limits.bayes.value + self.rate_term

    @cached_property
    def _tail_event(self) -> float:
        """On a line, each stretch of x adds 1/2m per unit length to the mean distance.

        That includes tails that hold training points, yet are too thin for any test point.
        """
        near, far = 3 / self.test_count, 1 / (self.cell.m + 1)
        if self.cell.d > 1 or far >= near:
            return 0.0
        return self.cell.eta.marginal.tail_length(far, min(near, 0.5)) / (4 * self.cell.m)

    @cached_property
    def distance(self) -> Estimate:
        return mean_of(self.rows.distance, self._tail_event).within(0, math.inf)

    @cached_property
    def gap(self) -> Estimate:
        """The risk less its limit. No spread is claimed as certainty unless the gap is exact."""
        cell, eta, terms = self.cell, self.cell.eta, self.rows.gap
        if self.limits.bayes == exact(0.5) or (cell.k and eta.lipschitz == 0):
            return exact(0.0)
        if not cell.k:
            # If the rule is nearly always Bayes's, a rare training set might turn every vote.
            units = self.replicates if np.count_nonzero(terms) < _FEW else self.test_count
            return mean_of(terms, (1 - 2 * self.limits.bayes.value) / units)
        views = eta.view_count(cell.d, cell.m) if cell.k <= MOST_AVERAGED else 1
        # A rare event befalls one test point, or the share k/m of them with the same neighbours.
        alike = max(cell.test_points * cell.k / cell.m, 1) if cell.engine == "draw" else 1
        trials = self.test_count * views
        if eta.jump and cell.k == 1 and self.replicates > 1:
            return mean_of_crossings(terms, eta.jump**2, trials, alike)
        event = self._largest_term(cell.k) * alike / trials
        rounding = _ETA_ROUNDING * (1 + (eta.lipschitz or 0)) * min(cell.k, MOST_AVERAGED)
        return mean_of(terms, max(event, (eta.lipschitz or 0) * self._tail_event), rounding)

    def _largest_term(self, k: int) -> float:
        """Roughly, of one test point: how far eta can move between it and its k-th neighbour."""
        cell, eta = self.cell, self.cell.eta
        if eta.lipschitz is None:
            return 1.0
        reach = self.distance.value * math.pow(k, 1 / cell.d)
        if mirrors(cell):  # only events at faces and kinks are left, and those have far neighbours
            reach *= _FAR_NEIGHBOUR
        if not eta.width and cell.rule.norm and cell.rule.norm.order > 2:
            reach *= math.sqrt(cell.d)
        return min(1.0, eta.lipschitz * reach + (k > MOST_AVERAGED) / math.sqrt(k))

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """By column, leaving out those that do not apply."""
        cell, rows, limits = self.cell, self.rows, self.limits
        estimates = {
            "risk": limits.limit.plus(self.gap).within(0, 1),
            "bayes_risk": limits.bayes,
            "excess_risk": limits.excess.plus(self.gap).within(0, 1),
            "test_error": mean_of(rows.test_error, 1 / self.test_count),
        }
        if cell.k:
            estimates |= {"asymptotic_risk": limits.limit, "gap": self.gap}
        if cell.rule.norm:
            estimates["nn_distance"] = self.distance
        if cell.train_error:
            # Distinct points are their own nearest neighbours, so a measured 0 is then certain.
            certain = cell.k == 1 and not cell.eta.marginal.source
            probes = self.replicates * min(cell.m, cell.test_points)
            estimates["train_error"] = mean_of(rows.train_error, 0 if certain else 1 / probes)
        return estimates
