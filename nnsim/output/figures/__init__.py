"""The figures, drawn from tables."""

from collections.abc import Iterator

from nnsim.output.figures import erm, pictures, risk
from nnsim.output.figures.canvas import Chart
from nnsim.output.results import Tables, experiment_of


def charts(tables: Tables) -> Iterator[Chart]:
    """Those that the tables have something for."""
    drawers = erm.DRAWERS if experiment_of(tables) == "erm" else risk.DRAWERS + pictures.DRAWERS
    return filter(None, (draw(tables) for draw in drawers))
