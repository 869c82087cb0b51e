"""The seeded sequence of problems: ordinary and hard ones in turn."""

from typing import NamedTuple

import numpy as np

from referee import hard, ordinary
from referee.problems import Problem, Random


class Drawn(NamedTuple):
    is_hard: bool
    kind: str
    problem: Problem


def draw(seed: int, number: int) -> Drawn:
    """It depends on these two alone, so any one problem can be drawn again."""
    rng = np.random.default_rng([seed, number])
    is_hard, turn = number % 2 == 1, number // 2
    kinds = hard.KINDS if is_hard else ordinary.KINDS
    kind = kinds[turn % len(kinds)]
    problem = kind(Random(rng))
    # Hard problems run at the default effort, since their resolution is judged too.
    problem.config.update(
        {"seed": int(rng.integers(10**6))} | ({} if is_hard else {"replicates": 30})
    )
    return Drawn(is_hard, kind.__name__, problem)
