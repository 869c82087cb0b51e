"""Which key goes along the axis, which into colours, and which into panels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nnsim.output import labels

MOST_COLOURS = 8
MOST_PANELS = 8
_COLOUR_FIRST = (
    "step",
    "m",
    "rule",
    "metric",
    "d",
    "size",
    "hypothesis_class",
    "marginal",
    "epsilon",
    "c",
)
_AXES = {"d": "d", "rule": "k", "size": "hypothesis_class_size", "c": "c", "epsilon": "epsilon"}


class Series(NamedTuple):
    colour: int
    rows: pd.DataFrame  # by rising x


class Panel(NamedTuple):
    title: list[str]
    series: list[Series]


class Layout:
    """`x` is m if curves have several; otherwise a number that varies from curve to curve."""

    def __init__(
        self, table: pd.DataFrame, x: str | None = None, without: Sequence[str] = ()
    ) -> None:
        texts = labels.traits(table).drop(columns=list(without), errors="ignore")
        if "step" in table:
            texts["step"] = table["step"].astype(str) + ": " + table["name"]
        self.x = x or _choose_axis(table, texts)
        if self.x != "m":
            texts = texts.drop(columns=[key for key, column in _AXES.items() if column == self.x])
            texts["m"] = [f"m={labels.size(m)}" for m in table["m"]]
        keys = labels.varying(texts, ["eta", "step", "hypothesis_class"])
        colour = next((key for key in (*_COLOUR_FIRST, *keys) if key in keys), None)
        split = [key for key in texts if key in keys and key != colour]
        self.shared = [text for key, text in texts.iloc[0].items() if texts[key].nunique() == 1]

        colours = texts[colour] if colour else pd.Series("", texts.index)
        names = labels.joined(texts, split)
        self.colours = _spread(list(dict.fromkeys(colours)), MOST_COLOURS)
        drawn = colours.isin(self.colours)
        titles = _spread(list(dict.fromkeys(names[drawn])), MOST_PANELS)
        self.panels = []
        for title in titles:
            inside = drawn & (names == title)
            series = [
                Series(self.colours.index(name), rows.drop_duplicates(self.x).sort_values(self.x))
                for name, rows in table[inside].groupby(colours[inside], sort=False)
            ]
            self.panels.append(Panel(list(texts.loc[inside.idxmax(), split]), series))
        shown = sum(len(panel.series) for panel in self.panels)
        total = len(pd.concat([colours, names], axis=1).drop_duplicates())
        self.omission = f"Only {shown} of the {total:,} curves are drawn." * (shown < total)


def _choose_axis(table: pd.DataFrame, texts: pd.DataFrame) -> str:
    if table.groupby("curve")["m"].nunique().max() > 1:
        return "m"
    for key, column in _AXES.items():
        if key in texts and column in table:
            values = table[column].astype(float)
            if np.isfinite(values).all() and values.nunique() > 1:
                return column
    return "m"


def _spread(items: list[Any], most: int) -> list[Any]:
    """At most `most`, evenly spaced, with the first and the last."""
    picks = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[pick] for pick in picks]
