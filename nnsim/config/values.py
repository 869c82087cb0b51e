"""From a node to the value of a key, or to all the values of a grid key."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal, localcontext
from typing import Any

from nnsim.config import commas, numerals
from nnsim.config.nodes import Errors, Node, shorten, suggest
from nnsim.parameters import REQUIRED, Anything, Choice, Flag, Number, Parameter, Power, Word
from nnsim.registry import DEFINITIONS, Family

MOST_CELLS = 100_000
_RANGE_KEYS = ("from", "to", "points")


def single(node: Node, kind: Number | Word | Flag, key: str) -> Any:
    if isinstance(kind, Flag):
        if not isinstance(node.value, bool):
            raise node.wrong(key, kind)
        return node.value
    if isinstance(kind, Word):
        word = node.text.strip().lower()
        if word in kind.options:
            return word
        if word:
            raise node.error(key, f"{shorten(word)} is unknown; {suggest(word, kind.options)}")
        raise node.wrong(key, kind)
    commas.check_scalar(node, key)
    if kind.whole and re.fullmatch(r"\d{1,3}(\.\d{3})+", node.text):
        whole = node.text.replace(".", "")
        raise node.error(key, f"the point in {node.text} is ambiguous; for thousands write {whole}")
    value = numerals.parse(node.value) if isinstance(node.value, str) else node.value
    if isinstance(value, bool) or not isinstance(value, int | float) or value not in kind:
        raise node.wrong(key, kind)
    return value if kind.whole else float(value)


def mapping(node: Node, key: str, example: str) -> dict[str, Node]:
    if not isinstance(node.value, dict):
        raise node.wrong(key, f"a mapping such as {example}")
    return node.value


def axis(node: Node, parameter: Parameter, key: str) -> list[Any]:
    """The distinct values that a grid key stands for."""
    kind, items = parameter.kind, node.value if isinstance(node.value, list) else [node]
    if not items:
        raise node.wrong(key, "one name or more" if isinstance(kind, Choice) else kind)
    if isinstance(kind, Number):
        commas.check_list(items, key, kind.whole, large=key == "m")
    elif isinstance(kind, Anything):
        commas.check_list(items, key, type(parameter.default) is int, large=False)
    errors = Errors()
    values: list[Any] = []
    for item in items:
        with errors.collecting():
            values += _item(item, parameter, key)
        check_count(len(values), node, key)
    errors.raise_if_any()
    return list(dict.fromkeys(values))


def check_count(count: int, node: Node, key: str) -> None:
    if count > MOST_CELLS:
        raise node.error(key, f"the grid has {count:,} cells or more; the limit is {MOST_CELLS:,}")


def _item(node: Node, parameter: Parameter, key: str) -> Sequence[object]:
    kind = parameter.kind
    if isinstance(kind, Choice):
        return _families(node, kind.role, key)
    if isinstance(kind, Anything):
        return _plugin_values(node, parameter.default, key)
    if isinstance(kind, Number) and isinstance(node.value, dict):
        if kind.powers and not node.value.keys() & _RANGE_KEYS:
            fields = {"power": Parameter(kind.powers), "scale": Parameter(Number(1e-12, 1e9), 1.0)}
            return [Power(**given) for given in _combinations(node, node.value, fields, key)]
        return _range(node, kind, key)
    if node.value is None and parameter.default is None:
        return [None]
    return [single(node, kind, key)]


def _families(node: Node, role: str, key: str) -> list[Family]:
    given = dict(node.value) if isinstance(node.value, dict) else {"family": node}
    known = DEFINITIONS[role]
    name = given.pop("family", node)
    if not name.text or name.value is None:
        raise name.wrong(key, f"a name, or {{family: name, ...}}, from {', '.join(known)}")
    definition = known.get(name.text.strip().lower())
    if definition is None:
        hint = "put a list in brackets" if "," in name.text else suggest(name.text, known)
        if role in ("eta", "marginal", "rule"):
            hint += " (a name of your own needs --plugin)"
        raise name.error(key, f"{shorten(name.text)} is unknown; {hint}")
    combinations = _combinations(node, given, definition.parameters, key)
    return [definition.build(**values) for values in combinations]


def _combinations(
    node: Node, given: Mapping[str, Node], declared: Mapping[str, Parameter], key: str
) -> list[dict[str, Any]]:
    errors, axes = Errors(), {}
    errors.unknown_keys(given, [name.lower() for name in declared], key)
    for name, parameter in declared.items():
        with errors.collecting():
            if name.lower() in given:
                axes[name] = axis(given[name.lower()], parameter, f"{key}.{name}")
            elif parameter.default is REQUIRED:
                raise node.error(key, f"{name} is required")
            else:
                axes[name] = [parameter.default]
    errors.raise_if_any()
    check_count(math.prod(map(len, axes.values())), node, key)
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _range(node: Node, kind: Number, key: str) -> list[Any]:
    """Geometric, with both ends; worked in decimal, so that 10^17 comes out as just that."""
    errors, parts = Errors(), {}
    errors.unknown_keys(node.value, _RANGE_KEYS, key)
    end = Number(max(kind.low, 0), kind.high, kind.whole, kind.above or kind.low <= 0, kind.below)
    for name, allowed in zip(_RANGE_KEYS, [end, end, Number(1, MOST_CELLS, True)], strict=True):
        with errors.collecting():
            if name not in node.value:
                raise node.error(key, "a range needs from, to and points")
            parts[name] = single(node.value[name], allowed, f"{key}.{name}")
    errors.raise_if_any()
    first, last, points = parts.values()
    if points == 1 and first != last:
        raise node.error(key, "a range includes both ends, so it needs points of 2 or more")
    with localcontext(prec=40):
        value, values = Decimal(first), [first]
        ratio = (Decimal(last) / value) ** (Decimal(1) / max(points - 1, 1))
        for _ in range(points - 2):
            value *= ratio
            values.append(round(value) if kind.whole else float(f"{value:.12g}"))
    return [*values, last]


def _plugin_values(node: Node, default: object, key: str) -> list[Any]:
    """A plug-in's parameter: its default says whether 1 is an int or a float."""
    value, numeric = node.value, type(default) in (int, float)
    if isinstance(value, dict):
        return _range(node, Number(0, 1e300, whole=type(default) is int), key)
    if isinstance(value, list):
        return [tuple(_plugin_values(item, None, key)[0] for item in value)]
    commas.check_scalar(node, key)
    if isinstance(default, str) and not isinstance(value, int | float | None):
        return [value]
    if isinstance(value, str) and (numeric or value == "inf"):
        number = numerals.parse(value)
        value = value if number is None else number
    return [float(value) if type(value) is int and type(default) is float else value]
