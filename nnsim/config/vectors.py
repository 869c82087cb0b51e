"""The warning for a vector that was typed as a flat list, and so is a grid."""

import logging
from collections.abc import Collection, Iterator

from nnsim.config.distributions import ONE_FOR_ALL_COORDINATES
from nnsim.config.nodes import Node

log = logging.getLogger("nnsim")


def warn_of_flat_lists(root: Node, dimensions: Collection[int]) -> None:
    for key, node in _by_coordinate(root, ""):
        items = node.value if isinstance(node.value, list) else []
        are_scalars = not any(isinstance(item.value, list | dict | None) for item in items)
        if len(items) > 1 and len(items) in dimensions and are_scalars:
            typed = ", ".join(item.text for item in items)
            log.warning(
                "%s: %s: [%s] is a grid of %d values, each for all the coordinates. "
                "For one vector, write [[%s]]",
                *(node.where, key, typed, len(items), typed),
            )


def _by_coordinate(node: Node, path: str) -> Iterator[tuple[str, Node]]:
    """The values that may differ from one coordinate to the next, with their keys."""
    if isinstance(node.value, list):
        for item in node.value:
            yield from _by_coordinate(item, path)
    if not isinstance(node.value, dict) or path == "expect":
        return
    is_component = "class" in node.value or path.endswith(".rest")
    for key, item in node.value.items():
        own = f"{path}.{key}" if path else key
        # A grid over a marginal's shape is too common to be taken for a slip.
        is_of_a_law = "distribution" in node.value and key in ("loc", "scale")
        is_of_a_component = is_component and key not in (*ONE_FOR_ALL_COORDINATES, "distribution")
        is_a_vector = own.removeprefix("grids.") in ("test_point", "transform.scale")
        if is_a_vector or is_of_a_law or is_of_a_component:
            yield own, item
        yield from _by_coordinate(item, own)
