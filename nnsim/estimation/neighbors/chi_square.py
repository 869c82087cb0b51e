"""The noncentral χ² distribution function, quickly and with all its digits in the lower tail."""

import math

import numpy as np
from scipy.special import ndtr

from nnsim.arrays import Floats
from nnsim.jit import kernel
from nnsim.model.distributions.scipy_laws import scipy_stats

_MOST_TERMS = 3000
_HUGE = 1e200


def noncentral_cdf(y: Floats, d: int, noncentrality: Floats) -> Floats:
    result = np.empty(y.shape)
    _by_series(y.ravel(), d, math.lgamma(d / 2 + 1), noncentrality.ravel(), result.ravel())
    if (long := np.isnan(result)).any():
        result[long] = _for_large_balls(y[long], d, noncentrality[long])
    return result


def _for_large_balls(y: Floats, d: int, noncentrality: Floats) -> Floats:
    # Where the sphere is nearly flat across the normal, its other coordinates add just their mean.
    result, curved = ndtr(np.sqrt((y - (d - 1)).clip(0)) - np.sqrt(noncentrality)), y < 1e6 * d
    result[curved] = scipy_stats().ncx2.cdf(y[curved], d, noncentrality[curved].clip(1e-300))
    return np.asarray(result)


@kernel
def _by_series(y: Floats, d: int, log_gamma: float, noncentrality: Floats, result: Floats) -> None:
    """Σ_n Poisson(d/2 + n; y/2)·P(Poisson(λ/2) ≤ n), all of whose terms are positive.

    It gives NaN where too many are needed.
    """
    for i in range(len(y)):
        half, mean = y[i] / 2, noncentrality[i] / 2
        apart = math.sqrt(y[i]) - math.sqrt(noncentrality[i])
        if apart < -37 or apart > math.sqrt(d) + 9:
            result[i] = apart > 0
        elif half + math.sqrt(half * mean) > _MOST_TERMS:
            result[i] = math.nan
        else:
            # `own` is the term's last Poisson probability times its first factor.
            term = own = total = n = 1.0
            log_first = d / 2 * math.log(half) - half - mean - log_gamma
            while term > 1e-15 * total:
                factor = half / ((d / 2 + n) * n)
                own *= factor * mean
                term = term * factor * n + own
                total += term
                n += 1
                if total > _HUGE:
                    term, own, total = term / _HUGE, own / _HUGE, total / _HUGE
                    log_first += math.log(_HUGE)
            result[i] = math.exp(log_first + math.log(total))
