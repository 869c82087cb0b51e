"""How many training points a curve needs, beside how many the bounds ask for."""

import math
from collections.abc import Iterator, Sequence

from nnsim.experiments.risk.estimates import Measured
from nnsim.stats.crossing import last_crossing, plausible_curves
from nnsim.stats.intervals import Estimate
from nnsim.theory.nearest import samples_for_packing_term, samples_for_rate_term


def lines(curve: Sequence[Measured]) -> Iterator[dict[str, object]]:
    cell = curve[0].cell
    # Where the rule changes with m, the limit of the whole curve is not that of its cells.
    changing = any(name == "k" or name.startswith("rule_") for name in cell.powers)
    quantity = (
        "gap" if all(point.cell.has_limit for point in curve) and not changing else "excess_risk"
    )
    estimates = [point.estimates[quantity] for point in curve]
    curves = plausible_curves(estimates, [point.rows.gap for point in curve])
    bounded = all(point.bound_applies and point.cell.c == cell.c for point in curve)
    for target in cell.target_gap:
        needed = last_crossing([point.cell.m for point in curve], curves, target)
        if curve[0].replicates == 1:
            needed = needed._replace(lo=math.nan, hi=math.nan)
        on_grid = Estimate(*(m if 0 < m < math.inf else math.nan for m in needed))
        line = {"target_gap": target, "m_needed": on_grid, "status": _status(needed)}
        if bounded:
            line["m_bound"] = samples_for_rate_term(cell.c or 0, cell.d, target)
            line["m_packing"] = samples_for_packing_term(cell.c or 0, cell.d, target)
        yield line | {"quantity": quantity}


def _status(needed: Estimate) -> str:
    if needed.hi == 0:
        return "below_grid"
    if needed.lo == math.inf:
        return "above_grid"
    return "found" if 0 < needed.lo <= needed.value <= needed.hi < math.inf else "unresolved"
