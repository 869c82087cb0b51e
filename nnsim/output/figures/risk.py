"""The risk experiment's curves."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from nnsim.output.figures.canvas import Canvas, Chart, Drawer
from nnsim.output.figures.errors import train_error
from nnsim.output.figures.layout import Layout, Panel
from nnsim.output.results import Tables

_DASH_DOT = (0, (6, 2, 1, 2))
_POWER = r"\sqrt{d}\,m^{-1/(d+1)}$"
_DECAYS = {  # by column: its symbol, what the bound allows it, a title and a caption
    "gap": (
        r"$R_m - R_\infty$",
        f"the bound's $4c{_POWER}",
        "Gap to the limit",
        "How far the risk still is from its limit. A straight line is a power law.",
    ),
    "excess_risk": (
        "$R_m - R^*$",
        f"the bound's $R^* + 4c{_POWER}",
        "Excess over the Bayes risk",
        "A curve that levels off belongs to a rule that never reaches the Bayes risk, as any fixed "
        "k does under label noise. One that keeps falling is on its way there.",
    ),
    "nn_distance": (
        r"$\mathrm{E}\,\Vert X - X'\Vert$",
        f"the bound's $4{_POWER}",
        "Distance to the nearest neighbour",
        "The flatter the line, the more points it takes to bring a neighbour close.",
    ),
}


def risk(tables: Tables) -> Chart:
    summary = tables["summary"]
    rows = summary.assign(
        twice_bayes=2 * summary["bayes_risk"].where(summary["k"].eq(1).fillna(False))
    )
    layout = Layout(rows)
    bounded = any(s.rows["bound"].notna().any() for panel in layout.panels for s in panel.series)
    canvas = Canvas(layout, "expected risk $R_m$", strip=bounded)
    for axes, panel in canvas:
        canvas.measured(axes, panel, "risk")
        canvas.reference(axes, panel, "bayes_risk", "Bayes risk $R^*$", ":")
        canvas.reference(axes, panel, "asymptotic_risk", r"limit $R_\infty$", "-")
        canvas.reference(axes, panel, "twice_bayes", "$2R^*$", _DASH_DOT)
        axes.set_ylim(axes.get_ylim())  # the bound may leave the panel; the data may not shrink
    label = f"bound $2R^* + 4c{_POWER}"
    for strip, (axes, panel) in zip(canvas.strips, canvas, strict=False):
        canvas.reference(axes, panel, "bound", label, "--")
        canvas.reference(strip, panel, "bound", label, "--")
        _dress_strip(strip, pd.concat([series.rows["bound"] for series in panel.series]))
    caption = "The mean error on new points, with its 95% band, beside the Bayes risk."
    if bounded:
        canvas.strips[0].set_ylabel("bound")
        caption += (
            " The strip above a panel shows the 1-NN bound on a log scale: in the grey, at 1 or "
            "more, it says nothing."
        )
    return canvas.chart("risk", "Expected risk", caption)


def _dress_strip(strip: Axes, bounds: pd.Series) -> None:
    bounds = bounds[bounds > 0]
    if bounds.empty:
        strip.set_axis_off()
        return
    low, high = min(bounds.min(), 1) / 1.3, max(bounds.max(), 1) * 1.3
    strip.set_yscale("log")
    strip.set_ylim(low, high)
    strip.axhspan(1, high, color="0.92", lw=0, zorder=0)
    strip.minorticks_off()
    strip.yaxis.set_major_locator(LogLocator(2 if high < 100 * low else 10, numticks=5))
    strip.yaxis.set_major_formatter("{x:g}")


def decay(column: str, tables: Tables) -> Chart | None:
    summary = tables["summary"]
    rows = summary[summary.filter([column, f"{column}_hi"]).max(axis=1) > 0]  # fit for a log axis
    if rows.empty:
        return None
    symbol, term, title, caption = _DECAYS[column]
    allowed = {
        "gap": rows["rate_term"],
        "excess_risk": rows["bound"] - rows["bayes_risk"],
        "nn_distance": rows["rate_term"] / rows["c"].where(rows["c"] > 0),
    }[column]
    rows = rows.assign(allowed=allowed, predicted=_predicted(rows, tables.get("rates"), column) / 2)
    without = []
    if column == "nn_distance":  # it depends on no rule, and on no eta that has a plain marginal
        without = ["rule"] if (rows["marginal"] == "gaussians").any() else ["rule", "eta", "c"]
        rows = rows.sort_values("allowed", key=pd.isna, kind="stable")
    canvas = Canvas(Layout(rows, without=without), symbol, log=True)
    for axes, panel in canvas:
        canvas.measured(axes, panel, column)
        canvas.reference(axes, panel, "allowed", term, "--")
        _guide(canvas, axes, panel)
    if rows["predicted"].notna().any():
        caption += (
            " Dotted lines, set a little below the data, have the slope that theory predicts."
        )
    if allowed.notna().any():
        caption += " Dashed lines are the most that the bound allows."
    return canvas.chart(column, title, caption)


def _guide(canvas: Canvas, axes: Axes, panel: Panel) -> None:
    low, high = axes.get_ylim()
    canvas.reference(axes, panel, "predicted", "predicted slope", ":")
    axes.set_ylim(low, high)


def _predicted(rows: pd.DataFrame, rates: pd.DataFrame | None, quantity: str) -> pd.Series:
    """The power law of the predicted slope, through the middle of the fitted points."""
    if rates is None:
        return pd.Series(np.nan, rows.index)
    fits = rates[rates["quantity"] == quantity].set_index("curve").reindex(rows["curve"])
    slope, first, last = (
        fits[name].astype(float).to_numpy() for name in ("predicted_slope", "m_from", "m_to")
    )
    m = rows["m"].astype(float)
    level = np.log(rows[quantity].where((m >= first) & (m <= last))) - slope * np.log(m)
    return np.exp(level.groupby(rows["curve"]).transform("mean") + slope * np.log(m))


def proof(tables: Tables) -> Chart | None:
    steps = tables.get("proof")
    if steps is None or (rows := steps[(steps["step"] >= 2) & (steps["slack"] > 0)]).empty:
        return None
    canvas = Canvas(Layout(rows.sort_values("step", kind="stable")), "slack added", log=True)
    for axes, panel in canvas:
        canvas.measured(axes, panel, "slack")
    return canvas.chart(
        "proof",
        "Where the proof loses its slack",
        "The proof climbs from the risk to the bound in five inequalities. Each line is what one "
        "of them adds, so the highest line is the step that loses most. Lines jump where the "
        "partition gains a cell per side.",
    )


DRAWERS: list[Drawer] = [risk, *(partial(decay, column) for column in _DECAYS), proof, train_error]
