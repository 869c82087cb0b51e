"""Where a file's table starts, how its fields are separated, and which column is which."""

import csv
import difflib
import itertools
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from nnsim.errors import KeyFault
from nnsim.floats import EXACT_FLOATS
from nnsim.wording import count, shorten

log = logging.getLogger("nnsim")

MOST_BYTES = 500_000_000
MOST_COLUMNS = 10_000
MISSING = ["", "?", "-", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None"]
_LINES_LOOKED_AT = 200

Reference = int | str  # a column's number from 1, or its name


class Format(NamedTuple):
    """The config keys of the same names. None leaves it to the file."""

    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None


class Parsed(NamedTuple):
    frame: pd.DataFrame  # its columns are numbered from 0, and its index is the file's line
    names: list[str]  # empty where a column has none
    label: int


def find(reference: Reference, names: Sequence[str], key: str) -> int:
    wanted = str(reference).strip().casefold()
    named = [place for place, name in enumerate(names) if name.casefold() == wanted]
    if isinstance(reference, int) and 1 <= reference <= len(names):
        if named not in ([], [reference - 1]):
            raise KeyFault(
                key, f'{reference} is a number and a name; for the name write "{reference}"'
            )
        return reference - 1
    named = [place for place in named if names[place] == reference] or named
    if len(named) == 1:
        return named[0]
    if named:
        raise KeyFault(key, f"{len(named)} columns are called {reference}; give one's number")
    close = difflib.get_close_matches(wanted, [name.casefold() for name in names], n=1)
    seen = ", ".join(shorten(name) for name in names[:8] if name) or "without names"
    hint = (
        f"did you mean {shorten(close[0])}?"
        if close
        else "if that is wrong, set header, separator or skip_rows"
    )
    raise KeyFault(
        key,
        f"there is no column {shorten(str(reference))} among "
        f"{count(len(names), 'column')} ({seen}); {hint}",
    )


def from_frame(frame: pd.DataFrame, label: Reference) -> Parsed:
    names = [str(name).strip() for name in frame.columns]
    numbered = frame.set_axis(range(len(names)), axis=1).set_axis(range(1, len(frame) + 1))
    return Parsed(numbered, names, find(label, names, "label"))


@contextmanager
def _reading(path: Path, given: Format) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KeyFault("file", f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise KeyFault(
            "encoding",
            f"{path} is not {given.encoding or 'UTF-8'} text. Save it as CSV in UTF-8, or write "
            "`encoding: cp1252` (as Excel saves in western Europe) or `encoding: utf-16`",
        ) from None
    except LookupError:
        raise KeyFault("encoding", f"{given.encoding} is not one that Python knows") from None
    except (pd.errors.ParserError, csv.Error) as error:
        cause = " ".join(str(error).rpartition(": ")[2].split())
        raise KeyFault("separator", f"{path}: {cause}; mend that line, or set separator") from None


class Head(NamedTuple):
    """The first lines of a file's table."""

    skipped: int
    separator: str
    rows: list[list[str]]


def head(path: Path, given: Format, label: Reference | None = None) -> Head:
    with _reading(path, given):
        if path.stat().st_size > MOST_BYTES:
            raise KeyFault("file", f"{path} is over the limit of {MOST_BYTES // 10**6} MB")
        with path.open(encoding=given.encoding or "utf-8") as file:
            lines = list(itertools.islice(file, (given.skip_rows or 0) + _LINES_LOOKED_AT))
        lines = [line.lstrip("\ufeff") for line in lines]
        sniffer = csv.Sniffer()
        sniffer.preferred = ["\t", ";", "|", ","]  # beside any of the others, a comma is in a field
        for skipped, line in list(enumerate(lines))[given.skip_rows or 0 :]:
            separator = given.separator
            with suppress(csv.Error):  # a title may have no separator
                separator = separator or sniffer.sniff(line[:2000], "\t;|,").delimiter
            if not separator:
                continue
            fields = csv.reader(lines[skipped:], delimiter=separator, skipinitialspace=True)
            first, *rest = ([field.strip() for field in row] for row in fields)
            rest = [row for row in rest if any(row)]
            if rest and (given.skip_rows is not None or _starts_table(first, rest, label)):
                return Head(skipped, separator, [first, *rest])
    raise KeyFault(
        "separator",
        f"{path} has no two rows of two columns or more, separated by commas, semicolons or tabs; "
        'for another separator write it as in `separator: " "`',
    )


def _starts_table(first: list[str], rest: list[list[str]], label: Reference | None) -> bool:
    """A title is narrower than the table, or has a row of names below it."""
    if isinstance(label, str) and label.strip().casefold() in map(str.casefold, first):
        return True
    filled, filled_next = (sum(map(bool, row)) for row in (first, rest[0]))
    if len(rest[0]) < 2 or filled < max(2, filled_next - 1 - filled_next // 4):
        return False
    above_numbers = [rest[0][place] for place in _numeric_places(rest[1:]) if place < len(rest[0])]
    return not (len(above_numbers) > 1 and all(map(_is_name, above_numbers)))


def _is_name(field: str) -> bool:
    return field not in MISSING and not is_number(field)


def _numeric_places(rows: list[list[str]]) -> list[int]:
    columns = itertools.zip_longest(*rows, fillvalue="")
    known = [[field for field in column if field not in MISSING] for column in columns]
    return [p for p, fields in enumerate(known) if 2 * sum(map(is_number, fields)) > len(fields)]


def is_number(field: str) -> bool:
    try:
        float(field.replace(",", "."))
    except ValueError:
        return False
    return True


def has_header(rows: list[list[str]], path: Path) -> bool:
    first, *body = rows
    places, columns = _numeric_places(body), itertools.zip_longest(*body, fillvalue="")
    numeric = [name for place, name in enumerate(first) if place in places]
    pairs = enumerate(zip(first, columns, strict=False))
    recurring = [name in column for place, (name, column) in pairs if place not in places]
    if any(map(_is_name, numeric)):
        return True
    counting = [str(number) for number in range(len(first) + 1)]
    if any(recurring) or not (recurring or first in (counting[:-1], counting[1:])):
        return False
    if not numeric:
        return True
    raise KeyFault(
        "header", f"the first row of {path} could be names or data; write `header: true` or false"
    )


def from_file(path: Path, label: Reference, given: Format) -> Parsed:
    skipped, separator, rows = head(path, given, label)
    header = given.header
    if header is None:
        header = isinstance(label, str) or has_header(rows, path)
    width = max(map(len, rows))
    if width > MOST_COLUMNS:
        raise KeyFault("file", f"{path} has over {MOST_COLUMNS:,} columns, which is the limit")
    names = rows[0] if header else []
    if header and all(len(row) == len(names) + 1 and row[-1] for row in rows[1:]):
        raise KeyFault(
            "header",
            f"the header of {path} has one field fewer than its rows. Name the extra column, or "
            f"write `header: false` and `skip_rows: {skipped + 1}`",
        )
    names = names + [""] * (width - len(names))
    place, start = find(label, names, "label"), skipped + header
    missing: Any = {p: MISSING for p in _numeric_places(rows[header:]) if p != place}
    with (
        _reading(path, given),
        warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning),
    ):
        frame: pd.DataFrame = pd.read_csv(
            path,
            sep=r"\s+" if separator == " " else separator,
            header=None,
            names=range(width),
            skiprows=start,
            dtype={place: "category"},
            na_values=missing,
            keep_default_na=False,
            skip_blank_lines=False,  # so that messages can name the line
            skipinitialspace=True,
            decimal=given.decimal or ".",
            encoding=given.encoding or "utf-8",
            compression=None,
            **EXACT_FLOATS,
        )
    if skipped and given.skip_rows is None:
        log.info("%s: the table starts on line %d", path, skipped + 1)
    return Parsed(frame.set_axis(frame.index + start + 1), names, place)
