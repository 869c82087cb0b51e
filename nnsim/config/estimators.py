"""Reading {sklearn: NAME, parameter: value}. Only scikit-learn's own list of names is allowed."""

import inspect
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from importlib import import_module
from typing import Any

from nnsim.config import numerals
from nnsim.config.distributions import combinations
from nnsim.config.lists import check_list
from nnsim.config.nodes import Errors, Node
from nnsim.errors import ConfigError
from nnsim.parameters import OF_THE_CELL, Anything, Choice, Number, Parameter
from nnsim.plugins import scikit_learn
from nnsim.plugins.scikit_learn import NamedEstimator, RivalClassifier, RivalRegressor, Transformer
from nnsim.wording import shorten

log = logging.getLogger("nnsim")

# From a node to all the values of a key, whose formulas may use these variables.
Axis = Callable[[Node, Parameter, str, tuple[str, ...]], list[Any]]

_RULES = {"classifier": RivalClassifier, "regressor": RivalRegressor}
_TRANSFORMS = {"transformer": Transformer}
_NAMING_FILES = ("memory", "input")
_SET_BY_NNSIM = {
    "random_state": "each replicate gives its own, from the key seed",
    "n_jobs": "replicates already run side by side; see --jobs",
}


def rivals(node: Node, key: str, axis: Axis, variables: tuple[str, ...]) -> list[Any]:
    return _read(node, key, axis, variables, _RULES)


def transformers(node: Node, key: str, axis: Axis) -> list[Any]:
    return _read(node, key, axis, OF_THE_CELL, _TRANSFORMS)


def _read(
    node: Node, key: str, axis: Axis, variables: tuple[str, ...], kinds: dict[str, Any]
) -> list[NamedEstimator]:
    given, found = dict(node.value), []
    names = given.pop("sklearn")
    for item in names.value if isinstance(names.value, list) and names.value else [names]:
        family, estimator = _estimator(item, f"{key}.sklearn", kinds)
        axes = _parameters(node, given, estimator, key, axis, variables)
        version, where = import_module("sklearn").__version__, f"{item.where}: {key}"
        found += [
            family(
                estimator=estimator.__name__,
                module=estimator.__module__,
                version=version,
                where=where,
                arguments=arguments,
            )
            for arguments in combinations(node, key, axes)
        ]
    return found


def _estimator(node: Node, key: str, kinds: dict[str, Any]) -> tuple[Any, type]:
    try:
        known = {
            name: (family, estimator)
            for kind, family in kinds.items()
            for name, estimator in scikit_learn.estimators(kind).items()
        }
    except ImportError:
        raise node.error(key, scikit_learn.INSTALL) from None
    spelled, typed = {name.lower(): name for name in known}, node.text.strip()
    if typed.lower() not in spelled:
        near = [name for name in known if _abbreviates(typed, name)]
        hint = f"did you mean {' or '.join(near[:4])}?" if near else _nearest(typed, spelled)
        raise node.error(key, f"scikit-learn has no {' or '.join(kinds)} {shorten(typed)}; {hint}")
    family, estimator = known[spelled[typed.lower()]]
    if family is Transformer and not hasattr(estimator, "transform"):
        raise node.error(key, f"{typed} has no transform for new points")
    return family, estimator


def _abbreviates(typed: str, name: str) -> bool:
    """As LDA and RandomForest do."""
    is_a_part = len(typed) > 3 and typed.lower() in name.lower()
    return is_a_part or typed.upper() == re.sub("[a-z]", "", name)


def _nearest(typed: str, spelled: dict[str, str]) -> str:
    """`spelled` has each name by its lower case."""
    names = get_close_matches(typed.lower(), spelled, n=3, cutoff=0.5) or sorted(spelled)[:8]
    return f"the nearest are {', '.join(spelled[name] for name in names)}"


def _parameters(
    node: Node,
    given: dict[str, Node],
    estimator: type,
    key: str,
    axis: Axis,
    variables: tuple[str, ...],
) -> dict[str, list[Any]]:
    signature = inspect.signature(estimator).parameters.values()
    declared = {one.name.lower(): one for one in signature if one.kind != one.VAR_KEYWORD}
    errors, axes = Errors(), {}
    for name, item in sorted(given.items()):
        path = f"{key}.{shorten(name)}"
        with errors.collecting():
            if name not in declared:
                spelled = {lower: one.name for lower, one in declared.items()}
                hint = _nearest(name, spelled) if spelled else "it has none"
                if name == "k" and "n_neighbors" in declared:
                    hint = "did you mean n_neighbors?"
                raise item.error(path, f"{estimator.__name__} has no such parameter; {hint}")
            if name in _NAMING_FILES:
                raise item.error(path, "names a file, and a config cannot touch one")
            if name in _SET_BY_NNSIM:
                log.warning("%s: %s has no effect: %s", item.where, path, _SET_BY_NNSIM[name])
            else:
                axes[declared[name].name] = _values(item, declared[name], path, axis, variables)
    for one in declared.values():
        if one.default is one.empty and one.name.lower() not in given:
            errors.add(node.error(key, f"{estimator.__name__} needs its parameter {one.name}"))
    errors.raise_if_any()
    return axes


def _values(
    node: Node, declared: inspect.Parameter, key: str, axis: Axis, variables: tuple[str, ...]
) -> list[Any]:
    items, values = node.value if isinstance(node.value, list) else [node], list[Any]()
    if not items:
        raise node.wrong(key, "one value or more")
    default = None if declared.default is declared.empty else declared.default
    is_a_count = type(default) is int or (
        type(default) is not float and declared.name.startswith(("n_", "max_"))
    )
    if type(default) in (int, float):
        check_list(items, key, type(default) is int)
    for item in items:
        if isinstance(item.value, dict) and "sklearn" in item.value:
            values += _read(item, key, axis, OF_THE_CELL, _RULES)
        elif isinstance(item.value, dict) and all(name.isdigit() for name in item.value):
            values += axis(item, Parameter(Choice("costs")), key, ())
        elif item.text == "None":
            values.append(None)
        elif _has_a_fraction(item):
            values += axis(item, Parameter(Number(-1e300, 1e300)), key, ())
        elif _is_beyond_data(item):
            raise item.error(
                key, "a config cannot say this; give the estimator as an object from Python"
            )
        elif type(item.value) is int and re.search(r"\.\d*$", item.text):
            values.append(float(item.value))  # max_features: 1.0 is all, and 1 is one
        elif formula := _formula(item, is_a_count, key, axis, variables):
            values += formula
        else:
            kind = Parameter(
                Anything(), 1 if is_a_count and isinstance(item.value, dict) else default
            )
            values += axis(replace(item, value=[item]), kind, key, variables)
    return values


def _has_a_fraction(node: Node) -> bool:
    """Whether it is a range of numbers that are not all whole, whatever the default is."""
    is_a_range = isinstance(node.value, dict) and "from" in node.value
    return is_a_range and any(type(one.value) is float for one in node.value.values())


def _is_beyond_data(node: Node) -> bool:
    """Such as a list of estimators, or a mapping that is no range or power."""
    if isinstance(node.value, list):
        return any(isinstance(one.value, dict) or _is_beyond_data(one) for one in node.value)
    return isinstance(node.value, dict) and not node.value.keys() & {*numerals.KEYS, "power"}


def _formula(
    node: Node, is_a_count: bool, key: str, axis: Axis, variables: tuple[str, ...]
) -> list[Any]:
    """Text such as 1/d is a formula, and text such as rbf or sqrt is not."""
    if isinstance(node.value, str):
        kind = Number(1, 10**18, whole=True) if is_a_count else Number(-1e300, 1e300)
        with suppress(ConfigError):
            return axis(node, Parameter(kind), key, variables)
    return []
