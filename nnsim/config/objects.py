"""Python objects where a config has names: each gets a name for as long as the config is read."""

import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from nnsim.config.nodes import Budget
from nnsim.errors import ConfigError
from nnsim.model.distributions import scipy_laws
from nnsim.parameters import REQUIRED
from nnsim.plugins import declare, scikit_learn
from nnsim.registry import DEFINITIONS
from nnsim.wording import shorten

_ETA = "lambda x: 1 / (1 + np.exp(-x[:, 0]))"
_POINTS = "lambda rng, n, d: rng.normal(size=(n, d))"
_MEASURE = "lambda truth, score, x: abs(score - truth)"
# By key: the role of its names, and an object that would do.
_KEYS = {
    "eta": ("eta", _ETA),
    "marginal": ("marginal", _POINTS),
    "test_marginal": ("marginal", _POINTS),
    "f": ("function", "lambda x: np.sin(x[:, 0])"),
    "noise": ("function", "lambda x: 1 + abs(x[:, 0])"),
    "rule": ("rule", "lambda distances: np.exp(-distances), or an estimator such as SVC()"),
    "transform": ("transform", "PCA(2)"),
    "measures": ("measure", _MEASURE),
    "rank_by": ("measure", _MEASURE),
}
_PICKING = ("baseline", "where")  # they pick cells by the names that tables show


@contextmanager
def named(config: Mapping[str, Any], is_regression: bool) -> Iterator[dict[str, Any]]:
    """The config as data. Cells keep the families themselves, so the names need not last."""
    namer = _Namer(is_regression)
    try:
        yield namer.as_data(config, "", is_picking=False)
    finally:
        for role, key in namer.added:
            del DEFINITIONS[role][key]


class _Namer:
    def __init__(self, is_regression: bool) -> None:
        self._is_regression, self._budget = is_regression, Budget()
        self._keys: dict[tuple[str, int, str, frozenset[str]], str] = {}
        self.added: list[tuple[str, str]] = []

    def as_data(self, value: Any, key: str, is_picking: bool, level: int = 0) -> Any:
        """`key` is the config's key that the value stands under, if it takes names."""
        self._budget.spend(0, level, "config")
        if isinstance(value, list | tuple):
            items = [self.as_data(item, key, is_picking, level + 1) for item in value]
            return tuple(items) if isinstance(value, tuple) else items
        if isinstance(value, Mapping):
            return self._mapping(dict(value), key, is_picking, level)
        if not (key and _is_an_object(value)):
            return value
        found = self._family(value, key, {}, is_picking)
        return found.get("family", found)

    def _mapping(self, given: dict[Any, Any], key: str, is_picking: bool, level: int) -> Any:
        for word in "family", "distribution":
            if _is_an_object(given.get(word)) and (key or word == "distribution"):
                return self._family(given.pop(word), key, given, is_picking)
        # Under a family, these words would be its parameters.
        takes_names = "family" not in given and "sklearn" not in given
        return {
            name: self.as_data(
                item,
                word if takes_names and word in _KEYS else "",
                is_picking or word in _PICKING,
                level + 1,
            )
            for name, item, word in ((k, v, str(k).lower()) for k, v in given.items())
        }

    def _family(self, value: Any, key: str, given: dict[str, Any], is_picking: bool) -> Any:
        if law := _as_scipy_law(value):
            return law | given
        if not key:
            raise ConfigError(f"config: distribution: {shorten(repr(value))} is not one of scipy's")
        (role, example), title = _KEYS[key], str(given.pop("name", ""))
        identity = role, id(value), title, frozenset(given)
        if identity not in self._keys:
            before = {(own, name) for own, known in DEFINITIONS.items() for name in known}
            try:
                self._keys[identity] = self._declare(value, role, title, given)
            except ConfigError as error:
                raise ConfigError(f"config: {key}: {error}. For example: {example}") from None
            finally:
                now = {(own, name) for own, known in DEFINITIONS.items() for name in known}
                self.added += now - before
        name = self._keys[identity]
        return {"family": DEFINITIONS[role][name].name if is_picking else name, **given}

    def _declare(self, value: Any, role: str, title: str, given: Mapping[str, Any]) -> str:
        """Its key among the role's definitions."""
        if hasattr(value, "fit") and role in ("rule", "transform"):
            definition = scikit_learn.definition_of(value, role, title, given)
            key = _free_name(definition.name, role).lower()
            DEFINITIONS[role][key] = definition
            return key
        if role == "transform" or not inspect.isfunction(inspect.unwrap(value)):
            raise ConfigError(f"{shorten(repr(value))} cannot stand here")
        for key, definition in DEFINITIONS[role].items():
            if definition.function is value and not title:
                return key
        name = title or value.__name__.strip("_")
        name = _free_name("function" if name in ("<lambda>", "") else name, role)
        self._decorator(value, role)(name)(value)
        parameters, known = DEFINITIONS[role][name.lower()].parameters, set(map(str.lower, given))
        for own, parameter in parameters.items():
            if parameter.default is REQUIRED and own.lower() not in known:
                advice = f'give it a default, or write {{"family": ..., "{own}": ...}}'
                raise ConfigError(f"nnsim has no value for its argument {own}; {advice}")
        return name.lower()

    def _decorator(self, function: Callable[..., Any], role: str) -> Callable[[str], Any]:
        parameters = list(inspect.signature(function).parameters.values())
        first, second, *_ = *(one.name for one in parameters), "", ""
        if role in ("eta", "function") and first == "rng":
            return declare.joint_sampler
        if role == "eta":
            return declare.eta_family if second == "c" else declare.eta_without_c
        if role == "rule" and not (parameters and parameters[0].default is parameters[0].empty):
            return declare.regressor if self._is_regression else declare.classifier
        by_role = {
            "marginal": declare.marginal,
            "function": declare.regression_function,
            "rule": declare.neighbor_rule,
            "measure": declare.measure,
        }
        return by_role[role]


def _is_an_object(value: object) -> bool:
    return callable(value) or hasattr(value, "fit") or hasattr(value, "rvs")


def _free_name(name: str, role: str) -> str:
    """A joint sampler takes its name in two roles."""
    roles = ("eta", "function") if role in ("eta", "function") else (role,)
    options = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
    return next(one for one in options if all(one.lower() not in DEFINITIONS[r] for r in roles))


def _as_scipy_law(value: Any) -> dict[str, Any] | None:
    """A frozen distribution as a config would give it. An array is then one vector."""
    if not hasattr(value, "rvs"):
        return None
    stats = scipy_laws.scipy_stats()
    if isinstance(value, type(stats.multivariate_normal())):
        return {"distribution": "norm", "loc": [value.mean.tolist()], "cov": value.cov.tolist()}
    family: Any = getattr(value, "dist", value)
    name = getattr(family, "name", None) or ""
    if not (hasattr(stats, name) and type(family) is type(getattr(stats, name))):
        fault = f"{shorten(repr(value))} is not one of scipy.stats' own; give a function"
        raise ConfigError(f"config: {fault} such as {_POINTS}")
    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = dict(zip(names, getattr(value, "args", ()), strict=False)) | getattr(value, "kwds", {})
    vectors = {key: [list(one)] for key, one in given.items() if np.ndim(one)}
    return {"distribution": name} | given | vectors
