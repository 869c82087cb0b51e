"""CPU time to an equal standard error, against the loop that people write with scikit-learn."""

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.common import Efficiency, header, measure, repeat, row, target, times


def baseline(d, m, k=1, least=40):
    rng = np.random.default_rng(0)

    def labelled(n):
        x = rng.uniform(-1, 1, (n, d))
        return x, rng.random(n) < 0.5 + 0.5 * x[:, 0]

    def replicate(_):
        return 1 - KNeighborsClassifier(k).fit(*labelled(m)).score(*labelled(2000))

    errors, each = repeat(replicate, 2, least)
    return Efficiency(each, errors.var(ddof=1))


def _compare(settings):
    header("d", "m", "k", "scikit-learn, ms", "nnsim, ms", "time", "variance", "together")
    gains = []
    for d, m, k in settings:
        theirs, ours = baseline(d, m, k), measure({"d": d, "m": m, "k": k})
        gains.append(ours.gain_over(theirs))
        ratios = theirs.seconds / ours.seconds, theirs.variance / ours.variance, gains[-1]
        milliseconds = (f"{side.seconds * 1e3:.2f}" for side in (theirs, ours))
        row(d, f"{m:,}", k, *milliseconds, *map(times, ratios))
    print()
    return gains


def grid():
    gains = _compare((d, 10**e, 1) for d in (1, 2, 4, 8, 16) for e in (2, 3, 4, 5))
    target("least gain", min(gains), at_least=500)
    target("median gain", np.median(gains), at_least=100_000)


def pairs():
    one = {"d": 8, "m": 10**4}
    ten = one | {"eta": ["ramp", "logistic", "sine", "checkerboard", "radial"], "c": [0.5, 2]}
    for engine in ({"engine": "draw"}, {"engine": "auto"}):
        seconds = [[measure(c | engine, 1, 30).seconds for c in (ten, one)] for _ in range(3)]
        ratio = np.median([many / single for many, single in seconds])
        target(f"time of ten (eta, c) pairs over one, on {engine['engine']}", ratio, at_most=2)


def knn():
    target("least gain", min(_compare((d, 10**4, k) for k in (5, 51) for d in (2, 8))), at_least=10)
    for d in (2, 8):
        ours = measure({"d": d, "m": 30_000, "k": 3001}, least=3).seconds
        theirs = baseline(d, 30_000, 3001, least=3).seconds
        what = f"k = 3,001, m = 30,000, d = {d}: {ours:.2f} s over scikit-learn's {theirs:.2f} s"
        target(what, ours / theirs, at_most=1)
