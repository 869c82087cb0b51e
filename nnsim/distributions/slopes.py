"""Eta families that rise through 1/2 once."""

import math
from dataclasses import dataclass

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.eta import Eta
from nnsim.distributions.marginals import Product
from nnsim.distributions.quadrature import Nodes, line, plane
from nnsim.parameters import Number
from nnsim.registry import parameter, register


def _clipped(t: Floats, c: float) -> Floats:
    eta = c * t
    eta += 0.5
    return np.clip(eta, 0.0, 1.0, out=eta)


def _clipped_area(t: Floats | float, c: float) -> Floats:
    """The integral of _clipped - 1/2 from 0 to t."""
    sloping = np.minimum(np.abs(t), 0.5 / c if c else np.inf)
    return np.asarray(c * sloping**2 / 2 + (np.abs(t) - sloping) / 2)


def _bends(c: float) -> Floats:
    return np.linspace(-0.5, 0.5, 3, dtype=np.float64) / max(c, 1e-9)


@register("eta", "ramp")
class Ramp(Eta):
    """clip(1/2 + c·x1, 0, 1)."""

    width = 1
    gap_order = 2

    def __call__(self, x: Floats) -> Floats:
        return _clipped(x[..., 0], self.c)

    def kinks(self) -> Floats:
        return _bends(self.c)

    def closed_form(self) -> tuple[float, float]:
        c = self.c
        return ((1 - c) / 2, (3 - 4 * c * c) / 6) if c <= 0.5 else (1 / (8 * c), 1 / (6 * c))

    def primitive(self, corner: Floats) -> Floats:
        return _clipped_area(corner[..., 0], self.c) - _clipped_area(-1, self.c)


@register("eta", "logistic")
class Logistic(Eta):
    """1 / (1 + exp(-4c·x1))."""

    width = 1
    gap_order = 2

    def __call__(self, x: Floats) -> Floats:
        return 0.5 + 0.5 * np.tanh(2 * self.c * x[..., 0])

    def kinks(self) -> Floats:
        return 20 * _bends(self.c)

    def closed_form(self) -> tuple[float, float]:
        rate = 4 * self.c
        if rate < 1e-17:
            return 0.5, 0.5
        return -math.log1p(math.expm1(-rate) / 2) / rate, math.tanh(rate / 2) / rate

    def primitive(self, corner: Floats) -> Floats:
        def log_cosh(z: Floats) -> Floats:
            near_zero = np.log1p(2 * np.sinh(np.clip(z, -1, 1) / 2) ** 2)
            return np.where(np.abs(z) < 1, near_zero, np.logaddexp(z, -z) - math.log(2))

        rate = max(2 * self.c, 1e-100)
        return np.asarray((log_cosh(rate * corner[..., 0]) - log_cosh(np.array(rate))) / (2 * rate))


@register("eta", "radial")
@dataclass(frozen=True, kw_only=True)
class Radial(Eta):
    """clip(1/2 + c·(‖x‖ - radius), 0, 1); the radius is √(d/3) unless given."""

    gap_order = 2

    radius: float | None = parameter(Number(0, 1000), None)

    def _radius(self, d: int) -> float:
        return math.sqrt(d / 3) if self.radius is None else self.radius

    def parameters_at(self, d: int, m: int | None) -> dict[str, float]:
        return {"radius": self._radius(d)}

    def __call__(self, x: Floats) -> Floats:
        length = np.sqrt(np.einsum("...j,...j", x, x))
        return _clipped(length - self._radius(x.shape[-1]), self.c)

    def _circles(self, d: int) -> Floats:
        return np.append(np.maximum(self._radius(d) + _bends(self.c), 0), 0)

    def kinks(self) -> Floats:
        return np.concatenate([self._circles(1), -self._circles(1)])

    def nodes(self, d: int) -> Nodes | None:
        if d != 2 or not isinstance(self.marginal, Product):
            return super().nodes(d)

        def crossings(a: Floats) -> Floats:
            b = np.sqrt(np.clip(self._circles(2) ** 2 - a**2, 0, 1))
            return np.concatenate([b, -b], axis=-1)

        outer = line(self.marginal, crossings(np.array([[0.0], [1.0]])).ravel(), dimensions=2)
        radius = self._radius(2)
        return plane(
            outer, self.marginal, crossings, lambda a, b: _clipped(np.hypot(a, b) - radius, self.c)
        )

    def primitive(self, corner: Floats) -> Floats:
        if corner.shape[-1] > 1:
            raise NotImplementedError("its integral is known only at d = 1")
        t, radius = corner[..., 0], self._radius(1)
        centre = _clipped_area(-radius, self.c)
        left_half = _clipped_area(1 - radius, self.c) - centre
        return left_half + np.sign(t) * (_clipped_area(np.abs(t) - radius, self.c) - centre)
