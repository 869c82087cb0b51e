"""`nnsim.run` and the plug-in decorators."""

import logging
import os
from pathlib import Path

import pandas as pd

from nnsim.config.study import Config, load
from nnsim.errors import ConfigError, RunError
from nnsim.output.outcome import Outcome
from nnsim.plugins.declare import classifier, eta_family, marginal
from nnsim.workflow import Run

__all__ = ["classifier", "eta_family", "marginal", "run"]


class Results:
    """Each table of a run is an attribute, as a DataFrame; `passed` is the checks' verdict."""

    summary: pd.DataFrame
    replicates: pd.DataFrame
    checks: pd.DataFrame

    def __init__(self, outcome: Outcome) -> None:
        self.passed: bool = outcome.passed
        vars(self).update(outcome.tables)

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
    if jobs is not None and not (pd.api.types.is_integer(jobs) and jobs != 0):
        raise ConfigError(
            f"jobs must be a whole number from 1, -1 for every CPU, or None, not {jobs!r}"
        )
    try:
        current = Run(load(config), None if out is None else Path(out), computes_here=True)
        current.compute(None if jobs is None else int(jobs))
        outcome = current.finish(report=True)
    except OSError as error:
        raise RunError(str(error)) from error
    for line in outcome.failed_checks():
        logging.getLogger("nnsim").warning("check failed: %s", line)
    return Results(outcome)
