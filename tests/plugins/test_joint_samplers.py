"""A generator with no eta: its errors are counted."""

import math

import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_moons
from sklearn.neighbors import KNeighborsClassifier

import nnsim
from tests.helpers import assert_near, row_of


def moons(rng, n, d, noise=0.3):
    return make_moons(n, noise=noise, random_state=rng.integers(2**32))


def normals(rng, n, d):
    y = np.sort(rng.integers(2, size=n))
    return rng.standard_normal((n, d)) + 2 * y[:, None], y


def line(rng, n, d):
    x = rng.uniform(-1, 1, (n, d))
    return x, 2 * x[:, 0] + 0.5 * rng.standard_normal(n)


@pytest.mark.long
def test_moons_agree_with_the_loop_that_a_user_would_write():
    nnsim.joint_sampler("moons")(moons)
    rng = np.random.default_rng(0)
    errors = [
        1 - KNeighborsClassifier(3).fit(*moons(rng, 20, 2)).score(*moons(rng, 500, 2))
        for _ in range(600)
    ]
    row = row_of("d: 2, m: 20, k: 3, eta: moons", replicates=600)
    se = math.hypot(row.risk_se, np.std(errors) / math.sqrt(len(errors)))
    assert abs(row.risk - np.mean(errors)) < 4.5 * se < 0.1 * row.risk


@pytest.mark.parametrize(
    "keys", ["label_noise: {1: 0.3}", "sources: {a: {size: 50}, b: {label_noise: 0.4}}"]
)
@pytest.mark.long
def test_it_has_the_risk_of_its_built_in_twin_and_no_column_that_needs_eta(keys):
    nnsim.joint_sampler("normals")(normals)
    common = f"d: 1, m: 200, k: 3, {keys}, measures: [brier]"
    row, twin = (
        row_of(f"{common}, eta: normals", replicates=200),
        row_of(f"{common}, eta: gaussians"),
    )
    assert_near(row, "risk", twin.risk, 0.02)
    assert_near(row, "brier", twin.brier, 0.02)
    assert np.isnan([row.bayes_risk, row.excess_risk, row.gap, row.asymptotic_risk]).all()


def test_regression_is_counted_too():
    nnsim.joint_sampler("line")(line)
    common = "experiment: regression, m: 100, k: 4, train_error: true"
    row = row_of(f"{common}, f: line", replicates=100)
    twin = row_of(f"{common}, f: 2*x1, noise: 0.5")
    assert_near(row, "mse", twin.mse, 0.02)
    assert_near(row, "variance", twin.variance, 0.01)
    assert np.isnan([row.excess_mse, row.bias2, row.noise_variance]).all()


def test_it_is_tuned_and_contrasted_by_its_risk():
    nnsim.joint_sampler("normals")(normals)
    config = {"d": 1, "m": 60, "eta": "normals", "k": [1, 9], "replicates": 30, "test_points": 200}
    found = nnsim.run(config | {"tune_over": "k", "baseline": {"k": 1}}, jobs=1)
    assert found.contrasts.difference_hi[0] < 0
    assert found.summary.risk[1] - 0.02 < found.tuned.risk[0] < found.summary.risk[0]
    assert np.isnan([found.contrasts.excess_ratio[0], found.tuned.excess_risk[0]]).all()


@pytest.mark.parametrize(
    ("sampler", "keys", "words"),
    [
        (moons, {"d": 3}, "X of shape (n, d)"),
        (moons, {"test_marginal": "uniform"}, "needs a known eta"),
        (moons, {"engine": "skip"}, "skip cannot serve"),
        (lambda rng, n, d: rng.random((n, d)), {}, "must return (X, y)"),
        (lambda rng, n, d: (rng.random((n, d)), rng.choice([-1, 1], n)), {}, "not -1"),
        (lambda rng, n, d: make_moons(n, noise=0.1), {}, "all its randomness from rng"),
        (lambda rng, n, d: make_moons(n, random_state=0), {}, "the same points whatever rng"),
        (
            lambda rng, n, d: make_blobs(n, random_state=rng.integers(2**32)),
            {},
            "another distribution at each call",
        ),
    ],
)
def test_a_faulty_sampler_is_refused_before_the_run(sampler, keys, words):
    nnsim.joint_sampler("mine")(sampler)
    with pytest.raises(nnsim.ConfigError) as error:
        nnsim.run({"d": 2, "m": 20, "eta": "mine"} | keys, jobs=1)
    assert words in str(error.value)
