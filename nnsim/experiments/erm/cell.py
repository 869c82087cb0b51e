"""A cell of the ERM experiment."""

from dataclasses import dataclass
from typing import Any

from nnsim.experiments.protocol import Cell
from nnsim.learners.erm import HypothesisClass
from nnsim.registry import Family


@dataclass(frozen=True, kw_only=True)
class ErmCell(Cell):
    hypothesis_class: HypothesisClass
    epsilon: float
    delta: float

    def refusal(self) -> tuple[str, str] | None:
        if "marginal" not in self.eta.takes:
            return "eta", f"erm needs the uniform marginal, and {self.eta.name} brings its own"
        reason = self.hypothesis_class.refusal(self.eta, self.d)
        return ("hypothesis_class", reason) if reason else None

    def traits(self) -> dict[str, Any]:
        levels = {"epsilon": self.epsilon, "delta": self.delta}
        return {**super().traits(), "class": self.hypothesis_class, **levels}

    def families(self) -> dict[str, Family]:
        return {"eta": self.eta, "hypothesis_class": self.hypothesis_class}

    def work(self) -> tuple[object, ...]:
        """Without epsilon and delta, so that lists of them need no new draws."""
        return "erm", self.eta, self.c, self.d, self.m, self.hypothesis_class

    def columns(self, m: int | None) -> dict[str, Any]:
        return {
            "eta": self.eta.name,
            "d": self.d,
            "c": self.c,
            "m": m,
            "hypothesis_class": self.hypothesis_class.name,
            "hypothesis_class_size": self.hypothesis_class.size,
            "epsilon": self.epsilon,
            "delta": self.delta,
        }
