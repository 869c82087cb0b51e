"""Commas that may belong inside a number, as in 1,000 or 0,5, where YAML sees two."""

import itertools
import re

from nnsim.config.nodes import Node


def check_scalar(node: Node, key: str) -> None:
    if isinstance(node.value, str) and re.fullmatch(r"[-+\d.eE ]+(,[-+\d.eE ]*)+", node.value):
        raise node.error(
            key,
            f"{node.text} has a comma; write one number without it (1000, 0.5), "
            "or a list in brackets ([1, 2])",
        )


def check_list(items: list[Node], key: str, whole: bool, large: bool) -> None:
    """`whole` keys have no decimal comma, and only `large` ones commonly reach the thousands."""
    mixed = not all(item.glued for item in items[1:])
    for left, right in itertools.pairwise(items):
        if not (right.glued and re.fullmatch(r"[-+]?\d+,\d+(e[-+]?\d+)?", _pair(left, right))):
            continue
        thousands = len(left.text) <= 3 and len(right.text) == 3
        # [10,100] and [1,2,4] are lists to any reader; [1,500] and [0,5] are not.
        alone = len(items) == 2 and (not whole or (large and not left.text.endswith("0")))
        if re.match(r"0\d", right.text) or ((mixed or alone) and (thousands or not whole)):
            one = "leave it out" if whole else f"write {left.text}.{right.text}"
            raise right.error(
                key,
                f"the comma in {_pair(left, right)} is ambiguous; {one} for one number, "
                "or put a space after the comma for two",
            )


def _pair(left: Node, right: Node) -> str:
    return f"{left.text},{right.text}"
