"""From a config's `costs` and `threshold` to a loss."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from nnsim.arrays import Floats
from nnsim.errors import KeyFault
from nnsim.model.distributions.classes import ByClass
from nnsim.model.distributions.components import MixtureMarginal
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.exact import class_shares_by_batch
from nnsim.model.loss import ZERO_ONE, ClassLoss, Costs
from nnsim.registry import Family

_MOST_ERROR = 0.02  # of a sampled prior, relative to it


@dataclass(frozen=True, kw_only=True)
class Balanced(Family):
    """1/(K·prior), which makes the risk the balanced error."""

    registered_as = "balanced"


def loss_for(
    costs: ByClass | Balanced | None, threshold: float | None, test: Distribution, d: int
) -> ClassLoss:
    """Raises KeyFault if they do not fit the test population."""
    count, error = test.class_count, 0.0
    if threshold is not None and count > 2:
        raise KeyFault("threshold", f"is for two classes, and there are {count}; use costs")
    if isinstance(costs, Balanced):
        priors, error = _priors(test.theory.with_random_class_sizes(), d)
        by_class = tuple((1 / (count * priors)).tolist())
    else:
        by_class = costs.values("costs", count, default=1.0) if costs else (1.0,) * count
    if set(by_class) == {1} and threshold is None and not error:
        return ZERO_ONE
    return Costs(by_class, threshold, error)


@lru_cache(maxsize=256)
def _priors(test: Distribution, d: int) -> tuple[Floats, float]:
    """With the largest of their relative standard errors."""
    if test.labels_are_components and isinstance(mixture := test.marginal, MixtureMarginal):
        return np.asarray(np.bincount(mixture.labels, mixture.weights), float), 0.0
    batches = class_shares_by_batch(test, d)
    priors, errors = batches.mean(axis=0), batches.std(axis=0, ddof=1) / np.sqrt(len(batches))
    if not (errors < _MOST_ERROR * priors).all():
        rarest = int(priors.argmin())
        raise KeyFault("costs", f"class {rarest} is too rare to find its prior; give the costs")
    # A prior such as 1/2 decides which votes are tied, so sampling must not move it.
    simple = np.array([float(Fraction(prior).limit_denominator(20)) for prior in priors])
    is_simple = (np.abs(simple - priors) <= 3 * errors + 1e-9).all() and simple.all()
    error = float((errors / priors).max())
    return simple if is_simple else priors, error if error > 1e-9 else 0.0
