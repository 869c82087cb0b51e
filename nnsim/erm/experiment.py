"""The ERM experiment, as the protocol sees it."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from nnsim.arrays import Floats
from nnsim.cost import Cost, empirical_risk_minimisation
from nnsim.erm import hypotheses  # noqa: F401  (importing it registers the classes)
from nnsim.erm.cell import ErmCell
from nnsim.erm.declaration import DECLARATION
from nnsim.erm.estimates import estimates
from nnsim.erm.learner import Fit
from nnsim.experiment.eta_cell import DIMENSION, ETA_GRID
from nnsim.experiment.protocol import Experiment, register_experiment
from nnsim.experiment.schema import Description
from nnsim.model.sample import TrainingSequence
from nnsim.model.source import Source
from nnsim.parameters import Choice, Number, Parameter
from nnsim.stats.intervals import Estimate, Z
from nnsim.stats.pairs import Score
from nnsim.stats.streams import Streams

if TYPE_CHECKING:
    from pandas import DataFrame


@register_experiment
class Erm(Experiment[ErmCell]):
    declaration = DECLARATION
    cell = ErmCell
    grid: ClassVar = {
        "d": Parameter(DIMENSION, 1),
        **ETA_GRID,
        "hypothesis_class": Parameter(
            Choice("hypothesis_class"), {"family": "thresholds", "size": [1, 10, math.inf]}
        ),
        "epsilon": Parameter(Number(1e-5, 1), 0.1),
        "delta": Parameter(Number(1e-100, 1, below=True), 0.05),
    }
    default_replicates = 1000
    precision_columns = ("risk", "train_error", "deviation")
    row_length = len(Fit._fields)

    def shared_draws_key(self, cell: ErmCell) -> Hashable:
        return cell.d

    def cost(self, cells: Sequence[ErmCell]) -> Cost:
        masses = [cell.hypothesis_class.mass_count(cell.d) for cell in cells]
        return empirical_risk_minimisation([cell.m for cell in cells], cells[0].d, masses)

    def advice(self, cell: ErmCell) -> str:
        return "Lower m or d: erm holds a whole training set in memory"

    def simulate(self, cells: Sequence[ErmCell], streams: Streams) -> Floats:
        sequence = TrainingSequence(streams, cells[0].eta.marginal, cells[0].d)
        training = sequence.read(max(cell.m for cell in cells))
        fits = []
        for cell in cells:
            points = training.take(slice(cell.m))
            fits.append(
                cell.hypothesis_class.fit(
                    cell.eta, points.x, Source(cell.eta, cell.m).labels(points)
                )
            )
        return np.array(fits)

    def estimates(self, cell: ErmCell, rows: Floats) -> Mapping[str, Estimate]:
        return estimates(cell, rows)

    def tables(self, cells: Sequence[ErmCell], rows: Sequence[Floats]) -> dict[str, "DataFrame"]:
        from nnsim.erm.estimates import build  # workers never need pandas

        return build(cells, rows)

    def scores(
        self, cells: Sequence[ErmCell], rows: Sequence[Floats], summary: "DataFrame"
    ) -> list[Score]:
        spreads = (summary["risk_hi"] - summary["risk_lo"]) / (2 * Z)
        return [
            Score(own[:, Fit._fields.index("risk")], spread, least=np.array([bayes]))
            for own, spread, bayes in zip(rows, spreads, summary["bayes_risk"], strict=True)
        ]

    def describe(self, tables: Mapping[str, "DataFrame"]) -> Description:
        from nnsim.erm.declaration import figures, findings

        return replace(
            DECLARATION, figures=tuple(figures(tables)), findings=tuple(findings(tables))
        )
