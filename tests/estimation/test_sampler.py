import math

import numba
import numpy as np
import pytest
from scipy import stats

from nnsim.config.study import load
from nnsim.estimation import loop
from nnsim.estimation.neighbors import sampler
from nnsim.estimation.neighbors.sampler import Randomness, sample_neighbors
from nnsim.model.distributions.anchored import AnchoredPoints
from nnsim.model.distributions.marginals import Beta, Normal, Uniform
from nnsim.search.metrics import Chebyshev, Euclidean, Manhattan, Minkowski
from nnsim.stats import variates
from nnsim.stats.streams import Streams
from tests.helpers import assert_near, one_row, results

N = 4000
LEVEL = 1e-6
UNIFORM, EUCLIDEAN = Uniform(), Euclidean()


def places(marginal, d):
    """Typical points, points near a face, and points near a corner."""
    x = marginal.sample(np.random.default_rng(0), N, d)
    x[N // 3 :, 0], x[2 * N // 3 :] = 0.98, 0.95
    return x


def drawn_offsets(x, m, k, p, marginal):
    """A whole training set for each test point."""
    rng, found = np.random.default_rng(1), []
    for rows in np.array_split(x, 20):
        offsets = (
            marginal.sample(rng, len(rows) * m, x.shape[1]).reshape(len(rows), m, -1)
            - rows[:, None]
        )
        order = np.linalg.norm(offsets, p, axis=-1).argpartition(k - 1)[:, :k]
        found.append(np.take_along_axis(offsets, order[..., None], 1))
    return np.concatenate(found)


def skipped_offsets(x, m, k, metric, marginal):
    randomness = sampler.Randomness.draw(np.random.default_rng(0), len(x))
    return sampler.sample_neighbors(
        AnchoredPoints.at(x), m, k, metric, marginal, randomness
    ).offsets.T


def least_p_value(a, b, p):
    def features(offsets):
        lengths = np.linalg.norm(offsets, p, axis=-1)
        rows = np.arange(len(offsets))
        near, far = offsets[rows, lengths.argmin(axis=1)], offsets[rows, lengths.argmax(axis=1)]
        return lengths.min(axis=1), lengths.max(axis=1), near[:, 0], far[:, -1], near.sum(axis=1)

    return min(
        stats.ks_2samp(first[rows], second[rows], method="asymp").pvalue
        for first, second in zip(features(a), features(b), strict=True)
        for rows in np.array_split(np.arange(N), 3)
    )


@pytest.mark.parametrize(
    ("d", "m", "k", "metric", "marginal"),
    [
        *((d, m, 1, EUCLIDEAN, UNIFORM) for d in (1, 2, 5, 12) for m in (1, 2, 20, 500)),
        (2, 5, 5, EUCLIDEAN, UNIFORM),
        (3, 300, 7, EUCLIDEAN, UNIFORM),
        *(
            (d, 300, 3, metric, UNIFORM)
            for d in (2, 5)
            for metric in (Manhattan(), Chebyshev(), Minkowski(p=3))
        ),
        *(
            (d, m, 2, EUCLIDEAN, marginal)
            for d, m in ((1, 2), (1, 200), (3, 300))
            for marginal in (Beta(a=2, b=5), Beta(a=3, b=1), Normal(sigma=0.4), Normal(sigma=1.5))
        ),
        (2, 200, 1, Manhattan(), Beta()),
    ],
    ids=str,
)
@pytest.mark.long
def test_the_engines_agree_in_distribution(d, m, k, metric, marginal):
    x = places(marginal, d)
    skipped = skipped_offsets(x, m, k, metric, marginal)
    assert np.abs(x[:, None] + skipped).max() <= 1 + 1e-15
    assert (
        least_p_value(skipped, drawn_offsets(x, m, k, metric.order, marginal), metric.order) > LEVEL
    )


@pytest.mark.parametrize(("d", "m", "k"), [(2, 3, 3), (6, 30, 1), (16, 500, 4), (64, 300, 2)])
def test_the_tilted_sampler_agrees_with_drawn_training_sets(monkeypatch, d, m, k):
    """At the smallest m it runs out of ranks, and draws the remaining points."""
    monkeypatch.setattr(sampler, "tilting_pays", lambda *cell: True)
    x = places(UNIFORM, d)
    drawn = drawn_offsets(x, m, k, 2, UNIFORM)
    assert least_p_value(skipped_offsets(x, m, k, EUCLIDEAN, UNIFORM), drawn, 2) > LEVEL
    assert least_p_value(skipped_offsets(x, 2 * m, k, EUCLIDEAN, UNIFORM), drawn, 2) < LEVEL


def test_the_two_samplers_agree_where_no_training_set_can_be_drawn(monkeypatch):
    x, found = places(UNIFORM, 12), []
    for tilted in (True, False):
        monkeypatch.setattr(sampler, "tilting_pays", lambda *cell, tilted=tilted: tilted)
        found.append(skipped_offsets(x, 10**18, 2, EUCLIDEAN, UNIFORM))
    assert least_p_value(*found, 2) > LEVEL


@pytest.mark.parametrize(("d", "m"), [(2, 8), (3, 10**9), (40, 10**9)])
def test_a_smaller_k_gets_the_first_of_the_same_neighbours(d, m):
    x = places(UNIFORM, d)[: 2 * N // 3 : 40]
    few, many = (skipped_offsets(x, m, k, EUCLIDEAN, UNIFORM) for k in (2, 7))
    assert np.array_equal(few, many[:, :2])


def test_a_kernel_goes_on_in_the_middle_of_a_query():
    """Together these exceed what one call may do; apart, none does."""
    x = UNIFORM.sample(np.random.default_rng(0), 400, 500)
    randomness = Randomness.draw(np.random.default_rng(1), len(x))

    def distances(rows):
        queries = AnchoredPoints.at(x[rows])
        return sample_neighbors(queries, 10**18, 5, EUCLIDEAN, UNIFORM, randomness.take(rows))[1]

    apart = [distances(slice(top, top + 10)) for top in range(0, 400, 10)]
    assert np.array_equal(distances(slice(None)), np.concatenate(apart))


@pytest.mark.parametrize(("d", "m"), [(1, 20), (2, 500), (12, 500)])
def test_ignoring_the_boundary_would_be_noticed(d, m):
    x = places(UNIFORM, d)
    as_if_central = skipped_offsets(np.zeros_like(x), m, 1, EUCLIDEAN, UNIFORM)
    assert least_p_value(as_if_central, drawn_offsets(x, m, 1, 2, UNIFORM), 2) < LEVEL


@pytest.mark.parametrize(
    "config",
    [
        {"d": 3, "eta": "ramp", "c": 2},
        {"d": 4, "eta": "checkerboard", "k": 4, "metric": "manhattan"},
        {"d": 2, "eta": "radial", "k": 3},
        {"d": 2, "eta": "step"},
        {"d": 2, "eta": "logistic", "marginal": "beta"},
    ],
    ids=str,
)
@pytest.mark.long
def test_the_engines_agree_on_the_gap(config):
    config = config | {"m": 60, "test_points": 300, "replicates": 600}
    drawn, skipped = (one_row(**config, engine=engine) for engine in ("draw", "skip"))
    se = math.hypot(drawn.gap_se, skipped.gap_se)
    assert abs(drawn.gap - skipped.gap) < 4.5 * se < 0.4 * abs(drawn.gap)


@pytest.mark.parametrize("m", [10**3, 10**9])
def test_the_exact_one_dimensional_case(m):
    row = one_row(m=m, engine="skip")
    gap = (3 * m + 5) / (2 * (m + 1) * (m + 2) * (m + 3))
    assert_near(row, "nn_distance", (m + 3) / ((m + 1) * (m + 2)), power=0.02 / m)
    assert_near(row, "gap", gap, power=0.05 * gap)


@pytest.mark.parametrize("d", [1, 2, 4, 8])
def test_the_large_m_distance_law(d):
    ball = math.pi ** (d / 2) / math.gamma(1 + d / 2)
    law = 2 * math.gamma(1 + 1 / d) * (ball * 1e18) ** (-1 / d)
    row = one_row(d=d, m=10**18, replicates=30, test_points=2000 if d < 4 else 500)
    assert row.engine == "skip"
    assert abs(row.nn_distance - law) < 0.005 * law + 4.5 * row.nn_distance_se < 0.03 * law


def test_stopping_on_the_way_changes_nothing():
    config = {"d": 3, "k": 2, "engine": "skip", "replicates": 2, "test_points": 50}
    whole = results(**config, m=10**12).replicates
    stopped = results(**config, m=[5, 1000, 10**12, 10**13]).replicates
    assert stopped[stopped.m == 10**12].reset_index(drop=True).equals(whole)


@pytest.mark.parametrize("engine", ["draw", "skip"])
def test_neighbours_come_nearest_first_with_every_distance(engine):
    config = {"d": 3, "m": [9, 500], "k": 7, "eta": "ramp", "metric": "manhattan", "engine": engine}
    problems = [cell.problem for cell in load(config).cells]
    stages, streams = problems[0].plan.plain, Streams(0, 0)
    tests = stages.points.place(problems[0], stages, streams)
    sample = loop.sample_at(tests, problems[0], streams)
    batches = list(stages.neighbors.find(problems, stages, tests, sample))
    assert len(batches) == 2
    for _, found in batches:
        offsets = found.search.points.x[found.search.rows] - sample.test.x[:, None]
        np.testing.assert_allclose(found.distances, np.abs(offsets).sum(axis=-1), rtol=1e-12)
        assert (np.diff(found.distances) > 0).all()


def test_the_kernel_generator_is_numpys():
    reference = np.random.SFC64(7)
    state = reference.state["state"]["state"].copy()
    uniform = numba.njit(variates.uniform)
    assert [uniform(state) for _ in range(50)] == list(np.random.Generator(reference).random(50))


def test_normal_variates_have_the_right_body_and_tails():
    @numba.njit
    def many(state, out):
        for i in range(len(out)):
            out[i] = variates.normal(state)
        return out

    z = many(np.random.SFC64(7).state["state"]["state"].copy(), np.empty(2_000_000))
    assert stats.kstest(z, "norm").pvalue > LEVEL
    in_tails = 2 * stats.norm.sf(3.7) * len(z)
    assert abs((np.abs(z) > 3.7).sum() - in_tails) < 4.5 * math.sqrt(in_tails) < 0.25 * in_tails


@pytest.mark.parametrize(
    ("config", "engine"),
    [
        ({"m": 100_000}, "draw"),
        ({"m": 10**7}, "skip"),
        ({"m": 10**6, "d": 64}, "skip"),
        ({"m": 10**6, "d": 64, "metric": "manhattan"}, "draw"),
        ({"m": 10**7, "train_error": True}, "draw"),
        ({"m": 10**7, "rule": "kernel"}, "draw"),
        ({"m": 10**7, "eta": "gaussians"}, "skip"),
        ({"m": 10**7, "marginal": {"family": "beta", "a": 0.5}}, "draw"),
    ],
    ids=str,
)
def test_auto(config, engine):
    for test_points in (10, 10**6):
        (cell,) = load({"d": 2, "eta": "ramp", "test_points": test_points} | config).cells
        assert cell.plan.engine == engine


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("rule: kernel", "needs every point"),
        ("train_error: true", "no train_error"),
        ("marginal: {family: beta, b: 0.5}", "bounded density"),
        ("marginal: {family: flat, dim: 1, jitter: 0.1}\ngrids: {d: 2}", "flat with no jitter"),
    ],
)
def test_skip_says_why_it_cannot_serve(run, line, reason):
    message = run(f"engine: skip\nd: 1\nm: 9\neta: ramp\n{line}", status=2).stderr
    assert "x.yaml:1: engine:" in message
    assert reason in message


@pytest.mark.parametrize(
    "config",
    [{"d": 100, "metric": "manhattan"}, {"d": 4, "k": {"power": 0.75}}, {"engine": "draw"}],
    ids=str,
)
def test_a_hopeless_cell_is_refused_with_advice(run, config):
    message = run({"d": 2, "m": 10**18, "eta": "ramp"} | config, status=2).stderr
    assert "over the limit of a day" in message
    assert "Lower m" in message
