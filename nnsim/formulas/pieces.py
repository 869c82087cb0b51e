"""The parts of a formula that decide where it jumps or has a kink."""

import ast
import itertools
from collections.abc import Iterator
from typing import Literal, NamedTuple

from nnsim.formulas.syntax import coordinate_number


class Switch(NamedTuple):
    """The formula may be singular where the operand is 0 or whole, or where two operands tie.

    `alone` is like `zero`, but only if the operand has a single coordinate.
    """

    where: Literal["zero", "alone", "whole", "tied"]
    operands: tuple[ast.expr, ...]


def switches(tree: ast.expr, function: str = "") -> list[Switch]:
    """`function` is a further name whose value depends on the point."""
    found = {
        (one.where, *map(ast.dump, one.operands)): one
        for node in ast.walk(tree)
        for one in _of_node(node)
        if any(_reads_the_point(operand, function) for operand in one.operands)
    }
    return list(found.values())


def has_cusps(tree: ast.expr) -> bool:
    """Whether it takes a root or a logarithm, whose slope has no bound near 0."""
    return any(
        getattr(node, "id", "") in ("sqrt", "log")
        or (
            isinstance(node, ast.BinOp)
            and isinstance(node.op, ast.Pow)
            and not _is_whole(node.right)
        )
        for node in ast.walk(tree)
    )


def _reads_the_point(tree: ast.expr, function: str) -> bool:
    names = (node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
    return any(name in ("x", function) or coordinate_number(name) for name in names)


def _of_node(node: ast.AST) -> Iterator[Switch]:
    match node:
        case ast.Call(func=ast.Name(id="abs" | "sign" | "sqrt" | "log"), args=[operand]):
            yield from _zeros(operand)
        case ast.Call(func=ast.Name(id="floor" | "ceil"), args=[operand]):
            yield Switch("whole", (operand,))
        case ast.Call(func=ast.Name(id="min"), args=operands):
            yield Switch("tied", tuple(ast.UnaryOp(ast.USub(), one) for one in operands))
        case ast.Call(func=ast.Name(id="max"), args=operands):
            yield Switch("tied", tuple(operands))
        case ast.Call(func=ast.Name(id="clip"), args=[value, *ends]):
            yield from (Switch("zero", (ast.BinOp(value, ast.Sub(), end),)) for end in ends)
        case ast.Call(func=ast.Name(id="norm"), args=[operand]):
            yield Switch("alone", (operand,))
        case ast.Compare(left=left, comparators=others):
            for a, b in itertools.pairwise([left, *others]):
                yield Switch("zero", (ast.BinOp(a, ast.Sub(), b),))
        case ast.BinOp(op=ast.Div(), right=divisor):
            yield from _zeros(divisor)
        case ast.BinOp(left=base, op=ast.Pow(), right=power) if not _is_whole(power):
            yield from _zeros(base)


def _is_whole(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, int)


def _zeros(node: ast.expr) -> Iterator[Switch]:
    """Factor by factor, since a square reaches 0 without changing its sign."""
    match node:
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            yield from (*_zeros(left), *_zeros(right))
        case ast.BinOp(left=base, op=ast.Pow()):
            yield from _zeros(base)
        case ast.Call(func=ast.Name(id="abs" | "sqrt" | "exp" | "norm")):
            pass  # it has switches of its own, or is never 0
        case _:
            yield Switch("zero", (node,))
