"""Assembling tidy tables: the columns that identify a cell or curve, then the measured ones."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nnsim.arrays import Floats
from nnsim.experiment.cell import Cell
from nnsim.experiment.schema import Description, Table
from nnsim.stats.intervals import Estimate

Line = Mapping[str, object]  # one line of a table, by column; an Estimate fills its errors too


def identities(
    declaration: Description, cells: Sequence[Cell], per_curve: bool = False
) -> pd.DataFrame:
    """One line for each cell, or for each cell's curve."""
    lines, parameters = [], set[str]()
    results = {name for table in declaration.tables for name in table.column_names}
    for cell in cells:
        m = None if per_curve else cell.m
        # A formula's parameter may be named so that its column would be a result's.
        own = {
            f"{name}_parameter" if name in results else name: value
            for name, value in cell.parameter_columns(m).items()
        }
        labels = {"cell": cell.label, "curve": cell.curve, "seed": cell.seed}
        lines.append(labels | cell.columns(m) | own)
        parameters.update(own)
    names = list(
        dict.fromkeys([*(column.name for column in declaration.identity), *sorted(parameters)])
    )
    per_cell = [column.name for column in declaration.identity if column.per_cell]
    frame = _frame(lines, names)
    usual = {trait.column: trait.usual for trait in declaration.traits} | {"splits": 1}
    optional = (column.name for column in declaration.identity if column.only_if_used)
    unused = [
        name
        for name in optional
        if all(line[name] in (None, usual.get(name)) for line in lines)
        and f"{name}_formula" not in parameters
        and f"{name}_power" not in parameters
    ]
    return frame.drop(columns=unused + per_cell * per_curve)


def of_groups(
    groups: Mapping[str, Sequence[int]], identity: pd.DataFrame, word: str
) -> pd.DataFrame:
    """A line for each group of cells, empty where they differ. The word ends its curve's name."""
    rows = identity.iloc[[group[0] for group in groups.values()]].reset_index(drop=True)
    differ = pd.DataFrame(
        [identity.iloc[list(group)].nunique(dropna=False) > 1 for group in groups.values()]
    )
    # Nullable types, since an empty entry would turn a column of these into floats.
    nullable = {"i": "Int64", "b": "boolean"}
    kinds = {name: dtype.kind for name, dtype in rows.infer_objects().dtypes.items()}
    rows = rows.astype({name: nullable[kind] for name, kind in kinds.items() if kind in nullable})
    curves = [
        " ".join([*(w for w in label.split(" ") if not w.startswith("m=")), word])
        for label in groups
    ]
    rows = rows.mask(differ).assign(curve=curves)
    return rows.assign(cell=rows["curve"] + (" m=" + rows["m"].astype(str)).where(~differ["m"], ""))


def table(declared: Table, identity: pd.DataFrame, lines: Iterable[Iterable[Line]]) -> pd.DataFrame:
    """`lines` has, for each line of `identity`, the lines that belong to it."""
    names = declared.column_names
    known = set(names)
    groups = [[_with_errors(line, known) for line in group] for group in lines]
    return beside(identity, list(map(len, groups)), _frame(list(itertools.chain(*groups)), names))


def _with_errors(line: Line, declared: set[str]) -> Line:
    """Each estimate as its value, and those of its errors that the table declares."""
    filled = dict(line)
    for name, value in line.items():
        if isinstance(value, Estimate):
            errors = {f"{name}_se": value.se, f"{name}_lo": value.lo, f"{name}_hi": value.hi}
            filled[name] = value.value
            filled.update((column, errors[column]) for column in errors.keys() & declared)
    return filled


def beside(identity: pd.DataFrame, counts: Sequence[int], measured: pd.DataFrame) -> pd.DataFrame:
    repeated = identity.take(np.repeat(np.arange(len(identity)), counts))
    return pd.concat([repeated.reset_index(drop=True), measured], axis=1)


def replicates(declared: Table, identity: pd.DataFrame, values: Sequence[Floats]) -> pd.DataFrame:
    """`values` has a (replicate, column) array for each cell. The first column numbers them."""
    counts, (number, *names) = [len(array) for array in values], declared.column_names
    measured = pd.DataFrame(np.concatenate(values), columns=names)
    measured.insert(0, number, np.concatenate([np.arange(1, n + 1) for n in counts]))
    return beside(identity, counts, measured)


def curves(cells: Sequence[Cell]) -> list[list[int]]:
    """The positions of each curve's cells, which the sorted order keeps together, by rising m."""
    return [list(run) for _, run in itertools.groupby(range(len(cells)), lambda i: cells[i].curve)]


def _frame(lines: Sequence[Line], columns: Sequence[str]) -> pd.DataFrame:
    if undeclared := set[str]().union(*lines).difference(columns):
        raise KeyError(f"these columns are not declared: {', '.join(sorted(undeclared))}")
    return pd.DataFrame({name: _column([line.get(name) for line in lines]) for name in columns})


def _column(values: list[object]) -> pd.Series:
    """Whole numbers stay exact beside empty fields, where pandas would make them floats."""
    kinds = set(map(type, values))
    if kinds <= {float, np.float64, type(None)}:
        return pd.Series(np.array(values, float))
    if kinds in ({int, type(None)}, {bool, type(None)}):
        return pd.Series(values, dtype="Int64" if int in kinds else "boolean")
    mixed = len(kinds - {type(None)}) > 1
    return pd.Series(values, dtype=object if mixed else None)


# Earlier pandas misreads the last digit unless asked; later pandas warns if it is asked.
_OLD_PANDAS = [int(part) for part in pd.__version__.split(".")[:2]] < [3, 1]
EXACT_FLOATS: dict[str, Any] = {"float_precision": "round_trip"} if _OLD_PANDAS else {}
