"""Real functions of the point, and the regression model that two of them make."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from nnsim.arrays import Floats
from nnsim.errors import ConfigError, NnsimError, RunError
from nnsim.model.distributions import probing
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.formula_family import FormulaFamily
from nnsim.model.distributions.knowledge import Geometry
from nnsim.model.distributions.narrow import Feature
from nnsim.model.distributions.surfaces import Surface
from nnsim.registry import Family
from nnsim.search.points import Points

LARGEST_VALUE = 1e70  # so that fourth powers are finite


@dataclass(frozen=True, kw_only=True)
class Function(Family):
    """A config chooses one with `f` or `noise`."""

    @abstractmethod
    def values(self, x: Floats) -> Floats:
        """At points with their coordinates on the last axis."""

    @property
    def origin(self) -> str:
        """Where it was written, for messages."""
        return self.name

    @property
    def coordinates_read(self) -> int | None:
        return None

    @property
    def lipschitz(self) -> float | None:
        return None

    def surfaces(self, d: int) -> tuple[Surface, ...] | None:
        return None


@dataclass(frozen=True, kw_only=True)
class FormulaFunction(FormulaFamily, Function):
    @property
    def origin(self) -> str:
        return f"{self.where}: {self.key}: {self}"


@dataclass(frozen=True, kw_only=True)
class Regression(Distribution, Geometry):
    """Y = f(X) + noise(X)·Z, for a standard normal Z."""

    registered_as = "regression"
    config_keys = ("marginal",)

    f: Function
    noise: Function | float

    def conditional_mean(self, x: Floats, failure: type[NnsimError] = RunError) -> Floats:
        return _checked(self.f, x, -LARGEST_VALUE, "must be finite", failure)

    def conditional_variance(self, x: Floats, failure: type[NnsimError] = RunError) -> Floats:
        if not isinstance(self.noise, Function):
            return np.full(x.shape[:-1], self.noise**2)
        return _checked(self.noise, x, 0, "must be finite and not negative", failure) ** 2

    def label_means(self, points: Points) -> Floats:
        return self.conditional_mean(self.marginal.snapped(points.x))

    def label_variances(self, points: Points) -> Floats:
        return self.conditional_variance(self.marginal.snapped(points.x))

    @property
    def coordinates_read(self) -> int | None:
        return self.f.coordinates_read

    @property
    def lipschitz(self) -> float | None:
        return self.f.lipschitz

    def surfaces(self, d: int) -> tuple[Surface, ...] | None:
        return self.f.surfaces(d)

    def steepest_slope(self, d: int) -> float | None:
        return _probed(self, d)[0]

    def narrow_slope(self, d: int) -> float:
        return self._narrow_feature(d).slope

    def _narrow_feature(self, d: int) -> Feature:
        # Elsewhere the search would leave the support, where f may be anything.
        if not (isinstance(self.f, FormulaFunction) and self.marginal.coordinate_law):
            return Feature()
        return self.f.narrow_feature_under(self.marginal, d)

    def largest_change(self, d: int) -> float:
        return max(_probed(self, d)[1], self._narrow_feature(d).rise)

    def impossible(self, d: int, m: int) -> str | None:
        functions = (one for one in (self.f, self.noise) if isinstance(one, Function))
        return next(filter(None, (one.impossible(d, m) for one in functions)), None)

    def _as_column(self, x: Floats) -> Floats:
        self.conditional_variance(x, ConfigError)
        return self.conditional_mean(x, ConfigError)[:, None]

    def probe(self, d: int) -> None:
        if fault := probing.lipschitz_fault(self._as_column, self.marginal, d, self.lipschitz, "f"):
            raise ConfigError(f"{self.f.origin} {fault}; raise lipschitz, or leave it out")


def deviations(variances: Floats, uniforms: Floats) -> Floats:
    """Normal noise by inversion, so that the same uniform numbers serve every model."""
    if not variances.any():
        return variances
    return np.asarray(np.sqrt(variances) * special.ndtri(uniforms.clip(2.0**-54)))


def _checked(
    function: Function, x: Floats, least: float, rule: str, failure: type[NnsimError]
) -> Floats:
    values = function.values(x)
    if (wrong := ~((values >= least) & (values <= LARGEST_VALUE))).any():
        point, value = probing.show(x[wrong][0]), probing.show_value(values[wrong][0])
        raise failure(f"{function.origin} {rule}, but at x = ({point}) it is {value}")
    return values


@lru_cache(maxsize=1024)
def _probed(model: Regression, d: int) -> tuple[float | None, float]:
    segments = list(probing.bisections(model._as_column, model.marginal, d))
    may_jump = isinstance(model.f, FormulaFunction) and not model.f.formula.is_continuous
    return None if may_jump else probing.steepest_slope(segments), max(
        float(one.rises.max()) for one in segments
    )
