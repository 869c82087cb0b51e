"""From a cell's rows to its estimates."""

import numpy as np

from nnsim.arrays import Floats
from nnsim.experiments.erm.cell import ErmCell
from nnsim.stats.intervals import Estimate, mean_of

_FEW = 10


def estimates(cell: ErmCell, rows: Floats) -> dict[str, Estimate]:
    train_error, risk, deviation = np.ascontiguousarray(rows.T)
    count = len(rows)
    # If the learner nearly always makes one choice, another is a rare event. One that was seen
    # shows its cost. An unseen one costs at most twice its sample's deviation, a large one.
    costs = np.abs(risk - np.median(risk)).round(12)  # equal risks can differ by rounding
    other_choice = 0.0
    if np.count_nonzero(costs) < _FEW and cell.hypothesis_class.count(cell.d) > 1:
        other_choice = costs.max() or min(2 * max(deviation.max(), 1 / cell.m), 1)
    return {
        "train_error": mean_of(train_error, 1 / (cell.m * count)),
        "risk": mean_of(risk, other_choice / count).within(0, 1),
        "deviation": mean_of(deviation, 1 / (cell.m * count)),
    }
