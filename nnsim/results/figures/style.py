"""Colours, marks and lettering that all figures share."""

import io
import logging
import textwrap
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.typing import LineStyleType

from nnsim.notices import ignoring
from nnsim.results.labels import Labels

# Okabe and Ito's colour-blind-safe set, with a wine red for its faint yellow. Markers differ too.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#666666"]
MARKERS = "osD^PX*h"
STYLE: dict[Any, Any] = {
    "font.size": 10,
    "axes.titlesize": "medium",
    "axes.prop_cycle": cycler(color=COLOURS),
    "grid.color": "0.92",
    "grid.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # text stays editable, and journals refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "nnsim",  # so that the same figure is the same bytes
}
DASHES: dict[str, LineStyleType] = {
    "solid": "-",
    "dashed": "--",
    "dotted": ":",
    "dashdot": (0, (6, 2, 1, 2)),
}


_UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_ONE_AT_A_TIME = threading.RLock()  # matplotlib's settings belong to the whole process


@contextmanager
def styled(follows_caller: bool = False, font_size: float | None = None) -> Iterator[None]:
    """Otherwise the same results would give other figures under another matplotlibrc."""
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    # A glyph is missing where a user's name is in another script.
    with _ONE_AT_A_TIME, ignoring("Glyph .* missing"):
        sheets: list[Any] = ["default", STYLE]
        if follows_caller:
            sheets = [{key: value for key, value in STYLE.items() if not is_customised(key)}]
        with matplotlib.style.context([*sheets, {"font.size": font_size} if font_size else {}]):
            yield


def is_customised(setting: Any) -> bool:
    return bool(matplotlib.rcParams[setting] != matplotlib.rcParamsDefault[setting])


def points(share: float) -> float:
    """A font size, as a share of the current one."""
    return share * float(matplotlib.rcParams["font.size"])


def letters_in(inches: float) -> int:
    return max(int(110 * inches / points(1)), 8)


def as_png(figure: Figure) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110)
    return png.getvalue()


class StyledFigure(Figure):
    """Keeps its text editable wherever it is saved, and shows itself once in a notebook."""

    def savefig(self, fname: Any, **options: Any) -> None:
        options.setdefault("metadata", _UNDATED.get(options.get("format", "")))
        with styled(follows_caller=True):
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        return as_png(self)

    def _ipython_display_(self) -> None:
        from matplotlib import pyplot

        import_module("IPython.display").display_png(as_png(self), raw=True)
        if "inline" in matplotlib.get_backend():  # which would show it again after the cell
            pyplot.close(self)


class Chart(NamedTuple):
    name: str
    title: str
    caption: str
    figure: Figure


def as_text(text: str) -> str:
    """Matplotlib would take what is between dollar signs for mathematics."""
    return text.replace("$", r"\$")


def typeset(texts: Iterable[str], width: int, labels: Labels) -> str:
    """nnsim's own symbols as mathematics; all else stays text."""
    lines, used = [""], 0
    for text in filter(None, texts):
        shown = labels.mathematics.get(text, as_text(textwrap.fill(text, width, max_lines=3)))
        if used and (used + len(text) > width or "\n" in shown):
            lines, used = [*lines, ""], 0
        lines[-1] += f", {shown}" if used else shown
        used += len(text) + 4
    return "\n".join(lines)


def power_of_ten(value: float, _: float) -> str:
    """In plain text: typesetting each tick as mathematics would be a third of the drawing time."""
    return "10" + str(round(np.log10(value))).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
