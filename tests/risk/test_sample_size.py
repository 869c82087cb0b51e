import math

import numpy as np
import pytest

from nnsim.risk import bounds, sample_size
from nnsim.stats.crossing import Shape, last_crossing, plausible_curves
from nnsim.stats.intervals import mean_of
from tests.helpers import SMALL, csv_bytes, results, table


def test_the_punchline_at_ten_dimensions():
    config = {"d": 10, "m": [1e4, 1e7], "engine": "skip", "replicates": 30, "target_gap": 0.01}
    (row,) = results(**config).sample_size.itertuples()
    assert (row.status, row.quantity) == ("found", "gap")
    assert 2.5e5 < row.m_needed_lo < row.m_needed < row.m_needed_hi < 4e5
    assert (row.m_bound, row.m_packing) == pytest.approx((6.5e30, 1.0e28), rel=0.03)


def test_the_bounds_ask_for_the_least_m_that_meets_the_target():
    for term, samples in [
        (bounds.rate_term, bounds.samples_for_rate_term),
        (bounds.packing_term, bounds.samples_for_packing_term),
    ]:
        m = int(samples(0.7, 2, 0.1))
        assert term(0.7, 2, m) <= 0.1 < term(0.7, 2, m - 1)
        assert samples(1, 1000, 0.01) == math.inf


def test_new_targets_keep_the_grids_work_and_say_which_way_to_extend(run, monkeypatch):
    monkeypatch.setattr("nnsim.execution.workflow._MOST_ROUNDS", 0)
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
    curves = plausible_curves(list(map(mean_of, replicates)), replicates)
    return last_crossing(ms, curves, target, Shape()).estimate


def test_it_is_the_last_crossing_that_counts():
    found = crossing([np.full(9, gap) for gap in (0.001, 0.1, 0.001)], 0.01)
    assert 100 <= found.lo < 10**2.5 < found.hi <= 1000


def test_its_interval_is_calibrated_with_shared_draws_and_unequal_counts():
    rng, found = np.random.default_rng(0), []
    for _ in range(600):
        noise = 1 + 0.3 * rng.normal(size=128) + 0.2 * rng.normal(size=(3, 128))
        found.append(crossing([noise[0] / 10, noise[1, :32] / 100, noise[2, :64] / 1000], 1 / 300))
    value, _, lo, hi = np.array(found).T
    assert np.mean((lo <= 300) & (hi >= 300)) == pytest.approx(0.95, abs=4 * 0.009)
    assert np.mean(hi - lo) / 2 < 1.2 * 1.96 * value.std()


@pytest.mark.parametrize("ms", [(10, 100), (10, 1000), (1, 10, 100, 1000)])
@pytest.mark.parametrize("power", [0.2, 1, 4])
@pytest.mark.parametrize("plateau", [1, 10, 100])
def test_its_interval_allows_for_the_bend_between_two_sizes(ms, power, plateau):
    """Curves that leave their ceiling near m = plateau, measured without noise."""

    def gap(m):
        return 0.2 * (1 + np.divide(m, plateau)) ** -power

    curves = np.tile(gap(ms)[:, None], 1001)
    for truth in 15, 30, 70:
        found = last_crossing(ms, curves, gap(truth), Shape(0.2, -power)).estimate
        assert found.lo < truth < found.hi


CHECKERBOARD = {"d": 2, "m": [100, 1000], "c": 4, "eta": "checkerboard", "replicates": 30}


@pytest.mark.long
def test_a_written_target_adds_sizes_that_stay_out_of_the_other_tables(run, monkeypatch):
    monkeypatch.setattr(sample_size, "DEFAULT_TARGET_GAP", 0.03)
    run(CHECKERBOARD)
    before, (coarse,) = csv_bytes(), table("sample_size").itertuples()
    assert coarse.m_needed < 180 < 186.3 < coarse.m_needed_hi < 300

    config = CHECKERBOARD | {"target_gap": 0.03}
    assert "2 further sizes: computing 60 cell-replicates" in run(config).stderr
    after, (fine,) = csv_bytes(), table("sample_size").itertuples()
    assert abs(fine.m_needed - 186.3) < fine.m_needed_hi - fine.m_needed_lo < 10
    assert [name for name in before if before[name] != after[name]] == ["sample_size.csv"]
    assert "nothing to compute" in run(config).stderr
    for shard in 1, 2:
        run(config, f"--shard={shard}/2", "--out=shards")
    run(config, "--out=shards", command="merge")
    assert csv_bytes("shards") == csv_bytes() == after
