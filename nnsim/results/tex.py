"""Text, numbers and formulas as LaTeX that pdflatex sets with no further package."""

import ast
import re
import unicodedata

from nnsim.formulas.syntax import FUNCTIONS, FormulaError, parse
from nnsim.results.labels import number_in_tex
from nnsim.results.rounding import Rounded

_SIGNS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    # At a row's start these would belong to the \\ before.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    **{sign: sign for sign in "ßøØæÆœŒłŁ–—‘’“”°"},
    **{"±": r"$\pm$", "×": r"$\times$", "·": r"$\cdot$", "−": "$-$", "√": r"$\surd$"},
    **{"≤": r"$\le$", "≥": r"$\ge$", "≈": r"$\approx$", "∞": r"$\infty$", "→": r"$\to$"},
    **{"λ": r"$\lambda$", "Λ": r"$\Lambda$", "µ": r"$\mu$", "ο": "o"},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_GREEK_CAPITALS = "ΓΔΘΞΠΣΦΨΩ"  # the others look like Latin ones, and have no command
_OPERATORS: dict[type, str] = {
    **{ast.Add: " + ", ast.Sub: " - ", ast.Mult: r" \cdot ", ast.Div: "/"},
    **{ast.Lt: " < ", ast.LtE: r" \le ", ast.Gt: " > ", ast.GtE: r" \ge "},
    **{ast.Eq: " = ", ast.NotEq: r" \ne ", ast.USub: "-", ast.UAdd: "+"},
}
_BINDING: dict[type, int] = {
    ast.Add: 1,
    ast.Sub: 1,
    ast.Mult: 2,
    ast.Div: 2,
    ast.USub: 2,
    ast.UAdd: 2,
    ast.Pow: 3,
}


def of_text(text: str) -> str:
    return "".join(map(_character, text))


def _character(sign: str) -> str:
    if sign in _SIGNS or (sign.isascii() and sign.isprintable()):
        return _SIGNS.get(sign, sign)
    if sign.isspace():
        return " "
    name, (base, *marks) = unicodedata.name(sign, ""), list(unicodedata.normalize("NFKD", sign))
    if re.fullmatch(r"GREEK SMALL LETTER \w+", name) or sign in _GREEK_CAPITALS:
        letter = name.split()[-1]
        return f"$\\{letter.title() if sign.isupper() else letter.lower()}$"
    if script := re.match(r"<(sub|super)>", unicodedata.decomposition(sign)):
        return f"\\text{script[1]}script{{{of_text(''.join([base, *marks]))}}}"
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"{{[}}U+{ord(sign):04X}{{]}}"


def of_number(number: Rounded) -> str:
    text = number.value.replace("inf", r"\infty")
    if number.error:
        text += rf" \pm {number.error}"
    elif number.interval:
        text += rf"\ [{', '.join(number.interval)}]"
    if number.exponent:
        factor = f"({text})" if number.error or number.interval else text
        text = rf"{factor} \times 10^{{{number.exponent}}}".removeprefix(r"1 \times ")
    return f"${text}$"


def of_formula(text: str) -> str | None:
    """None unless it is a formula of d, m or the point, since a name such as a-b parses too."""
    names = set(re.findall(r"[a-z]\w*", text)) - {*FUNCTIONS, "pi"}
    if not any(re.fullmatch(r"[dmi]|x\d*|splits", name) for name in names):
        return None
    try:
        formula = parse(text, names)
    except FormulaError:
        return None
    is_as_nnsim_spells_it = formula.text == text or re.fullmatch(r"[\d.e*-]*m\^\S+", text)
    return f"${_mathematics(formula.tree)}$" if is_as_nnsim_spells_it else None


def _mathematics(node: ast.expr | None, within: float = 0) -> str:
    """In parentheses, if what it stands `within` binds more tightly."""
    binding = _BINDING.get(
        type(getattr(node, "op", None)), 0 if isinstance(node, ast.Compare) else 4
    )
    match node:
        case ast.Constant(value=value):
            text, binding = number_in_tex(repr(value)), 2 if "e" in repr(value) else 4
        case ast.Name(id=name):
            text = _variable(name)
        case ast.UnaryOp(op=op, operand=operand):
            text = _OPERATORS[type(op)] + _mathematics(operand, 2.5)
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            text = f"{_mathematics(left, 4)}^{{{_mathematics(right)}}}"
        case ast.BinOp(left=left, op=op, right=right):
            sides = _mathematics(left, binding), _mathematics(right, binding + 0.5)
            text = _OPERATORS[type(op)].join(sides)
        case ast.Compare(left=left, ops=ops, comparators=others):
            pairs = zip(ops, others, strict=True)
            text = _mathematics(left, 1)
            text += "".join(_OPERATORS[type(op)] + _mathematics(other, 1) for op, other in pairs)
        case ast.Call(func=ast.Name(id="sqrt"), args=[argument]):
            text = rf"\sqrt{{{_mathematics(argument)}}}"
        case ast.Call(func=ast.Name(id=name), args=arguments):
            text = rf"\mathrm{{{name}}}({', '.join(map(_mathematics, arguments))})"
        case ast.Subscript(slice=ast.Slice(lower=lower, upper=upper)):
            text = f"x_{{{_mathematics(lower)}:{_mathematics(upper)}}}"
        case ast.Subscript(slice=index):
            text = f"x_{{{_mathematics(index)}}}"
        case _:  # the open end of a range
            text = ""
    return f"({text})" if binding < within else text


def _variable(name: str) -> str:
    if numbered := re.fullmatch(r"([a-z])(\d+)", name):
        return f"{numbered[1]}_{{{numbered[2]}}}"
    return r"\pi" if name == "pi" else name if len(name) == 1 else rf"\mathrm{{{of_text(name)}}}"


def of_label(label: str) -> str:
    """One that a user gives for this very table: what is between dollar signs is mathematics."""
    parts = re.split(r"(\$[^$]+\$)", label)
    return "".join(part if i % 2 else of_text(part) for i, part in enumerate(parts))
