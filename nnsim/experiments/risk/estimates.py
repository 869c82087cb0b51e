"""From a cell's rows to its estimates, with honest intervals."""

import math
from dataclasses import dataclass
from functools import cached_property

from nnsim.arrays import Floats
from nnsim.distributions.exact import Limits, limits
from nnsim.experiments.risk.cell import RiskCell
from nnsim.experiments.risk.replicate import Row
from nnsim.learners.knn import MOST_AVERAGED, mirrors
from nnsim.stats.intervals import Estimate, exact, mean_of, mean_of_crossings
from nnsim.theory.nearest import rate_term

_ETA_ROUNDING = 2.0**-52
_FAR_NEIGHBOUR = 3  # in mean distances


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
    def distance(self) -> Estimate:
        return mean_of(self.rows.distance).within(0, math.inf)

    @cached_property
    def gap(self) -> Estimate:
        """The risk less its limit. No spread is claimed as certainty unless the gap is exact."""
        cell, eta, terms = self.cell, self.cell.eta, self.rows.gap
        averaged = cell.k is not None and cell.k <= MOST_AVERAGED
        if self.limits.bayes == exact(0.5) or (averaged and eta.lipschitz == 0):
            return exact(0.0)
        trials = self.test_count * (eta.view_count(cell.d, cell.m) if averaged else 1)
        if eta.jump and cell.k == 1 and self.replicates > 1:
            return mean_of_crossings(terms, eta.jump**2, trials)
        largest = 1.0  # of one test point's term
        if cell.k and averaged and eta.lipschitz is not None:
            # Mirroring leaves only the events at faces and kinks, and those have far neighbours.
            distance = self.distance.value * (_FAR_NEIGHBOUR if mirrors(cell) else 1)
            euclidean = distance * (1 if cell.bound_applies or eta.width else math.sqrt(cell.d))
            largest = min(largest, eta.lipschitz * cell.k * euclidean)
        rounding = _ETA_ROUNDING * (1 + (eta.lipschitz or 0)) * min(cell.k or 1, MOST_AVERAGED)
        return mean_of(terms, largest / trials, rounding)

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
