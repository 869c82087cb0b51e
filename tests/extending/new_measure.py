from typing import ClassVar

from nnsim.model.measures import Measure
from nnsim.registry import register


@register("measure", "regret")
class Regret(Measure):
    """How much likelier the likeliest class is than the predicted one."""

    columns: ClassVar = {"regret": "regret"}

    def terms(self, truth, prediction):
        return {"regret": truth.max(axis=1) - (truth * prediction.probabilities).sum(axis=1)}
