"""A cell of the risk experiment, and its choice of engine and estimator."""

from dataclasses import dataclass, field
from functools import cached_property

from nnsim.estimators import direct
from nnsim.estimators.nearest import NeighborEstimator
from nnsim.estimators.protocol import Estimator, Problem
from nnsim.estimators.whole_set import WholeSetEstimator
from nnsim.experiments.eta_cell import EtaCell
from nnsim.learners.rule import NeighborRule, Rule
from nnsim.neighbors.engines import ENGINES, why_not_skip
from nnsim.parameters import Power

USUAL_RULE, USUAL_METRIC, USUAL_MARGINAL = "knn", "euclidean", "uniform"
_ALWAYS_DRAWN = 100_000
_NOMINAL_TEST_POINTS = 2000
_DEAREST_DIRECT = 20  # times the drawn sets' time, past which `auto` does without it


@dataclass(frozen=True, kw_only=True)
class RiskCell(EtaCell):
    rule: Rule
    engine: str  # `auto` is resolved on construction
    test_points: int
    train_error: bool
    # How many times `test_points` the direct estimator gets; 0 if it is not used.
    direct_multiple: int = field(init=False, default=0)

    def __post_init__(self) -> None:
        asked = self.engine
        if asked == "auto":
            object.__setattr__(self, "engine", "skip" if self._skipping_pays() else "draw")
        if asked != "draw" and not self.impossible():
            object.__setattr__(self, "direct_multiple", self._direct_multiple())

    def _nominal(self, engine: str, direct_points: int = 0) -> Problem:
        """Choices are made at a fixed size, so that they do not change with `test_points`."""
        rule = self.rule.at(self.d, self.m)
        return Problem(
            self.eta, rule, self.d, self.m, ENGINES[engine], _NOMINAL_TEST_POINTS, direct_points
        )

    def _seconds(self, engine: str) -> float:
        return self.estimator.cost([self._nominal(engine)], _NOMINAL_TEST_POINTS).seconds

    def _skipping_pays(self) -> bool:
        if self.m <= _ALWAYS_DRAWN or self.why_not_skip() or self.impossible():
            return False
        return self._seconds("skip") < self._seconds("draw")

    def _direct_multiple(self) -> int:
        problem = self._nominal(self.engine, _NOMINAL_TEST_POINTS)
        if not direct.can_serve(problem):
            return 0
        if self.engine == "skip":
            return 1
        if self.eta.features(self.d) is None:  # its interval would have to allow for unseen kinks
            return 0
        # About as much time as the drawn sets take, which is where precision comes cheapest.
        ratio = self._seconds("draw") / direct.cost([problem]).seconds
        if ratio < 1 / _DEAREST_DIRECT:
            return 0
        return next((multiple for multiple in (8, 4, 2) if multiple <= ratio), 1)

    def why_not_skip(self) -> str | None:
        if self.k is None:
            return f"it finds only nearest neighbours, and {self.rule.name} needs every point"
        if self.train_error:
            return "it draws no training set, so it has no train_error"
        return why_not_skip(self.eta.marginal)

    def refusal(self) -> tuple[str, str] | None:
        if self.engine == "skip" and (reason := self.why_not_skip()):
            return "engine", f"skip cannot serve: {reason}. Use auto or draw"
        if self.train_error:
            share = self.eta.marginal.repeats(self.d)
            if share * min(1, self.m * share) > 1e-7:
                fault = "rounds so many points to one spot that the training error would be wrong"
                return "train_error", f"at d = {self.d}, {self.eta.marginal} {fault}"
        return None

    @cached_property
    def problem(self) -> Problem:
        problem = self._nominal(self.engine, self.direct_multiple * self.test_points)
        return problem._replace(test_points=self.test_points)

    @property
    def estimator(self) -> Estimator:
        return NeighborEstimator() if self.k else WholeSetEstimator()

    @cached_property
    def k(self) -> int | None:
        return self.rule.at(self.d, self.m).neighbor_count

    @property
    def k_as_given(self) -> int | Power | None:
        return self.rule.k if isinstance(self.rule, NeighborRule) else None

    @property
    def k_growth(self) -> Power | None:
        """How k follows m, if it does."""
        return self.k_as_given if isinstance(self.k_as_given, Power) else None

    @property
    def has_limit(self) -> bool:
        return self.problem.rule.vote_law is not None

    @cached_property
    def bound_applies(self) -> bool:
        """It is stated for Euclidean 1-NN, on the cube, with a Lipschitz eta."""
        law, metric = self.problem.rule.vote_law, self.rule.distance_metric
        if not (self.k == 1 and law and law.copies_one_label and metric and metric.order == 2):
            return False
        return self.eta.lipschitz is not None and self.eta.marginal.on_cube(self.d)

    @property
    def cost_label(self) -> str:
        return f"{self.label} ({self.engine})"

    def will_be_empty(self, name: str) -> bool:
        if name in ("proof", "bound", "rate_term"):
            return not self.bound_applies
        if name.startswith(("gap", "asymptotic_risk")):
            return not self.has_limit
        return name.startswith("train_error") and not self.train_error

    def traits(self) -> dict[str, object]:
        traits, marginal, metric = super().traits(), self.eta.marginal, self.rule.distance_metric
        chosen = marginal.name != USUAL_MARGINAL and "marginal" in self.eta.config_keys
        traits["marginal"] = marginal if chosen else None
        if self.rule.name != USUAL_RULE:
            traits["rule"] = self.rule
        traits["k"] = self.k_as_given
        traits["metric"] = None if metric and metric.name == USUAL_METRIC else metric
        return traits

    def columns(self, m: int | None) -> dict[str, object]:
        metric = self.rule.distance_metric
        return {
            "eta": self.eta.name,
            "marginal": self.eta.marginal.name,
            "d": self.d,
            "c": self.c,
            "m": m,
            "rule": self.rule.name,
            "k": None if self.k_growth and m is None else self.k,
            "k_power": self.k_growth.power if self.k_growth else None,
            "metric": metric.name if metric else None,
            "engine": self.engine,
        }

    def parameter_columns(self, m: int | None) -> dict[str, object]:
        columns = super().parameter_columns(m)
        if self.k_growth:
            columns["k_scale"] = self.k_growth.scale
        return columns
