"""From a parsed column to numbers or classes."""

import logging
import re

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from nnsim.arrays import Floats, Ints
from nnsim.datasets.layout import MISSING, is_number
from nnsim.errors import KeyFault
from nnsim.wording import shorten

log = logging.getLogger("nnsim")

MOST_CLASSES = 1000
_LARGEST = 1e100
_ID_NAME = r"(.*[ _.-])?(id|idx|index|key|row|no|nr|number|serial)[.#]?|#|unnamed.*|id[ _.-].*"


def as_text(values: pd.Series) -> pd.Series:
    """Without surrounding spaces, and missing where it is empty or a question mark."""
    texts = values.astype(object).map(lambda value: str(value).strip(), na_action="ignore")
    return texts.where(~texts.isin(["", "?"]))


def as_labels(values: pd.Series) -> pd.Series:
    """NA may name a class, but not beside classes that are numbers."""
    texts = as_text(values)
    others = set(texts.dropna().unique()) - set(MISSING)
    return (
        texts.mask(texts.isin(MISSING))
        if len(others) > 1 and all(map(is_number, others))
        else texts
    )


def as_numbers(values: pd.Series, title: str, decimal: str | None) -> pd.Series | None:
    """None if it is a column of text."""
    if is_numeric_dtype(values):
        return _finite(values.astype(float), title)
    texts = as_text(values)
    known = texts[texts.notna() & ~texts.isin(MISSING)].astype(str)
    known = known.str.replace(r"^[$€£]\s*|\s*[%$€£]$", "", regex=True)
    with_comma = known[known.str.fullmatch(r"[-+]?[\d.]*,[\d,.]+([eE][-+]?\d+)?")]
    thousands = with_comma.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
    if len(with_comma) and thousands.all() and decimal is None:
        raise KeyFault(
            "decimal",
            f"row {with_comma.index[0]}, {title}: the comma in {with_comma.iloc[0]} is ambiguous; "
            'write `decimal: ","` if it is a decimal comma, or `decimal: "."` if it '
            "marks thousands",
        )
    if len(with_comma) and decimal != ".":
        # A point here would mark thousands, unless pandas has already read the number.
        typed = values[known.index].map(lambda value: isinstance(value, str)).astype(bool)
        spelled = known.mask(typed & known.str.contains(".", regex=False), "").str.replace(",", ".")
    else:
        spelled = known.str.replace(",", "") if thousands.all() else known
    readable = pd.to_numeric(spelled, errors="coerce").notna()
    if 2 * readable.sum() < len(known):
        return None
    if not readable.all():
        row = known.index[~readable][0]
        raise KeyFault(
            "ignore",
            f"row {row}, {title}: {shorten(known[row])} is not a number, as the others are; "
            "mend it, or leave the column out with ignore",
        )
    return _finite(spelled.astype(object).astype(float).reindex(values.index), title)


def _finite(numbers: pd.Series, title: str) -> pd.Series:
    if (huge := numbers.abs() > _LARGEST).any():
        row = numbers.index[huge][0]
        raise KeyFault("ignore", f"row {row}, {title}: {numbers[row]} is past the limit of 1e100")
    return numbers


def _named_like_id(name: str) -> bool:
    return bool(re.fullmatch(_ID_NAME, name.casefold()) or re.search(r"[a-z]I[Dd]$", name))


def is_surely_id(name: str, values: pd.Series) -> bool:
    if values.dtype.kind not in "iuf":
        return _named_like_id(name)
    return (_named_like_id(name) and _whole(values)) or _counts_rows(values)


def _counts_rows(numbers: pd.Series) -> bool:
    """Whether it holds consecutive whole numbers, in any order."""
    span = numbers.max() - numbers.min() + 1
    return (
        len(numbers) >= 10 and numbers.is_unique and span <= 1.1 * len(numbers) and _whole(numbers)
    )


def looks_like_id(name: str, numbers: pd.Series) -> bool:
    mostly_distinct = len(numbers) >= 20 and numbers.nunique() >= 0.8 * len(numbers)
    return is_surely_id(name, numbers) or (mostly_distinct and _whole(numbers))


def _whole(numbers: pd.Series) -> bool:
    return not (numbers.dropna() % 1).any()


def one_hot(texts: pd.Series) -> Floats:
    numbers, names = classes_of(texts)
    return np.asarray(numbers[:, None] == np.arange(len(names)), float)


def classes_of(texts: pd.Series, title: str = "") -> tuple[Ints, list[str]]:
    """Spellings of one word or number are one class. With a title, that gets a warning."""
    codes, spellings = pd.factorize(texts)
    numeric = all(map(is_number, spellings))
    keys = [float(s.replace(",", ".")) + 0.0 if numeric else s.casefold() for s in spellings]
    _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
    names = [str(spellings[place]) for place in first]
    merged = [(s, names[n]) for s, n in zip(spellings, numbers, strict=True) if s != names[n]]
    if merged and title and not numeric:
        log.warning("%s: %s and %s are taken for one class", title, *map(shorten, merged[0]))
    return numbers[codes], names


def check_classes(names: list[str], labels: Ints, title: str) -> None:
    rows = len(labels)
    if len(names) < 2:
        raise KeyFault("label", f"{title} has only one class, so there is nothing to learn")
    if len(names) == rows or len(names) > max(20, min(rows / 2, MOST_CLASSES)):
        raise KeyFault(
            "label",
            f"{title} has {len(names):,} different values in {rows:,} rows, so it is not a column "
            f"of classes (the limit is {MOST_CLASSES:,}, and half the rows)",
        )
    for name in set(names) & set(MISSING):
        log.warning("%s: %s is taken for a class; a missing label is empty or ?", title, name)
    if len(lone := np.flatnonzero(np.bincount(labels) == 1)):
        log.warning(
            "%s: only one row is of class %s; is it misspelt?", title, shorten(names[lone[0]])
        )
