"""The numbers that a range stands for. They are exact, so 10^17 and 0.3 are just that."""

import re
from decimal import Decimal, localcontext

from nnsim.parameters import as_fraction

KEYS = ("from", "to", "points", "step")
_NUMBER = r"\s*(\d+(?:\.\d+)?)\s*"


def geometric(first: float, last: float, points: int, whole: bool) -> list[float]:
    """With both ends. Rounding to whole numbers may make neighbours equal."""
    with localcontext(prec=40):
        value, values = Decimal(first), [first]
        ratio = (Decimal(last) / value) ** (Decimal(1) / max(points - 1, 1))
        for _ in range(points - 2):
            value *= ratio
            values.append(round(value) if whole else float(f"{value:.12g}"))
    return [*values, last]


def linear_count(first: float, last: float, step: float) -> int:
    return abs(as_fraction(last) - as_fraction(first)) // as_fraction(step) + 1


def linear(first: float, last: float, step: float, whole: bool) -> list[float]:
    """From `first` towards `last`, which is included if a step lands on it."""
    start, stride = as_fraction(first), as_fraction(step if last >= first else -step)
    values = (start + stride * number for number in range(linear_count(first, last, step)))
    return [int(value) if whole else float(value) for value in values]


def respelled(text: str) -> str | None:
    """A range in the notation of another language, as a config has it."""
    if match := re.fullmatch(rf"{_NUMBER}(?:\.\.\.?|:|-|–|to){_NUMBER}", text):
        return f"{{from: {match[1]}, to: {match[2]}}}"
    if match := re.fullmatch(r"range\((\d{1,19}), *(\d{1,19})(?:, *(\d+))?\)", text):
        step = f", step: {match[3]}" if match[3] else ""
        return f"{{from: {match[1]}, to: {int(match[2]) - 1}{step}}}"
    return None
