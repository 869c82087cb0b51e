"""What the experiments on a known eta have in common."""

from dataclasses import dataclass

from nnsim.distributions.eta import Eta
from nnsim.experiments.cell import Cell
from nnsim.parameters import Choice, Number, Parameter
from nnsim.schema import Column, Kind, Role, Trait

DIMENSION = Number(1, 10_000, whole=True)
ETA_GRID = {
    "m": Parameter(Number(1, 10**18, whole=True)),
    "c": Parameter(Number(0, 10**9), 1),
    "eta": Parameter(Choice("eta")),
}
ETA = Column("eta", Role.IDENTITY, Kind.TEXT)
D, C = Column("d", Role.IDENTITY, Kind.WHOLE), Column("c", Role.IDENTITY)
ETA_TRAIT = Trait("eta", is_family=True)
C_TRAIT = Trait("c", symbol="c", axis_label="Lipschitz constant $c$")
D_TRAIT = Trait("d", symbol="d", axis_label="dimension $d$")


@dataclass(frozen=True, kw_only=True)
class EtaCell(Cell):
    eta: Eta
    d: int

    @property
    def c(self) -> float | None:
        return self.eta.c if "c" in self.eta.config_keys else self.eta.lipschitz

    def traits(self) -> dict[str, object]:
        return {"eta": self.eta, "c": self.c if "c" in self.eta.config_keys else None, "d": self.d}

    def parameter_columns(self, m: int | None) -> dict[str, object]:
        return {
            f"{role}_{name}": value if isinstance(value, int | float | None) else str(value)
            for role, family in self.families().items()
            for name, value in family.parameter_columns(self.d, m).items()
        }

    def impossible(self) -> str | None:
        reasons = (family.impossible(self.d, self.m) for family in self.families().values())
        return next(filter(None, reasons), None)
