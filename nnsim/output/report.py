"""The figures as files, and one self-contained page."""

import base64
import io
import logging
import warnings
from importlib.resources import files
from pathlib import Path

import jinja2
import matplotlib.style
import yaml

from nnsim.output import folder, run_record
from nnsim.output.digest import digest
from nnsim.output.figures import charts
from nnsim.output.figures.style import STYLE, Chart
from nnsim.output.outcome import Outcome

_DPI = 170
_MOST_ROWS = 400
_SIGNATURE = "drawn by nnsim"


def write(out: Path, outcome: Outcome) -> folder.Digests:
    record, figures = run_record.read(out), []
    files_to_write: dict[str, bytes] = {}
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a user's name in another script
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
    source = files("nnsim.output").joinpath("report.html").read_text("utf-8")
    page = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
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
    figure.savefig(png, format="png", dpi=_DPI, metadata={"Software": _SIGNATURE})
    figure.set_layout_engine(None)  # laid out once is enough
    figure.savefig(
        pdf, format="pdf", dpi=300, metadata={"Creator": _SIGNATURE, "CreationDate": None}
    )
    return png.getvalue(), pdf.getvalue()
