from dataclasses import dataclass

from nnsim.model.rules.rule import NeighborRule
from nnsim.parameters import Number
from nnsim.registry import parameter, register


@register("rule", "inverse_distance")
@dataclass(frozen=True, kw_only=True)
class InverseDistance(NeighborRule):
    """Each of the k nearest weighs distance^(-power)."""

    power: float = parameter(Number(0, 1e6), 1.0)

    def weights(self, distances, x, m):
        return (distances[:, :1] / distances) ** self.power
