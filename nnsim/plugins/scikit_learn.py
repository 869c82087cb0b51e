"""scikit-learn's own estimators, by name: as rival rules, and as transforms."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from nnsim.arrays import Floats
from nnsim.errors import ConfigError, FitError, RunError
from nnsim.model.distributions.classes import ByClass
from nnsim.model.transforms import Transform
from nnsim.notices import ignoring
from nnsim.plugins.base import describe
from nnsim.plugins.estimators import EstimatorRule, set_random_state
from nnsim.registry import Family, OpenFamily
from nnsim.stats.streams import fixed

INSTALL = "scikit-learn is not installed; run: pip install 'nnsim[sklearn]'"
_PROBED_POINTS = 30


@cache
def estimators(kind: str) -> dict[str, type]:
    """Its own list of classifiers, regressors or transformers. Raises ImportError."""
    from sklearn.utils import all_estimators

    return dict(all_estimators(type_filter=kind))


@dataclass(frozen=True, kw_only=True)
class NamedEstimator(OpenFamily):
    """A parameter may be another estimator, whose own are named as in `estimator_max_depth`."""

    estimator: str
    module: str
    version: str  # of the library, whose numbers these really are
    where: str = field(default="", compare=False)  # its line and key in the config

    @property
    def name(self) -> str:
        return self.estimator

    @property
    def code_digest(self) -> str:
        return f"scikit-learn {self.version}"

    def parameter_columns(self, d: int) -> dict[str, object]:
        columns: dict[str, object] = {}
        for name, value in self.arguments:
            columns[name] = value.name if isinstance(value, Family) else value
            if isinstance(value, Family):
                columns |= {f"{name}_{k}": v for k, v in value.parameter_columns(d).items()}
        return columns

    def new_estimator(self) -> Any:
        try:
            found = import_module("sklearn").__version__
        except ImportError:
            raise RunError(f"on a worker, {INSTALL}") from None
        if found != self.version:
            raise RunError(
                f"a worker has scikit-learn {found}, but the run began with {self.version}"
            )
        keywords = {name: _as_argument(value) for name, value in self.arguments}
        return getattr(import_module(self.module), self.estimator)(**keywords)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:
            raise self.fault(f"raised {describe(error)}") from error

    def fault(self, text: str) -> RunError:
        return FitError(f"{self.name} {text}")

    def probe(self, d: int) -> None:
        """It checks its parameters' values as a fit begins. Any other fault may lie in the data."""
        x = fixed("probe").random((_PROBED_POINTS, min(d, 5)))
        try:
            with ignoring():
                self.new_estimator().fit(x, np.arange(len(x)) % 2)
        except Exception as error:
            # Its error for an invalid parameter is the only one that is of both kinds.
            if isinstance(error, ValueError) and isinstance(error, TypeError):
                raise ConfigError(f"{self.where}: {' '.join(str(error).split())}") from None


def _as_argument(value: object) -> object:
    if isinstance(value, NamedEstimator):
        return value.new_estimator()
    if isinstance(value, ByClass):
        return {int(label): number for label, number in value.arguments}
    return value


@dataclass(frozen=True, kw_only=True)
class RivalClassifier(NamedEstimator, EstimatorRule):
    pass


@dataclass(frozen=True, kw_only=True)
class RivalRegressor(NamedEstimator, EstimatorRule):
    predicts_numbers, predicts_classes = True, False


class Transformer(NamedEstimator, Transform):
    def fit_and_apply(
        self, x: Floats, targets: Any, queries: Floats, seed: int
    ) -> tuple[Floats, Floats]:
        transformer = self.new_estimator()
        with self.blamed():
            set_random_state(transformer, seed)
            fitted = _dense(transformer.fit_transform(x.copy(), targets))
            applied = _dense(transformer.transform(queries.copy()))
        if not (fitted.shape[1] and np.abs(fitted).max() < 1e100 and np.abs(applied).max() < 1e100):
            raise self.fault("left no coordinate, or one that is NaN or past 1e100")
        return fitted, applied


def _dense(points: Any) -> Floats:
    with suppress(AttributeError):
        points = points.toarray()
    return np.ascontiguousarray(points, float).reshape(len(points), -1)
