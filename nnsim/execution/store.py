"""Finished rows: in memory, and in `parts/` if there is a results folder.

A part is an .npz file with a random name that appears atomically and never changes, so any number
of writers can share a folder without locks. A row stored twice is the same row.
"""

import io
import logging
import re
import secrets
import time
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from nnsim import atomic
from nnsim.arrays import Floats, Ints
from nnsim.version import NUMERICAL_VERSION

log = logging.getLogger("nnsim")

STORE_VERSION = 1
_PART = re.compile(r"(?:(\d+)-shards-)?[0-9a-f]{32}\.(npz|damaged)")


@cache
def numerical_environment() -> str:
    """What the numbers depend on besides the cell: numpy may change its streams, for one."""
    libraries = " ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "numba"))
    return f"numerics {NUMERICAL_VERSION} {libraries}"


def _directory(out: Path) -> Path:
    return out / "parts" / f"v{STORE_VERSION}"


def _parts(out: Path) -> list[Path]:
    return sorted(path for path in _directory(out).glob("*") if _PART.fullmatch(path.name))


def erase(out: Path) -> None:
    for path in [*_parts(out), *_directory(out).glob(".nnsim-*.tmp")]:
        path.unlink(missing_ok=True)


def last_shard_count(out: Path) -> int | None:
    """Into how many shards the study was split when a shard last stored work."""
    sharded = [path for path in _parts(out) if "-shards-" in path.name]
    newest = max(sharded, key=lambda path: path.stat().st_mtime, default=None)
    return int(newest.name.partition("-")[0]) if newest else None


class Store:
    def __init__(self, keys: Sequence[str], replicates: int, row_length: int) -> None:
        self._keys = np.array(keys, "S32")
        self._values = np.empty((len(keys), replicates, row_length))
        self.present = np.zeros((len(keys), replicates), bool)
        self._out: Path | None = None
        self._prefix = ""
        self._damaged: list[Path] = []
        self._unsaved: list[tuple[Ints, Ints]] = []
        self._started = self._saved = time.monotonic()

    def rows(self, cell: int) -> Floats:
        """Those of the cell's first replicates that are all present."""
        present = self.present[cell]
        return self._values[cell, : len(present) if present.all() else present.argmin()]

    def add(self, cells: Ints, replicates: Ints, values: Floats) -> None:
        """`values` is (replicate, cell, column)."""
        index = np.tile(cells, len(replicates)), np.repeat(replicates, len(cells))
        self._values[index] = values.reshape(len(index[0]), -1)
        self.present[index] = True
        if self._out:
            self._unsaved.append(index)
            now = time.monotonic()
            if now - self._saved >= max(1, 0.05 * (now - self._started)):
                self.save()

    def write_to(self, out: Path, shards: int | None) -> None:
        self._out, self._prefix = out, f"{shards}-shards-" if shards else ""
        _directory(out).mkdir(parents=True, exist_ok=True)
        for path in self._damaged:  # set aside, so that it is reported once
            with suppress(FileNotFoundError):
                path.replace(path.with_suffix(".damaged"))

    def save(self) -> None:
        if not (self._out and self._unsaved):
            return
        cells, replicates = map(np.concatenate, zip(*self._unsaved, strict=True))
        used, cell = np.unique(cells, return_inverse=True)
        name = f"{self._prefix}{secrets.token_hex(16)}.npz"
        with atomic.writing(_directory(self._out) / name) as file:
            np.savez(
                file,
                version=STORE_VERSION,
                environment=numerical_environment(),
                keys=self._keys[used],
                cell=cell.astype(np.int32),
                replicate=replicates.astype(np.int32),
                values=self._values[cells, replicates],
            )
        self._unsaved, self._saved = [], time.monotonic()

    def read_from(self, out: Path) -> None:
        positions = {key: position for position, key in enumerate(self._keys.tolist())}
        environment, foreign = numerical_environment(), set()
        for path in [path for path in _parts(out) if path.suffix == ".npz"]:
            try:
                part = _read(path)
            except FileNotFoundError:  # another shard has just set it aside
                continue
            except _Damaged:
                log.warning("%s is damaged; the work in it will be redone", path)
                self._damaged.append(path)
                continue
            known = np.array([positions.get(key, -1) for key in part["keys"].tolist()])
            cells, replicates = known[part["cell"]], part["replicate"]
            ours = (cells >= 0) & (replicates < self.present.shape[1])
            if ours.any() and part["environment"] != environment:
                foreign.add(str(part["environment"]))
            elif ours.any():
                self._values[cells[ours], replicates[ours]] = part["values"][ours]
                self.present[cells[ours], replicates[ours]] = True
        if foreign and not self.present.all():
            log.warning("not using work that was stored by %s", " or ".join(sorted(foreign)))


class _Damaged(Exception):
    pass


def _read(path: Path) -> dict[str, Any]:
    data = io.BytesIO(path.read_bytes())
    try:
        if zipfile.ZipFile(data).testzip():
            raise _Damaged
        data.seek(0)
        with np.load(data, allow_pickle=False) as part:
            return {
                name: part[name] for name in ("environment", "keys", "cell", "replicate", "values")
            }
    except Exception as error:  # zipfile and numpy raise many kinds for bad bytes
        raise _Damaged from error
