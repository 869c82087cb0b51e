"""Directly sampled neighbours: how well they resolve the gap, and what they cost."""

import nnsim
from benchmarks.common import header, measure, row, target, times


def resolution():
    dimensions = [1, 2, 3, 8, 16]
    grid = {"d": dimensions, "m": [10**6, 10**12, 10**18], "k": [1, 5], "c": 0.5}
    summary = nnsim.run(grid | {"eta": ["ramp", "sine", "logistic", "step"]}).summary
    percent = (
        (100 * summary.gap_se / summary.gap.abs())
        .groupby([summary.k, summary.eta, summary.d])
        .max()
    )
    header("k", "eta", *(f"d = {d}" for d in dimensions))
    for (k, eta), values in percent.unstack().iterrows():
        row(k, eta, *(f"{value:.2f}%" for value in values))
    print()
    target("largest % at k = 1", percent[1].max(), at_most=1)
    target("largest % at k = 5", percent[5].max(), at_most=3)


def dimensions():
    header("k", *(f"d = {d:,}, µs" for d in (16, 64, 1000)))
    growths = []
    for k in (1, 5, 15):
        cell = {"m": 10**18, "k": k, "test_points": 500}
        each = [measure(cell | {"d": d}, 2, 3).seconds / 500 for d in (16, 64, 1000)]
        row(k, *(f"{seconds * 1e6:,.0f}" for seconds in each))
        growths.append(each[2] / each[1])
    print()
    target("a test point at d = 1,000 over one at d = 64", max(growths), at_most=30)


def main():
    growths, gains = [], []
    header("d", "skip at 10^6, ms", "at 10^18, ms", "growth", "draw at 10^6, ms", "gain over draw")
    for d in (1, 2, 4, 8, 16):
        least = 100 if d <= 8 else 10
        small, huge = (
            measure({"d": d, "m": m, "engine": "skip"}, 2, least) for m in (10**6, 10**18)
        )
        growths.append(huge.seconds / small.seconds)
        against_draw = "", ""
        if d <= 8:
            drawn = measure({"d": d, "m": 10**6, "engine": "draw"}, 2, 60)
            gains.append(small.gain_over(drawn))
            against_draw = f"{drawn.seconds * 1e3:.1f}", times(gains[-1])
        milliseconds = (f"{side.seconds * 1e3:.1f}" for side in (small, huge))
        row(d, *milliseconds, times(growths[-1]), *against_draw)
    print()
    target("largest growth", max(growths), at_most=4)
    target("least gain", min(gains), at_least=30)
