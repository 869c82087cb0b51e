"""The least spread of the squared error at one test point, from where its neighbours can fall.

A run may never see the rare training set whose neighbours lie across a jump. Its own spread would
then be far too small.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from nnsim.model.distributions.functions import Regression
from nnsim.regression.cell import RegressionCell
from nnsim.stats.streams import fixed

_NUMBERS = 1 << 18  # coordinates of the sample that stands for the marginal
_NEAREST = 1024  # of those points, at the least, stand for all that are within reach


@lru_cache(maxsize=1024)
def least_spread(cell: RegressionCell) -> float:
    """A standard deviation for one pair of training sets, from each neighbour's own part in it."""
    point, metric, k, m = cell.point, cell.learner.distance_metric, cell.k, cell.m // cell.splits
    assert point is not None
    if cell.transform or not (k and metric):
        return 0.0
    count = max(_NUMBERS // cell.d, 2 * _NEAREST)
    offsets = cell.training_marginal.sample(fixed("point spread"), count, cell.d) - point
    offsets = offsets[np.argsort(np.linalg.norm(offsets, metric.order, axis=1), kind="stable")]
    reach, mass = (k + 8 * math.sqrt(k) + 30) / m, 1 / count
    if reach * count < _NEAREST:  # draw the nearest in, as if the density were even there
        shrunk = reach * count / _NEAREST
        dimension = cell.training_marginal.dimension(cell.d) or cell.d
        offsets, mass = offsets[:_NEAREST] * shrunk ** (1 / dimension), mass * shrunk
    nearer = mass * (np.arange(len(offsets)) + 0.5)
    expected = m * mass * special.betaincc(k, max(m - k, 1e-9), nearer)  # neighbours at each
    functions = (one.f for one in cell.task.populations if isinstance(one, Regression))
    by_source = [np.abs(f.values(point + offsets) - f.values(point[None])) for f in functions]
    changes = np.nan_to_num([np.zeros(len(offsets)), *by_source]).max(axis=0)
    squares = np.square(changes[expected > 1e-30] / (k * cell.splits))
    expected = expected[expected > 1e-30] * cell.splits
    second, fourth = (expected * squares).sum(), (expected * squares**2).sum()
    return math.sqrt(max(fourth - second**2 / k, 0) / 2)
