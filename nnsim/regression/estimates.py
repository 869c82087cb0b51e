"""From a regression cell's rows to its estimates and checks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from nnsim.arrays import Floats
from nnsim.estimation.allowance import Terms, squared_error_event
from nnsim.model.distributions.functions import Function, Regression
from nnsim.model.distributions.quadrature import BATCHES, batch_size
from nnsim.regression.cell import RegressionCell
from nnsim.regression.point_spread import least_spread
from nnsim.regression.replicate import Row
from nnsim.stats.checks import LEVEL, Check, weights_average_1
from nnsim.stats.intervals import Estimate, Z, exact, mean_of, student

_ROUNDING = 2.0**-52


@lru_cache(maxsize=1024)
def _mean_noise_variance(model: Regression, d: int) -> Estimate:
    if not isinstance(model.noise, Function):
        return exact(model.noise**2)
    batches = (
        model.marginal.integration_points(d, batch)(batch_size(d)) for batch in range(BATCHES)
    )
    variances = np.array([model.conditional_variance(x) for x in batches])
    # Sobol batches can agree by chance, as on either side of a jump.
    found = mean_of(variances.mean(axis=1))
    return (
        found if found.se else mean_of(variances.mean(axis=1), np.ptp(variances) / variances.size)
    )


@dataclass(frozen=True)
class Measured:
    cell: RegressionCell
    stored: Floats  # (replicate, number)

    @cached_property
    def rows(self) -> Row[Floats]:
        return Row(*np.ascontiguousarray(self.stored[:, : len(Row._fields)].T))

    @property
    def is_infinite(self) -> bool:
        return self.cell.tails.are_infinite

    @cached_property
    def noise_variance(self) -> Estimate:
        """With no f, the test responses stand in for it, and so this is taken as 0."""
        cell, test = self.cell, self.cell.task.test
        if not isinstance(test, Regression):
            return exact(0.0)
        if cell.point is None:
            return _mean_noise_variance(test, cell.d)
        return exact(float(test.conditional_variance(cell.point[None])[0]))

    @property
    def measures(self) -> dict[str, Floats]:
        names = (measure.name for measure in self.cell.measures or ())
        return dict(zip(names, self.stored.T[len(Row._fields) :], strict=False))

    @cached_property
    def _event(self) -> float:
        """How far one test point would move the estimates, if they may rest on few or none."""
        cell, rows = self.cell, self.rows
        terms = Terms(rows.excess, rows.excess, rows.root_mean_square)
        step = cell.neighbor_step if cell.point is None and not cell.tails.at_a_pole else None
        step = step if cell.truth.has_known_mean else None
        varying = float(rows.excess.mean()) - cell.constant_noise
        return squared_error_event(cell.problem, terms, varying, step)

    def _estimate(self, values: Floats) -> Estimate:
        # Offsets that are finer than floats are lost, unless f is constant.
        geometry = self.cell.problem.eta.geometry
        slope = geometry.steepest_slope(self.cell.d)
        rounding = (_ROUNDING * (1 if slope is None else slope)) ** 2
        rounding += _ROUNDING * abs(float(values.mean())) * (slope != 0)
        cell, count = self.cell, len(values) * self.cell.problem.test_points
        if lost := cell.training_marginal.numerical_error(cell.m):
            largest = geometry.largest_change(cell.d)
            rounding += lost * min(largest, math.inf if slope is None else slope * lost) ** 2
        if cell.point is not None and cell.design == "random":
            rounding = max(rounding, least_spread(cell) / math.sqrt(count))
        found = mean_of(values, self._event, rounding, only_adds=True)
        unseen = cell.tails.beyond(cell.least_level(count), cell.level_reached)
        if not unseen > found.se / 4:
            return found
        return found._replace(se=math.hypot(found.se, unseen / Z), hi=found.hi + unseen)

    @property
    def _bias(self) -> Estimate:
        """What may be unseen of the squared error bounds what may be of the error itself."""
        cell, values = self.cell, self.rows.bias
        count, slope = (
            len(values) * cell.problem.test_points,
            cell.problem.eta.geometry.steepest_slope(cell.d),
        )
        rounding = _ROUNDING * (1 if slope is None else slope)
        found, level = (
            mean_of(values, math.sqrt(self._event / count), rounding),
            cell.least_level(count),
        )
        unseen = math.sqrt(level * cell.tails.beyond(level, cell.level_reached))  # Cauchy-Schwarz
        if not unseen > found.se / 4:
            return found
        return found.plus(Estimate(0.0, unseen / Z, -unseen, unseen))

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        if self.is_infinite:
            return dict.fromkeys(
                ("mse", "excess_mse"), Estimate(math.inf, math.nan, math.nan, math.nan)
            )
        excess = self._estimate(self.rows.excess).within(0, math.inf)
        if self.cell.has_no_upper_limit:
            # All that is known is a lower limit.
            return dict.fromkeys(
                ("mse", "excess_mse"), Estimate(math.nan, math.nan, excess.lo, math.inf)
            )
        found = {
            "mse": self.noise_variance.plus(excess),
            "noise_variance": self.noise_variance,
            "excess_mse": excess,
            "bias2": self._estimate(self.rows.bias2),
            "variance": self._estimate(self.rows.variance).within(0, math.inf),
        }
        if not self.cell.truth.has_known_mean:
            found = {name: found[name] for name in ("mse", "variance")}
        if self.cell.rule.chooses_k:
            found["k_chosen"] = mean_of(self.rows.k_chosen)
        if self.cell.train_error and self.cell.has_heavy_train_error:
            found["train_error"] = Estimate(math.nan, math.nan, 0.0, math.inf)
        elif self.cell.train_error:
            found["train_error"] = mean_of(self.rows.train_error).within(0, math.inf)
        found |= {name: mean_of(values) for name, values in self.measures.items()}
        return found | {"bias": self._bias}

    def checks(self) -> Iterator[Check]:
        """They go by the replicates' spread, since squared errors have no known range."""
        rows, cell, count = self.rows, self.cell, len(self.stored)
        if count < 2 or cell.has_no_upper_limit or not cell.truth.has_known_mean:
            return
        excess, errors = self.estimates["excess_mse"], student(count, LEVEL / 2)
        difference = mean_of(rows.drawn_excess - rows.first_excess)
        # The square of a single normal error has this spread, and is too skewed to trust less.
        least = math.sqrt(2 / (count * cell.problem.plan.estimate.sets_for(cell.problem)))
        allowance = errors * max(difference.se, least * excess.value) + 1e-12 * excess.value
        claim = "the error with drawn noise to agree with the estimator"
        yield Check("noise_agrees", claim, abs(difference.value), 0.0, allowance)
        if cell.problem.weighted_points:
            yield weights_average_1(rows.mean_weight, cell.problem.test_points)
        if cell.bound is not None:
            allowance = errors * excess.se + 1e-12 * cell.bound
            yield Check(
                "below_mse_bound", "excess_mse <= bound", excess.value, cell.bound, allowance
            )
