"""The risk experiment's tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nnsim.arrays import Floats
from nnsim.experiments import tidy
from nnsim.experiments.risk import pictures, proof, rates
from nnsim.experiments.risk.checks import below_bound, checks
from nnsim.experiments.risk.estimates import Measured


def build(
    measured: Sequence[Measured], columns: Mapping[str, Sequence[str]]
) -> dict[str, pd.DataFrame]:
    cells = [point.cell for point in measured]
    identity, curves = tidy.identities(cells), tidy.curves(cells)
    proofs = [proof.steps(point) if point.bound_applies else [] for point in measured]
    verdicts = (
        # Steps 0 and 1 are `above_bayes` already.
        [check.columns() for check in (*checks(point), *(s.check for s in steps[2:])) if check]
        for point, steps in zip(measured, proofs, strict=True)
    )
    return {
        "summary": tidy.table(identity, ([_summary(p)] for p in measured), columns["summary"]),
        "replicates": tidy.replicates(
            identity, [_replicates(point) for point in measured], columns["replicates"]
        ),
        "proof": tidy.table(identity, map(proof.records, proofs), columns["proof"]),
        "rates": tidy.table(
            tidy.identities([cells[curve[0]] for curve in curves], by_curve=True),
            (rates.records([measured[i] for i in curve]) for curve in curves),
            columns["rates"],
        ),
        "checks": tidy.table(identity, verdicts, columns["checks"]),
        **pictures.tables(cells),
    }


def _summary(point: Measured) -> dict[str, Any]:
    record: dict[str, Any] = {
        "replicates": point.replicates,
        "test_points": point.cell.test_points,
        "bound_status": "not_applicable",
    }
    for name, estimate in point.estimates.items():
        record |= estimate.columns(name, interval=True)
    if point.bound_applies:
        status = "vacuous" if point.bound >= 1 else "holds"
        record["bound_status"] = status if below_bound(point).passed else "violated"
        record |= {"rate_term": point.rate_term, "bound": point.bound}
    return record


def _replicates(point: Measured) -> Floats:
    rows, limit = point.rows, point.limits.limit.value
    gap = rows.gap if point.cell.k else np.full(point.replicates, np.nan)
    one_set = limit + rows.plain_gap if point.cell.engine == "draw" else np.full_like(gap, np.nan)
    return np.column_stack(
        [limit + rows.gap, gap, rows.distance, rows.test_error, rows.train_error, one_set]
    )
