"""The ERM experiment's curves."""

import numpy as np

from nnsim.output.figures.canvas import Canvas, Chart
from nnsim.output.figures.errors import train_error
from nnsim.output.figures.layout import Layout
from nnsim.output.results import Tables

_SIZE = "hypothesis_class_size"


def tail(tables: Tables) -> Chart:
    summary = tables["summary"]
    label = r"$\mathrm{P}(\mathrm{deviation} > \varepsilon)$"
    canvas = Canvas(Layout(summary, without=["delta"]), label, log=True)
    for axes, panel in canvas:
        canvas.measured(axes, panel, "p_deviation")
        canvas.reference(axes, panel, "p_bound", r"bound $2Ne^{-2m\varepsilon^2}$", "--")
        canvas.reference(axes, panel, "p_bound_loose", r"loose bound $2Ne^{-m\varepsilon^2}$", ":")
        axes.set_ylim(0.3 / summary["replicates"].max(), 1.5)
    return canvas.chart(
        "tail",
        "How often some training error is far off",
        "The share of training sets on which some hypothesis's training error misses its true "
        "error by more than ε, with its 95% band, under the union bound (Hoeffding's, for one "
        "hypothesis). A triangle means that it never happened, and marks the upper limit.",
    )


def deviation(tables: Tables) -> Chart:
    label = r"$1 - \delta$ quantile of the deviation"
    canvas = Canvas(Layout(tables["summary"], without=["epsilon"]), label, log=True)
    for axes, panel in canvas:
        canvas.measured(axes, panel, "deviation_quantile")
        canvas.reference(axes, panel, "epsilon_bound", r"bound $\sqrt{\ln(2N/\delta)/2m}$", "--")
        canvas.reference(axes, panel, "epsilon_vc", "VC bound", ":")
    return canvas.chart(
        "deviation",
        "The largest deviation in the class",
        "The largest distance between training and true error over the class stays below the "
        "solid line on a share 1 - δ of training sets. Broken lines are what theory promises.",
    )


def tradeoff(tables: Tables) -> Chart | None:
    rows = tables["summary"][np.isfinite(tables["summary"][_SIZE].astype(float))]
    if rows[_SIZE].nunique() < 2:
        return None
    canvas = Canvas(Layout(rows, _SIZE, without=["epsilon", "delta"]), "true error of the choice")
    for axes, panel in canvas:
        canvas.measured(axes, panel, "risk")
        canvas.reference(axes, panel, "best_in_class", "best in class", "--")
        canvas.reference(axes, panel, "bayes_risk", "Bayes risk $R^*$", ":")
    return canvas.chart(
        "tradeoff",
        "Approximation against estimation",
        "From the Bayes risk up to the best in class is approximation error, which a richer class "
        "lowers. From there up to a solid line is estimation error, which a richer class raises.",
    )


DRAWERS = [tail, deviation, tradeoff, train_error]
