"""The risk experiment, as the protocol sees it."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from nnsim.arrays import Floats
from nnsim.distributions.exact import limits
from nnsim.experiments.protocol import (
    BOUND_STATUSES,
    CHECK_COLUMNS,
    COMMON_GRID,
    D,
    Effort,
    Experiment,
)
from nnsim.experiments.risk import replicate
from nnsim.experiments.risk.cell import RiskCell
from nnsim.experiments.risk.estimates import Measured
from nnsim.experiments.risk.proof import STEPS
from nnsim.experiments.risk.rates import QUANTITIES
from nnsim.learners.rule import Cost
from nnsim.parameters import Choice, Flag, Number, Parameter, Word
from nnsim.stats.intervals import Estimate
from nnsim.stats.streams import Streams

if TYPE_CHECKING:
    from pandas import DataFrame


class Risk(Experiment[RiskCell]):
    name = "risk"
    cell = RiskCell
    grid: ClassVar = {
        "d": Parameter(D),
        **COMMON_GRID,
        "marginal": Parameter(Choice("marginal"), "uniform"),
        "rule": Parameter(Choice("rule"), "knn"),
        "k": Parameter(Number(1, 10**18, whole=True, powers=Number(0, 1)), 1),
        "metric": Parameter(Choice("metric"), "euclidean"),
    }
    settings: ClassVar = {
        "engine": Parameter(Word(("auto", "draw", "skip")), "auto"),
        "test_points": Parameter(Number(1, 10**9, whole=True), 2000),
        "train_error": Parameter(Flag(), False),
    }
    replicates = 100
    estimated = ("risk", "gap", "excess_risk", "nn_distance", "test_error", "train_error")
    row_length = len(replicate.Row._fields)
    columns: ClassVar = {
        "summary": """replicates test_points risk risk_se risk_lo risk_hi bayes_risk bayes_risk_se
            excess_risk excess_risk_se asymptotic_risk asymptotic_risk_se gap gap_se gap_lo gap_hi
            rate_term bound bound_status nn_distance nn_distance_se test_error test_error_se
            train_error train_error_se excess_risk_lo excess_risk_hi""",
        "replicates": "replicate risk gap nn_distance test_error train_error training_set_risk",
        "proof": "step name value value_se slack holds fractional_value slack_se",
        "rates": "quantity slope slope_lo slope_hi m_from m_to predicted_slope bound_slope",
        "checks": CHECK_COLUMNS,
    }
    curve_tables = ("rates",)
    choices: ClassVar = {
        "bound_status": BOUND_STATUSES,
        "holds": (True, False),
        "step": range(len(STEPS)),
        "name": STEPS,
        "quantity": QUANTITIES,
    }

    def group(self, cell: RiskCell) -> Hashable:
        return cell.eta.marginal, cell.d, cell.rule.sharing(cell)

    def cost(self, cells: Sequence[RiskCell]) -> Cost:
        first = cells[0]
        seconds, memory = first.rule.cost(cells, first.test_points * (1 + first.train_error))
        return Cost(seconds + 1e-4 * (1 + len(cells)), memory + 256 * first.test_points)

    def advice(self, cell: RiskCell) -> str:
        if reason := cell.cannot_skip():
            return f"Lower m or test_points. The skip engine cannot help: {reason}"
        smaller = "m, d, k or test_points" if cell.k != 1 else "m, d or test_points"
        return f"Lower {smaller}, and leave engine on auto, which takes the cheaper of the two"

    def simulate(self, cells: Sequence[RiskCell], streams: Streams) -> Floats:
        return replicate.simulate(cells, streams)

    def estimates(self, cell: RiskCell, rows: Floats) -> Mapping[str, Estimate]:
        return Measured(cell, replicate.by_column(rows)).estimates

    def tables(self, cells: Sequence[RiskCell], rows: Sequence[Floats]) -> dict[str, "DataFrame"]:
        from nnsim.experiments.risk.tables import build  # workers never need pandas

        pairs = zip(cells, map(replicate.by_column, rows), strict=True)
        return build([Measured(*pair) for pair in pairs], self.column_names())

    def cautions(self, cells: Sequence[RiskCell], effort: Effort) -> Iterator[str]:
        if not effort.precision or effort.precision.column not in ("risk", "excess_risk"):
            return
        for cell in cells:
            known = limits(cell.eta, cell.d, cell.k)
            part = known.limit if effort.precision.column == "risk" else known.excess
            if not effort.precision.met_by(part):
                yield (
                    f"precision asks for less than the error of the sampled limit ({part.se:.1g} "
                    f"for {cell.curve}), which replicates do not shrink; gap is free of it"
                )
                return
