"""Which trait goes along the axis, which into colours, and which into panels."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from nnsim.output import labels
from nnsim.schema import Description, Figure

MOST_COLOURS = 8
MOST_PANELS = 8
_COLOUR_COLUMNS = "colour columns"


class Series(NamedTuple):
    colour: int
    rows: pd.DataFrame  # by rising x


class Panel(NamedTuple):
    title: list[str]
    series: list[Series]


class Layout:
    """`x` is m if curves have several; otherwise a number that varies from curve to curve."""

    def __init__(self, description: Description, table: pd.DataFrame, figure: Figure) -> None:
        self.x = figure.x or _choose_axis(description, table, figure)
        traits = {trait.column: trait for trait in (labels.M_TRAIT, *description.traits)}
        self.x_label = traits[self.x].axis_label
        self.labels = labels.Labels(description, table, without=[*figure.ignored_traits, self.x])
        texts = self.labels.texts
        if figure.colour_columns:
            columns = table[list(figure.colour_columns)].astype(str)
            texts[_COLOUR_COLUMNS] = [": ".join(row) for row in columns.to_numpy()]
        if self.x != "m":
            texts["m"] = [self.labels.of_m(m) for m in table["m"]]
        keys = labels.varying(texts)
        preferred = (_COLOUR_COLUMNS, "m", *description.colour_order, *keys)
        colour = next((key for key in preferred if key in keys), None)
        split = [key for key in texts.columns if key in keys and key != colour]
        self.shared = [column.iloc[0] for _, column in texts.items() if column.nunique() == 1]

        colours = texts[colour] if colour else pd.Series("", texts.index)
        names = labels.joined(texts, split)
        self.colours = _spread(list(dict.fromkeys(colours)), MOST_COLOURS)
        drawn = colours.isin(self.colours)
        titles = _spread(list(dict.fromkeys(names[drawn])), MOST_PANELS)
        self.panels = []
        for title in titles:
            inside = drawn & (names == title)
            series = [
                Series(
                    self.colours.index(str(name)), rows.drop_duplicates(self.x).sort_values(self.x)
                )
                for name, rows in table[inside].groupby(colours[inside], sort=False)
            ]
            self.panels.append(Panel(list(texts.loc[inside, split].iloc[0]), series))
        shown = sum(len(panel.series) for panel in self.panels)
        total = len(pd.concat([colours, names], axis=1).drop_duplicates())
        self.omission = f"Only {shown} of the {total:,} curves are drawn." if shown < total else ""


def _choose_axis(description: Description, table: pd.DataFrame, figure: Figure) -> str:
    if table.groupby("curve")["m"].nunique().max() > 1:
        return "m"
    for column in description.axis_order:
        values = table[column].astype(float)
        if (
            column not in figure.ignored_traits
            and np.isfinite(values).all()
            and values.nunique() > 1
        ):
            return column
    return "m"


def _spread(items: list[str], most: int) -> list[str]:
    """At most `most`, evenly spaced, with the first and the last."""
    picks = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[pick] for pick in picks]
