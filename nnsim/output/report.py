"""The figures as files, and one self-contained page."""

import base64
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import yaml

from nnsim.output import folder, run_record
from nnsim.output.digest import digest
from nnsim.output.outcome import Outcome
from nnsim.output.page import further_tables, template
from nnsim.schema import Figure

_MOST_ROWS = 400
_PIXELS_PER_INCH = 96


class Drawing(NamedTuple):
    name: str
    title: str
    caption: str
    width: int
    height: int
    png: bytes
    pdf: bytes

    @property
    def data(self) -> str:
        return base64.b64encode(self.png).decode()


# Like `map`, but perhaps in other processes and in any order.
Mapper = Callable[[Callable[[Figure], Drawing | None], Iterable[Figure]], Iterable[Drawing | None]]


def _draw(outcome: Outcome, figure: Figure) -> Drawing | None:
    from nnsim.output.figures import files  # matplotlib is slow to import, and only this needs it

    chart = files.chart(figure, outcome)
    if chart is None:
        return None
    width, height = (round(side * _PIXELS_PER_INCH) for side in chart.figure.get_size_inches())
    return Drawing(chart.name, chart.title, chart.caption, width, height, *files.png_and_pdf(chart))


def write(out: Path, outcome: Outcome, mapper: Mapper) -> folder.Digests:
    record, declared = run_record.read(out), outcome.description.figures
    drawn = {
        drawing.name: drawing for drawing in mapper(partial(_draw, outcome), declared) if drawing
    }
    drawings = [drawn[figure.name] for figure in declared if figure.name in drawn]
    contents: dict[str, bytes] = {}
    for drawing in drawings:
        contents.update(
            zip(folder.figure_files([drawing.name]), (drawing.png, drawing.pdf), strict=True)
        )
    page = template("report.html").render(
        name=record.get("name", out.resolve().name),
        outcome=outcome,
        figures=drawings,
        digest=digest(outcome, _MOST_ROWS),
        sheets=further_tables(outcome),
        record=record,
        config=yaml.safe_dump(
            record.get("config"), sort_keys=False, default_flow_style=None, allow_unicode=True
        ),
    )
    contents[folder.REPORT] = page.encode()
    return folder.write(out, {name: folder.writer_of(data) for name, data in contents.items()})
