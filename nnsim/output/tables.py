"""Tables as CSV files that pandas, R and spreadsheets all read as meant."""

import re
from pathlib import Path

import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from nnsim import atomic
from nnsim.errors import ConfigError

# A spreadsheet would run text that starts like this. A leading apostrophe keeps it text.
_FORMULA = re.compile(r"'*[-=+@\t\r]")
_TEXT = ("cell", "curve", "eta", "marginal", "rule")  # names, even if they look like numbers
_WHOLE = ("k", "m_from", "m_to", "m_measured", "m_required", "m_required_loose", "hypotheses")
# Earlier pandas misreads the last digit unless asked; later pandas warns if it is asked.
_OLD_PANDAS = [int(part) for part in pd.__version__.split(".")[:2]] < [3, 1]
EXACT_FLOATS = {"float_precision": "round_trip"} if _OLD_PANDAS else {}


def write(table: pd.DataFrame, path: Path) -> None:
    spelled = {
        name: column.map({value: _spell(value) for value in column.dropna().unique()}.get)
        if column.dtype != object
        else pd.Series([_spell(value) for value in column], column.index, dtype=object)
        for name, column in table.items()
        if is_bool_dtype(column) or not is_numeric_dtype(column)
    }
    with atomic.writing(path) as file:
        table.assign(**spelled).to_csv(file, index=False, lineterminator="\n", encoding="utf-8")


def _spell(value: object) -> object:
    if pd.api.types.is_bool(value):
        return "TRUE" if value else "FALSE"
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def read(path: Path) -> pd.DataFrame:
    try:
        table = pd.read_csv(
            path,
            dtype=dict.fromkeys(_TEXT, str) | dict.fromkeys(_WHOLE, "Int64"),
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


def check_summary(summary: pd.DataFrame, path: Path) -> None:
    """Catch what editing does to a table, so that it is not drawn or compared as if whole."""
    needed = ["cell", "m", "replicates", "risk", "risk_se", "bayes_risk", "bound_status"]
    if missing := [name for name in needed if name not in summary]:
        raise ConfigError(f"{path}: no column {', '.join(missing)}")
    if summary.empty:
        raise ConfigError(f"{path}: no rows")
    faults = {
        "repeats a cell": summary["cell"].duplicated(),
        "is incomplete": summary[[name for name in needed if name != "risk_se"]].isna().any(axis=1),
    }
    errors = [name for name in summary if name.endswith(("_se", "_lo", "_hi"))]
    for name in summary.columns.intersection(["m", "bound", *errors, *(e[:-3] for e in errors)]):
        unreadable = pd.to_numeric(summary[name], errors="coerce").isna() & summary[name].notna()
        faults[f"has no number in {name}"] = unreadable
    for fault, rows in faults.items():
        if rows.any():
            raise ConfigError(f"{path}:{rows.idxmax() + 2}: this row {fault}")
