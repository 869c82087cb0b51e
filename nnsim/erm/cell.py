"""A cell of the ERM experiment."""

from dataclasses import dataclass
from typing import Any

from nnsim.erm.learner import HypothesisClass
from nnsim.experiment.eta_cell import EtaCell
from nnsim.model.distributions.distribution import IntegrableDistribution


@dataclass(frozen=True, kw_only=True)
class ErmCell(EtaCell):
    needs_no_draws = (*EtaCell.needs_no_draws, "epsilon", "delta")

    eta: IntegrableDistribution  # any other is refused
    hypothesis_class: HypothesisClass[Any]
    epsilon: float
    delta: float

    def refusal(self) -> tuple[str, str] | None:
        if "marginal" not in self.eta.config_keys:
            return "eta", f"erm needs the uniform marginal, and {self.eta.name} brings its own"
        obstacle: str | None = "its integral is not known"
        if isinstance(self.eta, IntegrableDistribution):
            obstacle = self.eta.why_not_integrable(self.d)
        if obstacle:
            reason = f"erm needs exact true errors, and for {self.eta} at d = {self.d} {obstacle}"
            return "hypothesis_class", reason
        fault = self.hypothesis_class.refusal(self.eta, self.d)
        return ("hypothesis_class", fault) if fault else None

    def traits(self) -> dict[str, object]:
        levels = {key: self.as_given()[key] for key in ("epsilon", "delta")}
        return {**super().traits(), "class": self.as_given()["hypothesis_class"], **levels}

    def columns(self, m: int | None) -> dict[str, object]:
        return {
            "eta": self.eta.name,
            "d": self.d,
            "c": self.c,
            "m": m,
            "hypothesis_class": self.hypothesis_class.name,
            "hypothesis_class_size": self.hypothesis_class.size,
            "epsilon": self.epsilon,
            "delta": self.delta,
        }
