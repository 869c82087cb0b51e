"""The 1-NN bound on the cube [-1, 1]^d, and the terms of its proof."""

import math


def rate_term(c: float, d: int, m: int) -> float:
    return c * 4 * math.sqrt(d) * math.pow(m, -1 / (d + 1))


def boxes_per_side(d: int, m: int) -> int:
    """The integer part of the (d + 1)-th root of m, which floats alone can miss by one."""
    side = round(math.pow(m, 1 / (d + 1)))
    return side if side ** (d + 1) <= m else side - 1


def partition_distance(d: int, m: int, empty: float) -> float:
    """A bound on E‖X - X'‖: a box's diagonal, or the cube's when the box is empty."""
    return math.sqrt(d) * (2 / boxes_per_side(d, m) * (1 - empty) + 2 * empty)


def empty_boxes_distance(d: int, m: int) -> float:
    """The same, with the chance of an empty box bounded for every marginal."""
    side = boxes_per_side(d, m)
    empty = math.pow(side, d) / (math.e * m) if side > 1 else 0.0
    return math.sqrt(d) * (2 / side + 2 * empty)


def fractional_rate_term(c: float, d: int, m: int) -> float:
    """What the proof reaches if the number of boxes per side may be fractional."""
    return rate_term(c, d, m) * (1 + 1 / math.e) / 2
