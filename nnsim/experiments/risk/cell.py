"""A cell of the risk experiment, and its choice of engine."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nnsim.distributions.marginals import Product, Uniform
from nnsim.experiments.protocol import Cell
from nnsim.learners.knn import Knn
from nnsim.learners.rule import Rule
from nnsim.neighbors import cost
from nnsim.neighbors.engines import cannot_skip
from nnsim.neighbors.metrics import Euclidean
from nnsim.parameters import Power
from nnsim.registry import Family

_ALWAYS_DRAWN = 100_000
_NOMINAL_TEST_POINTS = 2000  # so that the engine does not change with `test_points`


@dataclass(frozen=True, kw_only=True)
class RiskCell(Cell):
    rule: Rule
    engine: str  # `auto` is resolved on construction
    test_points: int
    train_error: bool

    def __post_init__(self) -> None:
        if self.engine == "auto":
            object.__setattr__(self, "engine", "skip" if self._skipping_pays() else "draw")

    def _skipping_pays(self) -> bool:
        if self.m <= _ALWAYS_DRAWN or self.cannot_skip() or self.impossible():
            return False
        assert isinstance(self.rule, Knn)
        assert isinstance(self.eta.marginal, Product)
        size = _NOMINAL_TEST_POINTS, self.m, self.d, self.rule.k_at(self.m)
        skipping = cost.by_skipping(*size, self.rule.metric.order, self.eta.marginal)
        return skipping < cost.by_drawing(*size)

    def cannot_skip(self) -> str | None:
        if not isinstance(self.rule, Knn):
            return f"it finds only nearest neighbours, and {self.rule.name} needs every point"
        if self.train_error:
            return "it draws no training set, so it has no train_error"
        return cannot_skip(self.eta.marginal)

    def refusal(self) -> tuple[str, str] | None:
        if self.engine == "skip" and (reason := self.cannot_skip()):
            return "engine", f"skip cannot serve: {reason}. Use auto or draw"
        if self.train_error:
            share = self.eta.marginal.repeats(self.d)
            if share * min(1, self.m * share) > 1e-7:
                fault = "rounds so many points to one spot that the training error would be wrong"
                return "train_error", f"at d = {self.d}, {self.eta.marginal} {fault}"
        return None

    @cached_property
    def k(self) -> int | None:
        return self.rule.k_at(self.m)

    @property
    def growth(self) -> Power | None:
        """How k follows m, if it does."""
        k = self.rule.k if isinstance(self.rule, Knn) else None
        return k if isinstance(k, Power) else None

    @cached_property
    def bound_applies(self) -> bool:
        """It is stated for Euclidean 1-NN, on the cube, with a Lipschitz eta."""
        euclidean = self.rule.norm is not None and self.rule.norm.order == 2
        lipschitz = self.eta.lipschitz is not None
        return self.k == 1 and euclidean and lipschitz and self.eta.marginal.on_cube(self.d)

    @property
    def description(self) -> str:
        return f"{self.label} ({self.engine})"

    def lacks(self, name: str) -> bool:
        if name in ("proof", "bound", "rate_term"):
            return not self.bound_applies
        if name.startswith(("gap", "asymptotic_risk")):
            return self.k is None
        return name.startswith("train_error") and not self.train_error

    def traits(self) -> dict[str, Any]:
        marginal, metric = self.eta.marginal, self.rule.norm
        usual = isinstance(marginal, Uniform) or "marginal" not in self.eta.takes
        return {
            **super().traits(),
            "marginal": None if usual else marginal,
            **({"k": self.rule.k} if isinstance(self.rule, Knn) else {"rule": self.rule}),
            "metric": None if isinstance(metric, Euclidean) else metric,
        }

    def families(self) -> dict[str, Family]:
        metric = {"metric": self.rule.norm} if self.rule.norm else {}
        return {"eta": self.eta, "marginal": self.eta.marginal, "rule": self.rule, **metric}

    def work(self) -> tuple[object, ...]:
        return "risk", self.label, self.engine, self.test_points, self.train_error

    def columns(self, m: int | None) -> dict[str, Any]:
        return {
            "eta": self.eta.name,
            "marginal": self.eta.marginal.name,
            "d": self.d,
            "c": self.c,
            "m": m,
            "rule": self.rule.name,
            "k": None if self.growth and m is None else self.k,
            "k_power": self.growth and self.growth.power,
            "metric": self.rule.norm and self.rule.norm.name,
            "engine": self.engine,
        }

    def parameter_columns(self, m: int | None) -> dict[str, Any]:
        return super().parameter_columns(m) | (
            {"k_scale": self.growth.scale} if self.growth else {}
        )
