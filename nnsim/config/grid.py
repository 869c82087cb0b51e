"""From the values of the grid keys to cells."""

import itertools
import logging
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from nnsim.config.nodes import Node, Problems
from nnsim.config.values import MOST_CELLS, check_count
from nnsim.experiments.protocol import Cell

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
        point for axes in grids for point in itertools.product(*(_bound(axes, key) for key in own))
    )
    check_count(len(points), root, "")

    kept, left_out, problems = [], Counter[str](), Problems()
    for point in points:
        cell = kind(**dict(zip(own, point, strict=True)), **settings)
        if reason := cell.impossible():
            left_out[reason] += 1
        elif refusal := cell.refusal():
            problems.add(root.value.get(refusal[0], root).error(*refusal))
        else:
            kept.append(cell)
    problems.check()
    reasons = "; ".join(left_out)
    if not kept:
        raise root.error("", f"no cell of the grid can exist: {reasons}")
    if left_out:
        total = left_out.total()
        log.warning(
            "left out %d %s that cannot exist: %s", total, "cell" + "s" * (total > 1), reasons
        )
    return tuple(sorted(kept, key=kind.rank))


def _taken(value: object, axes: Axes) -> list[str]:
    """The grid keys that a family uses; the others do not multiply its cells."""
    return [key for key in getattr(value, "takes", ()) if key in axes]


def _count(axes: Axes, key: str) -> int:
    return sum(math.prod(len(axes[other]) for other in _taken(value, axes)) for value in axes[key])


def _bound(axes: Axes, key: str) -> Iterator[Any]:
    for value in axes[key]:
        taken = _taken(value, axes)
        for values in itertools.product(*(axes[other] for other in taken)):
            yield replace(value, **dict(zip(taken, values, strict=True))) if taken else value
