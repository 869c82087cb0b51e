"""A user's eta, checked at every call and probed before a run."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Self

import numpy as np

from nnsim.arrays import Floats
from nnsim.errors import ConfigError, NnsimError, PluginError
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.probing import PAIRS, lipschitz_fault, show
from nnsim.notices import ignoring
from nnsim.plugins.base import Plugged
from nnsim.stats.streams import fixed

_MOST_CLASSES = 100
_SUM_TOLERANCE = 1e-6


@dataclass(frozen=True, kw_only=True)
class PluginEta(Plugged, Distribution):
    declared_lipschitz: bool
    classes: int = 2

    def at(self, d: int, m: int) -> Self:
        fixed = super().at(d, m)
        if fixed.marginal.impossible(d, m) or fixed.marginal.refusal():
            return fixed
        return replace(fixed, classes=_classes_returned(fixed, d))

    @property
    def class_count(self) -> int:
        return self.classes

    @property
    def lipschitz(self) -> float | None:
        return self.c if self.declared_lipschitz else None

    def conditional_mean(self, x: Floats) -> Floats:
        values = self._checked(x.reshape(-1, x.shape[-1]), PluginError)
        return values.reshape(*x.shape[:-1], *self.target.axis)

    def returned(self, x: Floats) -> Floats:
        values = self.call(x.copy(), self.c) if "c" in self.config_keys else self.call(x.copy())
        with self.blamed():
            return np.array(values, float)

    def _checked(self, x: Floats, failure: type[NnsimError]) -> Floats:
        """As (point, column): one column for two classes, and otherwise one for each."""
        values, n = self.returned(x), len(x)
        shapes = [(n,), (n, 1), (n, 2)] if self.classes == 2 else [(n, self.classes)]
        if values.shape not in shapes:
            raise failure(
                f"{self.plugin} must return one value per point, or the chances of up to "
                f"{_MOST_CLASSES} classes, but for x of shape {x.shape} "
                f"it returned shape {values.shape}"
            )
        values = values.reshape(n, -1)
        faults = {"stay in [0, 1]": ~((values >= 0) & (values <= 1)).all(axis=1)}
        if values.shape[1] > 1:
            faults["add up to 1"] = np.abs(values.sum(axis=1) - 1) > _SUM_TOLERANCE
        for rule, wrong in faults.items():
            if wrong.any():
                raise failure(
                    f"{self.plugin} must {rule}, but at c = {self.c:g} "
                    f"eta({show(x[wrong.argmax()])}) = {show(values[wrong.argmax()])}"
                )
        return values[:, 1:] if values.shape[1] == 2 else values

    def probe(self, d: int) -> None:
        checked = partial(self._checked, failure=ConfigError)
        if fault := lipschitz_fault(checked, self.marginal, d, self.lipschitz):
            advice = "Scale it by c, in float64, or declare lipschitz=False"
            raise ConfigError(f"{self.plugin} {fault}. {advice}")


class PluginEtaWithoutC(PluginEta):
    config_keys = ("marginal",)


@lru_cache(maxsize=4096)
def _classes_returned(eta: PluginEta, d: int) -> int:
    eta.marginal.probe(d)
    with ignoring():  # the probe will meet and report them
        shape = eta.returned(eta.marginal.sample(fixed("probe"), PAIRS, d)).shape
    return shape[1] if len(shape) == 2 and 2 < shape[1] <= _MOST_CLASSES else 2
