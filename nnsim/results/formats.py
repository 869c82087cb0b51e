"""A sheet as text, Markdown, LaTeX or CSV. In each, users' text stays text."""

import csv
import io
import re
from collections.abc import Callable

from nnsim.results import tex
from nnsim.results.csv_files import spell
from nnsim.results.rounding import NEGLIGIBLE, Rounded
from nnsim.results.sheet import Field, Sheet
from nnsim.wording import printable


def _aligned(sheet: Sheet, rows: list[list[str]]) -> list[list[str]]:
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    columns = list(zip(widths, sheet.is_numeric, strict=True))
    return [
        [
            text.rjust(w) if right else text.ljust(w)
            for text, (w, right) in zip(row, columns, strict=True)
        ]
        for row in rows
    ]


def _text(sheet: Sheet) -> str:
    rows = [[h.text for h in sheet.headings], *([str(f) or "-" for f in row] for row in sheet.rows)]
    rows = [list(map(printable, row)) for row in rows]
    return "\n".join("  ".join(row).rstrip() for row in _aligned(sheet, rows))


def _markdown(sheet: Sheet) -> str:
    def escaped(field: Field) -> str:
        if isinstance(field, Rounded):
            return str(field)
        return re.sub(
            r"[\\`*|<>\[\]$&~]|(?<![a-z0-9])_|_(?![a-z0-9])", r"\\\g<0>", printable(field)
        )

    rows = [[h.text for h in sheet.headings], *sheet.rows]
    header, *body = _aligned(sheet, [list(map(escaped, row)) for row in rows])
    pairs = zip(header, sheet.is_numeric, strict=True)
    rule = ["-" * (len(title) - 1) + (":" if right else "-") for title, right in pairs]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))


def _in_tex(field: Field) -> str:
    if isinstance(field, Rounded):
        return tex.of_number(field)
    return tex.of_formula(field) or tex.of_text(field) or "--"


def _latex(sheet: Sheet) -> str:
    titles = [heading.tex for heading in sheet.headings]
    rows = _aligned(sheet, [titles, *(list(map(_in_tex, row)) for row in sheet.rows)])
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    layout = "".join("r" if right else "l" for right in sheet.is_numeric)
    start = ["% needs \\usepackage{booktabs}", rf"\begin{{tabular}}{{{layout}}}", r"\toprule"]
    return "\n".join([*start, header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"])


def _csv(sheet: Sheet) -> str:
    """Errors get columns of their own, so that every number stays a number."""
    columns = []
    for heading, fields in zip(sheet.headings, sheet.columns, strict=True):
        parts = list(map(_csv_parts, fields))
        for end in ("", "_se", "_lo", "_hi"):
            if not end or any(end in part for part in parts):
                columns.append([spell(heading.text + end), *(part.get(end, "") for part in parts)])
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
    return text.getvalue().removesuffix("\n")


def _csv_parts(field: Field) -> dict[str, object]:
    if isinstance(field, str):
        return {"": spell(field)}
    parts = {"": field.value, **dict(zip(("_lo", "_hi"), field.interval, strict=False))}
    if field.error or field.error_is_negligible:
        parts["_se"] = field.error or f"{NEGLIGIBLE:.7f}"
    return {
        end: f"{text}e{field.exponent}" if field.exponent else text for end, text in parts.items()
    }


FORMATS: dict[str, Callable[[Sheet], str]] = {
    "text": _text,
    "markdown": _markdown,
    "latex": _latex,
    "csv": _csv,
}
