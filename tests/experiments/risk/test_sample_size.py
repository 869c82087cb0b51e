import math

import numpy as np
import pytest

from nnsim.stats.crossing import last_crossing, plausible_curves
from nnsim.stats.intervals import mean_of
from nnsim.theory import nearest
from tests.helpers import SMALL, results, table


def test_the_punchline_at_ten_dimensions():
    (row,) = results(d=10, m=[1e4, 1e7], engine="skip", replicates=30).sample_size.itertuples()
    assert (row.status, row.quantity) == ("found", "gap")
    assert 2.5e5 < row.m_needed_lo < row.m_needed < row.m_needed_hi < 4e5
    assert (row.m_bound, row.m_packing) == pytest.approx((6.5e30, 1.0e28), rel=0.03)


def test_the_bounds_ask_for_the_least_m_that_meets_the_target():
    for term, samples in [
        (nearest.rate_term, nearest.samples_for_rate_term),
        (nearest.packing_term, nearest.samples_for_packing_term),
    ]:
        m = int(samples(0.7, 2, 0.1))
        assert term(0.7, 2, m) <= 0.1 < term(0.7, 2, m - 1)
        assert samples(1, 1000, 0.01) == math.inf


def test_new_targets_compute_nothing_and_say_which_way_to_extend(run):
    run(SMALL)
    result = run(SMALL | {"target_gap": [1e-4, 0.02, 0.5]})
    assert "nothing to compute" in result.stderr
    sizes = table("sample_size")
    assert list(sizes.status) == ["above_grid", "found", "below_grid"]
    assert list(sizes.m_needed.isna()) == [True, False, True]
    (first, second), printed = table().gap, " ".join(result.stdout.split())
    along = math.log(first / 0.02) / math.log(first / second)
    assert sizes.m_needed[1] == pytest.approx(10 * 4**along)
    assert "reaches 0.0001, add larger m" in printed
    assert "reaches 0.5, add smaller m" in printed
    assert "x.yaml:" in run(SMALL | {"target_gap": [0.1, 0]}, status=2).stderr


def crossing(replicates, target, ms=(10, 100, 1000)):
    return last_crossing(ms, plausible_curves(list(map(mean_of, replicates)), replicates), target)


def test_it_is_the_last_crossing_that_counts():
    assert crossing([np.full(9, gap) for gap in (0.001, 0.1, 0.001)], 0.01).value == pytest.approx(
        10**2.5
    )


def test_its_interval_is_calibrated_with_shared_draws_and_unequal_counts():
    rng, found = np.random.default_rng(0), []
    for _ in range(600):
        noise = 1 + 0.3 * rng.normal(size=128) + 0.2 * rng.normal(size=(3, 128))
        found.append(crossing([noise[0] / 10, noise[1, :32] / 100, noise[2, :64] / 1000], 1 / 300))
    value, _, lo, hi = np.array(found).T
    assert np.mean((lo <= 300) & (hi >= 300)) == pytest.approx(0.95, abs=4 * 0.009)
    assert np.mean(hi - lo) / 2 < 1.2 * 1.96 * value.std()
