"""Regression where the error is rare, heavy-tailed, infinite or nothing at all."""

import math

import pytest

import nnsim
from nnsim.config.study import load
from tests.helpers import OUT, assert_near, row_of, table

REGRESSION = {"experiment": "regression", "m": 50, "replicates": 30, "test_points": 200}


@pytest.mark.parametrize("more", [{"engine": "draw"}, {"k": [1], "tune_over": "k"}, {"m": 150}])
def test_neighbours_that_seldom_lie_across_a_jump_are_allowed_for(more):
    config = REGRESSION | {"f": "x1 > 0", "noise": 0.1, "test_point": 0.1} | more
    (row,) = nnsim.run(config, jobs=1).summary.itertuples()
    chance = 0.9**row.m / 2
    assert row.excess_mse_lo < 0.01 + chance < row.excess_mse_hi < 0.01 + math.sqrt(chance)


def test_a_jump_out_of_reach_costs_no_precision():
    row = row_of("m: 1e12, f: x1 + (x1 > 0), noise: 0, test_point: 0.1", experiment="regression")
    assert_near(row, "excess_mse", 2e-24, 2e-25)


def test_close_jumps_all_count():
    row = row_of('m: 1e9, f: "x1*(x1-0.3)*(x1-0.3001) > 0", noise: 0', experiment="regression")
    assert_near(row, "excess_mse", 1.5e-9, 3e-10)


@pytest.mark.parametrize(
    ("d", "f", "marginal", "is_infinite"),
    [
        (2, "1/norm(x)", "uniform", True),
        (3, "1/norm(x[1:2] - 0.3)", "uniform", True),
        (1, "1/(1 + x1)", "uniform", True),
        (1, "exp(x1) + 1/(x1 - 0.3)", {"distribution": "norm"}, True),
        (1, "exp(x1)", {"distribution": "expon"}, True),
        (1, "1/(1 + x1)", {"family": "beta", "a": 4}, False),
        (1, "1/(1e-12 + x1^2)", "uniform", False),
        (3, "1/norm(x)", "sphere", False),
        (1, "exp(x1)", {"distribution": "norm", "scale": 4}, False),
    ],
)
def test_the_error_is_called_infinite_only_if_it_is(d, f, marginal, is_infinite):
    (cell,) = load(REGRESSION | {"d": d, "f": f, "marginal": marginal}).cells
    assert cell.tails.are_infinite == is_infinite


def test_tails_too_heavy_to_estimate_get_only_a_lower_limit(run):
    found = run(REGRESSION | {"f": "exp(x1)", "marginal": {"distribution": "norm", "scale": 4}})
    (row,) = table().itertuples()
    assert math.isnan(row.excess_mse)
    assert 0 <= row.excess_mse_lo < math.exp(32) < row.excess_mse_hi == math.inf
    assert "too heavy to estimate" in found.stdout
    assert "infinite" not in found.stdout + found.stderr


@pytest.mark.parametrize("more", [{"f": "x1", "replicates": 1}, {"f": 1, "noise": 0}])
def test_a_run_with_no_error_bar_or_no_error_writes_its_tables(run, more):
    assert "The excess MSE is" in run(REGRESSION | more).stdout
    assert (OUT / "passed").exists()


def test_a_parameters_column_never_takes_a_results_name(run):
    run(REGRESSION | {"f": "x1", "noise": {"formula": "sqrt(variance)*abs(x1)", "variance": 4}})
    (row,) = table().itertuples()
    assert (row.noise_variance_parameter, row.noise_variance) == (4, pytest.approx(4 / 3, 1e-4))
