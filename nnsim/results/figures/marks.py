"""What goes into one panel: measurements with their intervals, and lines from theory."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nnsim.arrays import Bools, Floats
from nnsim.experiment.schema import Reference
from nnsim.results.figures.canvas import Canvas
from nnsim.results.figures.layout import Panel, X
from nnsim.results.figures.style import DASHES
from nnsim.stats.intervals import Z, resolved

_LEAST_SHARE = 0.4  # of a panel's height, that lines from theory must leave to the measurements


def numbers(rows: pd.DataFrame, column: str) -> Floats:
    return rows[column].to_numpy(float, na_value=np.nan)


def interval(rows: pd.DataFrame, column: str) -> tuple[Floats, Floats]:
    if f"{column}_lo" in rows:
        return numbers(rows, f"{column}_lo"), numbers(rows, f"{column}_hi")
    value = numbers(rows, column)
    half = Z * numbers(rows, f"{column}_se") if f"{column}_se" in rows else 0
    return value - half, value + half


class Marks:
    def __init__(self, canvas: Canvas, axes: Axes, panel: Panel) -> None:
        self._canvas, self._axes, self._panel = canvas, axes, panel
        self._log = axes.get_yscale() == "log"
        self._unresolved: list[tuple[Floats, Floats, str]] = []

    def measured(self, column: str, only_resolved: bool, **style: Any) -> None:
        """With its 95% interval. Of one that is not resolved, only the upper end is kept."""
        axes, series = self._axes, self._panel.series
        for place, (number, rows) in enumerate(series):
            x, y, colour = numbers(rows, X), numbers(rows, column), self._canvas.colours[number]
            (lo, hi), colour = interval(rows, column), style.get("color", colour)
            aside = (place - (len(series) - 1) / 2) / max(len(series), 6)  # not on each other
            if self._canvas.layout.categories:
                x = x + 0.4 * aside
            elif self._canvas.layout.x == "m" and len(x) == 1:
                x = x * 1.6**aside
            axes.update_datalim(np.column_stack([x, x]), updatey=False)  # even if it is hidden
            hidden: Bools = (y <= 0) & self._log
            if only_resolved:
                hidden |= ~resolved(y, lo, hi) & np.isfinite(hi)
                self._unresolved.append((x[hidden & (hi > 0)], hi[hidden & (hi > 0)], colour))
            y, lo, hi = (np.where(hidden, np.nan, values) for values in (y, lo, hi))
            joined = not self._canvas.layout.categories and len(set(x)) == len(x)
            marker = self._canvas.marker(number) if len(x) <= 30 or not joined else ""
            look: dict[str, Any] = {
                "color": colour,
                "marker": marker,
                "ms": 4,
                "lw": 1.4 * joined,
                "zorder": 3,
            }
            look |= style | ({} if joined else {"ls": "none"})
            axes.plot(x, y, **look)
            if np.isfinite(y).sum() == 1 or not joined:
                axes.vlines(x, lo, hi, color=colour, lw=1.4)
            else:
                axes.fill_between(x, lo, hi, color=colour, alpha=0.2, lw=0)

    def boxes(self, spread: Mapping[str, Floats]) -> None:
        """Tukey's box plots, side by side around each x."""
        axes, series = self._axes, self._panel.series
        scale = axes.xaxis.get_transform()
        places = np.unique(scale.transform(np.concatenate([numbers(s.rows, X) for s in series])))
        width = 0.6 * min(np.diff(places), default=0.3) / len(series)
        for place, (number, rows) in enumerate(series):
            middle = scale.transform(numbers(rows, X)) + width * (place - (len(series) - 1) / 2)
            left, x, right = (
                scale.inverted().transform(middle + a * width) for a in (-0.4, 0, 0.4)
            )
            style = {"color": self._canvas.colours[number]}
            axes.boxplot(
                [spread[cell] for cell in rows["cell"]],
                positions=x,
                widths=right - left,
                manage_ticks=False,
                showcaps=False,
                boxprops=style,
                whiskerprops=style,
                medianprops=style,
                flierprops={"marker": ".", "ms": 3, "mec": "none", "mfc": style["color"]},
            )
        self._canvas.key("boxes: single training sets", marker="s", ms=8, mfc="none", ls="none")

    def ring_the_least(self, column: str) -> None:
        style: dict[str, Any] = {
            "marker": "o",
            "ms": 11,
            "mfc": "none",
            "ls": "none",
            "color": "0.15",
        }
        for _, rows in self._panel.series:
            best = numbers(rows, column).argmin()
            self._axes.plot(numbers(rows, X)[best], numbers(rows, column)[best], zorder=4, **style)
        self._canvas.key(f"the best {self._canvas.layout.x}", **style)

    def fit(self, lines: Iterable[tuple[str, Reference]], y_range: tuple[float, ...]) -> None:
        """Set the panel's range: the measurements, and those lines that do not squash them."""
        data = self._axes.dataLim.intervaly
        if not np.isfinite(data).all():
            data = np.concatenate([hi for _, hi, _ in self._unresolved] or [np.empty(0)])
        if y_range or not len(data := self._drawable(data)):
            self._axes.set_ylim(*y_range or (0.1, 1))
            return
        low, high = self._scaled(np.array([data.min(), data.max()]))
        room = (high - low) / _LEAST_SHARE
        for column, line in lines:
            rows = (numbers(series.rows, column) for series in self._panel.series)
            if len(values := self._scaled(self._drawable(np.concatenate(list(rows))))):
                wider = min(low, values.min()), max(high, values.max())
                if line.always_fits or not self._log or wider[1] - wider[0] <= room:
                    low, high = wider
        margin = 0.05 * (high - low) or (0.7 if self._log else 0.05 * abs(high) or 0.05)
        ends = np.array([low - margin, high + margin])
        self._axes.set_ylim(*np.exp(ends.clip(-700, 600)) if self._log else ends)

    def _scaled(self, values: Floats) -> Floats:
        return np.log(values) if self._log else values

    def _drawable(self, values: Floats) -> Floats:
        return values[np.isfinite(values) & ((values > 0) | (not self._log))]

    def unresolved(self) -> None:
        """At the panel's foot if they are below it, which is still an upper limit."""
        low, high = self._axes.get_ylim()
        for x, hi, colour in self._unresolved:
            if (shown := hi <= high).any():
                style: dict[str, Any] = {"marker": "v", "mfc": "none", "ls": "none", "mew": 0.7}
                y = np.maximum(hi[shown], low)
                self._axes.plot(x[shown], y, color=colour, ms=4, clip_on=False, **style)
                self._canvas.key("not resolved: at most this", **style)

    def _lines(self, column: str) -> list[tuple[str, Floats, Floats]]:
        """One in black if the panel's curves share it, else one in each curve's colour."""
        known = [
            (self._canvas.colours[number], numbers(rows, X), numbers(rows, column))
            for number, rows in self._panel.series
        ]
        x, y = (np.concatenate([series[part] for series in known]) for part in (1, 2))
        places, first, same_place = np.unique(x, return_index=True, return_inverse=True)
        if np.allclose(y, y[first][same_place], rtol=1e-9, atol=0):
            known = [("0.15", places, y[first])]
        return [line for line in known if np.isfinite(line[2]).any()]

    def line_count(self, column: str) -> int:
        return len(self._lines(column))

    def reference(self, column: str, line: Reference) -> None:
        known, (low, high) = self._lines(column), self._axes.get_ylim()
        if not any(((y >= low) & (y <= high)).any() for _, _, y in known):
            return
        for colour, x, y in known:
            if len(x) == 1:
                x, y = np.array(self._axes.get_xlim()), y.repeat(2)
            y = np.where((y > 0) | (not self._log), y, np.nan)
            self._axes.plot(x, y, color=colour, ls=DASHES[line.style], lw=1, scalex=False)
        self._canvas.key(line.label, ls=DASHES[line.style])

    def extrapolated(self, column: str, further: pd.DataFrame) -> None:
        """On from each curve's last point, over a shaded range of m."""
        style: dict[str, Any] = {"marker": "o", "mfc": "white", "ls": "--", "lw": 1, "ms": 4}
        for place, (number, rows) in enumerate(self._panel.series):
            last, colour = rows[-1:], self._canvas.colours[number]
            own = further[further["curve"] == last["curve"].iloc[0]]
            x = numbers(own, "m") * 1.08 ** (place - (len(self._panel.series) - 1) / 2)
            y = np.append(numbers(last, column), numbers(own, column))
            self._axes.plot([*last[X], *x], y, color=colour, markevery=slice(1, None), **style)
            self._axes.vlines(x, *interval(own, column), color=colour, lw=1.4)
        self._axes.axvspan(last[X].iloc[0], 1.4 * further["m"].max(), color="0.95", zorder=0)
        self._canvas.key("extrapolated, not measured", **style)
