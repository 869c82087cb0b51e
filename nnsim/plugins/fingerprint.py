"""A digest of all that a plug-in's results can depend on, equal in every process that loads it."""

import contextlib
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib


def fingerprint(function: Callable[..., Any]) -> str:
    """Of the values that it reads from outside itself, and so on through its own helpers."""
    home = inspect.unwrap(function).__globals__
    folder = Path(home.get("__file__") or ".").absolute().parent
    seen: dict[int, object] = {}  # holds them, so that no id is used twice

    def describe(value: Any) -> object:
        if isinstance(value, int | float | str | bytes | None):
            return value
        if id(value) in seen:
            return "again"
        seen[id(value)] = value
        if isinstance(value, Mapping):
            return [(describe(key), describe(item)) for key, item in value.items()]
        if isinstance(value, list | tuple):
            return [describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(describe(item)) for item in value)
        if isinstance(value, ModuleType):
            return beside(value, folder) and Path(value.__file__ or "").read_bytes()
        if isinstance(value, FunctionType | type):
            module = sys.modules.get(value.__module__)
            own = getattr(value, "__globals__", None) is home or (module and beside(module, folder))
            inner = _outside(value) if own and isinstance(value, FunctionType) else None
            return value.__qualname__, describe(module), describe(inner)
        with contextlib.suppress(Exception):  # what plain pickle cannot take is opened up instead
            return joblib.hash(value)
        return describe(getattr(value, "__dict__", None))

    return hashlib.sha256(repr(describe(inspect.unwrap(function))).encode()).hexdigest()


def beside(module: ModuleType, folder: Path) -> bool:
    """Whether the module was imported from this folder, and not from an installed package."""
    attributes = getattr(module, "__dict__", {})  # a lazy module may act on any other access
    file = Path(attributes.get("__file__") or "/").absolute()
    top = attributes.get("__name__", "nnsim").partition(".")[0]
    return top != "nnsim" and (file == folder / f"{top}.py" or file.is_relative_to(folder / top))


def _outside(function: FunctionType) -> list[object]:
    names = sorted(set(_names(function.__code__)) & function.__globals__.keys() - {"__file__"})
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    defaults = function.__defaults__, function.__kwdefaults__
    return [[function.__globals__[name] for name in names], cells, defaults]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
