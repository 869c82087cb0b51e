"""The summary's headline columns as text, for the terminal and the report."""

import math
from typing import NamedTuple

import pandas as pd

from nnsim.output import labels
from nnsim.output.outcome import Outcome
from nnsim.schema import Headline

_MOST_PLACES = 8


class Digest(NamedTuple):
    table: pd.DataFrame  # of text: `curve`, `m` and the headline's titles
    left_aligned: list[str]
    omission: str  # a sentence, if some cells were left out


def digest(outcome: Outcome, most: int) -> Digest:
    """At most `most` rows, spread evenly along each curve."""
    summary = rows = outcome.summary
    omission = ""
    if len(summary) > most:
        curves = summary.groupby("curve", sort=False)
        each = max(1, most // curves.ngroups)
        stride = -(-(curves["m"].transform("size") - 1) // max(each - 1, 0.5))
        rows = summary[curves.cumcount(ascending=False) % stride.clip(lower=1) == 0][:most]
        omission = f"Showing {len(rows):,} of {len(summary):,} cells; summary.csv has them all."
    names = labels.Labels(outcome.description, summary)
    texts = names.texts.loc[rows.index]
    if varying := labels.varying(names.texts):
        curve = list(labels.joined(texts, varying))
    else:
        curve = [", ".join(names.unusual(texts.iloc[0]))] * len(rows)
    shown = [
        h for h in outcome.description.headline if h.column in rows and rows[h.column].notna().any()
    ]
    columns = {"curve": curve, "m": [labels.size(m) for m in rows["m"]]}
    columns |= {headline.title: _texts(rows, headline) for headline in shown}
    left_aligned = ["curve", *(h.title for h in shown if h.with_error or h.spellings)]
    return Digest(pd.DataFrame(columns), left_aligned, omission)


def _texts(rows: pd.DataFrame, headline: Headline) -> list[str]:
    values = rows[headline.column]
    if headline.spellings:
        return [headline.spellings.get(value, value) for value in values]
    if headline.with_error:
        errors = rows.get(f"{headline.column}_se", [math.nan] * len(rows))
        return list(map(with_error, values, errors))
    return list(map(_short, values))


def with_error(value: float, se: float) -> str:
    """To the digits that the error allows, and never with an error finer than those digits."""
    if math.isnan(value):
        return "-"
    if not se > 0:
        return f"{value:.4f} (exact)" if se == 0 else f"{value:.4f}"
    size = max(abs(value), se)
    if size < 1e-3:
        exponent = math.floor(math.log10(size))
        return f"({with_error(value / 10.0**exponent, se / 10.0**exponent)})e{exponent}"
    places = max(1, 1 - math.floor(math.log10(se)))
    if places <= _MOST_PLACES:
        return f"{value:.{places}f} ± {se:.{places}f}"
    return f"{value:.{_MOST_PLACES}f} ± <1e-{_MOST_PLACES - 1}"


def _short(value: float) -> str:
    if math.isnan(value):
        return "-"
    if value >= 10:
        return f"{value:.3g}"
    return f"{value:.4f}" if value >= 1e-3 or value == 0 else f"{value:.0e}"
