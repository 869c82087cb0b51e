"""Families, and the table that maps (role, name) to their definitions.

The table is used in the parent process only: cells hold the family objects themselves.
"""

import dataclasses
from abc import ABC
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from nnsim.parameters import REQUIRED, Dependent, Number, Parameter, spell, with_parameters

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


@dataclass(frozen=True, kw_only=True)
class Family(ABC):
    """A named choice in a config, with its parameters filled in."""

    registered_as: ClassVar[str]
    declared_parameters: ClassVar[Mapping[str, Parameter]] = {}
    config_keys: ClassVar[tuple[str, ...]] = ()  # the grid keys that fill fields of the same name

    @property
    def name(self) -> str:
        return self.registered_as

    @property
    def shown_name(self) -> str:
        """In tables and figures."""
        return self.name

    @property
    def parameters(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.declared_parameters}

    def with_defaults_for(self, names: Collection[str]) -> Self:
        """Told which of its parameters the config left out."""
        return self

    @property
    def optional_keys(self) -> tuple[str, ...]:
        """The grid keys that it uses only if the config writes them."""
        return ()

    def following(self, written: Collection[str]) -> Self:
        """With those of its `optional_keys` that are written as its `config_keys`."""
        return self

    def settings(self) -> dict[str, object]:
        """Its parameters, and the values of the grid keys that it uses."""
        return self.parameters | {key: getattr(self, key) for key in self.config_keys}

    def with_settings(self, changes: Mapping[str, object]) -> Self:
        return dataclasses.replace(self, **changes)

    def at(self, d: int, m: int) -> Self:
        """The family as one cell uses it: with all that depends on d or m worked out."""
        changes = {
            name: fixed
            for name, value in self.settings().items()
            if isinstance(value, Dependent | Family) and (fixed := value.at(d, m)) is not value
        }
        return self.with_settings(changes) if changes else self

    def with_keys(self, numbers: Mapping[str, float]) -> Self:
        """With the values of the other grid keys that its formulas may use."""
        changes = {
            k: v.with_keys(numbers) for k, v in self.settings().items() if isinstance(v, Dependent)
        }
        return self.with_settings(changes) if changes else self

    def parameter_columns(self, d: int) -> dict[str, object]:
        """The parameters as a table shows them, with any default that depends on d filled in."""
        return self.parameters

    def key_column(self, key: str) -> object:
        """A grid key's value as a table shows it; empty if the family does not use the key."""
        value = getattr(self, key) if key in self.config_keys else None
        return value.name if isinstance(value, Family) else value

    def identity(self) -> list[object]:
        """All that decides its numbers, as plain data from which storage keys are made."""
        return [type(self).__name__, self.name, field_values(self)]

    @property
    def code_digest(self) -> str:
        """A digest of the code behind this family, where that code is not nnsim's."""
        return ""

    def impossible(self, d: int, m: int) -> str | None:
        """Why no cell can have this family at d and m, if so."""
        return None

    def probe(self, d: int) -> None:
        """Try the family out before a run, and raise if it is not what it claims to be."""
        return

    def __str__(self) -> str:
        given = [f"{k}={spell(v)}" for k, v in self.parameters.items() if v is not None]
        return with_parameters(self.shown_name, given)


@dataclass(frozen=True, kw_only=True)
class OpenFamily(Family):
    """One whose parameters are named by its user, and so cannot be fields."""

    arguments: tuple[tuple[str, Any], ...] = ()

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(self.arguments)

    def with_settings(self, changes: Mapping[str, object]) -> Self:
        arguments = tuple((name, changes.get(name, value)) for name, value in self.arguments)
        others = {key: value for key, value in changes.items() if key not in self.parameters}
        return super().with_settings({"arguments": arguments, **others})


def field_values(instance: "DataclassInstance", without: Collection[str] = ()) -> dict[str, object]:
    """A dataclass's fields, with the families among them replaced by their identities."""
    names = [f.name for f in dataclasses.fields(instance) if f.compare and f.name not in without]
    values = {name: getattr(instance, name) for name in names}
    return {name: _as_data(value) for name, value in values.items()}


def _as_data(value: object) -> object:
    if type(value) is tuple:
        return tuple(map(_as_data, value))
    return value.identity() if isinstance(value, Family) else value


@dataclass(frozen=True)
class Definition:
    name: str
    summary: str
    parameters: Mapping[str, Parameter]
    build: Callable[..., Family]
    config_keys: tuple[str, ...] = ()
    built_in: bool = True
    function: object = None  # a plug-in's


DEFINITIONS: dict[str, dict[str, Definition]] = defaultdict(dict)

F = TypeVar("F", bound=type[Family])


def register(role: str, name: str) -> Callable[[F], F]:
    """Make a family class available to configs. Its docstring's first line describes it."""

    def add(family: F) -> F:
        fields = dataclasses.fields(family)
        family.registered_as = name
        family.declared_parameters = {f.name: f.metadata["parameter"] for f in fields if f.metadata}
        summary = (family.__doc__ or "").partition("\n")[0]
        DEFINITIONS[role][name] = Definition(
            name, summary, family.declared_parameters, family, family.config_keys
        )
        return family

    return add


def parameter(kind: Number, default: object = REQUIRED) -> Any:
    """A field of a family that a config may set. It may be a formula, and if positive a power."""
    kind = dataclasses.replace(kind, follows_m=kind.low >= 0)
    return dataclasses.field(
        default=dataclasses.MISSING if default is REQUIRED else default,
        metadata={"parameter": Parameter(kind, default)},
    )
