"""Digests of a plug-in's code and data, equal in every process.

They cover its source files, and the values that it reads from outside itself: a script may set a
global, or read it from a data file.
"""

import ast
import contextlib
import hashlib
import inspect
import site
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib
import numpy as np


def source_files(path: Path, folder: Path) -> list[Path]:
    """Every import statement counts, even one inside a function, and so on through the helpers."""
    found = [path]
    if str(folder) in [*site.getsitepackages(), site.getusersitepackages()]:
        return found
    for file in found:
        for name in _imported(file, folder) - {"nnsim"}:
            files = [folder / f"{name}.py", *(folder / name).rglob("*.py")]
            found += [new for new in files if new.is_file() and new not in found]
    return sorted(found)


def _imported(file: Path, folder: Path) -> set[str]:
    """The top-level names of the modules that it imports."""
    names = []
    with suppress(SyntaxError, ValueError):  # Python reports it, if the file is ever imported
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                names.append(file.relative_to(folder).parts[0] if node.level else node.module or "")
    return {name.partition(".")[0] for name in names}


def source_digest(path: Path, folder: Path) -> str:
    """The same for a copy of the folder, such as `submit` makes."""
    own = path.read_bytes()
    helpers = [
        (file.relative_to(folder).as_posix(), file.read_bytes())
        for file in source_files(path, folder)
        if file != path
    ]
    return hashlib.sha256(repr([own, helpers]).encode()).hexdigest()


def beside(module: ModuleType, folder: Path) -> bool:
    """Whether the module was imported from this folder, and not from an installed package."""
    attributes = getattr(module, "__dict__", {})  # a lazy module may act on any other access
    file = Path(attributes.get("__file__") or "/").absolute()
    top = attributes.get("__name__", "nnsim").partition(".")[0]
    return top != "nnsim" and (file == folder / f"{top}.py" or file.is_relative_to(folder / top))


# Where a wrapper keeps what it wraps. Pickle would record only that function's name.
_WRAPPED: dict[type, tuple[str, ...]] = {
    partial: ("func", "args", "keywords"),
    property: ("fget",),
    cached_property: ("func",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    MethodType: ("__func__", "__self__"),
    np.vectorize: ("pyfunc",),
}


def fingerprint(function: Callable[..., object], folder: Path) -> str:
    inner = inspect.unwrap(function)
    seen: dict[int, object] = {}  # holds them, so that no id is used twice

    def is_the_users(definition: FunctionType | type) -> bool:
        # A decorator's wrapper takes on the `__module__` of what it wraps, but keeps its globals.
        name = getattr(definition, "__globals__", {}).get("__name__", definition.__module__)
        module = sys.modules.get(name)
        return name == inner.__module__ or bool(module and beside(module, folder))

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
            inside = _values_read(value, folder) if is_the_users(value) else None
            module, wrapped = sys.modules.get(value.__module__), getattr(value, "__wrapped__", None)
            return value.__qualname__, describe([module, inside, wrapped])
        if type(value) in _WRAPPED:
            return describe([getattr(value, name) for name in _WRAPPED[type(value)]])
        if "__wrapped__" in getattr(value, "__dict__", ()):
            return describe(value.__wrapped__)
        if hasattr(value, "__dict__") and is_the_users(type(value)):
            return describe(type(value)), describe(vars(value))
        if name := _name_in_its_package(value):
            return name
        with contextlib.suppress(Exception):  # what plain pickle cannot take is opened up instead
            return joblib.hash(value)
        return describe(getattr(value, "__dict__", None))

    return hashlib.sha256(repr(describe(function)).encode()).hexdigest()


def _name_in_its_package(value: object) -> str | None:
    """Of an object that an installed package exports, such as scipy.stats.norm.

    Its state, such as numpy's global generator, differs from process to process.
    """
    parts = type(value).__module__.split(".")
    for package in (".".join(parts[:length]) for length in range(1, len(parts) + 1)):
        for name, exported in getattr(sys.modules.get(package), "__dict__", {}).copy().items():
            if exported is value:
                return f"{package}.{name}"
    return None


def _values_read(definition: FunctionType | type, folder: Path) -> list[object]:
    if isinstance(definition, type):
        members = vars(definition).items()
        return [
            definition.__bases__,
            *(
                v
                for name, v in members
                if inspect.isfunction(v) or type(v) in _WRAPPED or not name.startswith("_")
            ),
        ]
    names = sorted(set(_names(definition.__code__)) - {"__file__"})
    values = [definition.__globals__[name] for name in names if name in definition.__globals__]
    values += [cell.cell_contents for cell in definition.__closure__ or ()]
    for module in [v for v in values if isinstance(v, ModuleType) and beside(v, folder)]:
        values += [vars(module)[name] for name in names if name in vars(module)]
    # Two functions of one file may bear one name, as lambdas do.
    return [
        list(_instructions(definition.__code__)),
        values,
        definition.__defaults__,
        definition.__kwdefaults__,
    ]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _instructions(code: CodeType) -> Iterator[object]:
    yield code.co_code, code.co_names
    for constant in code.co_consts:
        yield list(_instructions(constant)) if isinstance(constant, CodeType) else constant
