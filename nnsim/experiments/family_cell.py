"""A cell whose config keys choose families, with parameters that may follow m."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from nnsim.experiments.cell import Cell
from nnsim.parameters import Power
from nnsim.registry import Family


@dataclass(frozen=True, kw_only=True)
class FamilyCell(Cell):
    """Its families hold plain numbers. `given` has them as typed, where they may follow m."""

    needs_no_draws: ClassVar[tuple[str, ...]] = ("given",)

    d: int
    given: tuple[tuple[str, Family], ...] = ()

    def __post_init__(self) -> None:
        if not self.given:
            object.__setattr__(self, "given", tuple(self.families().items()))
        if not self._power_fault:
            for key in vars(self).keys() & dict(self.given):
                object.__setattr__(self, key, getattr(self, key).at(self.d, self.m))

    def as_given(self) -> dict[str, object]:
        settings = super().as_given() | dict(self.given)
        for _, family in self.given:
            settings |= {key: getattr(family, key) for key in family.config_keys}
        return settings

    @cached_property
    def powers(self) -> dict[str, Power]:
        """All that follows m, by the name of its column."""
        return {
            name if name in family.config_keys else f"{key}_{name}": value
            for key, family in self.given
            for name, value in family.settings().items()
            if isinstance(value, Power)
        }

    @cached_property
    def _power_fault(self) -> str | None:
        for name, power in self.powers.items():
            if fault := power.fault(self.d, self.m):
                return f"{name} = {power} {fault}"
        return None

    def parameter_columns(self, m: int | None) -> dict[str, object]:
        columns: dict[str, object] = {
            f"{role}_{name}": value if isinstance(value, int | float | None) else str(value)
            for role, family in self.families().items()
            for name, value in family.parameter_columns(self.d).items()
        }
        for name, power in self.powers.items():
            columns |= power.columns(name, self.d) | ({name: None} if m is None else {})
        return columns

    def impossible(self) -> str | None:
        reasons = (family.impossible(self.d, self.m) for family in self.families().values())
        return self._power_fault or next(filter(None, reasons), None)
