"""Vectors and covariance matrices, in components and in scipy's marginals."""

import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from nnsim import ConfigError
from nnsim.config.study import load
from tests.helpers import mixture, row_of

COV = [[2, -0.9, 0.3], [-0.9, 1, 0], [0.3, 0, 0.5]]
LOC = [1, -2, 0.5]


def cells_of(text):
    Path("x.yaml").write_text(text)
    return load("x.yaml").cells


@pytest.mark.parametrize("key", ["eta", "marginal"])
def test_a_normal_has_scipys_density_and_its_own_moments(key):
    law = f"loc: [{LOC}], cov: {COV}"
    own = {
        "eta": mixture(f"0, {law}", f"1, {law}"),
        "marginal": f"marginal: {{distribution: norm, {law}}}\neta: ramp",
    }
    (cell,) = cells_of(f"d: 3\nm: 10\n{own[key]}")
    x = cell.eta.marginal.sample(np.random.default_rng(0), 200_000, 3)
    truth = stats.multivariate_normal(LOC, COV)
    assert cell.eta.marginal.log_density(x[:50]) == pytest.approx(truth.logpdf(x[:50]))
    assert cell.eta.marginal.highest_log_density(3) == pytest.approx(truth.logpdf(LOC))
    assert x.mean(axis=0) == pytest.approx(LOC, abs=4.5 * math.sqrt(2 / len(x)))
    assert np.cov(x.T) == pytest.approx(np.array(COV), abs=4.5 * math.sqrt(8 / len(x)))


def test_a_shared_covariance_has_the_bayes_risk_of_the_mahalanobis_distance():
    (cell,) = cells_of(f"d: 3\nm: 10\n{mixture(f'0, cov: {COV}', f'1, loc: [{LOC}], cov: {COV}')}")
    distance = math.sqrt(LOC @ np.linalg.solve(COV, LOC))
    assert cell.exact_risks.bayes[:2] == (pytest.approx(stats.norm.sf(distance / 2)), 0)


@pytest.mark.long
def test_sampled_neighbours_under_a_covariance_agree_with_drawn_ones():
    config = f"d: 3, m: 60, k: 3, {mixture('0', f'1, cov: {COV}')}"
    drawn, sampled = (row_of(config, engine=one, replicates=200) for one in ("draw", "skip"))
    for column in "risk", "nn_distance":
        se = math.hypot(getattr(drawn, f"{column}_se"), getattr(sampled, f"{column}_se"))
        difference = abs(getattr(drawn, column) - getattr(sampled, column))
        assert difference < 4.5 * se < 0.05 * getattr(drawn, column)


def test_a_vector_is_the_formula_of_i_that_gives_it():
    first, second = (
        cells_of(f"d: 3\nm: 10\n{mixture('0', f'1, first: 1, rest: {{loc: {loc}}}')}")[
            0
        ].eta.marginal
        for loc in ("[[2, 3]]", "i")
    )
    assert first == second


def test_a_test_point_may_be_a_vector():
    config = "experiment: regression, d: 2, m: 1e12, f: x1, noise: abs(x1 + 2*x2), k: 4"
    assert row_of(f"{config}, test_point: [[0.3, -0.4]]").mse == pytest.approx(0.25 * 1.25)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("loc: [[1, 2, 3]]", "one number for each coordinate, d = 2, but has 3"),
        ("loc: [[]]", "one number for each coordinate"),
        ("loc: [[[1, 2]]]", "one number for each coordinate"),
        ("scale: [[1, 0]]", "must be a number above 0"),
        ("weight: [[1, 2]]", "not a list"),
        ("cov: [1, 2]", "a square matrix"),
        ("cov: [[1, 0], [0]]", "a square matrix"),
        ("cov: [[1, 0.5], [0.4, 1]]", "not symmetric"),
        ("cov: [[1, 2], [2, 1]]", "not positive definite"),
        ("cov: [[1, 1], [1, 1]]", "not positive definite"),
        ("cov: [[-1, 0], [0, 1]]", "not above 0"),
        ("cov: [[d, 0], [0, 1]]", "must be numbers"),
        (f"cov: {COV}", "for each of 2 coordinates"),
        ("cov: [[1, 0], [0, 1]], scale: 2", "already says what scale would"),
        ("cov: [[1, 0], [0, 1]], distribution: laplace", "is for norm"),
    ],
)
def test_a_wrong_vector_or_matrix_names_its_line(keys, words):
    text = "d: 2\nm: 10\neta:\n  family: mixture\n  components:\n    a: {class: 0}\n"
    text += f"    b: {{class: 1, {keys}}}"
    with pytest.raises(ConfigError, match=r"^x.yaml:7: eta.components.b.") as error:
        cells_of(text)
    assert words in str(error.value)


def test_a_list_of_matrices_is_a_grid():
    eta = mixture("0", "1, cov: [[[1, 0], [0, 4]], [[1, 0.5], [0.5, 1]]]")
    assert len(cells_of(f"d: 2\nm: 10\n{eta}")) == 2


@pytest.mark.parametrize(
    ("text", "is_warned"),
    [
        ("d: 2\n" + mixture("0", "1, loc: [1, -2]"), True),
        ("d: 2\nexperiment: regression\nf: x1\ntest_point: [1, -0.2]", True),
        ("d: 2\neta: ramp\nmarginal: {distribution: norm, loc: [1, -2]}", True),
        ("d: 3\n" + mixture("0", "1, loc: [1, -2]"), False),
        ("d: 2\n" + mixture("0", "1, weight: [1, 2]"), False),
    ],
)
def test_a_flat_list_stays_a_grid_and_is_warned_of_if_it_could_be_a_vector(text, is_warned, caplog):
    assert len(cells_of(f"m: 10\n{text}")) == 2
    assert ("For one vector, write [[1, -" in caplog.text) == is_warned
