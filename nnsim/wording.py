"""Small pieces of the sentences that nnsim prints."""

import difflib
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

WINNERS_CURSE = (
    "Among cells that are too close to call, the winner's estimate is too good on average, by "
    "about a standard error (the winner's curse)."
)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def first_few(lines: Sequence[str], most: int, where: str = "") -> list[str]:
    """At most `most` lines, and one more that says how many are left out."""
    if len(lines) <= most:
        return list(lines)
    return [*lines[:most], f"... and {len(lines) - most:,} more{where}"]


def span(low: float, high: float, form: str) -> str:
    """As in "0.1 to 0.3", or just "0.1" if both ends read the same."""
    return " to ".join(dict.fromkeys(_short_exponent(format(end, form)) for end in (low, high)))


def _short_exponent(number: str) -> str:
    return re.sub(r"e\+?(-?)0*", r"e\1", number)


def amount(number: float) -> str:
    """To three digits: 12.3, 4,560, 7.89e30."""
    if number == math.inf:
        return "over 1e308"
    if 1000 <= float(f"{number:.3g}") < 1e6:
        return f"{float(f'{number:.3g}'):,.0f}"
    return _short_exponent(f"{number:.3g}")


def duration(seconds: float) -> str:
    for unit, size in ("years", 31_557_600), ("days", 86_400), ("h", 3600), ("min", 60):
        if seconds >= 1.5 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.2g} s" if seconds >= 0.01 else f"{seconds * 1000:.2g} ms"


def shorten(text: str) -> str:
    text = text if len(text) <= 40 else text[:37] + "..."
    return text if text.isprintable() and text.strip() else repr(text)


def telling_apart(label: str, labels: Iterable[str]) -> str:
    """Of a label such as `eta=ramp d=2`, only the keys in which these labels differ."""
    own, *others = (re.split(r"(?<!,)(?<! with) (?=\w+=)", text) for text in (label, *labels))
    differing = [part for part in own if any(part not in other for other in others)]
    lacking = {part.partition("=")[0] for other in others for part in other if part not in own}
    return ", ".join(differing or [f"the default {key}" for key in sorted(lacking)])


def suggest(word: str, options: Iterable[str]) -> str:
    options = list(options)
    if len(word) == 1 and not word.isascii():  # η is GREEK SMALL LETTER ETA
        word = unicodedata.name(word, word).rpartition(" ")[2]
    if close := difflib.get_close_matches(word[:100].lower(), options, n=1):
        return f"did you mean {close[0]}?"
    return f"choose from {', '.join(options)}" if options else "there are none to give here"


def printable(text: str) -> str:
    """With line breaks and other control characters spelled out, as Python does."""
    is_control = (unicodedata.category(one) in ("Cc", "Zl", "Zp") for one in text)
    return "".join(
        repr(one)[1:-1] if odd else one for one, odd in zip(text, is_control, strict=True)
    )
