"""`nnsim.run` and the plug-in decorators."""

import logging
import os
from pathlib import Path

import pandas as pd

from nnsim.config.study import Config, load
from nnsim.errors import ConfigError, RunError
from nnsim.output import results, verdicts
from nnsim.plugins.declare import classifier, eta_family, marginal
from nnsim.workflow import Run

__all__ = ["classifier", "eta_family", "marginal", "run"]


class Results:
    """Each table of a run is an attribute, as a DataFrame; `passed` is the checks' verdict."""

    summary: pd.DataFrame
    replicates: pd.DataFrame
    checks: pd.DataFrame

    def __init__(self, tables: results.Tables) -> None:
        self.passed: bool = results.failures(tables).empty
        vars(self).update(tables)

    def __repr__(self) -> str:
        names = ", ".join(name for name in vars(self) if name != "passed")
        return f"<nnsim results: {names}; passed={self.passed}>"


def run(
    config: Config, *, out: str | os.PathLike[str] | None = None, jobs: int | None = None
) -> Results:
    """Run a config, given as a path or a mapping, and return its tables.

    With `out`, stored work is reused and the results folder is written; otherwise nothing is.
    `jobs` is the number of worker processes. A failed check raises nothing: see `passed`.
    """
    if not isinstance(config, str | os.PathLike) and not hasattr(config, "items"):
        raise ConfigError(f"config must be a path or a mapping, not {type(config).__name__}")
    if jobs is not None and not (pd.api.types.is_integer(jobs) and jobs >= 1):
        raise ConfigError(f"jobs must be a whole number from 1, or None, not {jobs!r}")
    try:
        current = Run(load(config), None if out is None else Path(out), here=True)
        current.compute(jobs and int(jobs))
        tables = current.finish(report=True)
    except OSError as error:
        raise RunError(str(error)) from error
    for line in verdicts.failed_checks(tables):
        logging.getLogger("nnsim").warning("check failed: %s", line)
    return Results(tables)
