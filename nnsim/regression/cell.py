"""A cell of the regression experiment."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from nnsim.arrays import Floats
from nnsim.estimation.planner import plan_for, why_not_skip
from nnsim.estimation.problem import Problem
from nnsim.estimation.stages import Plan
from nnsim.estimation.test_points.proposal import neighbor_step
from nnsim.experiment.rule_cell import RuleCell
from nnsim.model.distributions.functions import Function, Regression
from nnsim.model.distributions.marginals import Marginal
from nnsim.model.distributions.scipy_laws import ScipyMarginal
from nnsim.model.loss import SQUARED
from nnsim.model.rules.parts import Parts
from nnsim.model.rules.rule import NeighborRule
from nnsim.model.task import Source, Task
from nnsim.parameters import ByCoordinate, Vector
from nnsim.regression.tails import Tails, tails_of


@dataclass(frozen=True, kw_only=True)
class RegressionCell(RuleCell):
    needs_no_draws = (*RuleCell.needs_no_draws, "engine")

    f: Function
    noise: Function | float
    marginal: Marginal
    test_point: ByCoordinate | Vector | float | None
    plan: Plan | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.impossible() or self.refusal()):
            object.__setattr__(self, "plan", plan_for(self._nominal, self.engine))

    @property
    def source(self) -> Regression:
        return Regression(f=self.f, noise=self.noise, marginal=self.marginal)

    @cached_property
    def point(self) -> Floats | None:
        """The one test point, if there is one."""
        if isinstance(self.test_point, ByCoordinate | Vector):
            return np.array(self.test_point.values(self.d, self.m, 0, self.d))
        return None if self.test_point is None else np.full(self.d, self.test_point)

    @cached_property
    def _nominal(self) -> Problem:
        point = None if self.point is None else tuple(self.point.tolist())
        task = Task(self.d, (Source(self.source, self.m),), self.source, SQUARED, point)
        return Problem(task, self.rule, Parts(self.splits, "average"), folds=self.fold_count)

    @cached_property
    def problem(self) -> Problem:
        return replace(self._nominal, chosen=self.plan, given_test_points=self.test_points)

    @property
    def engine_used(self) -> str:
        return self.plan.engine if self.plan else "draw"

    def why_not_skip(self) -> str | None:
        return why_not_skip(self._nominal)

    @property
    def tails(self) -> Tails:
        """Of the squared error. At one test point they are those of its neighbours, so light."""
        return tails_of(self.source, self.d) if self.point is None else Tails()

    @property
    def has_no_upper_limit(self) -> bool:
        """Whether its error is infinite, or may be for all that is known."""
        return math.isinf(self.tails.beyond(0.5))

    def least_level(self, test_points: int) -> float:
        """The probability of a tail that neither so many test points nor the neighbours reach."""
        of_neighbors = (self.k or 1) / self.m
        if self.problem.weighted_points and not self.marginal.is_uniform:
            return min(test_points**-2.0, 1e-4 * of_neighbors)
        return min(1 / test_points, of_neighbors)

    @cached_property
    def constant_noise(self) -> float:
        """What the noise adds to the variance, if that is known beforehand."""
        if isinstance(self.noise, Function) or not (vote := self.rule.vote):
            return 0.0
        return self.noise**2 * float(np.square(vote.weights).sum()) / self.splits

    @property
    def neighbor_step(self) -> float:
        """Roughly, how far the neighbours are along one axis."""
        if self.rule.kernel_width:
            spacing = math.pow(
                self.m / self.splits, -1 / (self.marginal.dimension(self.d) or self.d)
            )
            return self.rule.kernel_width / 2 + 2 * spacing
        if not (self.k and (self.marginal.density or isinstance(self.marginal, ScipyMarginal))):
            return 2 * math.pow(
                (self.k or self.m) / self.m, 1 / (self.marginal.dimension(self.d) or self.d)
            )
        p = self.problem.metric_order
        return neighbor_step(self.marginal, self.d, self.m, self.problem.labels_voting, p)

    def refusal(self) -> tuple[str, str] | None:
        if refusal := super().refusal():
            return refusal
        if not self.rule.predicts_numbers:
            return (
                "rule",
                f"{self.rule.name} only classifies; see tune_over and @nnsim.regressor",
            )
        if self.engine == "skip" and (reason := self.why_not_skip()):
            return "engine", f"skip cannot serve: {reason}. Use auto or draw"
        if self.point is not None and not self.marginal.contains(self.point):
            return "test_point", f"at d = {self.d} it lies outside the support of {self.marginal}"
        return None

    @property
    def bound(self) -> float | None:
        """On k-NN's excess MSE, by the packing argument in docs/regression.md."""
        c, rule, d = self.f.lipschitz, self.rule, self.d
        is_plain = isinstance(rule, NeighborRule) and rule.is_plain_majority and not rule.chooses_k
        if (
            c is None
            or not (is_plain and self.k and self.marginal.on_cube(d))
            or isinstance(self.noise, Function)
        ):
            return None
        if self.splits > 1 or self.point is not None or self.problem.metric_order != 2:
            return None
        spread = 8 * self.k / self.m if d == 1 else 16 * d * math.pow(self.k / self.m, 2 / d)
        return self.noise**2 / self.k + c * c * spread

    def circumstances(self) -> dict[str, str]:
        return super().circumstances() | {"engine": self.engine_used}

    @property
    def cost_label(self) -> str:
        return f"{self.label} ({self.engine_used})"

    def will_be_empty(self, name: str) -> bool:
        return (name == "bound" and self.bound is None) or (
            name.startswith("k_chosen") and not self.rule.chooses_k
        )

    def traits(self) -> dict[str, object]:
        given = self.as_given()
        own = {"f": given["f"], "noise": given["noise"], "d": self.d}
        return own | self.rule_traits() | {"test_point": given["test_point"]}

    def parameter_columns(self, m: int | None) -> dict[str, object]:
        written = {"noise": self.noise.name if isinstance(self.noise, Function) else None}
        written["test_point"] = (
            str(self.test_point) if isinstance(self.test_point, ByCoordinate | Vector) else None
        )
        return super().parameter_columns(m) | {f"{k}_formula": v for k, v in written.items() if v}

    def columns(self, m: int | None) -> dict[str, object]:
        numbers = {"noise": self.noise, "test_point": self.test_point}
        own = {key: value if isinstance(value, float) else None for key, value in numbers.items()}
        return self.rule_columns(m) | own | {"f": self.f.name, "engine": self.engine_used}
