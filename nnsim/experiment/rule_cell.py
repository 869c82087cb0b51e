"""What the experiments that fit a rule to drawn points have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

from nnsim.experiment.cell import FamilyCell
from nnsim.experiment.schema import Column, Kind, Role, Trait
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.rules.rule import Rule
from nnsim.parameters import OF_A_RULE, OF_K, Choice, Dependent, Number, Parameter, Word
from nnsim.search.held_out import fitting_size
from nnsim.search.metrics import Cosine

USUAL_RULE, USUAL_METRIC, USUAL_MARGINAL = "knn", "euclidean", "uniform"
RULE_GRID = {
    "marginal": Parameter(Choice("marginal"), USUAL_MARGINAL),
    "rule": Parameter(Choice("rule"), USUAL_RULE),
    "k": Parameter(Number(1, 10**18, whole=True, follows_m=True), 1, variables=OF_K),
    "metric": Parameter(Choice("metric"), USUAL_METRIC),
    "splits": Parameter(Number(1, 10**9, whole=True, follows_m=True), 1),
}
RULE_SETTINGS = {
    "engine": Parameter(Word(("auto", "draw", "skip")), "auto"),
    "test_points": Parameter(Number(1, 10**9, whole=True), 2000),
    "folds": Parameter(Number(2, 10**9, whole=True, word="loo"), 5),
}
RULE_COLUMNS = (
    Column("rule", Role.IDENTITY, Kind.TEXT),
    Column("k", Role.IDENTITY, Kind.WHOLE),
    Column("k_power", Role.IDENTITY),
    Column("metric", Role.IDENTITY, Kind.TEXT),
    Column("engine", Role.IDENTITY, Kind.TEXT, per_cell=True),
)
RULE_TRAITS = (
    Trait("marginal", is_family=True, usual=USUAL_MARGINAL),
    Trait("rule", is_family=True, usual=USUAL_RULE),
    Trait("k", symbol="k", axis_label="neighbours $k$", shown_with="rule"),
    Trait("metric", is_family=True, usual=USUAL_METRIC),
    Trait("splits", usual="splits=1", axis_label="parts"),
)


@dataclass(frozen=True, kw_only=True)
class RuleCell(FamilyCell, ABC):
    rule: Rule
    splits: int = 1
    engine: str  # as the config has it, which need not be the one that is used
    test_points: int
    folds: int | str | None = None  # given if it is a candidate for tuning

    @property
    @abstractmethod
    def source(self) -> Distribution:
        """Of its points and their labels."""

    def __post_init__(self) -> None:
        self._keep_as_given()
        object.__setattr__(self, "splits", self._numbers.get("splits", self.splits))
        object.__setattr__(self, "rule", self.rule.with_keys(self._numbers))
        super().__post_init__()
        if (
            self._formula_fault
            or self.source.impossible(self.d, self.m)
            or self.source.marginal.impossible(self.d, self.m)
            or self.splits > self.m
            or self.source.marginal.refusal()
        ):
            return
        source, d = self.source, self.d
        rule = self.rule.for_data(source.target, source.marginal.dimension(d) or d)
        object.__setattr__(self, "rule", rule.for_sample(source.marginal, d, self.m // self.splits))

    @cached_property
    def _numbers(self) -> dict[str, float]:
        """The grid keys that a rule's formulas may use, as far as they are numbers here."""
        given, found = self.as_given(), dict[str, float]()
        for key in OF_A_RULE:
            value = given.get(key)
            if isinstance(value, Dependent):
                value = value.with_keys(found)
                value = None if value.fault(self.d, self.m) else value.at(self.d, self.m)
            if isinstance(value, int | float):
                found[key] = value
        return found

    def _bound(self, value: Dependent) -> Dependent:
        return value.with_keys(self._numbers)

    @property
    def k(self) -> int | None:
        return self.rule.neighbor_count

    @property
    def fold_count(self) -> int:
        """0 without tuning."""
        return self.m if isinstance(self.folds, str) else self.folds or 0

    def impossible(self) -> str | None:
        if reason := super().impossible():
            return reason
        if self.splits > self.m:
            return "splits is more than m"
        if self.splits > 1 and (reason := self.rule.impossible(self.d, self.m // self.splits)):
            return reason.replace("more than m", "more than a part's size")
        if not self.folds or self.source.marginal.refusal():
            return None
        if not 2 <= self.fold_count <= self.m:
            return "there are more folds than points"
        size = fitting_size(self.m, self.fold_count) // self.splits
        # A rule that sets its own k simply has fewer neighbours there.
        rule = self.rule.for_sample(self.source.marginal, self.d, size) if size else None
        if not rule or rule.impossible(self.d, size):
            return "k or splits is too large for the points outside a fold"
        return None

    def refusal(self) -> tuple[str, str] | None:
        if isinstance(self.as_given().get("metric"), Cosine):
            return "metric", "cosine is only for `experiment: dataset`"
        if reason := self.source.marginal.refusal():
            return "marginal" if "marginal" in self.source.config_keys else "eta", reason
        if reason := self.rule.why_not_for(self.source.marginal, self.d):
            return "rule", reason
        return None

    @cached_property
    def following_m(self) -> list[str]:
        following = {name for name, value in self.dependents.items() if value.follows_m}
        for _ in range(2):  # a rule's parameter may use k, and k another key
            following |= {n for n, value in self.dependents.items() if value.keys_used & following}
        return [name for name in self.dependents if name in following]

    def rule_traits(self) -> dict[str, object]:
        given = self.as_given()
        marginal, rule, metric, splits = (
            given.get(key) for key in ("marginal", "rule", "metric", "splits")
        )
        chosen = "marginal" in self.source.config_keys and str(marginal) != USUAL_MARGINAL
        traits: dict[str, object] = {"marginal": marginal if chosen else None}
        if self.rule.name != USUAL_RULE:
            traits["rule"] = rule
        traits["k"] = given.get("k")
        traits["metric"] = None if str(metric) == USUAL_METRIC else metric
        traits["splits"] = None if splits == 1 else splits
        return traits

    def rule_columns(self, m: int | None) -> dict[str, object]:
        return {
            "marginal": self.source.marginal.name,
            "d": self.d,
            "m": m,
            "rule": self.rule.name,
            "k": self.rule.key_column("k"),
            "metric": self.rule.key_column("metric"),
            "splits": self.splits,
        }
