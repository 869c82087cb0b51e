"""The short table that a run prints."""

import textwrap

from nnsim.output.digest import digest
from nnsim.output.outcome import Outcome

WIDTH = 100
_MOST_LINES = 24  # of the table, so that with the findings a run fills about a screen


def render(outcome: Outcome) -> str:
    lines, omission = _table(outcome, _MOST_LINES)
    if len(lines) > _MOST_LINES + 1:  # the curves' names took lines of their own
        lines, omission = _table(outcome, _MOST_LINES**2 // (len(lines) + _MOST_LINES // 4))
    sentences = [omission, *outcome.description.findings, outcome.verdict()]
    wrapped = (textwrap.fill(text, WIDTH, subsequent_indent="  ") for text in sentences if text)
    return "\n".join([*lines, "", *wrapped])


def _table(outcome: Outcome, most: int) -> tuple[list[str], str]:
    table, left_aligned, omission = digest(outcome, most)
    curves, numbers = list(table.pop("curve")), [list(table.columns), *table.to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*numbers, strict=True)]
    header, *rows = (
        "  ".join(
            text.ljust(width) if title in left_aligned else text.rjust(width)
            for text, width, title in zip(row, widths, numbers[0], strict=True)
        ).rstrip()
        for row in numbers
    )
    margin = max(map(len, curves)) + 2
    beside = margin + max(map(len, [header, *rows])) <= WIDTH
    margin = margin if beside else 0
    lines = [" " * margin + header]
    for previous, curve, row in zip([None, *curves], curves, rows, strict=False):
        if curve != previous and not beside:
            lines += textwrap.wrap(f"{curve}:", WIDTH)
        lines.append((curve if curve != previous and beside else "").ljust(margin) + row)
    return lines, omission
