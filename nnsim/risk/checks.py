"""What must be true of every cell, if nnsim and the eta's declared constant are right."""

import math
from collections.abc import Iterator

import numpy as np

from nnsim.estimation.allowance import largest_term
from nnsim.estimation.test_points.kinds import WEIGHTED
from nnsim.model.distributions.classes import TWO_CLASSES
from nnsim.risk.bounds import boxes_per_side
from nnsim.risk.cell import RiskCell
from nnsim.risk.estimates import Measured
from nnsim.risk.replicate import CHECKED_REPLICATES
from nnsim.stats.checks import (
    LEVEL,
    ROUNDING,
    SOBOL_ERRORS,
    Check,
    bernstein,
    hoeffding,
    weighted_event,
    weights_average_1,
)
from nnsim.stats.intervals import mean_of, student

_SHORTFALL = 0.5  # times an estimate's error, as the size of an event
_ENOUGH_REPLICATES = 30  # to trust their spread
_SLACK = 0.01  # for places that test points seldom meet


def checks(measured: Measured) -> Iterator[Check]:
    rows, count, (bayes, limit, excess) = measured.rows, measured.replicates, measured.exact_risks
    cell, base = measured.cell, measured.unweighted_base
    if not cell.eta.has_known_mean:  # the count is then the estimate, and has nothing to agree with
        return
    yield above_bayes(measured)
    yield Check(
        "count_agrees",
        "the plain mistake count to agree with the estimator",
        abs(float((rows.test_error - rows.control - rows.plain_gap).mean())),
        0.0,
        bernstein(rows.label_variance.sum() / count**2, rows.label_step.max() / count),
    )
    yield Check(
        "limit_agrees",
        "the exact limit to agree with its mean over the test points",
        abs(float(rows.control.mean()) - base.value),
        0.0,
        hoeffding(0.5 if _plain(cell) else measured.unit, measured.test_count)
        + SOBOL_ERRORS * base.se,
    )
    vote = cell.vote
    if vote and cell.is_as_the_bounds_assume and (bound := vote.limit_bound(bayes.value)):
        formula, most = bound
        allowance = ROUNDING + SOBOL_ERRORS * excess.se
        yield Check("limit_bound", f"limit <= {formula}", limit.value, most, allowance)
    if measured.bound_applies:
        yield below_bound(measured)
        yield below_packing_bound(measured)
    if measured.knn_bound_applies:
        yield below_knn_bound(measured)
    if (
        least := measured.cell.eta.theory.lower_bound(measured.cell.d, measured.cell.m)
    ) is not None:
        yield above_lower_bound(measured, least)
    plan = cell.problem.plan
    if (
        plan.estimate != plan.plain
        or (cell.learner.neighbor_count and measured.unweighted_is_excess)
    ) and count > 1:
        yield direct_agrees(measured)
    if cell.problem.weighted_points and count > 1:
        yield from weights_agree(measured)
    if np.isfinite(rows.by_neighbors).sum() > 1:
        yield neighbors_agree(measured)


def _plain(cell: RiskCell) -> bool:
    """With two classes and true labels, a point's risk in the limit has a narrow range."""
    return (
        cell.eta.target == TWO_CLASSES and cell.is_as_the_bounds_assume and cell.problem.is_textbook
    )


def direct_agrees(measured: Measured) -> Check:
    """Weights and lattices rule out the inequalities, so this one goes by the replicates' spread.

    Student's t at the level of the other checks. Plain test points can fall short by the events
    that they miss, so on that side it adds Bernstein's term.
    """
    problem, count = measured.cell.problem, measured.replicates
    difference = mean_of(measured.rows.gap - measured.rows.unweighted_gap)
    units = min(problem.test_points, problem.m) * count
    event = min(3 * largest_term(problem, measured.distance.value), 1) / units
    apart, allowance = difference.value, student(count, LEVEL / 2) * difference.se
    if problem.estimates_gap == measured.unweighted_is_excess:  # just one starts from the limit
        excess = measured.exact_risks.excess
        apart += excess.value if problem.estimates_gap else -excess.value
        allowance += SOBOL_ERRORS * excess.se
    if measured.unweighted_is_excess:
        # Its labels were drawn, and k of them can sway many test points.
        marginal = problem.eta.marginal
        atoms = 1 if marginal.code_digest else marginal.atoms(problem.d)  # a plug-in's are unknown
        voting = measured.cell.k or problem.part_size
        swayed = max(voting / problem.part_size, 1 / min(problem.test_points, atoms))
        event = swayed / count
    # Plain terms of one sign can only fall short. If the estimate does, its interval must say so.
    has_one_sign = measured.unweighted_is_excess or measured.rows.unweighted_gap.min() > 0
    event *= measured.unit
    if apart < 0 and has_one_sign and count >= _ENOUGH_REPLICATES and difference.se:
        event = min(event, _SHORTFALL * measured.gap.spread)
    return Check(
        "direct_agrees",
        "the direct estimate of the gap to agree with the engine's own",
        abs(apart),
        0.0,
        allowance + bernstein(0, event),
    )


def weights_agree(measured: Measured) -> Iterator[Check]:
    """Importance weights must give back what is known: a total of 1, and the limit.

    The limit less the Bayes risk gathers in the same thin band as a large vote's excess risk does.
    """
    rows, cell, problem = measured.rows, measured.cell, measured.cell.problem
    yield weights_average_1(rows.mean_weight, problem.weighted_points)
    if not (cell.vote and cell.vote.has_exact_limit and WEIGHTED.covers_every_surface(problem)):
        return
    # With a larger spread, the mean rests on a few test points, and Student's t means little.
    if (
        problem.eta.geometry.narrow_slope(problem.d)
        or not rows.limit_excess.std() < rows.limit_excess.mean() / 3
    ):
        return
    found = mean_of(rows.limit_excess)
    known = cell.risks_without_training(cell.vote, measured.effort).excess
    allowance = student(measured.replicates, LEVEL / 2) * found.se
    allowance += SOBOL_ERRORS * known.se + _SLACK * known.value
    allowance += weighted_event(known.value, problem.weighted_points * measured.replicates)
    claim = "the limit to agree with its mean over the importance-sampled test points"
    yield Check("weighted_limit_agrees", claim, abs(found.value - known.value), 0.0, allowance)


def neighbors_agree(measured: Measured) -> Check:
    """At the same test points, so that it has power however small the excess risk is."""
    differences, problem = measured.rows.by_neighbors, measured.cell.problem
    checked = differences[np.isfinite(differences)]
    count, difference = len(checked), mean_of(checked)
    assert problem.plan.checking
    # The points are chosen by the size of their terms, so that each carries about as much.
    points = count * problem.plan.checking.count_for(problem) / CHECKED_REPLICATES
    event = 3 * measured.excess.hi / points
    allowance = student(count, LEVEL / 2) * difference.se + bernstein(0, event)
    if difference.value < 0:  # sampled neighbours may have missed wrong votes that are rare
        variance = float(np.nansum(measured.rows.neighbors_variance)) / count**2
        allowance = max(allowance, bernstein(variance, 0))
    claim = "the balls' votes to agree with those of sampled neighbours"
    return Check("neighbors_agree", claim, abs(difference.value), 0.0, allowance)


def above_bayes(measured: Measured) -> Check:
    """True at each test point; what is left is the control's error, whose terms span little."""
    bayes, _, excess = measured.exact_risks
    allowance = (
        hoeffding(1 / 8 if _plain(measured.cell) else measured.unit, measured.test_count)
        + SOBOL_ERRORS * excess.se
    )
    risk = measured.unweighted_risk
    return Check("above_bayes", "Bayes risk <= risk", bayes.value, risk, allowance)


def below_bound(measured: Measured) -> Check:
    """On the same draws risk ≤ 2R* + c·distance, and only that distance has sampling error."""
    c = measured.cell.lipschitz
    allowance = c * distance_allowance(measured) + ROUNDING * (1 + c)
    risk = measured.unweighted_risk
    return Check("below_bound", "risk <= bound", risk, measured.bound, allowance)


def below_packing_bound(measured: Measured) -> Check:
    """A box with a mass of more than `heavy` is empty in no replicate, at any scale.

    Summed over scales, that caps each training set's mean distance; the test points then follow
    Bernstein's inequality.
    """
    cell, count = measured.cell, measured.test_count
    heavy = math.log(4 * cell.m * count / LEVEL) / cell.m
    scales = max(math.ceil(-math.log2(heavy) / cell.d), 0)
    in_empty_boxes = sum(2.0 ** (1 - j + j * cell.d) * heavy for j in range(1, scales))
    distance = 2 * math.sqrt(cell.d) * (in_empty_boxes + 2.0 ** (1 - scales))
    most, term = min((cell.lipschitz) * distance, 1), measured.packing_term
    allowance = max(most - term, 0) + bernstein(most / count, 2 / count)
    gap = measured.unweighted_risk - measured.exact_risks.limit.value
    return Check("below_packing_bound", "gap <= packing_term", gap, term, allowance)


def below_knn_bound(measured: Measured) -> Check:
    _, limit, _ = measured.exact_risks
    allowance = hoeffding(2, measured.test_count) + SOBOL_ERRORS * limit.se
    if measured.cell.problem.plan.engine == "draw":
        allowance += hoeffding(1, measured.replicates)
    risk, bound = measured.unweighted_risk, measured.knn_bound
    return Check("below_knn_bound", "risk <= knn_bound", risk, bound, allowance)


def above_lower_bound(measured: Measured, least: float) -> Check:
    """Each lattice point is missed and guessed wrong, or not; the test points sample them."""
    points = min(measured.cell.eta.marginal.atoms(measured.cell.d), 1e18) * measured.replicates
    allowance = hoeffding(1, round(points)) + hoeffding(1, measured.test_count)
    return Check(
        "above_lower_bound", "lower_bound <= risk", least, measured.unweighted_risk, allowance
    )


def distance_allowance(measured: Measured) -> float:
    """How far sampling can take the mean distance past the proof's bounds on it.

    Only through the share of test points in empty boxes. A box of mass p is empty with chance
    under exp(-mp), so heavy boxes never are, and being empty is negatively associated, so
    Bernstein's inequality holds for the mass of the others; then again for the test points.
    """
    d, m, count = measured.cell.d, measured.cell.m, measured.replicates
    boxes = math.pow(boxes_per_side(d, m), d)
    heaviest = math.log(100 * boxes * measured.test_count / LEVEL) / m
    mass = bernstein(boxes * (2 / (math.e * m)) ** 2 / count, heaviest / count)
    share = boxes / (math.e * m) + mass
    return (
        2 * math.sqrt(d) * (mass + bernstein(share / measured.test_count, 1 / measured.test_count))
    )
