"""Finished rows: in memory, and in `parts/` if there is a results folder.

A part is an .npz file with a random name that appears atomically and never changes, so any number
of writers can share a folder without locks. A row stored twice is the same row.
"""

import io
import json
import logging
import re
import secrets
import time
import zipfile
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from nnsim import paths
from nnsim.arrays import Floats, Ints
from nnsim.experiment.cell import Cell
from nnsim.version import NUMERICAL_VERSION
from nnsim.wording import count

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
    for path in [
        *_parts(out),
        *_directory(out).glob(".nnsim-*.tmp"),
        *_directory(out).glob("*.failed"),
    ]:
        path.unlink(missing_ok=True)


def _failure_file(out: Path, cell: Cell) -> Path:
    return _directory(out) / f"{cell.key}.failed"


def save_failure(out: Path, cell: Cell, reason: str) -> None:
    """So that the merge does not wait for work that a shard has given up."""
    with paths.writing_atomically(_failure_file(out, cell)) as file:
        file.write(reason.encode())


def saved_failure(out: Path, cell: Cell) -> str | None:
    path = _failure_file(out, cell)
    return path.read_text("utf-8") if path.exists() else None


def last_shard_count(out: Path) -> int | None:
    """Into how many shards the study was split when a shard last stored work."""
    sharded = [path for path in _parts(out) if "-shards-" in path.name]
    newest = max(sharded, key=lambda path: path.stat().st_mtime, default=None)
    return int(newest.name.partition("-")[0]) if newest else None


class Store:
    def __init__(self, cells: Sequence[Cell], replicates: int, row_length: int) -> None:
        self._cells, self._keys = cells, np.array([cell.key for cell in cells], "S32")
        self._values = np.empty((len(cells), replicates, row_length))
        self.present = np.zeros((len(cells), replicates), bool)
        self.processors: set[str] = set()  # those that computed the rows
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
        self._values[index] = self._resized(values.reshape(len(index[0]), -1))
        self.present[index] = True
        if self._out:
            self._unsaved.append(index)
            now = time.monotonic()
            if now - self._saved >= max(1, 0.05 * (now - self._started)):
                self.save()

    def _resized(self, rows: Floats) -> Floats:
        """Rows are filled up with NaN to the longest of their study, which may be another."""
        length = self._values.shape[2]
        if rows.shape[1] >= length:
            return rows[:, :length]
        return np.pad(rows, ((0, 0), (0, length - rows.shape[1])), constant_values=np.nan)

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
        circumstances = {self._cells[i].label: self._cells[i].circumstances() for i in used}
        about = {"processors": sorted(self.processors), "circumstances": circumstances}
        name = f"{self._prefix}{secrets.token_hex(16)}.npz"
        with paths.writing_atomically(_directory(self._out) / name) as file:
            np.savez(
                file,
                version=STORE_VERSION,
                environment=numerical_environment(),
                about=np.bytes_(json.dumps(about)),
                keys=self._keys[used],
                cell=cell.astype(np.int32),
                replicate=replicates.astype(np.int32),
                values=self._values[cells, replicates],
            )
        self._unsaved, self._saved = [], time.monotonic()

    def read_from(self, out: Path) -> None:
        positions = {key: position for position, key in enumerate(self._keys.tolist())}
        environments: set[str] = set()
        unused: dict[str, dict[str, str]] = {}  # the circumstances of other work, by label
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
            if part["environment"] != numerical_environment():
                environments.add(str(part["environment"]))
                continue
            if (known < 0).any():
                unused |= part.get("circumstances", {})
            if ours.any():
                self._values[cells[ours], replicates[ours]] = self._resized(part["values"][ours])
                self.present[cells[ours], replicates[ours]] = True
                self.processors.update(part.get("processors", ()))
        if environments and not self.present.any():
            stored_by = " or ".join(sorted(environments))
            log.warning(
                "not using work that was stored by %s: this is %s",
                stored_by,
                numerical_environment(),
            )
        self._explain(unused)

    def _explain(self, unused: dict[str, dict[str, str]]) -> None:
        """Say why cells start over although rows are stored under their labels."""
        reasons: Counter[str] = Counter()
        for position in np.flatnonzero(~self.present.any(axis=1)).tolist() if unused else ():
            cell = self._cells[position]
            before, now = unused.get(cell.label, {}), cell.circumstances()
            changes = [
                f"its {name} has changed" if name in ("plug-in", "data") else f"{name} was {value}"
                for name, value in before.items()
                if now.get(name) != value
            ]
            if before:
                reasons[", and ".join(changes) or "it came from another engine or estimator"] += 1
        for reason, number in reasons.items():
            log.warning("not using the stored work of %s: %s", count(number, "cell"), reason)


class _Damaged(Exception):
    pass


def _read(path: Path) -> dict[str, Any]:
    data = io.BytesIO(path.read_bytes())
    try:
        if zipfile.ZipFile(data).testzip():
            raise _Damaged
        data.seek(0)
        with np.load(data, allow_pickle=False) as part:
            about = json.loads(part["about"].item()) if "about" in part else {}
            names = "environment", "keys", "cell", "replicate", "values"
            return {name: part[name] for name in names} | about
    except Exception as error:  # zipfile and numpy raise many kinds for bad bytes
        raise _Damaged from error
