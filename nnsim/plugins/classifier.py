"""A user's scikit-learn-style estimator, as a rule."""

import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from nnsim.errors import ConfigError, PluginError
from nnsim.plugins.base import Plugged
from nnsim.plugins.estimators import EstimatorRule
from nnsim.search.metrics import Metric


@dataclass(frozen=True, kw_only=True)
class PluginClassifier(Plugged, EstimatorRule):
    """Its `k` and `metric` arguments follow the config's keys of those names, if it writes them."""

    left_to_default: tuple[str, ...] = ()  # the arguments that the rule's own mapping omits
    config_keys: tuple[str, ...] = ()  # type: ignore[misc]
    k: int | None = None
    metric: Metric | None = None

    def with_defaults_for(self, names: Collection[str]) -> Self:
        return replace(self, left_to_default=tuple(sorted({"k", "metric", "p"} & set(names))))

    @property
    def optional_keys(self) -> tuple[str, ...]:
        return tuple(key for key in ("k", "metric") if key in self.left_to_default)

    def following(self, written: Collection[str]) -> Self:
        keys = tuple(key for key in self.optional_keys if key in written)
        arguments = tuple((name, value) for name, value in self.arguments if name not in keys)
        return replace(self, config_keys=keys, arguments=arguments)

    def keywords(self) -> dict[str, object]:
        """A metric is passed by its name, and Minkowski's order as `p`."""
        keywords = self.parameters | ({"k": self.k} if self.k else {})
        if self.metric:
            keywords["metric"] = self.metric.name
            if "p" in self.left_to_default:
                keywords |= self.metric.parameters
        return keywords

    def parameter_columns(self, d: int) -> dict[str, object]:
        return self.keywords()

    def impossible(self, d: int, m: int) -> str | None:
        return "k is more than m" if self.k and self.k > m else None

    @cached_property
    def code_digest(self) -> str:
        """With the version of the estimator's library, whose numbers these really are."""
        library = type(self.call()).__module__.partition(".")[0]
        return f"{super().code_digest} {getattr(sys.modules.get(library), '__version__', '')}"

    def new_estimator(self) -> Any:
        return self.call()

    def fault(self, text: str) -> PluginError:
        return PluginError(f"{self.plugin} {text}")

    def probe(self, d: int) -> None:
        if self.metric and self.metric.parameters.keys() - self.keywords().keys():
            raise ConfigError(f"{self.plugin} takes metric, so for {self.metric} it needs p too")
        estimator = self.call()
        if not all(callable(getattr(estimator, method, None)) for method in ("fit", "predict")):
            raise ConfigError(f"{self.plugin} must return an object with fit and predict methods")
