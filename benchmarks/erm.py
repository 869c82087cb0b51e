"""An ERM replicate against a matrix of every hypothesis's predictions."""

import numpy as np

from benchmarks.common import measure, repeat, target


def _nnsim(m, size):
    thresholds = {"family": "thresholds", "size": size}
    return measure(
        {"experiment": "erm", "m": m, "hypothesis_class": thresholds}, column="risk"
    ).seconds


def main():
    rng, cuts = np.random.default_rng(0), np.linspace(-1, 1, 1002)[1:-1]
    true_errors = 0.25 + cuts**2 / 4

    def matrix(_):
        x = rng.uniform(-1, 1, 10_000)
        labels = rng.random(10_000) < 0.5 + x / 2
        errors = ((x > cuts[:, None]) != labels).mean(axis=1)
        return errors.min(), true_errors[errors.argmin()], np.abs(errors - true_errors).max()

    theirs, ours = repeat(matrix, 2, 20)[1], _nnsim(10_000, 1000)
    what = f"m = 10^4, N = 10^3: the matrix's {theirs * 1e3:.1f} ms over {ours * 1e3:.2f} ms"
    target(what, theirs / ours, at_least=20)
    print(f"- ten times the m and the N take {_nnsim(100_000, 10_000) / ours:.1f} times as long")
