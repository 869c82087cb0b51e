"""What a piece of work is expected to take."""

from typing import NamedTuple


class Cost(NamedTuple):
    """Of one replicate. It comes from fixed formulas, and is good to a small factor."""

    seconds: float
    memory: float  # in bytes

    def plus(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.memory + other.memory)
