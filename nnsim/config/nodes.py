"""A config's values, each knowing where it was written, and errors that say so."""

import math
import numbers
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from pandas import DataFrame

from nnsim.errors import ConfigError
from nnsim.wording import first_few, shorten, suggest

MOST_BYTES = 1_000_000
MOST_LEVELS = 20
IGNORED_PREFIX = "x-"  # of keys that only hold anchors
_MOST_SHOWN = 20


@dataclass(frozen=True)
class Node:
    value: Any  # None, a bool, a number, text, a list of nodes, or a dict of them by lower-case key
    where: str
    text: str = ""  # a scalar as it was typed
    glued: bool = False  # a list item that follows a comma with no space
    is_in_an_array: bool = False  # so it was computed, and may be rounded to a whole number

    def plain(self) -> Any:
        """As data for JSON, from which the same config is read back."""
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        if isinstance(self.value, DataFrame):
            return self.text
        if type(self.value) is int and re.fullmatch(r"\d{1,9}\.0*", self.text):
            return float(self.value)  # scikit-learn tells 1.0 from 1
        return "inf" if self.value == math.inf else self.value

    def error(self, key: str, message: str) -> ConfigError:
        return ConfigError(f"{self.where}: {key}: {message}" if key else f"{self.where}: {message}")

    def wrong(self, key: str, allowed: object) -> ConfigError:
        if isinstance(self.value, list | dict):
            found = f"{'a' if self.value else 'an empty'} "
            found += "list" if isinstance(self.value, list) else "mapping"
        else:
            found = "nothing" if self.value is None else shorten(self.text)
        return self.error(key, f"must be {allowed}, not {found}")


class Budget:
    """Refuses a config that is too big or deep, counting an alias each time it is used."""

    def __init__(self) -> None:
        self.left = MOST_BYTES

    def spend(self, size: int, level: int, where: str) -> None:
        self.left -= size + 1
        if self.left < 0:
            raise ConfigError(f"{where}: the config is over the limit of 1 MB, aliases expanded")
        if level > MOST_LEVELS:
            raise too_deep(where)


def too_deep(where: str) -> ConfigError:
    return ConfigError(f"{where}: the config is nested past the limit of {MOST_LEVELS} levels")


def from_data(data: object, where: str, budget: Budget | None = None, level: int = 0) -> Node:
    """From Python's own values, and numpy's and pandas'."""
    budget = budget or Budget()
    if isinstance(data, DataFrame):
        return Node(data, where, "a DataFrame")
    data = os.fspath(data) if isinstance(data, os.PathLike) else data
    if hasattr(data, "tolist"):
        found = from_data(data.tolist(), where, budget, level)
        if not isinstance(found.value, list):
            return found
        return Node([replace(item, is_in_an_array=True) for item in found.value], where)
    if isinstance(data, Mapping):
        data = {k: v for k, v in data.items() if not str(k).lower().startswith(IGNORED_PREFIX)}
        budget.spend(sum(len(str(key)) for key in data), level, where)
        items = {str(k).lower(): from_data(v, where, budget, level + 1) for k, v in data.items()}
        if len(items) < len(data):
            raise ConfigError(f"{where}: a key is given twice, in upper and lower case")
        return Node(items, where)
    if isinstance(data, list | tuple | range | set):
        budget.spend(0, level, where)
        return Node([from_data(item, where, budget, level + 1) for item in data], where)
    text = str(data)
    budget.spend(len(text), level, where)
    if isinstance(data, numbers.Real) and not isinstance(data, int):
        number = float(data)
        return Node(int(number) if number.is_integer() else number, where, text)
    if not isinstance(data, int | str | None):
        raise ConfigError(
            f"{where}: {shorten(repr(data))} is no data, and stands where no name does"
        )
    return Node(data, where, text)


class Errors:
    """Gathers errors, so that the user sees them all at once."""

    def __init__(self) -> None:
        self._messages: dict[str, None] = {}

    def add(self, error: ConfigError) -> None:
        self._messages.update(dict.fromkeys(str(error).splitlines()))

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            self.add(error)

    def raise_if_any(self) -> None:
        if self._messages:
            raise ConfigError("\n".join(first_few(list(self._messages), _MOST_SHOWN)))

    def unknown_keys(self, given: Mapping[str, Node], known: Collection[str], within: str) -> None:
        for key, node in given.items():
            if key not in known:
                path = f"{within}.{shorten(key)}" if within else shorten(key)
                self.add(node.error(path, f"unknown key; {suggest(key, known)}"))
