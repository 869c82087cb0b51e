"""A user's function as `f` or `noise`, and a user's regressor as a rule."""

from dataclasses import dataclass

import numpy as np

from nnsim.arrays import Floats
from nnsim.errors import PluginError
from nnsim.model.distributions.functions import Function
from nnsim.plugins.base import Plugged
from nnsim.plugins.classifier import PluginClassifier


@dataclass(frozen=True, kw_only=True)
class PluginFunction(Plugged, Function):
    @property
    def origin(self) -> str:
        return str(self.plugin)

    def values(self, x: Floats) -> Floats:
        points = x.reshape(-1, x.shape[-1])
        found = self.call(points.copy())
        with self.blamed():
            values = np.array(found, float)
        if values.shape not in ((len(points),), (len(points), 1)):
            raise PluginError(
                f"{self.plugin} must return one value per point, but for x of shape "
                f"{points.shape} it returned shape {values.shape}"
            )
        return values.reshape(x.shape[:-1])


class PluginRegressor(PluginClassifier):
    """It is declared, seeded and given `k` and `metric` as a classifier is."""

    predicts_numbers, predicts_classes = True, False
