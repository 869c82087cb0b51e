"""A title that says what a figure's curves do. It claims only what every one of them shows."""

import numpy as np
import pandas as pd

from nnsim.arrays import Floats
from nnsim.experiment.schema import Figure
from nnsim.results.figures.layout import Layout, Series, X
from nnsim.results.figures.marks import interval, numbers
from nnsim.stats.intervals import Z

_VISIBLE = 0.02  # of the height that a panel's curves span


def point_of(figure: Figure, layout: Layout) -> str:
    """The figure's own title, if it names no `subject` or its curves have nothing in common."""
    if not figure.subject:
        return figure.title
    claims = [_trend(figure.y, layout), _ranking(figure, layout)]
    return (
        f"{figure.subject} {', and '.join(filter(None, claims))}" if any(claims) else figure.title
    )


def _bounds(rows: pd.DataFrame, y: str) -> tuple[Floats, Floats]:
    """A table's curve is exact for that table, however wide its sampling error."""
    if "sampling_se" not in rows:
        return interval(rows, y)
    value, half = numbers(rows, y), Z * numbers(rows, f"{y}_se")
    return value - half, value + half


def _shape(series: Series, y: str) -> str:
    """A curve falls only if it nowhere clearly rises, and the other way round."""
    (lo, hi), least = _bounds(series.rows, y), int(numbers(series.rows, y).argmin())

    def rises(part: slice, way: int = 1) -> bool:
        return bool((lo[part][::way] > np.minimum.accumulate(hi[part][::way])).any())

    before, after, whole = slice(least + 1), slice(least, None), slice(None)
    if hi[least] < 0.98 * min(lo[0], lo[-1]):
        return "" if rises(before) or rises(after, -1) else "falls and then rises"
    if hi[-1] < lo[0] and not rises(whole):
        return "falls"
    return "rises" if lo[-1] > hi[0] and not rises(whole, -1) else ""


def _trend(y: str, layout: Layout) -> str:
    lines = [one for panel in layout.panels for one in panel.series if len(one.rows) > 1]
    shapes = {_shape(one, y) for one in lines}
    if layout.categories or len(shapes) != 1 or "" in shapes:
        return ""
    return f"{shapes.pop()} as {layout.name_of(layout.x)} grows"


def _height(values: Floats, figure: Figure) -> float:
    shown = values[values > 0] if figure.log else values
    return float(np.ptp(_as_drawn(shown, figure))) if len(shown) else np.inf


def _as_drawn(values: Floats, figure: Figure) -> Floats:
    return np.log(values.clip(1e-300)) if figure.log else values


def _ranking(figure: Figure, layout: Layout) -> str:
    """Of the colours, where their lines end, if they can be told apart there."""
    orders = []
    for panel in layout.panels:
        shared = set.intersection(*(set(one.rows[X]) for one in panel.series))
        if (
            not shared
            or layout.categories[1:]
            or len({one.colour for one in panel.series}) != len(layout.colours)
        ):
            return ""
        ends = [
            (
                one.colour,
                *(end[0] for end in _bounds(one.rows[one.rows[X] == max(shared)], figure.y)),
            )
            for one in panel.series
        ]
        drawn = np.concatenate([numbers(one.rows, figure.y) for one in panel.series])
        margin = _VISIBLE / 2 * _height(drawn, figure)
        order = np.array(sorted(ends))
        order[:, 1:] = _as_drawn(order[:, 1:], figure) + np.array([-margin, margin])
        orders.append(order)
    if len(layout.colours) < 2 or any(len(ends) != len(layout.colours) for ends in orders):
        return ""
    (_, lo, hi), key = np.transpose(orders, (2, 0, 1)), layout.colour_key
    if any(
        one.rows[X].max() != panel.series[0].rows[X].max()
        for panel in layout.panels
        for one in panel.series
    ):
        return ""  # they end at different places
    verb = "ends" if any(len(one.rows) > 1 for one in layout.panels[0].series) else "is"
    if layout.colours_are_numbers and len(layout.colours) > 2:
        for word, holds in ("higher", lo[:, 1:] > hi[:, :-1]), ("lower", hi[:, 1:] < lo[:, :-1]):
            if holds.all():
                return f"{verb} {word} for larger {key}"
    lowest = int(hi[0].argmin())
    if (hi[:, [lowest]] < np.delete(lo, lowest, axis=1)).all():
        return f"{verb} lowest for {layout.colours[lowest]}"
    return ""
