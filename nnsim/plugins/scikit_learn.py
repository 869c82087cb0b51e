"""scikit-learn's estimators, by name or as objects: as rival rules, and as transforms."""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from nnsim.arrays import Floats
from nnsim.errors import ConfigError, FitError, RunError
from nnsim.model.distributions.classes import ByClass
from nnsim.model.transforms import Transform
from nnsim.notices import ignoring
from nnsim.parameters import Anything, Parameter
from nnsim.plugins.base import describe
from nnsim.plugins.estimators import EstimatorRule, set_random_state
from nnsim.registry import Definition, Family, OpenFamily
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
    pickled: bytes = field(default=b"", compare=False, repr=False)  # given for an object
    pickle_digest: str = ""

    @property
    def name(self) -> str:
        return self.estimator

    @property
    def code_digest(self) -> str:
        return f"scikit-learn {self.version}{self.pickle_digest}"

    def parameter_columns(self, d: int) -> dict[str, object]:
        columns: dict[str, object] = {}
        for name, value in self.arguments:
            columns[name] = value.name if isinstance(value, Family) else value
            if isinstance(value, Family):
                columns |= {f"{name}_{k}": v for k, v in value.parameter_columns(d).items()}
        return columns

    def new_estimator(self) -> Any:
        if self.version:
            self._check_library()
        keywords = {name: _as_argument(value) for name, value in self.arguments}
        if not self.pickled:
            return getattr(import_module(self.module), self.estimator)(**keywords)
        estimator = pickle.loads(self.pickled)
        return estimator.set_params(**keywords) if keywords else estimator

    def _check_library(self) -> None:
        try:
            found = import_module("sklearn").__version__
        except ImportError:
            raise RunError(f"on a worker, {INSTALL}") from None
        if found != self.version:
            raise RunError(
                f"a worker has scikit-learn {found}, but the run began with {self.version}"
            )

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


@dataclass(frozen=True, kw_only=True)
class RivalOfEitherKind(NamedEstimator, EstimatorRule):
    """An object with `fit` and `predict` that does not say what it predicts."""

    predicts_numbers = True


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


def definition_of(estimator: Any, role: str, title: str, given: Collection[str]) -> Definition:
    """Of an object. Tables show the parameters that are `given`, or differ from their defaults."""
    needed = "transform" if role == "transform" else "predict"
    if inspect.isclass(estimator):
        raise ConfigError(f"{estimator.__name__} is a class; write {estimator.__name__}()")
    if not hasattr(estimator, needed):
        raise ConfigError(f"{type(estimator).__name__} has no method {needed}")
    family: type[NamedEstimator] = RivalOfEitherKind
    version, values, shown = "", dict[str, Any](), set[str]()
    base = sys.modules.get("sklearn.base")
    if base and isinstance(estimator, base.BaseEstimator):
        estimator, version = base.clone(estimator), import_module("sklearn").__version__
        family = RivalClassifier if base.is_classifier(estimator) else family
        family = RivalRegressor if base.is_regressor(estimator) else family
        values, shown = _plain_parameters(estimator)
    try:
        pickled = cloudpickle.dumps(estimator)
    except Exception as error:
        raise ConfigError(f"it cannot be sent to workers ({describe(error)})") from error
    source = Path(getattr(inspect.getmodule(estimator), "__file__", None) or "")
    digest = hashlib.sha256(pickled + (source.read_bytes() if source.is_file() else b""))
    steps = [step for _, step in getattr(estimator, "steps", ())] or [estimator]
    name = title or "+".join(type(step).__name__ for step in steps)
    wanted = set(map(str.lower, given)) | (set() if title else set(map(str.lower, shown)))

    def build(**chosen: Any) -> NamedEstimator:
        return (Transformer if role == "transform" else family)(
            estimator=name,
            module="",
            version=version,
            where=f"config: {role}",
            pickled=pickled,
            pickle_digest=digest.hexdigest(),
            arguments=tuple((k, v) for k, v in chosen.items() if k.lower() in wanted),
        )

    parameters = {key: Parameter(Anything(), value) for key, value in values.items()}
    return Definition(name, "An estimator.", parameters, build, built_in=False)


def _plain_parameters(estimator: Any) -> tuple[dict[str, Any], set[str]]:
    """Those that a table can hold, its parts' too, and the names of the ones that were changed."""
    everything, values, changed = estimator.get_params(), {}, set()
    for name, value in everything.items():
        path, _, own = name.rpartition("__")
        value = value.item() if isinstance(value, np.generic) else value
        is_plain = all(isinstance(one, str | float | int | None) for one in _entries(value))
        if is_plain and own not in ("random_state", "n_jobs") and value == value:
            declared = inspect.signature(type(everything.get(path, estimator))).parameters
            values[name] = value
            if own in declared and declared[own].default != value:
                changed.add(name)
    return values, changed


def _entries(value: object) -> tuple[object, ...]:
    return value if isinstance(value, tuple) else (value,)
