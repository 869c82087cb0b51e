"""Reading `sources`: a mapping from each source's name to its size and its own keys."""

import re
from collections.abc import Callable
from typing import Any

from nnsim.config.distributions import combinations
from nnsim.config.nodes import Errors, Node
from nnsim.model.sources import SHARED_KEYS, Keys, Rest, Sources
from nnsim.parameters import OF_THE_CELL, Choice, Number, Parameter
from nnsim.registry import Family
from nnsim.wording import shorten

# From a node to all the values of a key, whose formulas may use these variables.
Axis = Callable[[Node, Parameter, str, tuple[str, ...]], list[Any]]

_MOST_SOURCES = 100
_EXAMPLE = "{target: {size: 50}, related: {label_noise: 0.2}}"
_COMMON = {
    "size": Parameter(Number(0, 10**18, whole=True, follows_m=True)),
    "marginal": Parameter(Choice("marginal")),
}
_OF_CLASSES = {
    "eta": Parameter(Choice("eta"), variables=(*OF_THE_CELL, "eta")),
    "label_noise": Parameter(Choice("label_noise", number=Number(0, 1))),
}
_OF_REGRESSION = {
    "f": Parameter(Choice("function"), variables=(*OF_THE_CELL, "f")),
    "noise": Parameter(
        Choice("function", number=Number(0, 1e50, follows_m=True)), variables=(*OF_THE_CELL, "f")
    ),
}


def read(node: Node, key: str, has_classes: bool, axis: Axis) -> list[Sources]:
    if not (isinstance(node.value, dict) and 0 < len(node.value) <= _MOST_SOURCES):
        raise node.wrong(key, f"a mapping of up to {_MOST_SOURCES} names, such as {_EXAMPLE}")
    declared, errors, axes = (
        _COMMON | (_OF_CLASSES if has_classes else _OF_REGRESSION),
        Errors(),
        {},
    )
    for name, item in node.value.items():
        with errors.collecting():
            axes[name] = _source(item, name, f"{key}.{shorten(name)}", declared, axis)
    errors.raise_if_any()
    unsized = [name for name, options in axes.items() if "size" not in dict(options[0])]
    if len(unsized) > 1:
        fault = f"only one source may leave out its size, but {' and '.join(unsized[:2])} both do"
        raise node.value[unsized[1]].error(key, fault)
    return [_with_every_size(by_name) for by_name in combinations(node, key, axes)]


def _source(
    node: Node, name: str, key: str, declared: dict[str, Parameter], axis: Axis
) -> list[Keys]:
    if not re.fullmatch(r"\w+", name) or name in declared:
        raise node.error(key, f"a source needs a name of letters and digits, as in {_EXAMPLE}")
    given = {} if node.value is None else node.value
    if not isinstance(given, dict):
        raise node.wrong(key, "a mapping such as {size: 50}")
    errors, axes = Errors(), {}
    errors.unknown_keys(given, declared, key)
    for own, parameter in declared.items():
        with errors.collecting():
            if own in given:
                axes[own] = axis(given[own], parameter, f"{key}.{own}", parameter.variables)
    errors.raise_if_any()
    return combinations(node, key, axes)


def _with_every_size(by_name: tuple[tuple[str, Keys], ...]) -> Sources:
    values = [(key, value) for _, keys in by_name for key, value in keys]
    rest = Rest(tuple(value for key, value in values if key == "size"))
    filled = ((name, tuple(({"size": rest} | dict(keys)).items())) for name, keys in by_name)
    used = {key for _, value in values if isinstance(value, Family) for key in value.config_keys}
    return Sources(by_name=tuple(filled), config_keys=tuple(k for k in SHARED_KEYS if k in used))
