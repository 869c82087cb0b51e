"""A measured column against m or a trait, beside lines from theory."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from nnsim.output.figures.canvas import Canvas, Chart
from nnsim.output.figures.layout import Layout, Panel
from nnsim.output.outcome import Outcome
from nnsim.schema import Figure, Reference

_STRIP, _GUIDE = "strip line", "slope guide"  # columns that are added for drawing


def curves(figure: Figure, outcome: Outcome) -> Chart | None:
    rows = _drawable(figure, outcome.tables[figure.table])
    if rows.empty:
        return None
    references = {f"line {number}": line for number, line in enumerate(figure.references)}
    rows = rows.assign(**{name: _values(rows, line) for name, line in references.items()})
    # Of the rows that differ only in an ignored trait, the first is drawn: let it have the lines.
    if figure.ignored_traits and references:
        rows = rows.sort_values(list(references), key=lambda line: line.isna(), kind="stable")
    if figure.colour_columns:
        rows = rows.sort_values(figure.colour_columns[0], kind="stable")
    rows[_STRIP] = _values(rows, figure.strip) if figure.strip else np.nan
    rows[_GUIDE] = _slope_guide(rows, outcome.tables.get(figure.slope_table), figure.y)

    layout = Layout(outcome.description, rows, figure)
    has_strip = any(_strip_values(panel).notna().any() for panel in layout.panels)
    canvas = Canvas(layout, figure.y_label, figure.log, has_strip)
    if figure.hollow:
        canvas.key(figure.hollow_labels[0], marker="o")
    for axes, panel in canvas:
        canvas.measured(axes, panel, figure.y)
        if figure.hollow:
            canvas.measured(axes, panel, figure.hollow, hollow=figure.hollow_labels[1])
        for name, line in references.items():
            canvas.reference(axes, panel, name, line.label, line.style)
        # Later lines may leave the panel, so that they do not squash the measurements.
        low, high = figure.y_range or axes.get_ylim()
        axes.set_ylim(low, high)
        canvas.reference(axes, panel, _GUIDE, "predicted slope", "dotted")
    if figure.strip and has_strip:
        _draw_strips(canvas, figure.strip)
    caption = figure.caption
    if rows[_GUIDE].notna().any():
        caption += (
            " Dotted lines, set a little below the data, have the slope that theory predicts."
        )
    return canvas.chart(figure.name, figure.title, caption)


def _matching(rows: pd.DataFrame, where: Mapping[str, Sequence[int]]) -> pd.Series:
    matches = pd.Series(True, rows.index)
    for column, allowed in where.items():
        matches &= rows[column].isin(allowed).astype(bool)
    return matches


def _drawable(figure: Figure, table: pd.DataFrame) -> pd.DataFrame:
    needed = [column for column in (figure.y, figure.hollow) if column]
    if not set(needed) <= set(table.columns):
        return table[:0]
    rows = table[_matching(table, figure.where)].dropna(subset=needed)
    if figure.log:
        rows = rows[rows.filter([figure.y, f"{figure.y}_hi"]).max(axis=1) > 0]
    return rows[np.isfinite(rows[figure.x].to_numpy(float))] if figure.x else rows


def _values(rows: pd.DataFrame, line: Reference) -> pd.Series:
    numbers = rows.reindex(columns=[line.column, *filter(None, [line.minus, line.over])]).astype(
        float
    )
    values = numbers[line.column].mul(line.times)
    if line.minus:
        values -= numbers[line.minus]
    if line.over:
        values /= numbers[line.over].where(numbers[line.over] > 0)
    values[~_matching(rows, line.where)] = np.nan
    return cast(pd.Series, values)


def _slope_guide(rows: pd.DataFrame, rates: pd.DataFrame | None, quantity: str) -> pd.Series:
    """The power law of the predicted slope, a factor of two below the fitted points."""
    if rates is None:
        return pd.Series(np.nan, rows.index)
    fits = rates[rates["quantity"] == quantity].set_index("curve").reindex(rows["curve"])
    slope, first, last = (
        fits[name].astype(float).to_numpy() for name in ("predicted_slope", "m_from", "m_to")
    )
    m = rows["m"].to_numpy(float)
    fitted = np.where((m >= first) & (m <= last), rows[quantity].to_numpy(float), np.nan)
    levels = pd.Series(np.log(fitted) - slope * np.log(m), rows.index)
    level = levels.groupby(rows["curve"]).transform("mean").to_numpy(float)
    return pd.Series(np.exp(level + slope * np.log(m)) / 2, rows.index)


def _strip_values(panel: Panel) -> pd.Series:
    return pd.concat([series.rows[_STRIP] for series in panel.series])


def _draw_strips(canvas: Canvas, line: Reference) -> None:
    for strip, (axes, panel) in zip(canvas.strips, canvas, strict=True):
        for either in (axes, strip):
            canvas.reference(either, panel, _STRIP, line.label, line.style)
        _dress_strip(strip, _strip_values(panel))
    canvas.strips[0].set_ylabel(line.column)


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
