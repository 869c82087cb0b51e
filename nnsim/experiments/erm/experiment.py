"""The ERM experiment, as the protocol sees it."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from nnsim.arrays import Floats
from nnsim.experiments.erm.cell import ErmCell
from nnsim.experiments.erm.estimates import estimates
from nnsim.experiments.protocol import BOUND_STATUSES, CHECK_COLUMNS, COMMON_GRID, D, Experiment
from nnsim.learners.erm import Fit
from nnsim.learners.rule import Cost
from nnsim.neighbors.sample import TrainingSequence
from nnsim.parameters import Choice, Number, Parameter
from nnsim.stats.intervals import Estimate
from nnsim.stats.streams import Streams

if TYPE_CHECKING:
    from pandas import DataFrame


class Erm(Experiment[ErmCell]):
    name = "erm"
    cell = ErmCell
    grid: ClassVar = {
        "d": Parameter(D, 1),
        **COMMON_GRID,
        "hypothesis_class": Parameter(
            Choice("hypothesis_class"), {"family": "thresholds", "size": [1, 10, math.inf]}
        ),
        "epsilon": Parameter(Number(1e-5, 1), 0.1),
        "delta": Parameter(Number(1e-100, 1, below=True), 0.05),
    }
    replicates = 1000
    estimated = Fit._fields
    row_length = len(Fit._fields)
    columns: ClassVar = {
        "summary": """hypotheses log_hypotheses vc_dimension replicates bayes_risk best_in_class
            train_error train_error_se risk risk_se deviation deviation_se deviation_quantile
            p_deviation p_deviation_lo p_deviation_hi p_bound p_bound_loose epsilon_bound
            epsilon_bound_loose epsilon_vc m_required m_required_loose p_excess bound_status
            risk_lo risk_hi deviation_quantile_lo deviation_quantile_hi p_excess_lo p_excess_hi
            estimation_error estimation_error_se approximation_error""",
        "replicates": "replicate train_error risk deviation",
        "sample_size": "m_required m_required_loose m_measured",
        "checks": CHECK_COLUMNS,
    }
    curve_tables = ("sample_size",)
    choices: ClassVar = {"bound_status": BOUND_STATUSES}

    def group(self, cell: ErmCell) -> Hashable:
        return cell.d

    def cost(self, cells: Sequence[ErmCell]) -> Cost:
        d, m = cells[0].d, max(cell.m for cell in cells)
        masses = [cell.hypothesis_class.mass_count(d) for cell in cells]
        steps = sum(cell.m for cell in cells) * (50 + 10 * d) + 20 * sum(masses)
        return Cost(1e-4 * len(cells) + steps * 1e-9, 8 * (m * (2 * d + 16) + 8 * max(masses)))

    def advice(self, cell: ErmCell) -> str:
        return "Lower m or d: erm holds a whole training set in memory"

    def simulate(self, cells: Sequence[ErmCell], streams: Streams) -> Floats:
        sequence = TrainingSequence(streams, cells[0].eta.marginal, cells[0].d)
        training = sequence.read(max(cell.m for cell in cells))
        fits = []
        for cell in cells:
            x, coins = training.take(slice(cell.m))
            fits.append(cell.hypothesis_class.fit(cell.eta, x, coins < cell.eta(x)))
        return np.array(fits)

    def estimates(self, cell: ErmCell, rows: Floats) -> Mapping[str, Estimate]:
        return estimates(cell, rows)

    def tables(self, cells: Sequence[ErmCell], rows: Sequence[Floats]) -> dict[str, "DataFrame"]:
        from nnsim.experiments.erm.tables import build  # workers never need pandas

        return build(cells, rows, self.column_names())
