"""A user's scikit-learn-style estimator, as a rule."""

import itertools
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from nnsim.arrays import Floats, Labels
from nnsim.errors import ConfigError, PluginError
from nnsim.model.rules.rule import BlackBoxRule, Predictions
from nnsim.plugins.base import Plugged
from nnsim.search.metrics import Metric


@dataclass(frozen=True, kw_only=True)
class PluginClassifier(Plugged, BlackBoxRule):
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

    def probe(self, d: int) -> None:
        if self.metric and self.metric.parameters.keys() - self.keywords().keys():
            raise ConfigError(f"{self.plugin} takes metric, so for {self.metric} it needs p too")
        estimator = self.call()
        if not all(callable(getattr(estimator, method, None)) for method in ("fit", "predict")):
            raise ConfigError(f"{self.plugin} must return an object with fit and predict methods")

    def why_no_shares(self) -> str | None:
        has_them = callable(getattr(self.call(), "predict_proba", None))
        return None if has_them else f"{self.name} has no predict_proba"

    def fit_and_predict(self, x: Floats, labels: Labels, queries: Floats, seed: int) -> Labels:
        if (labels == labels[0]).all():  # many estimators refuse to fit one class
            return np.full(len(queries), labels[0])
        return self._labels(self._fitted(x, labels.astype(int), seed), queries)

    def fit_with_shares(self, x: Floats, labels: Labels, queries: Floats, seed: int) -> Predictions:
        seen, shares = np.unique(labels).astype(int), np.zeros((len(queries), self.target.count))
        if len(seen) == 1:
            shares[:, seen] = 1
            return Predictions(np.full(len(queries), labels[0]), shares=shares)
        estimator = self._fitted(x, labels.astype(int), seed)
        with self.blamed():
            found = np.asarray(estimator.predict_proba(queries.copy()), float)
        if found.shape != (len(queries), len(seen)) or not np.allclose(
            found.sum(axis=1), 1, atol=1e-5
        ):
            raise PluginError(
                f"{self.plugin}'s predict_proba must give each point's probabilities of the classes"
            )
        shares[:, seen] = found
        return Predictions(self._labels(estimator, queries), shares=shares)

    def _fitted(self, x: Floats, targets: object, seed: int) -> Any:
        estimator = self.call()
        with self.blamed():
            _set_random_state(estimator, seed)
            estimator.fit(x.copy(), targets)
        return estimator

    def _labels(self, estimator: Any, queries: Floats) -> Labels:
        with self.blamed():
            predicted = np.ravel(estimator.predict(queries.copy()))
        if len(predicted) != len(queries) or not np.isin(predicted, range(self.target.count)).all():
            allowed = f"0 to {self.target.count - 1}"
            raise PluginError(f"{self.plugin} must predict one label, {allowed}, per point")
        return predicted.astype(int)


def _set_random_state(estimator: Any, seed: int) -> None:
    """Every part gets a seed of its own, or an ensemble's members would all be the same."""
    rng = np.random.default_rng(seed)
    seeds = itertools.chain([seed], (int(rng.integers(2**31)) for _ in itertools.count()))
    if not (hasattr(estimator, "get_params") and hasattr(estimator, "set_params")):
        if hasattr(estimator, "random_state"):
            estimator.random_state = seed
        return
    # These two reach into pipelines and ensembles too, but not into a splitter such as KFold.
    parameters = estimator.get_params()
    names = sorted((n for n in parameters if n.endswith("random_state")), key=lambda n: (len(n), n))
    if names:
        estimator.set_params(**{name: next(seeds) for name in names})
    for _, part in sorted(parameters.items()):
        is_random = hasattr(part, "random_state") and getattr(part, "shuffle", True)
        if is_random and hasattr(part, "split") and not hasattr(part, "get_params"):
            part.random_state = next(seeds)
