"""Commas that may have been meant as part of a number."""

import re

from nnsim.config.nodes import Node

_THOUSANDS = r"[-+]?\d{1,3}(,\d{3})+"
_DECIMAL = r"[-+]?\d+,\d+(e[-+]?\d+)?"


def check_scalar(node: Node, key: str) -> None:
    if isinstance(node.value, str) and re.fullmatch(r"[-+\d.eE ]+(,[-+\d.eE ]*)+", node.value):
        raise node.error(
            key,
            f"{node.text} has a comma; write one number without it (1000, 0.5), "
            "or a list in brackets ([1, 2])",
        )


def check_list(items: list[Node], key: str, whole: bool) -> None:
    """Refuse [1,000], and spacing that sets numbers apart, as in [0,5, 1,5]."""
    words = "".join(("," if item.glued else " ") + item.text for item in items).split()
    number = _THOUSANDS if whole else f"{_THOUSANDS}|{_DECIMAL}"
    for word in words if len(items) > 1 else ():
        zero_first = re.search(r"(^|,)[-+]?\d+,0\d+(e[-+]?\d+)?(,|$)", word)
        if zero_first or (len(words) > 1 and re.fullmatch(number, word)):
            one = "leave it out" if whole else f"write {word.replace(',', '.')}"
            raise items[0].error(
                key,
                f"the comma in {word} is ambiguous; {one} for one number, "
                "or put a space after the comma for two",
            )
