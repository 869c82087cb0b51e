"""Importance sampling where the neighbours are too far away to make thin layers."""

import numpy as np
import yaml

from nnsim.config.study import load
from nnsim.estimation.test_points.kinds import WEIGHTED
from nnsim.estimation.test_points.lines import line_sampler
from tests.helpers import mixture


def test_the_ends_of_a_support_do_not_spread_the_weights():
    """A few huge weights would give a short run a narrow interval around too low a risk."""
    eta = mixture(
        "0, distribution: logistic, weight: 1.8, scale: 1.35",
        "1, distribution: gamma, a: 2, weight: 0.9, scale: 1.5, loc: 0.6",
        "0, distribution: t, df: 5, weight: 1.6, loc: 0.4",
    )
    (cell,) = load(yaml.safe_load(f"{{d: 6, m: 950, k: 55, splits: 2, engine: skip, {eta}}}")).cells
    count = 20_000
    tests = line_sampler(WEIGHTED.design(cell.problem)).test_points(np.random.default_rng(0), count)
    mean_square = np.square(tests.weights).sum() / count
    assert abs(tests.weights.sum() / count - 1) < 5 * np.sqrt(mean_square / count)
    assert mean_square < 3.5
