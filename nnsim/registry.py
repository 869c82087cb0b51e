"""Families, and the table that maps (role, name) to their definitions.

The table is used in the parent process only: cells hold the family objects themselves.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from nnsim.parameters import REQUIRED, Number, Parameter, spell


@dataclass(frozen=True, kw_only=True)
class Family:
    """A named choice in a config, with its parameters filled in."""

    registered_as: ClassVar[str]
    declared: ClassVar[Mapping[str, Parameter]] = {}
    takes: ClassVar[tuple[str, ...]] = ()  # the grid keys that fill fields of the same name

    @property
    def name(self) -> str:
        return self.registered_as

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.declared}

    def parameters_at(self, d: int, m: int | None) -> dict[str, Any]:
        """The parameters as table columns, with those that follow d or m worked out."""
        return self.parameters

    @property
    def source(self) -> str:
        """A digest of the code behind this family, where that code is not nnsim's."""
        return ""

    def impossible(self, d: int, m: int) -> str | None:
        """Why no cell can have this family at d and m, if so."""
        return None

    def probe(self, d: int) -> None:
        """Try the family out before a run, and raise if it is not what it claims to be."""

    def __str__(self) -> str:
        given = [f"{k}={spell(v)}" for k, v in self.parameters.items() if v is not None]
        return f"{self.name}({', '.join(given)})" if given else self.name


@dataclass(frozen=True)
class Definition:
    name: str
    summary: str
    parameters: Mapping[str, Parameter]
    build: Callable[..., Family]
    built_in: bool = True


DEFINITIONS: dict[str, dict[str, Definition]] = defaultdict(dict)

F = TypeVar("F", bound=type[Family])


def register(role: str, name: str) -> Callable[[F], F]:
    """Make a family class available to configs. Its docstring's first line describes it."""

    def add(family: F) -> F:
        fields = dataclasses.fields(family)
        family.registered_as = name
        family.declared = {f.name: f.metadata["parameter"] for f in fields if f.metadata}
        summary = (family.__doc__ or "").partition("\n")[0]
        DEFINITIONS[role][name] = Definition(name, summary, family.declared, family)
        return family

    return add


def parameter(kind: Number, default: Any = REQUIRED) -> Any:
    """A field of a family that a config may set."""
    return dataclasses.field(
        default=dataclasses.MISSING if default is REQUIRED else default,
        metadata={"parameter": Parameter(kind, default)},
    )
