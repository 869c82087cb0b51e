from dataclasses import dataclass, replace
from typing import ClassVar

from nnsim.experiment.protocol import register_experiment
from nnsim.model.distributions.marginals import Beta
from nnsim.model.task import Source
from nnsim.parameters import Number, Parameter
from nnsim.risk.cell import RiskCell
from nnsim.risk.experiment import Risk


@dataclass(frozen=True, kw_only=True)
class ShiftedCell(RiskCell):
    """It is tested to the right of where it trains, and has `m_target` training points there."""

    m_target: int

    @property
    def task(self):
        task, target = super().task, replace(self.eta, marginal=Beta(a=6, b=2))
        if not self.m_target:
            return replace(task, test=target)
        sources = task.training._replace(m=self.m - self.m_target), Source(target, self.m_target)
        return replace(task, test=target, sources=sources)


@register_experiment
class CovariateShift(Risk):
    declaration = replace(Risk.declaration, experiment="covariate_shift")
    cell = ShiftedCell
    settings: ClassVar = Risk.settings | {"m_target": Parameter(Number(0, 1e6, whole=True), 0)}
