"""How many training points a curve needs, beside how many the bounds ask for."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence

from nnsim.risk.bounds import samples_for_packing_term, samples_for_rate_term
from nnsim.risk.cell import RiskCell
from nnsim.risk.declaration import DEFAULT_TARGET_GAP
from nnsim.risk.estimates import Measured
from nnsim.risk.rates import predicted_slope
from nnsim.stats.crossing import Crossing, Shape, last_crossing, plausible_curves
from nnsim.stats.intervals import Estimate

log = logging.getLogger("nnsim")


def lines(curve: Sequence[Measured]) -> Iterator[dict[str, object]]:
    """`curve` is by rising m, with the sizes that were added to the grid's."""
    cell = curve[0].cell
    bounded = all(point.bound_applies and point.cell.lipschitz == cell.lipschitz for point in curve)
    for target, (needed, _) in _crossings(curve).items():
        if curve[0].replicates == 1:
            needed = needed._replace(lo=math.nan, hi=math.nan)
        on_grid = Estimate(*(m if 0 < m < math.inf else math.nan for m in needed))
        line = {"target_gap": target, "m_needed": on_grid, "status": _status(needed)}
        if bounded:
            line["m_bound"] = samples_for_rate_term(cell.lipschitz, cell.d, target)
            line["m_packing"] = samples_for_packing_term(cell.lipschitz, cell.d, target)
        yield line | {"quantity": _quantity(curve)}


def further_cells(curve: Sequence[Measured]) -> list[RiskCell]:
    """Sizes on either side of each crossing."""
    if curve[0].replicates == 1:
        return []
    wanted = {round(m) for crossing in _crossings(curve).values() for m in crossing.sizes_to_add}
    cells = map(curve[0].cell.at_size, sorted(wanted - {point.cell.m for point in curve}))
    return [cell for cell in cells if not (cell.impossible() or cell.refusal())]


def suggest_target(curves: Iterable[Sequence[Measured]]) -> None:
    if any(
        crossing.sizes_to_add
        for curve in curves
        if not (curve[0].cell.target_gap or curve[0].cell.folds) and _quantity(curve) == "gap"
        for crossing in _crossings(curve).values()
    ):
        message = "the m that is needed is interpolated; `target_gap: %g` would measure near it"
        log.info(message, DEFAULT_TARGET_GAP)


def _quantity(curve: Sequence[Measured]) -> str:
    # Where the rule changes with m, the limit of the whole curve is not that of its cells.
    changing = any(name == "k" or name.startswith("rule_") for name in curve[0].cell.following_m)
    changing |= not curve[0].cell.task.has_one_labelling  # nor where the sources' shares may
    return "gap" if all(point.cell.has_limit for point in curve) and not changing else "excess_risk"


def _crossings(curve: Sequence[Measured]) -> dict[float, Crossing]:
    first, quantity = curve[0], _quantity(curve)
    if quantity not in first.estimates:
        return {}
    estimates = [point.estimates[quantity] for point in curve]
    curves = plausible_curves(estimates, [point.rows.gap for point in curve])
    # With too few points a rule can only guess.
    guessing = first.unit * (1 - 1 / first.cell.eta.class_count)
    ceiling = max(guessing - (first.risk.value - estimates[0].value), 1e-300)
    shape = Shape(ceiling, predicted_slope(first.cell, quantity))
    ms = [point.cell.m for point in curve]
    targets = first.cell.target_gap or (DEFAULT_TARGET_GAP,)
    return {target: last_crossing(ms, curves, target, shape) for target in targets}


def _status(needed: Estimate) -> str:
    if needed.hi == 0:
        return "below_grid"
    if needed.lo == math.inf:
        return "above_grid"
    return "found" if 0 < needed.lo <= needed.value <= needed.hi < math.inf else "unresolved"
