"""A cell of the dataset experiment."""

import math
from dataclasses import dataclass
from functools import cached_property

from nnsim.dataset import subsets
from nnsim.dataset.dataset import Dataset
from nnsim.experiment.cell import FamilyCell
from nnsim.model.distributions.classes import classes
from nnsim.model.distributions.marginals import Uniform
from nnsim.model.rules.rule import BlackBoxRule, NeighborRule, Rule
from nnsim.parameters import as_fraction
from nnsim.search.metrics import Cosine


@dataclass(frozen=True, kw_only=True)
class DatasetCell(FamilyCell):
    data: Dataset
    rule: Rule
    scale: str  # a config may leave it to the metric

    def __post_init__(self) -> None:
        if self.m < 1:
            object.__setattr__(self, "m", math.floor(as_fraction(self.m) * self.data.rows))
        super().__post_init__()
        object.__setattr__(self, "scale", self.scale or ("none" if self._is_cosine else "standard"))
        if self.m and not self._formula_fault:
            rule = self.rule.for_data(classes(max(self.classes, 2)), self.d)
            object.__setattr__(self, "rule", rule.for_sample(Uniform(), self.d, self.m))

    @property
    def _is_cosine(self) -> bool:
        return isinstance(self.as_given().get("metric"), Cosine)

    @property
    def classes(self) -> int:
        """One, in regression."""
        return len(self.data.class_counts)

    @property
    def k(self) -> int | None:
        return self.rule.neighbor_count

    @cached_property
    def weighs_equally(self) -> bool:
        return self.k == 1 or self.rule.is_plain_majority

    @cached_property
    def exact_steps(self) -> float:
        if not (self.k and self.weighs_equally):
            return math.inf
        return subsets.steps(self.data.rows, self.classes, self.m, self.k)

    @property
    def is_exact(self) -> bool:
        return math.isfinite(self.exact_steps)

    def impossible(self) -> str | None:
        data = self.data
        if not self.m:
            return f"m is less than one of the {data.rows:,} rows"
        if self.m > data.largest_m and data.is_grouped:
            return f"m is more than the {data.largest_m:,} rows outside the largest group"
        if self.m > data.largest_m:
            return f"m must leave one of the {data.rows:,} rows to test"
        return super().impossible()

    def refusal(self) -> tuple[str, str] | None:
        rule = self.rule
        weighs = isinstance(rule, NeighborRule) and rule.is_linear and not rule.chooses_k
        if not (weighs or isinstance(rule, BlackBoxRule)):
            wanted = "rules that weigh k neighbours, and plug-in classifiers or regressors"
            return "rule", f"a dataset takes {wanted}, but not {rule.name}"
        if self.data.is_regression and not rule.predicts_numbers:
            return "rule", f"{rule.name} only classifies; see @nnsim.regressor"
        if not (self.data.is_regression or rule.predicts_classes):
            return "rule", f"{rule.name} is a regressor; write `task: regression`"
        if self._is_cosine and (row := self.data.first_row_of_zeros(self.scale)):
            scaled = "" if self.scale == "none" else f" under `scale: {self.scale}`"
            return "metric", f"row {row} has only zeros{scaled}, so it has no angle for cosine"
        return None

    def circumstances(self) -> dict[str, str]:
        known = super().circumstances()
        return {"data": self.data.digest[:8], "seed": known["seed"], "plug-in": known["plug-in"]}

    def traits(self) -> dict[str, object]:
        given = self.as_given()
        return {
            "rule": None if self.rule.name == "knn" else given["rule"],
            "k": given.get("k"),
            "metric": given.get("metric"),
            "scale": self.scale,
        }

    def columns(self, m: int | None) -> dict[str, object]:
        used = {key: self.rule.key_column(key) for key in ("k", "metric")}
        return {"m": m, "rule": self.rule.name, "scale": self.scale, **used}
