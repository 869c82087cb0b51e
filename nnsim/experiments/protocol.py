"""What config, execution and output may know of an experiment."""

import hashlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

from nnsim.arrays import Floats
from nnsim.distributions.eta import Eta
from nnsim.learners.rule import Cost
from nnsim.parameters import Choice, Number, Parameter, Power, spell
from nnsim.registry import Family
from nnsim.stats.intervals import Estimate
from nnsim.stats.streams import Streams

if TYPE_CHECKING:
    from pandas import DataFrame

D = Number(1, 10_000, whole=True)
COMMON_GRID = {
    "m": Parameter(Number(1, 10**18, whole=True)),
    "c": Parameter(Number(0, 10**9), 1),
    "eta": Parameter(Choice("eta")),
}
CHECK_COLUMNS = "check value limit allowance passed message"
BOUND_STATUSES = ("holds", "vacuous", "violated", "not_applicable")
_FIRST_LOOK = 32


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One point of the grid. Its fields are config keys."""

    seed: int
    eta: Eta
    d: int
    m: int

    @property
    def c(self) -> float | None:
        return self.eta.c if "c" in self.eta.takes else self.eta.lipschitz

    def traits(self) -> dict[str, Any]:
        """What names the cell's curve, in the order that rows are sorted by."""
        return {"eta": self.eta, "c": self.c if "c" in self.eta.takes else None, "d": self.d}

    def families(self) -> dict[str, Family]:
        return {"eta": self.eta}

    def work(self) -> tuple[object, ...]:
        """Everything, besides the seed and plug-ins' code, that a replicate's row depends on."""
        raise NotImplementedError

    def columns(self, m: int | None) -> dict[str, Any]:
        """The columns that identify the cell, or its curve if m is None."""
        raise NotImplementedError

    def impossible(self) -> str | None:
        """Why no such cell exists, if so: it is then left out."""
        reasons = (family.impossible(self.d, self.m) for family in self.families().values())
        return next(filter(None, reasons), None)

    def lacks(self, name: str) -> bool:
        """Whether the cell is known to have nothing in the table or column of this name."""
        return False

    def refusal(self) -> tuple[str, str] | None:
        """The key at fault and why, if the cell exists but cannot be measured as asked."""
        return None

    @cached_property
    def curve(self) -> str:
        return " ".join(f"{k}={spell(v)}" for k, v in self.traits().items() if v is not None)

    @property
    def label(self) -> str:
        return f"{self.curve} m={self.m}"

    @property
    def description(self) -> str:
        """The label, with whatever else explains the cell's cost."""
        return self.label

    @cached_property
    def key(self) -> str:
        """Equal for cells that have the same rows."""
        sources = [family.source for family in self.families().values()]
        text = repr([self.seed, *map(str, self.work()), *sources])
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    def rank(self) -> tuple[Any, ...]:
        return [(key, _rank(value)) for key, value in self.traits().items()], self.m

    def parameter_columns(self, m: int | None) -> dict[str, Any]:
        return {
            f"{role}_{name}": value if isinstance(value, int | float | None) else str(value)
            for role, family in self.families().items()
            for name, value in family.parameters_at(self.d, m).items()
        }


def _rank(value: object) -> tuple[Any, ...]:
    if value is None:
        return (-1,)
    if isinstance(value, int | float):
        return 0, value
    if isinstance(value, Power):
        return 1, value.power, value.scale
    if isinstance(value, Family):
        return 2, value.name, [_rank(parameter) for parameter in value.parameters.values()]
    return 3, str(value)


class Precision(NamedTuple):
    column: str
    absolute: float = 0.0
    relative: float = 0.0

    def met_by(self, estimate: Estimate) -> bool:
        return estimate.spread <= max(self.absolute, self.relative * abs(estimate.value))


class Effort(NamedTuple):
    replicates: int  # with a precision, the most to run
    precision: Precision | None = None


C = TypeVar("C", bound=Cell)


class Experiment(Generic[C]):
    """Pure functions from cells to rows and from rows to tables. Instances hold no state."""

    name: ClassVar[str]
    cell: ClassVar[type[Cell]]
    grid: ClassVar[Mapping[str, Parameter]]  # keys that may be lists
    settings: ClassVar[Mapping[str, Parameter]] = {}  # keys that are the same for all cells
    replicates: ClassVar[int]
    estimated: ClassVar[tuple[str, ...]]  # the columns that `precision` may name
    row_length: ClassVar[int]
    columns: ClassVar[Mapping[str, str]]  # by table, after those that identify a cell
    curve_tables: ClassVar[tuple[str, ...]]  # those whose rows span m
    choices: ClassVar[Mapping[str, Sequence[object]]]  # by column, where its values are few

    def column_names(self) -> dict[str, list[str]]:
        return {table: names.split() for table, names in self.columns.items()}

    def group(self, cell: C) -> Hashable:
        """Equal for cells that share draws."""
        raise NotImplementedError

    def cost(self, cells: Sequence[C]) -> Cost:
        """Of one replicate of cells from one group."""
        raise NotImplementedError

    def advice(self, cell: C) -> str:
        """What would make a costly cell cheaper."""
        raise NotImplementedError

    def simulate(self, cells: Sequence[C], streams: Streams) -> Floats:
        """One replicate of cells from one group: a row per cell, whatever its companions."""
        raise NotImplementedError

    def estimates(self, cell: C, rows: Floats) -> Mapping[str, Estimate]:
        raise NotImplementedError

    def tables(self, cells: Sequence[C], rows: Sequence[Floats]) -> dict[str, "DataFrame"]:
        raise NotImplementedError

    def cautions(self, cells: Sequence[C], effort: Effort) -> Iterable[str]:
        return ()

    def precise(self, cell: C, rows: Floats, precision: Precision) -> bool:
        estimates = self.estimates(cell, rows)
        return precision.met_by(estimates.get(precision.column, estimates["risk"]))

    def wanted(self, cell: C, rows: Floats, effort: Effort) -> int:
        """How many replicates the cell needs, as far as its first `rows` can tell."""
        if effort.precision is None:
            return effort.replicates
        count = _FIRST_LOOK
        while count <= len(rows) and not self.precise(cell, rows[:count], effort.precision):
            count *= 2
        return min(count, effort.replicates)

    def run_replicate(self, cells: Sequence[C], replicate: int) -> Floats:
        return self.simulate(cells, Streams(cells[0].seed, replicate))
