"""Two Gaussian classes: the simplest mixture, with a short config and a quick sampler."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from nnsim.arrays import Floats
from nnsim.model.distributions.components import Block, Component, MixtureMarginal
from nnsim.model.distributions.etas.mixture import ComponentClasses
from nnsim.model.distributions.normal_pair import NormalPair
from nnsim.model.distributions.scipy_laws import Law
from nnsim.parameters import Number, as_fraction
from nnsim.registry import parameter, register


class _TwoNormals(MixtureMarginal):
    registered_as = "gaussians"

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        _, prior, (block,) = self.components[1]
        z = rng.standard_normal((n, d + 1))  # one call, so the sequence can be cut anywhere
        shifted = block.law.values["loc"] + block.law.values["scale"] * z[:, :d]
        return np.where(z[:, d:] < special.ndtri(prior), shifted, z[:, :d])

    def reader(self, rng: np.random.Generator, d: int) -> Callable[[int], Floats]:
        return lambda n: self.sample(rng, n, d)


@register("eta", "gaussians")
@dataclass(frozen=True, kw_only=True)
class Gaussians(ComponentClasses):
    """N(0, I) against N(mu, scale²·I), with ‖mu‖ = shift along the diagonal. Its own marginal."""

    shift: float = parameter(Number(0, 1000), 2.0)
    scale: float = parameter(Number(0.001, 1000), 1.0)
    prior: float = parameter(Number(0, 1, above=True, below=True), 0.5)

    def components_at(self, d: int, m: int) -> tuple[Component, ...]:
        shifted = Law.of("norm", {"loc": self.shift / math.sqrt(d), "scale": self.scale})
        return (
            Component(0, float(1 - as_fraction(self.prior)), (Block(0, d, Law.of("norm", {})),)),
            Component(1, self.prior, (Block(0, d, shifted),)),
        )

    def marginal_of(self, components: tuple[Component, ...], fixed_size: int) -> MixtureMarginal:
        return _TwoNormals(components=components, fixed_size=fixed_size)

    def conditional_mean(self, x: Floats) -> Floats:
        d = x.shape[-1]
        a, b, c = NormalPair(self.shift, self.scale, self.prior).log_odds(d)
        square, t = np.einsum("...j,...j", x, x), np.einsum("...j->...", x) / math.sqrt(d)
        return np.asarray(special.expit(a * square + b * t + c))
