"""How fast a curve falls with m, beside what theory and the bound predict."""

import math
from collections.abc import Iterator, Sequence

from nnsim.arrays import Floats
from nnsim.risk.cell import RiskCell
from nnsim.risk.declaration import RATE_QUANTITIES
from nnsim.risk.estimates import Measured
from nnsim.stats.slopes import fitting_range, slope


def lines(curve: Sequence[Measured]) -> Iterator[dict[str, object]]:
    cell = curve[0].cell
    bounded = all(point.bound_applies and point.cell.lipschitz == cell.lipschitz for point in curve)
    for quantity in (name for name in RATE_QUANTITIES if all(name in p.estimates for p in curve)):
        line: dict[str, object] = {
            "quantity": quantity,
            "predicted_slope": predicted_slope(cell, quantity),
            "bound_slope": -1 / (cell.d + 1) if bounded else None,
        }
        estimates = [point.estimates[quantity] for point in curve]
        points = [curve[i] for i in fitting_range(estimates)]
        ms = [point.cell.m for point in points]
        if ms and (fitted := slope(ms, [_replicates(point, quantity) for point in points])):
            line |= {"slope": fitted, "m_from": ms[0], "m_to": ms[-1]}
        yield line


def _replicates(point: Measured, quantity: str) -> Floats:
    if quantity == "nn_distance":
        return point.rows.distance
    return point.gaps if quantity == "gap" else point.excesses


def predicted_slope(cell: RiskCell, quantity: str) -> float | None:
    if any(not name.startswith(("k", "rule_")) for name in cell.following_m):
        return None
    if (
        cell.transform
        or not cell.problem.is_textbook
        or isinstance(cell.task.training.label_noise, tuple)
    ):
        return None
    (eta, d), vote = cell.without_zero_coordinates, cell.vote
    dimension = eta.marginal.dimension(d)
    if quantity == "nn_distance":
        return None if dimension is None else -1 / dimension
    flat = (
        cell.c == 0 or eta.geometry.largest_change(d) == 0 or cell.problem.source.signal_kept == 0
    )
    if quantity != "gap" or vote is None or flat or cell.following_m:
        return None
    if min(vote.rank_weights, default=0) < 0:  # such weights may cancel the leading term
        return None
    if "marginal" not in eta.config_keys:  # the family knows its own
        dimension = d
    elif dimension is None or not eta.marginal.is_even:
        return None
    if dimension < d and (eta.coordinates_read or math.inf) > dimension + 1:
        return None  # eta may be constant on the set
    # Noise, like a curved set, makes one label enough to move the vote.
    needed = 1 if cell.label_noise or dimension < d else vote.labels_needed
    order = eta.theory.gap_order(d, needed)
    return None if order is None else -order / dimension
