"""Numbers as people type them: 1e3, 10_000, 10^6, 2**10, 2/3, 010."""

import math
import re
from fractions import Fraction

_DECIMAL = r"(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_NUMERAL = re.compile(
    rf"(?P<sign>[-+]?)(?P<left>{_DECIMAL})"
    rf"(?:\s*(?:/\s*(?P<divisor>{_DECIMAL})|(?:\^|\*\*)\s*(?P<exponent>[-+]?\d+)))?",
    re.ASCII,
)
_INFINITY = ("inf", ".inf", "+inf", "+.inf", "infinity", "∞")
_LONGEST = 60  # characters
_HIGHEST = 308  # decimal exponent; this also keeps 9^999999999 from being worked out


def parse(text: str) -> int | float | None:
    """An exact int if the number is whole, else a float; None if it is no usable number."""
    text = text.strip().lower().replace("−", "-")
    if text in _INFINITY:
        return math.inf
    match = len(text) <= _LONGEST and _NUMERAL.fullmatch(text)
    if not match or any(abs(int(e)) > _HIGHEST for e in re.findall(r"[e^*]\s*([-+]?\d+)", text)):
        return None
    try:
        value = Fraction(match["left"]) ** int(match["exponent"] or 1)
        value /= Fraction(match["divisor"] or 1) * (-1 if match["sign"] == "-" else 1)
        return int(value) if float(value) % 1 == 0 and value.denominator == 1 else float(value)
    except (ZeroDivisionError, OverflowError):
        return None
