"""Short names for curves, made from their identity columns: only what tells them apart."""

import re
from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from nnsim.parameters import Power
from nnsim.schema import Description, Trait

M_TRAIT = Trait("m", symbol="m", axis_label="training points $m$")


class Labels:
    """`texts` has, for each row of the table, text such as `d=2` under each trait's column."""

    def __init__(
        self, description: Description, table: pd.DataFrame, without: Collection[str] = ()
    ) -> None:
        self._description = description
        self.mathematics: dict[str, str] = {}  # TeX, for those texts that have a form in it
        curves = table.drop_duplicates("curve").set_index("curve")
        texts = pd.DataFrame(index=curves.index)
        for trait in description.traits:
            if trait.column in without:
                continue
            own = self._families(curves, trait) if trait.is_family else self._numbers(curves, trait)
            if trait.shown_with in texts:
                pairs = zip(texts[trait.shown_with], own, strict=True)
                texts[trait.shown_with] = [
                    ", ".join(self.unusual(p)) if p[1] else p[0] for p in pairs
                ]
            else:
                texts[trait.column] = own
        self.texts = texts.loc[table["curve"]].set_axis(table.index)

    def unusual(self, texts: Iterable[str]) -> list[str]:
        """Without the defaults that go without saying."""
        usual = {"", *(trait.usual for trait in self._description.traits)}
        return [text for text in texts if text not in usual]

    def of_m(self, m: int) -> str:
        return self._equation(M_TRAIT, size(m))

    def _equation(self, trait: Trait, value: str) -> str:
        text = f"{trait.name or trait.column}={value}"
        if trait.symbol:
            self.mathematics[text] = f"${trait.symbol} = {_number_in_tex(value)}$"
        return text

    def _numbers(self, curves: pd.DataFrame, trait: Trait) -> list[str]:
        return [value and self._equation(trait, value) for value in _values(curves, trait.column)]

    def _families(self, curves: pd.DataFrame, trait: Trait) -> list[str]:
        """A parameter is shown only if the family comes with more than one value of it."""
        names = curves[trait.column].fillna("")
        shown: list[list[str]] = [[] for _ in names]
        for column in self._parameter_columns(curves, trait):
            values = pd.Series(_values(curves, column), curves.index)
            alike = [names, curves["d"]] if column in self._description.follow_d else [names]
            varies = values.groupby(alike).transform("nunique").groupby(names).transform("max") > 1
            for parameters, value, needed in zip(shown, values, varies, strict=True):
                if needed and value:
                    parameters.append(f"{column.removeprefix(trait.column + '_')}={value}")
        return [f"{n}({', '.join(p)})" if p else n for n, p in zip(names, shown, strict=True)]

    def _parameter_columns(self, curves: pd.DataFrame, trait: Trait) -> list[str]:
        description = self._description
        declared = {column.name for column in description.identity}
        declared.update(name for table in description.tables for name in table.column_names)
        own = [name for name in curves.columns if name.startswith(f"{trait.column}_")]
        of_powers = {
            f"{name}_{part}"
            for name in own
            for part in ("power", "scale")
            if _follows_m(curves, name)
        }
        return [name for name in own if name not in declared | of_powers]


def _follows_m(curves: pd.DataFrame, column: str) -> bool:
    return f"{column}_power" in curves and f"{column}_scale" in curves


def _values(curves: pd.DataFrame, column: str) -> list[str]:
    texts = ["" if pd.isna(value) else number(value) for value in curves[column]]
    if not _follows_m(curves, column):
        return texts
    powers = zip(texts, curves[f"{column}_power"], curves[f"{column}_scale"], strict=True)
    return [text if pd.isna(power) else str(Power(power, scale)) for text, power, scale in powers]


def _number_in_tex(value: str) -> str:
    """1e-05 and 0.6*m^(1/2), as mathematics."""
    value = re.sub(r"\^\(?([^)]+)\)?", r"^{\1}", value).replace("*", r"\,")
    return re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", value).removeprefix(r"1\times")


def varying(texts: pd.DataFrame, order: Sequence[str] = ()) -> list[str]:
    """The traits that each tell apart some rows that those before them do not."""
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


def number(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def size(m: int) -> str:
    """Exact: 31623, or 1e12 where that is the same number."""
    digits = str(m).rstrip("0")
    zeros = len(str(m)) - len(digits)
    return f"{digits}e{zeros}" if zeros > 5 else str(m)
