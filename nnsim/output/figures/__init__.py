"""The figures, drawn from tables and their description."""

from collections.abc import Callable, Iterator

from nnsim.output.figures.curves import curves
from nnsim.output.figures.pictures import partition, regions
from nnsim.output.figures.style import Chart
from nnsim.output.outcome import Outcome
from nnsim.schema import Figure

_DRAWERS: dict[str, Callable[[Figure, Outcome], Chart | None]] = {
    "curves": curves,
    "regions": regions,
    "partition": partition,
}


def charts(outcome: Outcome) -> Iterator[Chart]:
    """Those that the tables have something for."""
    for figure in outcome.description.figures:
        if figure.table in outcome.tables and (chart := _DRAWERS[figure.kind](figure, outcome)):
            yield chart
