"""The figures as files, and one self-contained page."""

import base64
import io
from pathlib import Path

import yaml

from nnsim.output import folder, run_record
from nnsim.output.digest import digest
from nnsim.output.figures import charts
from nnsim.output.figures.style import Chart, styled
from nnsim.output.outcome import Outcome
from nnsim.output.page import further_tables, template

_DPI = 170
_MOST_ROWS = 400


def write(out: Path, outcome: Outcome) -> folder.Digests:
    record, figures = run_record.read(out), []
    files_to_write: dict[str, bytes] = {}
    with styled():
        for chart in charts(outcome):
            png, pdf = _render(chart)
            files_to_write.update(zip(folder.figure_files([chart.name]), (png, pdf), strict=True))
            width, height = (round(inches * 96) for inches in chart.figure.get_size_inches())
            figures.append(
                {
                    "title": chart.title,
                    "caption": chart.caption,
                    "data": base64.b64encode(png).decode(),
                    "width": width,
                    "height": height,
                }
            )
    page = template("report.html").render(
        sheets=further_tables(outcome),
        name=record.get("name", out.resolve().name),
        outcome=outcome,
        figures=figures,
        digest=digest(outcome, _MOST_ROWS),
        record=record,
        config=yaml.safe_dump(
            record.get("config"), sort_keys=False, default_flow_style=None, allow_unicode=True
        ),
    )
    files_to_write[folder.REPORT] = page.encode()
    return folder.write(
        out, {name: folder.writer_of(data) for name, data in files_to_write.items()}
    )


def _render(chart: Chart) -> tuple[bytes, bytes]:
    """As PNG and as PDF."""
    figure, png, pdf = chart.figure, io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=_DPI)
    figure.set_layout_engine(None)  # laid out once is enough
    figure.savefig(pdf, format="pdf", dpi=300)
    return png.getvalue(), pdf.getvalue()
