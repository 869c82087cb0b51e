"""The figures as files, and one self-contained page."""

import base64
import io
import logging
import warnings
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style
import yaml

from nnsim import atomic
from nnsim.output import folder, verdicts
from nnsim.output.digest import digest
from nnsim.output.figures import charts
from nnsim.output.figures.canvas import STYLE, Chart
from nnsim.output.results import experiment_of, failures

_DPI = 170
_MOST_ROWS = 400


def write(out: Path) -> Path:
    tables, record = folder.read(out), folder.read_record(out)
    folder.check_usable(out)
    folder.clear_report(out)
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a user's name in another script
        figures = [_save(chart, out / "figures") for chart in charts(tables)]
    table, omission = digest(tables, _MOST_ROWS)
    source = files(__package__).joinpath("report.html").read_text("utf-8")
    page = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        name=record.get("name", out.resolve().name),
        experiment=experiment_of(tables),
        passed="checks" in tables and failures(tables).empty,
        headline=verdicts.headline(tables),
        failures=verdicts.failed_checks(tables),
        findings=verdicts.findings(tables),
        figures=figures,
        table=table,
        omission=omission,
        record=record,
        config=yaml.safe_dump(
            record.get("config"), sort_keys=False, default_flow_style=None, allow_unicode=True
        ),
    )
    atomic.write(out / "report.html", page.encode())
    return out / "report.html"


def _save(chart: Chart, directory: Path) -> dict[str, Any]:
    figure, png = chart.figure, io.BytesIO()
    figure.savefig(png, format="png", dpi=_DPI, metadata={"Software": folder.SIGNATURE})
    atomic.write(directory / f"{chart.name}.png", png.getvalue())
    figure.set_layout_engine(None)  # laid out once is enough
    with atomic.writing(directory / f"{chart.name}.pdf") as file:
        metadata = {"Creator": folder.SIGNATURE, "CreationDate": None}
        figure.savefig(file, format="pdf", dpi=300, metadata=metadata)
    width, height = (round(inches * 96) for inches in figure.get_size_inches())
    data = base64.b64encode(png.getvalue()).decode()
    return {**chart._asdict(), "data": data, "width": width, "height": height}
