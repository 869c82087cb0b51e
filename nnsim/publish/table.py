"""One table, for a terminal, a page or a paper."""

from nnsim.output.formats import FORMATS
from nnsim.output.outcome import Outcome
from nnsim.output.sheet import Sheets
from nnsim.publish.selection import Names, Selection, Where, listed, one_of


def render(
    outcome: Outcome, *, table: str, columns: Names, where: Where, pivot: str | None, format: str
) -> str:
    typeset, chosen = FORMATS[one_of(format, FORMATS, "format")], Selection(outcome, table, where)
    names = [chosen.column(name) for name in listed(columns)]
    sheets = Sheets(outcome.description, chosen.table, chosen.rows)
    return typeset(sheets.wide(names, chosen.column(pivot)) if pivot else sheets.long(names))
