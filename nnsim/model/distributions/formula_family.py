"""What the families that a config gives as a formula of the point have in common."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nnsim.arrays import Bools, Floats
from nnsim.errors import ConfigError
from nnsim.formulas.evaluation import at_points, exactly, part_at_points, part_over_boxes
from nnsim.formulas.pieces import Switch, has_cusps, switches
from nnsim.formulas.syntax import Formula, FormulaError
from nnsim.model.distributions import narrow
from nnsim.model.distributions.marginals import Marginal, Uniform
from nnsim.model.distributions.surfaces import (
    MOST_SURFACES,
    Surface,
    where_tied,
    where_whole,
    where_zero,
)
from nnsim.parameters import OF_THE_CELL
from nnsim.registry import Family, OpenFamily

if TYPE_CHECKING:
    from nnsim.model.distributions.distribution import Distribution

TRUTH_NAMES = ("eta", "f")


@dataclass(frozen=True, kw_only=True)
class FormulaFamily(OpenFamily):
    formula: Formula
    key: str = field(default="eta", compare=False)  # of the config, for messages
    declared_lipschitz: Formula | None = None
    title: str = field(default="", compare=False)
    where: str = field(default="", compare=False)  # in the config, for messages
    of_the_cell: tuple[tuple[str, int], ...] = ()  # d and m, as far as the formulas use them
    truth: "Distribution | None" = field(default=None, repr=False)  # which `eta` or `f` stands for

    @property
    def name(self) -> str:
        return self.title or self.formula.text

    def identity(self) -> list[object]:
        return super().identity()[2:]  # a title changes no number

    @property
    def _names(self) -> frozenset[str]:
        declared = self.declared_lipschitz
        return self.formula.names | (declared.names if declared else frozenset())

    def at(self, d: int, m: int) -> Self:
        used = tuple(
            pair for pair in zip(OF_THE_CELL, (d, m), strict=True) if pair[0] in self._names
        )
        return replace(super().at(d, m), of_the_cell=used)

    @property
    def _values(self) -> dict[str, Any]:
        numbers = {name: v for name, v in self.settings().items() if not isinstance(v, Family)}
        if truth := self.truth:
            numbers[self._truth_name] = lambda x: truth.conditional_mean(x)[..., None]
        return numbers | dict(self.of_the_cell)

    @property
    def _truth_name(self) -> str:
        return min(self.formula.names & {*TRUTH_NAMES} - self.parameters.keys(), default="")

    def beside(self, truth: "Distribution") -> Self:
        """A formula for training labels, told the top level's eta or f if it uses that."""
        return replace(self, truth=truth) if self._truth_name else self

    @property
    def coordinates_read(self) -> int | None:
        by_truth = self.truth.coordinates_read if self.truth else 1
        if by_truth is None or "x" in self.formula.names:
            return None
        return max([by_truth, *self.formula.coordinates])

    def impossible(self, d: int, m: int) -> str | None:
        if d < (last := max(self.formula.coordinates, default=1)):
            return f"x{last} in {self.formula} ({self.where}) needs d of at least {last}"
        return None

    @property
    def lipschitz(self) -> float | None:
        declared = self.declared_lipschitz
        return float(exactly(declared, self._values)) if declared else None

    def values(self, x: Floats) -> Floats:
        try:
            return at_points(self.formula, x, self._values)
        except FormulaError as error:
            raise ConfigError(f"{self.where}: {self.key}: {self}: {error}") from None

    def bounds(self, low: Floats, high: Floats, jumps: bool = True) -> tuple[Floats, Floats]:
        """Over the boxes with these lowest and highest corners."""
        found = part_over_boxes(self.formula.tree, low, high, self._values, jumps)
        return found.low[..., 0], found.high[..., 0]

    def narrow_feature_under(self, marginal: Marginal, d: int) -> narrow.Feature:
        return narrow.Feature() if self.truth else _narrow_feature(self, marginal, d)

    def surfaces(self, d: int) -> tuple[Surface, ...] | None:
        inherited = self.truth.geometry.surfaces(d) if self.truth else ()
        try:
            own = switches(self.formula.tree, self._truth_name)
            found = [surface for one in own for surface in self._surfaces(one, d)]
        except FormulaError:  # `probe` reports it
            return None
        if self.truth:  # interval arithmetic cannot see into it
            found = [one._replace(may_cross=None) for one in found]
        if inherited is None or len(found) + len(inherited) > MOST_SURFACES:
            return None
        return (*inherited, *found)

    def _surfaces(self, switch: Switch, d: int) -> Iterator[Surface]:
        """One for each coordinate, if the operands are ranges."""
        values = self._values

        def operands(x: Floats) -> Floats:
            """As (..., coordinate, operand). A single min or max goes over its coordinates."""
            parts = [part_at_points(part, x, values) for part in switch.operands]
            if len(parts) > 1:
                return np.stack(np.broadcast_arrays(*parts), axis=-1)
            return parts[0][..., None, :] if switch.where == "tied" else parts[0][..., None]

        def column(number: int, operand: int | slice, x: Floats) -> Floats:
            return operands(x)[..., number, operand]

        def may_cross(number: int, low: Floats, high: Floats) -> Bools:
            (operand,) = switch.operands
            bounds = part_over_boxes(operand, low, high, values)[..., number]
            if switch.where == "whole":
                return np.asarray(np.floor(bounds.low) < np.floor(bounds.high))
            return (bounds.low <= 0) & (bounds.high > 0)

        _, coordinates, count = operands(np.zeros((1, d))).shape
        for number in range(coordinates):
            test = partial(may_cross, number)
            if switch.where == "tied" and count > 1:
                yield where_tied(partial(column, number, slice(None)))
            elif switch.where == "whole":
                yield where_whole(partial(column, number, 0))._replace(may_cross=test)
            elif switch.where == "zero" or (switch.where == "alone" and coordinates == 1):
                yield where_zero(partial(column, number, 0))._replace(may_cross=test)


@lru_cache(maxsize=1024)
def _narrow_feature(family: FormulaFamily, marginal: Marginal, d: int) -> narrow.Feature:
    law = marginal.coordinate_law or (Uniform() if marginal.on_cube(d) else None)
    if law is None:
        return narrow.Feature()
    read = family.coordinates_read or d
    named = [number - 1 for number in family.formula.coordinates] or [0]
    return narrow.narrowest_feature(
        lambda x: np.nan_to_num(family.values(x)[:, None]).clip(-1e100, 1e100),
        partial(family.bounds, jumps=False),
        law.ppf,
        read,
        named if family.coordinates_read else range(d),
        family.surfaces(read) or (),
        has_cusps(family.formula.tree),
    )
