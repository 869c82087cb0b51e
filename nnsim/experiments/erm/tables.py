"""The ERM experiment's tables: measured deviations beside their bounds."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nnsim.arrays import Floats
from nnsim.distributions.exact import limits
from nnsim.experiments import tidy
from nnsim.experiments.erm.cell import ErmCell
from nnsim.experiments.erm.estimates import estimates
from nnsim.stats.checks import ROUNDING, Check, binomial
from nnsim.stats.intervals import proportion, quantile
from nnsim.theory import uniform_convergence as theory

Record = dict[str, Any]


def build(
    cells: Sequence[ErmCell], rows: Sequence[Floats], columns: Mapping[str, Sequence[str]]
) -> dict[str, pd.DataFrame]:
    identity, curves = tidy.identities(cells), tidy.curves(cells)
    summaries, checks = zip(*map(_measure, cells, rows), strict=True)
    sizes = ([_sample_size([cells[i] for i in c], [summaries[i] for i in c])] for c in curves)
    return {
        "summary": tidy.table(identity, ([record] for record in summaries), columns["summary"]),
        "replicates": tidy.replicates(identity, rows, columns["replicates"]),
        "sample_size": tidy.table(
            tidy.identities([cells[curve[0]] for curve in curves], by_curve=True),
            sizes,
            columns["sample_size"],
        ),
        "checks": tidy.table(identity, checks, columns["checks"]),
    }


def _bounds(cell: ErmCell) -> Record:
    m, epsilon, delta = cell.m, cell.epsilon, cell.delta
    if dimension := cell.hypothesis_class.vc_dimension:
        return {
            "vc_dimension": dimension,
            "epsilon_vc": theory.epsilon_vc(dimension, m, delta),
            "m_required": theory.sample_size_vc(dimension, epsilon, delta),
        }
    count = cell.hypothesis_class.count(cell.d)
    log_size = math.log(count)
    record: Record = {"hypotheses": count if count <= 2**53 else None, "log_hypotheses": log_size}
    for suffix, rate in ("", theory.SHARP), ("_loose", theory.LOOSE):
        record[f"p_bound{suffix}"] = theory.tail_bound(log_size, m, epsilon, rate)
        record[f"epsilon_bound{suffix}"] = theory.epsilon_bound(log_size, m, delta, rate)
        record[f"m_required{suffix}"] = theory.sample_size(log_size, epsilon, delta, rate)
    return record


def _measure(cell: ErmCell, rows: Floats) -> tuple[Record, list[Record]]:
    """The cell's summary, and its checks."""
    _, risk, deviation = rows.T
    best = cell.hypothesis_class.best_in_class(cell.eta, cell.d)
    bayes = limits(cell.eta, cell.d, None).bayes.value
    record = _bounds(cell) | {"replicates": len(rows), "bayes_risk": bayes, "best_in_class": best}
    for name, estimate in estimates(cell, rows).items():
        record |= estimate.columns(name, interval=True)
    record |= quantile(deviation, 1 - cell.delta, 1).columns("deviation_quantile", interval=True)
    record |= _share("p_deviation", deviation, cell.epsilon)
    record |= {"estimation_error": record["risk"] - best, "approximation_error": best - bayes}
    record["estimation_error_se"] = record["risk_se"]

    width = record["epsilon_vc" if "vc_dimension" in record else "epsilon_bound"]
    bounds, status = [], "not_applicable"
    if not math.isnan(width):
        record |= _share("p_excess", risk, best + 2 * width)
        beyond = _share("p", deviation, width)["p"]
        bounds = list(_bound_checks(record, beyond, cell.delta))
        status = "vacuous" if record.get("p_bound", width) >= 1 else "holds"
    record["bound_status"] = status if all(check.passed for check in bounds) else "violated"
    chain = [
        Check("above_bayes", "Bayes risk <= best in class", bayes, best, 1e-10),
        Check("above_best", "best in class <= every replicate's risk", best, float(risk.min())),
        Check(
            "within_two_deviations",
            "every replicate's risk - 2 * deviation <= best in class",
            float((risk - 2 * deviation).max()),
            best,
        ),
    ]
    return record, [check.columns() for check in chain + bounds]


def _share(name: str, values: Floats, limit: float) -> Record:
    """Of values above the limit; one that equals it up to rounding is not."""
    count = int(np.count_nonzero(values > limit + ROUNDING))
    return proportion(count, len(values)).columns(name, interval=True)


def _bound_checks(record: Record, beyond: float, delta: float) -> Iterator[Check]:
    shares = [
        ("tail_bound", "p_deviation <= p_bound", record["p_deviation"], record.get("p_bound")),
        ("epsilon_bound", "the share of deviations past their bound <= delta", beyond, delta),
        ("excess_bound", "p_excess <= delta", record["p_excess"], delta),
    ]
    for name, claim, share, limit in shares:
        if limit is not None:
            yield Check(name, claim, share, limit, binomial(limit, record["replicates"]))


def _sample_size(cells: Sequence[ErmCell], summaries: Sequence[Record]) -> Record:
    from_the_top = zip(reversed(cells), reversed(summaries), strict=True)
    enough = itertools.takewhile(lambda p: p[1]["p_deviation"] <= p[0].delta, from_the_top)
    return summaries[0] | {"m_measured": min((cell.m for cell, _ in enough), default=None)}
