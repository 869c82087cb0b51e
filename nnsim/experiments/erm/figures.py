"""The ERM experiment's default figures, as data."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from nnsim.experiments.common import BAYES_LINE, TRAIN_ERROR
from nnsim.experiments.erm.declaration import SIZE
from nnsim.schema import Figure, Reference

_TAIL = Figure(
    "tail",
    "How often some training error is far off",
    "The share of training sets on which some hypothesis's training error misses its true "
    "error by more than ε, with its 95% band, under the union bound (Hoeffding's, for one "
    "hypothesis). A triangle marks the upper limit of a share too small to resolve.",
    y="p_deviation",
    log=True,
    ignored_traits=("delta",),
    references=(
        Reference("p_bound", r"bound $2Ne^{-2m\varepsilon^2}$", "dashed"),
        Reference("p_bound_loose", r"loose bound $2Ne^{-m\varepsilon^2}$", "dotted"),
    ),
)
_DEVIATION = Figure(
    "deviation",
    "The largest deviation in the class",
    "The largest distance between training and true error over the class stays below the "
    "solid line on a share 1 - δ of training sets. Broken lines are what theory promises.",
    y="deviation_quantile",
    log=True,
    ignored_traits=("epsilon",),
    references=(
        Reference("epsilon_bound", r"bound $\sqrt{\ln(2N/\delta)/2m}$", "dashed"),
        Reference("epsilon_vc", "VC bound", "dotted"),
    ),
)
_TRADEOFF = Figure(
    "tradeoff",
    "Approximation against estimation",
    "From the Bayes risk up to the best in class is approximation error, which a richer class "
    "lowers. From there up to a solid line is estimation error, which a richer class raises.",
    x=SIZE,
    y="risk",
    y_label="true error of the choice",
    ignored_traits=("epsilon", "delta"),
    references=(Reference("best_in_class", "best in class", "dashed"), BAYES_LINE),
)


def figures(tables: Mapping[str, pd.DataFrame]) -> Iterator[Figure]:
    summary = tables["summary"]
    yield replace(_TAIL, y_range=(0.3 / int(summary["replicates"].max()), 1.5))
    yield _DEVIATION
    if np.isfinite(summary[SIZE].astype(float).unique()).sum() > 1:
        yield _TRADEOFF
    yield TRAIN_ERROR
