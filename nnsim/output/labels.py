"""Short names for curves: only what tells them apart."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from nnsim.parameters import Power

_NAMED = ("eta", "marginal", "rule", "metric", "hypothesis_class")


def traits(table: pd.DataFrame) -> pd.DataFrame:
    """For each row, text such as `d=2` under each key that can tell curves apart.

    A family's parameter is shown only if the family comes with more than one value of it.
    """
    curves = table.drop_duplicates("curve").set_index("curve")
    texts = pd.DataFrame(index=curves.index)
    for role in [role for role in _NAMED if role in curves]:
        texts[role] = _families(curves, role)
    if "k" in curves:
        rows = curves.to_dict("records")
        texts["rule"] = [_k(row) or rule for row, rule in zip(rows, texts["rule"], strict=True)]
    else:
        texts["size"] = [f"size={number(size)}" for size in curves["hypothesis_class_size"]]
    for key in [key for key in ("c", "d", "epsilon", "delta") if key in curves]:
        texts[key] = ["" if pd.isna(value) else f"{key}={number(value)}" for value in curves[key]]
    return texts.loc[table["curve"]].set_axis(table.index)


def _families(curves: pd.DataFrame, role: str) -> list[str]:
    names = curves[role].fillna("")
    columns = [c for c in curves if c.startswith(f"{role}_") and c != "hypothesis_class_size"]
    # A parameter that nnsim worked out from d or m is not in the curve's label, and is no trait.
    given = {
        column: curves[column].where(
            curves.index.str.contains(f"{column.removeprefix(role + '_')}=", regex=False)
        )
        for column in columns
    }
    if "rule_bandwidth_power" in curves and role == "rule":
        powers = zip(curves["rule_bandwidth_power"], curves["rule_bandwidth_scale"], strict=True)
        given["rule_bandwidth"] = pd.Series(
            [
                fixed if pd.isna(power) else str(Power(power, scale))
                for fixed, (power, scale) in zip(given["rule_bandwidth"], powers, strict=True)
            ],
            curves.index,
        )
    shown: list[list[str]] = [[] for _ in names]
    for column, values in given.items():
        varies = values.groupby(names).transform("nunique", dropna=False) > 1
        for parts, value, needed in zip(shown, values, varies, strict=True):
            if needed and not pd.isna(value):
                parts.append(f"{column.removeprefix(role + '_')}={number(value)}")
    return [f"{n}({', '.join(p)})" if p else n for n, p in zip(names, shown, strict=True)]


def _k(row: dict[str, Any]) -> str:
    if not pd.isna(row["k_power"]):
        return f"k={Power(row['k_power'], row['k_scale'])}"
    return "" if pd.isna(row["k"]) else f"k={int(row['k'])}"


def varying(texts: pd.DataFrame, order: Sequence[str] = ()) -> list[str]:
    """The keys that each tell apart some rows that those before them do not."""
    chosen: list[str] = []
    count = 1
    for key in dict.fromkeys([*(key for key in order if key in texts), *texts]):
        distinct = len(texts[[*chosen, key]].drop_duplicates())
        if distinct > count:
            chosen, count = [*chosen, key], distinct
    return chosen


def joined(texts: pd.DataFrame, keys: Sequence[str]) -> pd.Series:
    rows = texts[list(keys)].to_numpy()
    return pd.Series([", ".join(filter(None, row)) for row in rows], texts.index, dtype=object)


def number(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def size(m: int) -> str:
    """Exact: 31623, or 1e12 where that is the same number."""
    digits = str(m).rstrip("0")
    zeros = len(str(m)) - len(digits)
    return f"{digits}e{zeros}" if zeros > 5 else str(m)


def unusual(traits: Iterable[str]) -> list[str]:
    """Without the defaults that go without saying."""
    return [trait for trait in traits if trait not in ("uniform", "euclidean")]
