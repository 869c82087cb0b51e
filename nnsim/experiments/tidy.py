"""Assembling tidy tables: the columns that identify a cell or curve, then the measured ones."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nnsim.arrays import Floats
from nnsim.experiments.protocol import Cell

Record = Mapping[str, Any]


def identities(cells: Sequence[Cell], by_curve: bool = False) -> pd.DataFrame:
    """One row for each cell, or for each cell's curve."""
    ms = [None if by_curve else cell.m for cell in cells]
    leading = [
        {"cell": cell.label, "curve": cell.curve, "seed": cell.seed, **cell.columns(m)}
        for cell, m in zip(cells, ms, strict=True)
    ]
    parameters = [cell.parameter_columns(m) for cell, m in zip(cells, ms, strict=True)]
    names = [*leading[0], *sorted({name for record in parameters for name in record})]
    if by_curve:
        names = [name for name in names if name not in ("cell", "m", "engine")]
    records = [first | second for first, second in zip(leading, parameters, strict=True)]
    return _frame(records, list(dict.fromkeys(names)))


def table(
    identity: pd.DataFrame, records: Iterable[Iterable[Record]], columns: Sequence[str]
) -> pd.DataFrame:
    """`records` has, for each row of `identity`, the rows that belong to it."""
    groups = [list(group) for group in records]
    return beside(identity, list(map(len, groups)), _frame(list(itertools.chain(*groups)), columns))


def beside(identity: pd.DataFrame, counts: Sequence[int], measured: pd.DataFrame) -> pd.DataFrame:
    repeated = identity.take(np.repeat(np.arange(len(identity)), counts))
    return pd.concat([repeated.reset_index(drop=True), measured], axis=1)


def replicates(
    identity: pd.DataFrame, values: Sequence[Floats], columns: Sequence[str]
) -> pd.DataFrame:
    """`values` has a (replicate, column) array for each cell; `columns` starts with the number."""
    counts = [len(array) for array in values]
    measured = pd.DataFrame(np.concatenate(values), columns=list(columns[1:]))
    measured.insert(0, columns[0], np.concatenate([np.arange(1, n + 1) for n in counts]))
    return beside(identity, counts, measured)


def curves(cells: Sequence[Cell]) -> list[list[int]]:
    """The positions of each curve's cells, which the sorted order keeps together, by rising m."""
    return [list(run) for _, run in itertools.groupby(range(len(cells)), lambda i: cells[i].curve)]


def _frame(records: Sequence[Record], columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame({name: _column([r.get(name) for r in records]) for name in columns})


def _column(values: list[Any]) -> pd.Series:
    """Whole numbers stay exact beside empty fields, where pandas would make them floats."""
    kinds = set(map(type, values))
    if kinds <= {float, np.float64, type(None)}:
        return pd.Series(np.array(values, float))
    if kinds in ({int, type(None)}, {bool, type(None)}):
        return pd.Series(values, dtype="Int64" if int in kinds else "boolean")
    mixed = len(kinds - {type(None)}) > 1
    return pd.Series(values, dtype=object if mixed else None)
