"""Tables as CSV files that pandas, R and spreadsheets all read as meant."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from nnsim.errors import ConfigError
from nnsim.floats import EXACT_FLOATS
from nnsim.schema import Column, Description, Kind

# A spreadsheet would run text that starts like this. A leading apostrophe keeps it text.
_FORMULA = re.compile(r"'*[-=+@\t\r]")
_DTYPES = {Kind.TEXT: "str", Kind.WHOLE: "Int64"}


def write(table: pd.DataFrame, file: BinaryIO) -> None:
    spelled = {
        str(name): column.map({value: spell(value) for value in column.dropna().unique()}.get)
        if column.dtype != object
        else pd.Series([spell(value) for value in column], column.index, dtype=object)
        for name, column in table.items()
        if is_bool_dtype(column) or not is_numeric_dtype(column)
    }
    table.assign(**spelled).to_csv(file, index=False, lineterminator="\n", encoding="utf-8")


def spell(value: object) -> object:
    if pd.api.types.is_bool(value):
        return "TRUE" if value else "FALSE"
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def read(path: Path, columns: Iterable[Column] = (), rows: int | None = None) -> pd.DataFrame:
    try:
        table: pd.DataFrame = pd.read_csv(
            path,
            dtype={
                column.name: _DTYPES[column.kind] for column in columns if column.kind in _DTYPES
            },
            nrows=rows,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
            **EXACT_FLOATS,
        )
    except (ValueError, TypeError) as error:
        cause = " ".join(str(error).split())
        raise ConfigError(f"{path}: not a table as nnsim writes them ({cause})") from error
    if "curve" not in table:
        raise ConfigError(
            f"{path}: its first line is not a comma-separated header with a curve column; "
            "was it saved from a spreadsheet?"
        )
    for name, column in table.items():
        if not is_numeric_dtype(column):
            table[name] = column.map(_unspell, na_action="ignore")
    return table.dropna(how="all")


def _unspell(value: object) -> object:
    guarded = isinstance(value, str) and value.startswith("'") and _FORMULA.match(value)
    return str(value)[1:] if guarded else value


def check_summary(summary: pd.DataFrame, description: Description, path: Path) -> None:
    """Catch what editing does to a table, so that it is not drawn or compared as if whole."""
    columns = [*description.identity, *description.table("summary").columns]
    filled = [column.name for column in columns if column.always_filled]
    if missing := [name for name in filled if name not in summary]:
        raise ConfigError(f"{path}: no column {', '.join(missing)}")
    if summary.empty:
        raise ConfigError(f"{path}: no rows")
    faults = {
        "repeats a cell": summary["cell"].duplicated(),
        "is incomplete": summary[filled].isna().any(axis=1),
    }
    for name in summary.columns.intersection([c.name for c in columns if c.kind == Kind.NUMBER]):
        unreadable = pd.to_numeric(summary[name], errors="coerce").isna() & summary[name].notna()
        faults[f"has no number in {name}"] = unreadable
    for fault, rows in faults.items():
        if rows.any():
            raise ConfigError(f"{path}:{rows.index[rows][0] + 2}: this row {fault}")
