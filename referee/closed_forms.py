"""References that need no simulation."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special, stats

from referee.values import Value, Values, majority, rank_weights

Config = dict[str, Any]


def far_apart(config: Config, prior: float) -> Values:
    """Two classes so far apart that a test point's nearest points are all those of its class."""
    splits, weights = config.get("splits", 1), rank_weights(config)
    size, lead = config["m"] // splits, np.append(0, weights.cumsum()) / weights.sum() - 0.5
    loses = (1 - np.sign(np.round(lead, 12))) / 2  # by the number of points of its own class
    errors = np.array(
        [stats.binom.pmf(np.arange(len(loses)), size, own) @ loses for own in (1 - prior, prior)]
    )
    errors = majority(splits, errors)
    risk = Value(float(errors @ [1 - prior, prior]), 1e-15)
    return {"risk": risk, "excess_risk": risk, "balanced_error": Value(errors.mean(), 1e-15)}


def jumps(config: Config, heights: Sequence[float], closest: float) -> Values:
    """On a line, a jump of height h adds h²/2m to 1-NN's gap, or to its squared error.

    That holds whatever the density is, as long as it is smooth there and the closest two jumps
    have many training points between them.
    """
    gap = float(np.square(heights).sum()) / (2 * config["m"])
    value = Value(gap, 10 * gap / (config["m"] * closest))
    if config.get("experiment") != "regression":
        return {"gap": value}
    return {"excess_mse": value.plus(Value(config["noise"] ** 2))}


def jump_beside_a_point(config: Config, distance: float) -> Values:
    """1-NN regression at a point of [-1, 1] that is this far from a jump of height 1 at 0."""
    m = config["m"]
    across = ((1 - distance) ** m + distance**m * (distance > 0.5)) / 2
    return {"excess_mse": Value(config["noise"] ** 2 + across, distance**m + 1e-15)}


def bump(config: Config, height: float, width: float, wave: float) -> Values:
    """1-NN's gap under the uniform marginal, for wave·cos(π·x1) plus a narrow Gaussian bump.

    At large m it is E r²/d times the mean square of eta's gradient, for the neighbour's distance r.
    """
    d, m = config["d"], config["m"]
    volume = math.pi ** (d / 2) / special.gamma(d / 2 + 1)
    square = special.gamma(1 + 2 / d) * (2**d / (m * volume)) ** (2 / d)
    of_bump = height**2 * d * (math.pi / 2) ** (d / 2) * width ** (d - 2) / 2**d
    gap = square / d * (of_bump + (wave * math.pi) ** 2 / 2)
    return {"gap": Value(gap, gap * (10 * square / width**2 + 30 * width**2 + math.sqrt(square)))}
