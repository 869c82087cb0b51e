"""The skip engine against itself at a smaller m, and against drawing."""

from benchmarks.common import header, measure, row, target, times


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
