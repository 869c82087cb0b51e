"""An eta that the config gives as a formula."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nnsim.arrays import Floats
from nnsim.errors import ConfigError, NnsimError, RunError
from nnsim.model.distributions import narrow, probing
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.formula_family import FormulaFamily
from nnsim.model.distributions.knowledge import Bounds, Geometry, Theory
from nnsim.model.distributions.quadrature import Nodes, adaptive
from nnsim.stats.checks import ROUNDING


@dataclass(frozen=True, kw_only=True)
class FormulaEta(FormulaFamily, Distribution, Geometry, Theory):
    refines_exact_risks = True
    nodes_need_the_cube = False

    @property
    def config_keys(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("c", "marginal") if "c" in self._names else ("marginal",)

    def steepest_slope(self, d: int) -> float | None:
        if self.declared_lipschitz or not self.formula.is_continuous:
            return self.lipschitz
        return _probed_slope(self, d)

    def narrow_slope(self, d: int) -> float:
        return self.narrow_feature_under(self.marginal, d).slope

    @property
    def bounds_over_boxes(self) -> Bounds | None:
        return None if self.truth else self.bounds

    def conditional_mean(self, x: Floats, failure: type[NnsimError] = RunError) -> Floats:
        eta = self.values(x)
        if eta.min() >= 0 and eta.max() <= 1:
            return eta
        if (wrong := ~(np.abs(eta - 0.5) <= 0.5 + ROUNDING)).any():
            raise failure(
                f"{self.where}: {self.key}: {self} must stay in [0, 1], but at x = "
                f"({probing.show(x[wrong][0])}) it is {probing.show_value(eta[wrong][0])}"
            )
        return eta.clip(0, 1)

    def _as_column(self, x: Floats) -> Floats:
        return self.conditional_mean(x, ConfigError)[:, None]

    def probe(self, d: int) -> None:
        constant = self.lipschitz
        if constant is not None and not 0 <= constant <= 1e9:
            raise ConfigError(
                f"{self.where}: {self.key}.lipschitz: must be from 0 to 10^9, not {constant}"
            )
        if fault := probing.lipschitz_fault(self._as_column, self.marginal, d, constant):
            raise ConfigError(
                f"{self.where}: {self.key}: {self} {fault}; raise lipschitz, or leave it out"
            )
        if self.nodes(d) is None and self.marginal.coordinate_law and self.marginal.on_cube(d):
            self._as_column(probing.corners(self.marginal.coordinate_law, d))

    def nodes(self, d: int) -> Nodes | None:
        """If it reads one coordinate."""
        law, read = self.marginal.coordinate_law, self.coordinates_read or d
        named = len(self.formula.coordinates) if self.coordinates_read else d
        if law is None or named > 1 or self.truth:
            return None

        def everywhere(x: Floats) -> Floats:
            return np.broadcast_to(x, (*x.shape[:-1], read))

        def bounds(low: Floats, high: Floats) -> tuple[Floats, Floats]:
            least, most = self.bounds(everywhere(low), everywhere(high))
            return least.clip(0, 1), most.clip(0, 1)

        def mean(u: Floats) -> Floats:
            return self.conditional_mean(
                everywhere(self.marginal.precise_ppf(u)[:, None]), ConfigError
            )

        edges = narrow.edges_on_a_line(bounds, lambda u: law.ppf(u.clip(2.0**-53, 1 - 2.0**-53)))
        return None if edges is None else adaptive(mean, edges)


@lru_cache(maxsize=1024)
def _probed_slope(eta: FormulaEta, d: int) -> float | None:
    return probing.steepest_slope(probing.bisections(eta._as_column, eta.marginal, d))
