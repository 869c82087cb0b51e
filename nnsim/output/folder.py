"""The results folder. Only files that nnsim wrote are ever replaced or removed."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nnsim import atomic
from nnsim.errors import ConfigError
from nnsim.output import tables as csv
from nnsim.output.results import Tables
from nnsim.version import FORMAT_VERSION

_TABLES = [
    "summary",
    "replicates",
    "checks",
    "proof",
    "rates",
    "sample_size",
    "picture_points",
    "picture_eta",
    "picture_regions",
]
_FIGURES = [
    "risk",
    "gap",
    "excess_risk",
    "nn_distance",
    "proof",
    "train_error",
    "regions",
    "partition",
    "tail",
    "deviation",
    "tradeoff",
]
SIGNATURE = "drawn by nnsim"  # in each figure's metadata
_MARKS = {  # what the start of each file holds, if nnsim wrote it
    "run.json": b'"nnsim_version"',
    "report.html": b'<meta name="generator" content="nnsim">',
    **{f"{name}.csv": b"curve,seed," for name in _TABLES},
}


def check_usable(out: Path) -> None:
    blocker = next(path for path in (out, *out.absolute().parents) if path.exists())
    if not blocker.is_dir():
        raise ConfigError(f"cannot write results to {out}: {blocker} is a file")
    foreign = [name for name, mark in _MARKS.items() if not _absent_or_marked(out / name, mark)]
    if (out / "passed").exists() and (out / "passed").stat().st_size:
        foreign.append("passed")
    figures = [path for path in _figures(out) if not _absent_or_marked(path, SIGNATURE.encode())]
    foreign += [str(path.relative_to(out)) for path in figures]
    if foreign:
        raise ConfigError(
            f"{out} holds {', '.join(foreign)}, not as nnsim wrote it, and a run would replace "
            "that; move it away or choose another --out"
        )
    read_record(out)


def _absent_or_marked(path: Path, mark: bytes) -> bool:
    try:
        with path.open("rb") as file:
            start = file.read(-1 if path.suffix == ".pdf" else 400)  # a PDF's metadata come last
    except FileNotFoundError:
        return True
    return mark in start or not start


def _figures(out: Path) -> list[Path]:
    return [out / "figures" / f"{name}.{kind}" for name in _FIGURES for kind in ("png", "pdf")]


def clear(out: Path) -> None:
    """Remove all that could pass for the coming run's results; `passed` first."""
    for name in ("passed", *_MARKS):
        (out / name).unlink(missing_ok=True)
    clear_report(out)


def clear_report(out: Path) -> None:
    for path in (out / "report.html", *_figures(out)):
        path.unlink(missing_ok=True)


def write(out: Path, tables: Tables, record: Mapping[str, Any]) -> None:
    """The summary comes last, so a folder that has one has every table."""
    clear(out)
    try:
        atomic.write(out / "run.json", json.dumps(record, indent=2).encode() + b"\n")
        for name in sorted(tables, key="summary".__eq__):
            csv.write(tables[name], out / f"{name}.csv")
    except BaseException:
        clear(out)
        raise


def mark_passed(out: Path) -> None:
    atomic.write(out / "passed", b"")


def read_record(out: Path) -> dict[str, Any]:
    """Empty if there is none: a summary alone is enough to compare with, or to draw."""
    path = out / "run.json"
    try:
        record: dict[str, Any] = json.loads(path.read_bytes() or "{}")
        newer = record and record["format_version"] > FORMAT_VERSION
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError) as error:
        raise ConfigError(f"{path} is damaged ({error}); remove it to go on without it") from error
    if newer:
        raise ConfigError(f"{out} was written by a newer nnsim ({record.get('nnsim_version')})")
    return record


def read(out: Path, only_summary: bool = False) -> Tables:
    """Without the replicates, which can be huge and which nothing drawn or compared needs."""
    if not (out / "summary.csv").is_file():
        raise ConfigError(f"{out} is not a finished results folder: it has no summary.csv")
    read_record(out)
    names = ["summary"] if only_summary else [name for name in _TABLES if name != "replicates"]
    paths = {name: out / f"{name}.csv" for name in names}
    tables = {name: csv.read(path) for name, path in paths.items() if path.is_file()}
    csv.check_summary(tables["summary"], paths["summary"])
    return tables
