"""From the values of the grid keys to cells."""

import itertools
import logging
import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from operator import itemgetter
from typing import Any

from nnsim.config.nodes import Errors, Node
from nnsim.config.values import MOST_CELLS, check_count
from nnsim.experiment.cell import Cell
from nnsim.model.distributions.functions import Function
from nnsim.registry import Family
from nnsim.wording import count, first_few

log = logging.getLogger("nnsim")

Axes = Mapping[str, Sequence[Any]]


def cells(
    kind: type[Cell], grids: Sequence[Axes], settings: Mapping[str, Any], root: Node
) -> tuple[Cell, ...]:
    """The union of the grids, in an order that does not depend on how they were written."""
    own = [field.name for field in fields(kind) if field.name in grids[0]]
    counts = [math.prod(_count(axes, key) for key in own) for axes in grids]
    # Grids may overlap, so their sum is refused unseen only when it is far past the limit.
    check_count(sum(counts) if sum(counts) > 3 * MOST_CELLS else max(counts), root, "")
    points = dict.fromkeys(
        point
        for axes in grids
        for point in itertools.product(*(_filled_in(axes, key) for key in own))
        if _agree(point)
    )
    check_count(len(points), root, "")

    kept, left_out, errors = [], Counter[str](), Errors()
    for point in points:
        cell = kind(**dict(zip(own, point, strict=True)), **settings)
        if reason := cell.impossible():
            left_out[reason] += 1
        elif refusal := cell.refusal():
            errors.add(root.value.get(refusal[0], root).error(*refusal))
        else:
            kept.append(cell)
    errors.raise_if_any()
    kept = list(dict.fromkeys(kept))  # a cell may drop a key that it has no use for
    label, uses = max(
        Counter(cell.label for cell in kept).items(), key=itemgetter(1), default=("", 0)
    )
    if uses > 1:
        key = "f" if "f" in own else "eta"
        raise root.value.get(key, root).error(
            key, f"two different cells are called {label}; give each a name"
        )
    reasons = "; ".join(first_few(list(left_out), 5))
    if not kept:
        raise root.error("", f"no cell of the grid can exist: {reasons}")
    if left_out:
        log.warning("left out %s that cannot exist: %s", count(left_out.total(), "cell"), reasons)
    return tuple(sorted(kept, key=kind.rank))


def _agree(point: Sequence[object]) -> bool:
    """Whether the families that use the same grid key, as two etas may, have the same value."""
    used = {(key, getattr(one, key)) for one in point for key in getattr(one, "config_keys", ())}
    return len(used) == len(dict(used))


def keys_in_use(kind: type[Cell], axes: Axes) -> set[str]:
    """The cell's own grid keys, and those that its families use."""
    own = {field.name for field in fields(kind) if field.name in axes}
    if axes.get("splits") == [1]:
        own.discard("combine")
    if "f" in axes and not any(isinstance(f, Function) for f in axes["f"]):  # joint samplers
        own -= {"noise", "marginal"}
    return own.union(*(_keys_used(value, axes) for key in own for value in axes[key]))


def why_unused(key: str, grids: Sequence[Axes]) -> str:
    """`grids` are those that the key's value reaches."""
    if key == "combine":
        return "no cell has splits above 1"
    owner = "rule" if key in ("k", "metric") else "f" if grids and "f" in grids[0] else "eta"
    names = list(dict.fromkeys(family.name for axes in grids for family in axes.get(owner, ())))
    if not names:
        return "every entry of grids sets its own"
    return f"{' and '.join(names)} {'does' if len(names) == 1 else 'do'} not use it"


def following(axes: Axes, written: Collection[str]) -> Axes:
    """With each family told which grid keys the config writes."""
    return {
        key: [v.following(written) if isinstance(v, Family) else v for v in values]
        for key, values in axes.items()
    }


def _keys_used(value: object, axes: Axes) -> list[str]:
    """The grid keys that a family uses; the others do not multiply its cells."""
    return [key for key in getattr(value, "config_keys", ()) if key in axes]


def _count(axes: Axes, key: str) -> int:
    return sum(
        math.prod(len(axes[other]) for other in _keys_used(value, axes)) for value in axes[key]
    )


def _filled_in(axes: Axes, key: str) -> Iterator[Any]:
    for value in axes[key]:
        used = _keys_used(value, axes)
        for values in itertools.product(*(axes[other] for other in used)):
            yield replace(value, **dict(zip(used, values, strict=True))) if used else value
