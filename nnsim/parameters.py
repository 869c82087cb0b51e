"""The kinds of value that a config key or a family's parameter can take."""

import math
from dataclasses import dataclass
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import lru_cache

REQUIRED = object()


@dataclass(frozen=True)
class Number:
    low: float
    high: float
    whole: bool = False
    above: bool = False  # `low` itself is excluded
    below: bool = False  # `high` itself is excluded
    infinite: bool = False  # `inf` is allowed too
    powers: "Number | None" = None  # if set, {power, scale} is allowed, with such a power

    def __contains__(self, value: float) -> bool:
        if value == math.inf:
            return self.infinite
        return (
            (isinstance(value, int) or not self.whole)
            and (value > self.low if self.above else value >= self.low)
            and (value < self.high if self.below else value <= self.high)
        )

    def __str__(self) -> str:
        low, high = _short(self.low), _short(self.high)
        if self.above or self.below:
            span = f"{'above' if self.above else 'at least'} {low}"
            span += f" and {'below' if self.below else 'at most'} {high}"
        else:
            span = f"from {low} to {high}"
        if self.infinite:
            span += ", or inf"
        if self.powers:
            span += ", or {power, scale}"
        return f"a whole number {span}" if self.whole else f"a number {span}"


@dataclass(frozen=True)
class Word:
    options: tuple[str, ...]

    def __str__(self) -> str:
        return "one of " + ", ".join(self.options)


@dataclass(frozen=True)
class Flag:
    def __str__(self) -> str:
        return "true or false"


@dataclass(frozen=True)
class Choice:
    """A family of the given role: a name, or {family: name, parameter: value}."""

    role: str


@dataclass(frozen=True)
class Anything:
    """A plug-in's parameter, of which nnsim knows only the default."""

    def __str__(self) -> str:
        return "any value"


@dataclass(frozen=True)
class Parameter:
    kind: Number | Word | Flag | Choice | Anything
    default: object = REQUIRED


@dataclass(frozen=True)
class Power:
    """scale · m^power: a k or a bandwidth that follows the sample size."""

    power: float
    scale: float = 1.0

    def at(self, m: int) -> float:
        return float(self._exactly(m))

    def floor(self, m: int) -> int:
        return max(1, int(self._exactly(m)))

    def _exactly(self, m: int) -> Decimal:
        return _power(m, as_fraction(self.power), as_fraction(self.scale))

    def __str__(self) -> str:
        power = as_fraction(self.power)
        exponent = f"({power})" if 1 < power.denominator <= 20 else spell(self.power)
        return f"m^{exponent}" if self.scale == 1 else f"{spell(self.scale)}*m^{exponent}"


def spell(value: object) -> str:
    """A value as it stands in a label: 2 for 2.0, and text as it is."""
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


@lru_cache(maxsize=4096)
def _power(m: int, power: Fraction, scale: Fraction) -> Decimal:
    """Rounded to 40 digits from 60, so that 100000^0.6 is 1000 and not 999.99..."""
    with localcontext(prec=60):
        exponent = Decimal(power.numerator) / power.denominator
        value = Decimal(m) ** exponent * scale.numerator / scale.denominator
    with localcontext(prec=40):
        return +value


@lru_cache(maxsize=4096, typed=True)
def as_fraction(value: float) -> Fraction:
    """The fraction that a float stands for: 2/3 for 0.6666666666666666."""
    simple = Fraction(value).limit_denominator(10**6)
    return simple if isinstance(value, int) or float(simple) == value else Fraction(repr(value))


def _short(bound: float) -> str:
    exponent = math.log10(abs(bound) or 1)
    if abs(exponent) > 4 and exponent % 1 == 0:
        return f"-10^{exponent:.0f}" if bound < 0 else f"10^{exponent:.0f}"
    return f"{bound:,}".removesuffix(".0")
