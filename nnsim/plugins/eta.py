"""A user's eta, checked at every call and probed before a run."""

from dataclasses import dataclass

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.eta import Eta
from nnsim.errors import ConfigError, NnsimError, PluginError
from nnsim.plugins.base import Plugged
from nnsim.stats.checks import ROUNDING
from nnsim.stats.streams import fixed

_PAIRS = 1024
_BISECTIONS = 24


@dataclass(frozen=True, kw_only=True)
class PluginEta(Plugged, Eta):
    declared_lipschitz: bool

    @property
    def lipschitz(self) -> float | None:
        return self.c if self.declared_lipschitz else None

    def __call__(self, x: Floats) -> Floats:
        return self._checked(x.reshape(-1, x.shape[-1]), PluginError).reshape(x.shape[:-1])

    def _checked(self, x: Floats, failure: type[NnsimError]) -> Floats:
        returned = self.call(x.copy(), self.c) if "c" in self.config_keys else self.call(x.copy())
        with self.blamed():
            values = np.array(returned, float)
        if values.shape not in ((len(x),), (len(x), 1)):
            raise failure(
                f"{self.plugin} must return one value per point, but for x of shape {x.shape} "
                f"it returned shape {values.shape}"
            )
        values = values.ravel()
        wrong = np.flatnonzero(~((values >= 0) & (values <= 1)))
        if len(wrong):
            raise failure(
                f"{self.plugin} must stay in [0, 1], but at c = {self.c:g} "
                f"eta({_show(x[wrong[0]])}) = {values[wrong[0]]:.10g}"
            )
        return values

    def probe(self, d: int) -> None:
        """Halve random segments again and again, keeping the steeper half: that finds jumps too."""
        self.marginal.probe(d)
        a, b = np.split(self.marginal.sample(fixed("probe"), 2 * _PAIRS, d), 2)
        along_axes = np.arange(_PAIRS // 2)  # where random directions see little, in high d
        moved = b[along_axes, along_axes % d]
        b[along_axes] = a[along_axes]
        b[along_axes, along_axes % d] = moved
        at_a, at_b = self._checked(a, ConfigError), self._checked(b, ConfigError)
        for _ in range(_BISECTIONS if self.declared_lipschitz else 0):
            length = np.linalg.norm(a - b, axis=1)
            excess = np.abs(at_a - at_b) - self.c * length
            if excess[i := excess.argmax()] > ROUNDING * (1 + self.c):
                raise ConfigError(
                    f"{self.plugin} is not {self.c:g}-Lipschitz: eta({_show(a[i])}) = "
                    f"{at_a[i]:.10g} and eta({_show(b[i])}) = {at_b[i]:.10g}, at distance "
                    f"{length[i]:.10g}. Scale it by c, in float64, or declare lipschitz=False"
                )
            middle = (a + b) / 2
            at_middle = self._checked(middle, ConfigError)
            first = np.abs(at_a - at_middle) > np.abs(at_middle - at_b)
            a, b = np.where(first[:, None], a, middle), np.where(first[:, None], middle, b)
            at_a, at_b = np.where(first, at_a, at_middle), np.where(first, at_middle, at_b)


class PluginEtaWithoutC(PluginEta):
    config_keys = ("marginal",)


def _show(point: Floats) -> str:
    shown = ", ".join(f"{value:.10g}" for value in point[:8])
    return f"{shown}, ..." if len(point) > 8 else shown
