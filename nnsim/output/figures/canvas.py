"""A figure of panels, and the few kinds of mark that all figures are made of."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator
from matplotlib.typing import LineStyleType

from nnsim.arrays import Floats
from nnsim.output.figures.layout import Layout, Panel
from nnsim.output.labels import Labels
from nnsim.stats.intervals import Z, resolved

# Okabe and Ito's colour-blind-safe set, with a wine red for its faint yellow. Markers differ too.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#666666"]
_MARKERS = "osD^PX*h"
STYLE: dict[Any, Any] = {
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}
_DASHES: dict[str, LineStyleType] = {
    "solid": "-",
    "dashed": "--",
    "dotted": ":",
    "dashdot": (0, (6, 2, 1, 2)),
}


class Chart(NamedTuple):
    name: str
    title: str
    caption: str
    figure: Figure


def typeset(texts: Iterable[str], width: int, labels: Labels) -> str:
    """nnsim's own symbols as mathematics; all else stays text, dollar signs too."""
    lines, used = [""], 0
    for text in filter(None, texts):
        plain = textwrap.fill(text, width, max_lines=3).replace("$", r"\$")
        shown = labels.mathematics.get(text, plain)
        if used and (used + len(text) > width or "\n" in shown):
            lines, used = [*lines, ""], 0
        lines[-1] += f", {shown}" if used else shown
        used += len(text) + 4
    return "\n".join(lines)


class Canvas:
    """With `strip`, each panel has a low second axes above it, for what is off its scale."""

    def __init__(
        self, layout: Layout, y_label: str, log: bool = False, strip: bool = False
    ) -> None:
        self.layout, self._log = layout, log
        count = len(layout.panels)
        self._columns = columns = count if count <= 3 else -(-count // 2)
        rows = -(-count // columns)
        size = max(6.4, 3.6 * columns), (3.0 + strip) * rows + 1.3
        self.figure = Figure(size, layout="constrained")
        heights = [1, 3] * rows if strip else [1] * rows
        grid = self.figure.add_gridspec(len(heights), columns, height_ratios=heights)
        self.axes: list[Axes] = []
        self.strips: list[Axes] = []
        self._keys: dict[str, Line2D] = {}
        for number, panel in enumerate(layout.panels):
            row, column = divmod(number, columns)
            axes = top = self.figure.add_subplot(grid[row * (1 + strip) + strip, column])
            self.axes.append(axes)
            self._scale_x(axes, panel)
            if log:
                axes.set_yscale("log")
                axes.yaxis.set_major_formatter(_power_of_ten)
                axes.minorticks_off()
            axes.set_ylabel(y_label if column == 0 else "")
            if number + columns >= count:
                axes.set_xlabel(layout.x_label)
            if strip:
                top = self.figure.add_subplot(grid[2 * row, column], sharex=axes)
                top.tick_params(labelbottom=False)
                self.strips.append(top)
            top.set_title(typeset(panel.title, 40 if columns > 1 else 70, layout.labels))
            axes.grid(color="0.92", linewidth=0.6)
            axes.set_axisbelow(True)

    def _scale_x(self, axes: Axes, panel: Panel) -> None:
        x = np.unique(np.concatenate([self._x(series.rows) for series in panel.series]))
        if x[0] > 0 and (x[-1] >= 8 * x[0] or len(x) == 1):
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(_power_of_ten)
            axes.minorticks_off()
        if len(x) == 1:
            axes.set_xlim(x[0] / 2, x[0] * 2)
        if x[-1] < 200 * x[0] and (len(x) <= 7 or axes.get_xscale() == "log"):
            ticks = x[:: -(-len(x) // 7)]
            axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])

    def _x(self, rows: pd.DataFrame) -> Floats:
        return rows[self.layout.x].to_numpy(float)

    def __iter__(self) -> Iterator[tuple[Axes, Panel]]:
        return zip(self.axes, self.layout.panels, strict=True)

    def measured(self, axes: Axes, panel: Panel, column: str, hollow: str = "") -> None:
        """With its 95% interval. On a log axis, one that is not resolved shows its upper end."""
        for place, (number, rows) in enumerate(panel.series):
            x, y, colour = self._x(rows), rows[column].to_numpy(float), COLOURS[number]
            lo, hi = _interval(rows, column)
            if len(x) == 1:  # side by side, where they would hide each other
                x = x * 1.08 ** (place - (len(panel.series) - 1) / 2)
            if self._log and (unresolved := ~resolved(y, lo, hi) & np.isfinite(hi)).any():
                axes.plot(
                    x[unresolved], hi[unresolved], "v", color=colour, mfc="none", ms=4, mew=0.7
                )
                self.key("not resolved: at most this", marker="v", mfc="none", ls="none")
                y, lo, hi = (np.where(unresolved, np.nan, values) for values in (y, lo, hi))
            style: dict[str, Any] = {"mfc": "white", "ls": "--"} if hollow else {}
            marker = _MARKERS[number] if len(x) <= 30 else ""
            axes.plot(x, y, color=colour, marker=marker, ms=4, lw=1.4, zorder=3, **style)
            if np.isfinite(y).sum() == 1:
                axes.vlines(x, lo, hi, color=colour, lw=1.4)
            else:
                axes.fill_between(x, lo, hi, color=colour, alpha=0.2, lw=0)
        if hollow:
            self.key(hollow, marker="o", mfc="white", ls="--")

    def reference(self, axes: Axes, panel: Panel, column: str, label: str, style: str) -> None:
        """A line from theory: black if the panel's curves share it, else in each one's colour."""
        known = [(number, rows) for number, rows in panel.series if rows[column].notna().any()]
        if not known:
            return
        rows = pd.concat([rows for _, rows in known]).dropna(subset=column)
        spread = rows.groupby(self.layout.x)[column].agg(["min", "max"])
        alike = np.allclose(spread["min"], spread["max"], rtol=1e-9, atol=0)
        shared = alike and len(known) == len(panel.series)
        if shared:
            known = [(0, spread["min"].rename(column).reset_index())]
        for number, rows in known:
            x, y = self._x(rows), rows[column].to_numpy(float)
            if len(x) == 1:
                x, y = x * [0.6, 1 / 0.6], y.repeat(2)
            y = np.where(y > 0, y, np.nan) if self._log else y
            axes.plot(x, y, color="0.15" if shared else COLOURS[number], ls=_DASHES[style], lw=1)
        self.key(label, ls=_DASHES[style])

    def key(self, label: str, **style: Any) -> None:
        self._keys.setdefault(label, Line2D([], [], color="0.15", lw=1, ms=4, **style))

    def _legend(self, *groups: list[tuple[str, Line2D]]) -> None:
        """In as few lines as fit the width, with colours and line styles in separate columns."""
        for lines in range(1, 10):
            columns = [g[i : i + lines] for g in groups for i in range(0, len(g), lines)]
            letters = [max(_length(label) for label, _ in column) for column in columns]
            if sum(0.65 + 0.07 * count for count in letters) < self.figure.get_figwidth():
                break
        blank = ("", Line2D([], [], ls="none"))
        entries = [entry for column in columns for entry in (column + [blank] * lines)[:lines]]
        texts, handles = zip(*entries, strict=True)
        self.figure.legend(
            handles, texts, loc="outside lower center", ncols=len(columns), fontsize=9
        )
        self.figure.set_figheight(self.figure.get_figheight() + 0.2 * (lines - 2))

    def chart(self, name: str, title: str, caption: str) -> Chart:
        colours = {
            f" {typeset([text], 44, self.layout.labels)}": Line2D(
                [], [], color=COLOURS[i], marker=_MARKERS[i], ms=4
            )
            for i, text in enumerate(self.layout.colours)
            if text
        }
        if colours or self._keys:
            self._legend(list(colours.items()), list(self._keys.items()))
        for axes in self.axes if self._log else []:
            low, high = axes.get_ylim()
            if high < 30 * low:
                axes.yaxis.set_major_locator(
                    LogLocator(subs=(1, 2, 5) if high > 4 * low else "all")
                )
                axes.yaxis.set_major_formatter("{x:g}")
        labels = self.layout.labels
        heading = [
            title,
            typeset(labels.unusual(self.layout.shared), 70, labels),
            self.layout.omission,
        ]
        self.figure.suptitle("\n".join(filter(None, heading)), fontsize=11)
        return Chart(name, title, f"{caption} {self.layout.omission}".strip(), self.figure)


def _length(label: str) -> int:
    return max(map(len, re.sub(r"\\[a-z]+|[${}^]", "", label).splitlines()))


def _power_of_ten(value: float, _: float) -> str:
    """In plain text: typesetting each tick as mathematics would be a third of the drawing time."""
    return "10" + str(round(np.log10(value))).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def _interval(rows: pd.DataFrame, column: str) -> tuple[Floats, Floats]:
    if f"{column}_lo" in rows:
        return rows[f"{column}_lo"].to_numpy(float), rows[f"{column}_hi"].to_numpy(float)
    value, half = rows[column].to_numpy(float), Z * rows[f"{column}_se"].to_numpy(float)
    return value - half, value + half
