"""A ramp in the distance from the origin."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nnsim.arrays import Floats
from nnsim.model.distributions.distribution import Distribution, IntegrableDistribution
from nnsim.model.distributions.etas.ramp import half_length, ramp, ramp_area, ramp_kinks
from nnsim.model.distributions.marginals import Uniform
from nnsim.model.distributions.quadrature import Nodes, line, plane, squared_length
from nnsim.model.distributions.surfaces import Surface, plane_at, where_zero
from nnsim.parameters import Number
from nnsim.registry import parameter, register


@register("eta", "radial")
@dataclass(frozen=True, kw_only=True)
class Radial(IntegrableDistribution):
    """clip(1/2 + c·(‖x‖ - radius), 0, 1); the radius is √(d/3) unless given."""

    radius: float | None = parameter(Number(0, 1000), None)

    def _radius(self, d: int) -> float:
        return math.sqrt(d / 3) if self.radius is None else self.radius

    def parameter_columns(self, d: int) -> dict[str, object]:
        return {"radius": self._radius(d)}

    def conditional_mean(self, x: Floats) -> Floats:
        length = np.sqrt(np.einsum("...j,...j", x, x))
        return ramp(length - self._radius(x.shape[-1]), self.c)

    def on_flat(self, dim: int, d: int) -> Distribution:
        return replace(self, marginal=Uniform(), radius=self._radius(d))

    def _circles(self, d: int) -> Floats:
        return np.append(np.maximum(self._radius(d) + ramp_kinks(self.c), 0), 0)

    def kinks(self) -> Floats:
        return np.concatenate([self._circles(1), -self._circles(1)])

    def _sloping(self, d: int) -> tuple[float, float]:
        """The lengths of x between which eta rises."""
        radius, half = self._radius(d), half_length(self.c)
        return max(radius - half, 0.0), radius + half

    def gap_order(self, d: int, labels_needed: int) -> int | None:
        flat = self._sloping(d)[0] >= math.sqrt(d)
        # On a line it is made of straight pieces, and for a larger k it depends on their ends.
        return None if flat or (d == 1 and labels_needed > 1) else 2

    def surfaces(self, d: int) -> tuple[Surface, ...]:
        def sphere(radius: float) -> Surface:
            return where_zero(lambda x: np.sqrt(np.einsum("...j,...j", x, x)) - radius)

        spheres = [sphere(radius) for radius in self._sloping(d) if 0 < radius < math.sqrt(d)]
        return (*spheres, plane_at(0, 0.0)) if d == 1 else tuple(spheres)

    def nodes(self, d: int) -> Nodes | None:
        law = self.marginal.coordinate_law
        if d == 1 or law is None:
            return super().nodes(d)
        if d > 2:
            square = squared_length(law, d, self._circles(d) ** 2)
            if square is None:
                return None
            return Nodes(ramp(np.sqrt(square.values) - self._radius(d), self.c), square.weights)

        def crossings(a: Floats) -> Floats:
            b = np.sqrt(np.clip(self._circles(2) ** 2 - a**2, 0, 1))
            return np.concatenate([b, -b], axis=-1)

        outer = line(law, crossings(np.array([[0.0], [1.0]])).ravel(), dimensions=2)
        radius = self._radius(2)
        return plane(outer, law, crossings, lambda a, b: ramp(np.hypot(a, b) - radius, self.c))

    def why_not_integrable(self, d: int) -> str | None:
        return "its integral is known only at d = 1" if d > 1 else None

    def primitive(self, corner: Floats) -> Floats:
        t, radius = corner[..., 0], self._radius(1)
        centre = ramp_area(-radius, self.c)
        left_half = ramp_area(1 - radius, self.c) - centre
        return left_half + np.sign(t) * (ramp_area(np.abs(t) - radius, self.c) - centre)
