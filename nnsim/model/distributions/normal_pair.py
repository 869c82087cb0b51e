"""Two normal classes, whose risks are integrals in at most two dimensions whatever d is."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from nnsim.arrays import Floats
from nnsim.model.distributions.components import Component
from nnsim.model.distributions.quadrature import Nodes, line, plane


@dataclass(frozen=True)
class _Normal:
    mean: float
    sd: float

    def cdf(self, x: Floats) -> Floats:
        return np.asarray(special.ndtr((x - self.mean) / self.sd))

    def ppf(self, u: Floats) -> Floats:
        return np.asarray(self.mean + self.sd * special.ndtri(u))


@dataclass(frozen=True)
class _SquaredLength:
    dimensions: int
    sd: float

    def cdf(self, x: Floats) -> Floats:
        return np.asarray(special.gammainc(self.dimensions / 2, x / (2 * self.sd**2)))

    def ppf(self, u: Floats) -> Floats:
        return np.asarray(2 * self.sd**2 * special.gammaincinv(self.dimensions / 2, u))


class NormalPair(NamedTuple):
    """N(0, I) against N(mu, scale²·I), with ‖mu‖ = shift. `prior` is the second's."""

    shift: float
    scale: float
    prior: float

    def log_odds(self, d: int) -> tuple[float, float, float]:
        """a, b and c of a·‖x‖² + b·t + c, with t along mu. Densities would underflow."""
        precision = self.scale**-2
        constant = float(special.logit(self.prior)) - d * math.log(self.scale)
        return (1 - precision) / 2, self.shift * precision, constant - self.shift**2 * precision / 2

    def nodes(self, d: int) -> Nodes:
        """Per class, over t and the squared length v of what is left of x."""
        a, b, c = self.log_odds(d)

        def roots(v: Floats) -> Floats:
            """The t where eta is 1/2, or comes closest to it."""
            q = -(b + np.sqrt(np.maximum(b * b - 4 * a * (a * v + c), 0))) / 2
            with np.errstate(divide="ignore", invalid="ignore"):
                both = np.concatenate([q / a, (a * v + c) / q], axis=-1)
            return np.asarray(np.nan_to_num(both).clip(-1e100, 1e100))

        def eta(v: Floats, t: Floats) -> Floats:
            return np.asarray(special.expit(a * (t * t + v) + b * t + c))

        values, weights = [], []
        for share, mean, sd in (1 - self.prior, 0.0, 1.0), (self.prior, self.shift, self.scale):
            outer = Nodes(np.zeros(1), np.ones(1))
            if a and d > 1:
                outer = line(_SquaredLength(d - 1, sd), [max((b * b / (4 * a) - c) / a, 0)])
            nodes = plane(outer, _Normal(mean, sd), roots, eta)
            values.append(nodes.values)
            weights.append(share * nodes.weights)
        return Nodes(np.concatenate(values), np.concatenate(weights))


def reduced(components: tuple[Component, ...], d: int) -> NormalPair | None:
    """The pair with the same risks, if there are two normals with proportional covariances."""
    if sorted(c.label for c in components) != [0, 1]:
        return None
    zero, one = sorted(components)
    if any(len(c.blocks) > 1 or c.blocks[0].law.name != "norm" for c in components):
        return None
    (first,), (second,) = zero.blocks, one.blocks
    ratios = second.law.values["scale"] / first.law.values["scale"]
    if np.ptp(ratios) > 1e-14 * ratios.max() or (d > 1 and first.correlation != second.correlation):
        return None
    # The Mahalanobis distance between the means.
    means = np.array([np.broadcast_to(block.law.values["loc"], d) for block in (first, second)])
    shift = math.sqrt(max(-2 * np.diff(first.log_density(means)).item(), 0))
    return NormalPair(shift, float(ratios.max()), one.weight / (zero.weight + one.weight))
