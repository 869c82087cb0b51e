"""The tables of one run, with its record."""

import platform
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import pandas as pd

from nnsim.version import FORMAT_VERSION, __version__

_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "joblib", "matplotlib")

Tables = Mapping[str, pd.DataFrame]


def failures(tables: Tables) -> pd.DataFrame:
    checks = tables.get("checks", pd.DataFrame({"passed": []}))
    return checks[~checks["passed"].astype(bool)]


def experiment_of(tables: Tables) -> str:
    return "erm" if "hypothesis_class" in tables["summary"] else "risk"


def record(name: str, config: Mapping[str, Any], work: str, started: datetime) -> dict[str, Any]:
    """What run.json holds: all that is left out of the tables because it varies between runs."""
    finished = datetime.now(UTC)
    return {
        "format_version": FORMAT_VERSION,
        "nnsim_version": __version__,
        "name": name,
        "config": config,
        "work": work,
        "libraries": {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
        "machine": {"host": platform.node(), "platform": platform.platform()},
        "started": started.isoformat(timespec="seconds"),
        "finished": finished.isoformat(timespec="seconds"),
        "seconds": round((finished - started).total_seconds(), 2),
    }
