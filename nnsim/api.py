"""`nnsim.run`, `nnsim.load` and the plug-in decorators."""

import logging
import os
from typing import TYPE_CHECKING

import pandas as pd

from nnsim import paths
from nnsim.config import study
from nnsim.config.study import Config
from nnsim.errors import ConfigError, RunError
from nnsim.execution.workflow import Run
from nnsim.plugins.declare import (
    classifier,
    eta_family,
    joint_sampler,
    marginal,
    measure,
    neighbor_rule,
    regression_function,
    regressor,
)
from nnsim.results import stored
from nnsim.results.outcome import Outcome
from nnsim.results.selection import Names, Where

if TYPE_CHECKING:  # matplotlib is slow to import
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = [
    "classifier",
    "eta_family",
    "joint_sampler",
    "load",
    "marginal",
    "measure",
    "neighbor_rule",
    "regression_function",
    "regressor",
    "run",
]


class Results:
    """Each table of a run is an attribute, as a DataFrame; `passed` is the checks' verdict."""

    __slots__ = ("__dict__", "__weakref__", "_as_read")  # so that vars() has only the results

    summary: pd.DataFrame
    replicates: pd.DataFrame
    checks: pd.DataFrame

    def __init__(self, outcome: Outcome) -> None:
        self.passed: bool = outcome.passed
        self._as_read = outcome._replace(tables={})
        vars(self).update(outcome.tables)

    @property
    def _outcome(self) -> Outcome:
        names = (table.name for table in self._as_read.description.tables)
        return self._as_read._replace(tables={n: vars(self)[n] for n in names if n in vars(self)})

    def plot(
        self,
        *,
        table: str = "summary",
        x: str | None = None,
        y: Names = None,
        color: str | None = None,
        panel: str | None = None,
        where: Where = None,
        log: Names = None,
        size: str | tuple[float, float] | None = None,
        title: str | None = None,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """One figure, as `nnsim plot` draws it; into `ax` if that is given.

        `y` may be a list, and `where` a mapping such as {"d": [2, 4]}.
        """
        from nnsim.results.plot import draw

        return draw(
            self._outcome,
            table=table,
            x=x,
            y=y,
            color=color,
            panel=panel,
            where=where,
            log=log,
            size=size,
            title=title,
            ax=ax,
        )

    def table(
        self,
        table: str = "summary",
        *,
        columns: Names = None,
        where: Where = None,
        pivot: str | None = None,
        format: str = "text",
    ) -> str:
        """One table, as `nnsim table` prints it: in text, markdown, latex or csv."""
        from nnsim.results.selection import render

        return render(
            self._outcome, table=table, columns=columns, where=where, pivot=pivot, format=format
        )

    def _repr_html_(self) -> str:
        from nnsim.results.report import for_notebook

        return for_notebook(self._outcome)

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
        folder = None if out is None else paths.typed(out)
        current = Run(study.load(config), folder, computes_here=True)
        current.compute(None if jobs is None else int(jobs))
        outcome = current.finish(report=True)
    except OSError as error:
        raise RunError(str(error)) from error
    for line in outcome.failed_checks():
        logging.getLogger("nnsim").warning("check failed: %s", line)
    return Results(outcome)


def load(directory: str | os.PathLike[str]) -> Results:
    """The results in a folder that any version of nnsim up to this one wrote."""
    try:
        return Results(stored.read(paths.typed(directory), replicates=True))
    except OSError as error:
        raise RunError(str(error)) from error
