"""A user's function as a measure."""

from dataclasses import dataclass

import numpy as np

from nnsim.arrays import Floats
from nnsim.errors import PluginError
from nnsim.model.measures import PointwiseMeasure
from nnsim.plugins.base import Plugged


@dataclass(frozen=True, kw_only=True)
class PluginMeasure(Plugged, PointwiseMeasure):
    def values(self, truth: Floats, score: Floats, x: Floats) -> Floats:
        found = self.call(truth.copy(), score.copy(), x.copy())
        with self.blamed():
            values = np.array(found, float)
        if values.shape not in ((len(x),), (len(x), 1)):
            raise PluginError(
                f"{self.plugin} must return one value per test point, but for {len(x):,} of them "
                f"it returned shape {values.shape}"
            )
        if not np.isfinite(values).all():
            row = int(np.isfinite(values).argmin())
            raise PluginError(
                f"{self.plugin} returned {values.flat[row]} for truth = {truth[row]} and score = "
                f"{score[row]}; a measure must be finite"
            )
        return values.reshape(len(x))
