"""A rule that fits an estimator in scikit-learn's style, whoever made it."""

import itertools
from abc import abstractmethod
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np

from nnsim.arrays import Floats, Labels
from nnsim.errors import RunError
from nnsim.model.rules.rule import BlackBoxRule, Predictions


class EstimatorRule(BlackBoxRule):
    @abstractmethod
    def new_estimator(self) -> Any:
        """An object with `fit` and `predict`."""

    @abstractmethod
    def blamed(self) -> AbstractContextManager[None]:
        """Within it, whatever the estimator raises becomes an error that names the rule."""

    @abstractmethod
    def fault(self, text: str) -> RunError:
        """The same for an impossible result. The text goes on from the rule's name."""

    @cached_property
    def _methods(self) -> set[str]:
        estimator, names = self.new_estimator(), ("predict_proba", "decision_function")
        return {name for name in names if callable(getattr(estimator, name, None))}

    def why_no_shares(self) -> str | None:
        return None if "predict_proba" in self._methods else f"{self.name} has no predict_proba"

    def why_no_ranking(self) -> str | None:
        return None if self._methods else f"{self.name} has no predict_proba or decision_function"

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
        answers = self._labels(estimator, queries)
        if self.why_no_shares():
            return Predictions(answers, ranking=self._ranking(estimator, queries))
        with self.blamed():
            found = np.asarray(estimator.predict_proba(queries.copy()), float)
        if found.shape != (len(queries), len(seen)) or not np.allclose(found.sum(1), 1, atol=1e-5):
            raise self.fault("must give each point's probabilities of the classes by predict_proba")
        shares[:, seen] = found
        return Predictions(answers, shares=shares)

    def fit_and_regress(self, x: Floats, responses: Floats, queries: Floats, seed: int) -> Floats:
        estimator = self._fitted(x, responses, seed)
        with self.blamed():
            predicted = np.ravel(estimator.predict(queries.copy())).astype(float)
        if len(predicted) != len(queries) or not np.isfinite(predicted).all():
            raise self.fault("must predict one finite number per point")
        return predicted

    def _fitted(self, x: Floats, targets: object, seed: int) -> Any:
        estimator = self.new_estimator()
        with self.blamed():
            set_random_state(estimator, seed)
            estimator.fit(x.copy(), targets)
        return estimator

    def _labels(self, estimator: Any, queries: Floats) -> Labels:
        with self.blamed():
            predicted = np.ravel(estimator.predict(queries.copy()))
        if len(predicted) != len(queries) or not np.isin(predicted, range(self.target.count)).all():
            raise self.fault(f"must predict one label, 0 to {self.target.count - 1}, per point")
        return predicted.astype(int)

    def _ranking(self, estimator: Any, queries: Floats) -> Floats | None:
        if self.target.count > 2 or self.why_no_ranking():
            return None
        with self.blamed():
            scores = np.ravel(estimator.decision_function(queries.copy())).astype(float)
        if len(scores) != len(queries) or np.isnan(scores).any():
            raise self.fault("must give one number per point by decision_function")
        return scores


def set_random_state(estimator: Any, seed: int) -> None:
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
