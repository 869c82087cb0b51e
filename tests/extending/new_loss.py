from dataclasses import dataclass, replace
from typing import ClassVar

from nnsim.experiment.protocol import register_experiment
from nnsim.model.loss import ClassLoss
from nnsim.parameters import Number, Parameter
from nnsim.risk.cell import RiskCell
from nnsim.risk.experiment import Risk


@dataclass(frozen=True)
class CostSensitive(ClassLoss):
    """A missed 1 costs 1, and a false alarm costs less."""

    false_alarm: float

    def expected(self, probabilities):
        return probabilities[..., ::-1] * [1, self.false_alarm]


@dataclass(frozen=True, kw_only=True)
class CostSensitiveCell(RiskCell):
    false_alarm: float

    @property
    def task(self):
        return replace(super().task, loss=CostSensitive(self.false_alarm))


@register_experiment
class CostSensitiveRisk(Risk):
    declaration = replace(Risk.declaration, experiment="cost_sensitive")
    cell = CostSensitiveCell
    settings: ClassVar = Risk.settings | {"false_alarm": Parameter(Number(0, 1))}
