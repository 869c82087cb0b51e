"""K classes, each likeliest in its own sector of the plane."""

import itertools
from dataclasses import dataclass

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.etas.logistic import Logistic
from nnsim.distributions.places import FACES, Feature, Places
from nnsim.parameters import Number
from nnsim.registry import parameter, register

_STEEPEST_SMOOTH = 5  # past this c the gap gathers on the sectors' borders, which are on no axis


@register("eta", "softmax")
@dataclass(frozen=True, kw_only=True)
class Softmax(Logistic):
    """Chances ∝ exp(2c·u·(x1, x2)), for `classes` unit vectors u evenly around the circle."""

    classes: int = parameter(Number(2, 100, whole=True), 3)  # with 2 it is `logistic`

    @property
    def class_count(self) -> int:
        return self.classes

    @property
    def coordinates_read(self) -> int:
        return min(self.classes - 1, 2)

    def _exponents(self, x: Floats) -> Floats:
        angles = 2 * np.pi * np.arange(self.classes) / self.classes
        return np.asarray(2 * self.c * (x[..., :1] * np.cos(angles) + x[..., 1:2] * np.sin(angles)))

    def __call__(self, x: Floats) -> Floats:
        if self.classes == 2:
            return super().__call__(x)
        exponents = self._exponents(x)
        weights = np.exp(exponents - exponents.max(axis=-1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=-1, keepdims=True))

    def why_not_integrable(self, d: int) -> str | None:
        return "it has more than two classes" if self.classes > 2 else None

    def features(self, d: int) -> tuple[Feature, ...] | None:
        if self.classes == 2:
            return super().features(d)
        return FACES if self.c <= _STEEPEST_SMOOTH else None

    def mean_change(self, places: Places, step: Floats, lean: Floats) -> Floats:
        if self.classes == 2:
            return super().mean_change(places, step, lean)
        x, total = places.x, np.zeros((*step.shape[:-1], self.classes))
        here = self(x)
        for signs in map(np.array, itertools.product([1, -1], repeat=2)):
            chance = np.prod((1 + signs * lean) / 2, axis=-1, keepdims=True)
            if self.c > _STEEPEST_SMOOTH:
                total += chance * (self(x + signs * step) - here)
                continue
            growth = np.expm1(self._exponents(signs * step))
            mean = np.einsum("...j,...j", here, growth)[..., None]
            total += chance / (1 + mean) * here * (growth - mean)
        return total
