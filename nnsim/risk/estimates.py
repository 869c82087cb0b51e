"""From a cell's rows to its estimates, with honest intervals."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnsim.arrays import Floats
from nnsim.estimation.allowance import (
    Terms,
    component_with_too_few,
    distance_estimate,
    excess_estimate,
    gap_estimate,
)
from nnsim.estimation.labels.averaged import AVERAGED, is_exact
from nnsim.estimation.passes import estimator_of
from nnsim.estimation.problem import LARGE_K
from nnsim.model.exact import ExactRisks, effort_for, exact_risks, is_refined, with_numerical_error
from nnsim.model.measures import AreaUnderCurve, BalancedError, Measure, PointwiseMeasure
from nnsim.model.rules.votes import Vote
from nnsim.model.source import Source
from nnsim.risk.bounds import knn_term, packing_term, rate_term
from nnsim.risk.cell import RiskCell
from nnsim.risk.replicate import Row
from nnsim.stats.intervals import Estimate, Z, mean_of

_FEW_EVENTS = 25
_IN_UNITS_OF_COST = {"risk", "bayes_risk", "excess_risk", "asymptotic_risk", "gap"}
_MOST_K_INTEGRATED = 1000  # past it, the band in which votes err may slip between quadrature nodes


@dataclass(frozen=True)
class Measured:
    cell: RiskCell
    stored: Floats  # (replicate, number)

    @cached_property
    def rows(self) -> Row[Floats]:
        return Row(*np.ascontiguousarray(self.stored[:, : len(Row._fields)].T))

    @property
    def terms(self) -> Terms:
        rows = self.rows
        return Terms(rows.gap, rows.mean_size, rows.root_mean_square, rows.last_correction)

    @cached_property
    def _means(self) -> dict[str, Floats]:
        return dict(zip(self.cell.stored_names, self.stored.T[len(Row._fields) :], strict=False))

    @cached_property
    def measures(self) -> dict[str, Floats]:
        """By column, a value for each replicate."""
        found = (
            one.of_replicates(self._means, self.cell.eta.class_count)
            for one in self.cell.measures or ()
        )
        return {name: values for columns in found for name, values in columns.items()}

    def _of_measure(self, measure: Measure, values: Floats) -> Estimate:
        """It allows for unseen events, unless importance-sampled test points have met plenty."""
        if isinstance(measure, BalancedError):
            return self._balanced_error(values)
        if isinstance(measure, AreaUnderCurve):
            return self._area_under_curve(values)
        if isinstance(measure, PointwiseMeasure):  # nothing is known of its range
            return mean_of(values)
        event = 1 / self.test_count
        is_weighted = self.cell.problem.plan.measuring(measure).points.is_weighted
        is_rare = not values.any() if is_weighted else values.mean() < _FEW_EVENTS * event
        event = max(event if is_rare else 0, 0 if is_weighted else self._odd_set)
        return mean_of(values, event, only_adds=True).within(0, math.inf)

    def _area_under_curve(self, values: Floats) -> Estimate:
        """One point of the rarer class that is ranked wrongly is an event."""
        event = 1 / max(self.test_count * float(self._means["pairs"].mean()), 1)
        area = float(values.mean())
        is_rare = min(area, 1 - area) < _FEW_EVENTS * event
        return mean_of(values, max(event * is_rare, self._odd_set)).within(0, 1)

    @cached_property
    def _odd_set(self) -> float:
        """How far a training set that loses a component would move a mean over plain points."""
        problem = self.cell.problem
        return component_with_too_few(
            problem, problem.plan.plain, self.replicates, self.excess.value
        )

    def _balanced_error(self, values: Floats) -> Estimate:
        """It allows for whatever the classes' own intervals do."""
        rates = self._class_errors_and_events.values()
        found = mean_of(values, max(event for _, event in rates) / len(rates))
        if not any(event for _, event in rates):
            return found.within(0, 1)
        _, _, lo, hi = np.mean([rate for rate, _ in rates], axis=0)
        return found.within(lo, hi)

    @cached_property
    def _class_errors_and_events(self) -> dict[int, tuple[Estimate, float]]:
        """With how far one unseen event would move each, if it rests on few."""
        found, problem = {}, self.cell.problem
        for measure in (one for one in self.cell.measures or () if isinstance(one, BalancedError)):
            for j, values in measure.class_errors(self._means, self.cell.eta.class_count).items():
                prior, error = float(self._means[f"prior {j}"].mean()), float(values.mean())
                event = 1 / max(self.test_count * prior, 1)
                if min(error, 1 - error) >= _FEW_EVENTS * event:
                    event = 0
                if problem.plan.engine == "draw" and error < 3 / self.replicates:
                    # An odd training set may lose a class that is nearly always found.
                    event = max(event, min(problem.chance_of_too_few(prior), 1 / self.replicates))
                found[j] = mean_of(values, event).within(0, 1), event
        return found

    @property
    def class_errors(self) -> dict[int, Estimate]:
        return {j: rate for j, (rate, _) in self._class_errors_and_events.items()}

    @property
    def unit(self) -> float:
        """The largest loss."""
        return self.cell.problem.class_loss.largest

    @property
    def replicates(self) -> int:
        return len(self.rows.gap)

    @property
    def test_count(self) -> int:
        return self.replicates * self.cell.problem.test_points

    @cached_property
    def effort(self) -> int:
        """Of a sampled Bayes risk and limit: enough that their errors add little to the risk's."""
        cell = self.cell
        (eta, d), labels, loss = (
            cell.without_zero_coordinates,
            cell.limit_labels,
            cell.problem.class_loss,
        )
        if not (eta.has_known_mean and is_refined(eta, labels, loss)) or self.replicates == 1:
            return 1
        se = mean_of(self.excesses if self.samples_limit else self.rows.gap).se
        return effort_for(eta, d, None if self.samples_limit else cell.vote, labels, se, loss)

    @cached_property
    def samples_limit(self) -> bool:
        """Whether the importance-sampled test points give the limit too."""
        cell, problem, k = self.cell, self.cell.problem, self.cell.k or 0
        if not (problem.plan.weighted and problem.estimates_gap) or k == 1:
            return False
        is_unusual = isinstance(cell.limit_labels, Source) or not problem.is_textbook
        if is_unusual and k > LARGE_K and np.isfinite(self.rows.limit_excess).all():
            # They aim at the Bayes boundary, and the votes may be in doubt at another.
            known = cell.exact_risks.excess
            if known.se:
                return mean_of(self.rows.limit_excess).se < known.se
            return k > _MOST_K_INTEGRATED
        if estimator_of(problem.plan) != "ball":
            return False
        if k > _MOST_K_INTEGRATED or cell.eta.class_count > 2:
            return True
        return k > LARGE_K and exact_risks(*cell.without_zero_coordinates, None).bayes.se > 0

    @property
    def limit_vote(self) -> Vote | None:
        """The vote whose limit the rows start from, if that is computed without them."""
        return (
            self.cell.vote if self.cell.problem.estimates_gap and not self.samples_limit else None
        )

    @cached_property
    def start(self) -> ExactRisks:
        """The risks whose `limit` the rows' `gap` adds to."""
        return self._exact_risks(self.limit_vote)

    @cached_property
    def rise(self) -> Estimate:
        """The risk less that start."""
        return gap_estimate(self.cell.problem, self.terms, self.start, self.distance.value)

    @property
    def excesses(self) -> Floats:
        """Each replicate's excess risk."""
        limit = self.rows.limit_excess if self.samples_limit else self.start.excess.value
        return np.asarray(self.rows.gap + limit)

    @cached_property
    def excess(self) -> Estimate:
        if not self.samples_limit:
            known = self.start.excess
            return self._with_numerical_error(known.plus(self.rise), known).within(0, self.unit)
        return excess_estimate(
            self.cell.problem, self.terms, self.rows.limit_excess, self.distance.value
        )

    def _with_numerical_error(self, estimate: Estimate, known: Estimate) -> Estimate:
        eta, vote = self.cell.task.test, self.cell.vote
        if eta.marginal.is_uniform and eta.theory.closed_form() and not (vote and vote.k > 1):
            return estimate
        error = eta.marginal.quadrature_error + self.cell.rule.limit_error * self.unit
        return with_numerical_error(estimate, known, error)

    def _exact_risks(self, vote: Vote | None) -> ExactRisks:
        if not self.samples_limit:
            return self.cell.risks_without_training(vote, self.effort)
        bayes = self.cell.risks_without_training(None, self.effort).bayes
        excess = mean_of(self.rows.limit_excess)
        return ExactRisks(bayes, bayes.plus(excess), excess)

    @cached_property
    def exact_risks(self) -> ExactRisks:
        return self._exact_risks(self.cell.vote)

    @cached_property
    def knn_bound_applies(self) -> bool:
        return self.cell.knn_bound_applies and self._on_cube

    @cached_property
    def _on_cube(self) -> bool:
        return bool(self.rows.largest_coordinate.max() <= 1)

    @property
    def bound_applies(self) -> bool:
        return self.cell.bound_applies and self._on_cube

    @property
    def packing_term(self) -> float:
        return packing_term(self.cell.lipschitz, self.cell.d, self.cell.m)

    @property
    def knn_bound(self) -> float:
        cell = self.cell
        return self.exact_risks.bayes.value + knn_term(cell.lipschitz, cell.d, cell.m, cell.k or 1)

    @property
    def rate_term(self) -> float:
        return rate_term(self.cell.lipschitz, self.cell.d, self.cell.m)

    @property
    def bound(self) -> float:
        return 2 * self.exact_risks.bayes.value + self.rate_term

    @cached_property
    def distance(self) -> Estimate:
        return distance_estimate(self.cell.problem, self.rows.distance)

    @cached_property
    def limit(self) -> Estimate:
        """As it is reported. The rows are measured from that of the vote at this m."""
        return self._exact_risks(
            self.cell.vote and self.cell.problem.with_loss(self.cell.learner.limit_vote)
        ).limit

    @property
    def gaps(self) -> Floats:
        """Of each replicate, from the reported limit."""
        return self.rows.gap + (self.start.limit.value - self.limit.value)

    @cached_property
    def gap(self) -> Estimate:
        """The risk less its limit, or less the Bayes risk for a rule with no limit."""
        if not self.cell.vote or self.cell.problem.estimates_gap:
            return self.rise
        value, se, lo, hi = known = self.exact_risks.excess
        return self._with_numerical_error(self.rise.plus(Estimate(-value, se, -hi, -lo)), known)

    @cached_property
    def unweighted_risk(self) -> float:
        """From the engine's plain test points, for which the checks' inequalities are proved."""
        return self.unweighted_base.value + float(self.rows.unweighted_gap.mean())

    @property
    def unweighted_is_excess(self) -> bool:
        """Whether the plain test points' terms start from the Bayes risk, and not the limit."""
        vote, plain = self.cell.vote, self.cell.problem.plan.plain
        return not (vote and is_exact(vote) and AVERAGED in plain.labels)

    @property
    def unweighted_base(self) -> Estimate:
        """The mean of the control variate, which the rows' `control` estimates."""
        bayes, limit, _ = self.exact_risks
        return bayes if self.unweighted_is_excess else limit

    @cached_property
    def risk(self) -> Estimate:
        bayes, limit, _ = self.start
        risk = bayes.plus(self.excess) if self.samples_limit else limit.plus(self.rise)
        risk = self._with_numerical_error(risk, bayes if self.samples_limit else limit)
        if risk.se > 0:  # adding a tiny gap to the limit rounds its interval away
            risk = risk._replace(lo=math.nextafter(risk.lo, 0), hi=math.nextafter(risk.hi, 1))
        return risk.within(max(self.exact_risks.bayes.lo, 0), self.unit)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """By column, leaving out those that do not apply."""
        cell, rows, known = self.cell, self.rows, self.exact_risks
        estimates = {
            "risk": self.risk,
            "bayes_risk": known.bayes,
            "excess_risk": self.excess,
            "test_error": mean_of(
                rows.test_error, self.unit * max(1 / self.test_count, self._odd_set)
            ),
        }
        if not cell.eta.has_known_mean:
            del estimates["bayes_risk"], estimates["excess_risk"]
        for measure in cell.measures or ():
            estimates |= {
                name: self._of_measure(measure, self.measures[name]) for name in measure.columns
            }
        if cell.has_limit:
            estimates |= {"asymptotic_risk": self.limit, "gap": self.gap}
            if self.limit != known.limit:
                se, shift = known.excess.se, known.limit.value - self.limit.value
                estimates["gap"] = self.gap.plus(
                    Estimate(shift, se, shift - Z * se, shift + Z * se)
                )
        if cell.learner.distance_metric and cell.task.test.marginal.has_mean(cell.d):
            estimates["nn_distance"] = self.distance
        if cell.rule.chooses_k:
            estimates["k_chosen"] = mean_of(rows.k_chosen, 0 if cell.k else 2 / self.replicates)
        if cell.train_error:
            # Distinct points are their own nearest neighbours, so a measured 0 is then certain.
            marginals = cell.task.marginals
            copies_may_differ = cell.label_noise and math.isfinite(marginals[0].atoms(cell.d))
            may_repeat = copies_may_differ or any(one.code_digest for one in marginals)
            certain = (
                cell.k == 1
                and cell.rule.vote
                and not cell.transform
                and cell.splits == 1
                and not may_repeat
            )
            retested = cell.test_points if cell.point is not None else cell.problem.test_points
            retested = self.replicates * min(cell.m, retested)
            estimates["train_error"] = mean_of(
                rows.train_error, 0 if certain else self.unit / retested
            )
        if error := getattr(cell.problem.class_loss, "relative_error", 0):
            for name in estimates.keys() & _IN_UNITS_OF_COST:
                se = error * abs(estimates[name].value)
                estimates[name] = estimates[name].plus(Estimate(0.0, se, -Z * se, Z * se))
        return estimates


def by_curve(measured: Iterable[Measured]) -> list[list[Measured]]:
    """Each curve's points by rising m, and the curves in the order that they first appear."""
    curves = defaultdict(list)
    for point in measured:
        curves[point.cell.curve].append(point)
    return [sorted(curve, key=lambda point: point.cell.m) for curve in curves.values()]
