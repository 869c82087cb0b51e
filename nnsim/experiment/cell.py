"""One point of a grid: what names it, and what its stored rows depend on."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from nnsim.parameters import Dependent, Power, spell
from nnsim.registry import Family, field_values

Rank = tuple[object, ...]


@dataclass(frozen=True, kw_only=True)
class Cell:
    """An experiment's cell adds a field for each of its config keys. The defaults do the rest."""

    needs_no_draws: ClassVar[tuple[str, ...]] = ()  # fields that only the tables depend on

    seed: int
    m: int

    def as_given(self) -> dict[str, object]:
        """By config key, leaving out those that the cell does not use."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def traits(self) -> dict[str, object]:
        """What names the cell's curve, in the order that rows are sorted by. None is left out."""
        names = [field.name for field in fields(self) if field.name not in ("seed", "m")]
        return {name: getattr(self, name) for name in names}

    def columns(self, m: int | None) -> dict[str, object]:
        """The identity columns of the cell, or of its curve if m is None."""
        named = {k: v.name if isinstance(v, Family) else v for k, v in self.traits().items()}
        return named | {"m": m}

    def parameter_columns(self, m: int | None) -> dict[str, object]:
        """Further identity columns, which depend on the families in use."""
        return {}

    def impossible(self) -> str | None:
        """Why no such cell exists, if so: it is then left out."""
        return None

    def refusal(self) -> tuple[str, str] | None:
        """The key at fault and why, if the cell exists but cannot be measured as asked."""
        return None

    def will_be_empty(self, name: str) -> bool:
        """Whether the cell is known to have nothing in the table or column of this name."""
        return False

    def families(self) -> dict[str, Family]:
        """By the config key that chose them."""
        return dict(families_in(self))

    @cached_property
    def curve(self) -> str:
        return " ".join(f"{k}={spell(v)}" for k, v in self.traits().items() if v is not None)

    @property
    def label(self) -> str:
        return f"{self.curve} m={self.m}"

    @property
    def cost_label(self) -> str:
        """The label, with whatever else explains the cell's cost."""
        return self.label

    @cached_property
    def key(self) -> str:
        """Names the cell's stored rows. It comes from the fields, as a label may omit some."""
        identity = type(self).__name__, field_values(self, without=self.needs_no_draws)
        return hashlib.sha256(repr(identity).encode()).hexdigest()[:32]

    def circumstances(self) -> dict[str, str]:
        """What its rows depend on besides its label, to say why stored ones are not used."""
        names = [f.name for f in fields(self) if f.init and f.name not in self.needs_no_draws]
        plain = {name: getattr(self, name) for name in names}
        found = {k: spell(v) for k, v in plain.items() if isinstance(v, int | float | str)}
        code = "".join(family.code_digest for family in self.families().values())
        return found | {"plug-in": hashlib.sha256(code.encode()).hexdigest()[:8]}

    def rank(self) -> Rank:
        return [(key, _rank(value)) for key, value in self.traits().items()], self.m


def families_in(owner: Cell | Family) -> Iterator[tuple[str, Family]]:
    for field in fields(owner):
        if field.repr and isinstance(value := getattr(owner, field.name), Family):
            yield field.name, value
            yield from families_in(value)


def _rank(value: object) -> Rank:
    """Sorts values of different kinds, which one key may mix."""
    if value is None:
        return (-1,)
    if isinstance(value, int | float):
        return 0, value
    if isinstance(value, Power):
        return 1, _rank(value.shift), value.power, value.scale
    if isinstance(value, Dependent):
        return 1, (1,), str(value)
    if isinstance(value, Family):
        return 2, value.name, [_rank(parameter) for parameter in value.parameters.values()]
    return 3, str(value)


@dataclass(frozen=True, kw_only=True)
class FamilyCell(Cell):
    """It and its families hold plain numbers. `given` has them as typed, perhaps as formulas."""

    needs_no_draws: ClassVar[tuple[str, ...]] = ("given", "on_grid")

    d: int
    given: tuple[tuple[str, Family | Dependent], ...] = ()
    on_grid: bool = True  # otherwise it was added to sharpen an answer

    def at_size(self, m: int) -> Self:
        """A further cell of the same curve."""
        typed: dict[str, Any] = {key: value for key, value in self.given if key in vars(self)}
        return replace(self, m=m, on_grid=False, given=(), **typed)

    def _keep_as_given(self) -> None:
        if not self.given:
            numbers = {k: v for k, v in vars(self).items() if isinstance(v, Dependent)}
            object.__setattr__(self, "given", (*self.families().items(), *numbers.items()))

    def _bound(self, value: Dependent) -> Dependent:
        """With whatever it may use besides d and m."""
        return value

    def __post_init__(self) -> None:
        self._keep_as_given()
        if not self._formula_fault:
            for key, value in list(vars(self).items()):
                if isinstance(value, Family | Dependent):
                    object.__setattr__(self, key, value.at(self.d, self.m))

    def as_given(self) -> dict[str, object]:
        settings = super().as_given() | dict(self.given)
        for _, family in self.given:
            settings |= {key: getattr(family, key) for key in getattr(family, "config_keys", ())}
        return settings

    @cached_property
    def dependents(self) -> dict[str, Dependent]:
        """All that depends on d or m, by the name of its column."""
        found: dict[str, object] = dict(self.given)
        for key, family in self.given:
            for name, value in family.settings().items() if isinstance(family, Family) else ():
                found[name if name in getattr(family, "config_keys", ()) else f"{key}_{name}"] = (
                    value
                )
        return {name: value for name, value in found.items() if isinstance(value, Dependent)}

    @property
    def following_m(self) -> list[str]:
        return [name for name, value in self.dependents.items() if value.follows_m]

    @cached_property
    def _formula_fault(self) -> str | None:
        for name, value in self.dependents.items():
            if fault := self._bound(value).fault(self.d, self.m):
                return f"{name} = {value} {fault}"
        return None

    def parameter_columns(self, m: int | None) -> dict[str, object]:
        columns: dict[str, object] = {
            f"{role}_{name}": value if isinstance(value, int | float | None) else str(value)
            for role, family in self.families().items()
            for name, value in family.parameter_columns(self.d).items()
        }
        for name, value in self.dependents.items():
            columns |= value.columns(name, self.d)
        return columns | dict.fromkeys(self.following_m if m is None else ())

    def impossible(self) -> str | None:
        reasons = (family.impossible(self.d, self.m) for family in self.families().values())
        return self._formula_fault or next(filter(None, reasons), None)
