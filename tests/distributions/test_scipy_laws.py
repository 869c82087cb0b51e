"""Each of scipy's continuous laws is right, or is refused by name."""

import math
import os

import numpy as np
import pytest
from scipy import stats

import nnsim
from nnsim.model.distributions.scipy_laws import Law, continuous_names, shape_names
from tests.helpers import assert_near, row_of

# Tried in turn, until scipy takes one for its shape parameters.
SHAPES = [(2.5, 3.5, 1.5, 2), (0.4, 0.7, 1.5, 2), (3, 1, 2, 2), (1.5, 0.5, 0.2, 2), (0.5, 2, 1, 2)]
SHAPES += [(3, 2, 4, 5)]
REFUSED = {"levy_stable"}  # scipy's CDF is flat beside 0
# Its table takes minutes.
LEFT_OUT = set() if os.environ.get("NNSIM_EVERY_LAW") else {"studentized_range"}


def some_law(name):
    laws = (
        Law.of(name, dict(zip(shape_names(name), values, strict=False)) | {"loc": 3, "scale": 2})
        for values in SHAPES
    )
    return next(law for law in laws if law.is_valid)


@pytest.mark.parametrize("name", [name for name in continuous_names() if name not in LEFT_OUT])
@pytest.mark.long
@pytest.mark.filterwarnings("ignore")
def test_quantiles_draws_and_densities_follow_one_law(name):
    law = some_law(name)
    if name in REFUSED:
        assert name in law.refusal()
        return
    assert law.refusal() is None
    levels = np.array([1e-6, 1e-3, 0.1, 0.3, 0.49, 0.4999, 0.5001, 0.6, 0.9, 0.999])
    levels = levels[law.quantiles(levels[:, None])[:, 0] > law.call("support")[0]]  # past rounding
    x = law.quantiles(levels[:, None])
    assert law.call("cdf", x[:, 0]) == pytest.approx(levels, rel=1e-5, abs=law.table_error + 1e-9)
    assert law.tails(x, x < -math.inf)[:, 0] == pytest.approx(levels, rel=1e-5, abs=1e-9)
    assert np.exp(law.log_density(x[1:])) == pytest.approx(law.call("pdf", x[1:, 0]), rel=2e-3)
    drawn = law.sample(np.random.default_rng(0), 4000, 1)
    assert stats.kstest(law.tails(drawn, drawn < -math.inf)[:, 0], "uniform").pvalue > 1e-5


@pytest.mark.parametrize(
    ("marginal", "cause"),
    [
        ({"distribution": "pareto", "b": 0.05}, "pareto .* tails are too heavy"),
        (
            {"distribution": "truncweibull_min", "c": 5, "a": 10, "b": 15},
            "truncweibull_min .* quartiles",
        ),
        ({"distribution": "norm", "scale": 1e-170}, "norm needs a scale of at least"),
        ({"distribution": "laplace", "loc": 1e14}, "laplace is so narrow"),
    ],
)
def test_a_law_that_floats_cannot_hold_is_refused(marginal, cause):
    with pytest.raises(nnsim.ConfigError, match=f"marginal: .*{cause}"):
        nnsim.run({"d": 1, "m": 10**9, "eta": {"formula": "x1 > 2"}, "marginal": marginal})
    components = {"a": {"class": 0}, "b": {"class": 1} | marginal}
    with pytest.raises(nnsim.ConfigError, match=f"eta: .*{cause}"):
        nnsim.run({"d": 1, "m": 10, "eta": {"family": "mixture", "components": components}})


@pytest.mark.parametrize("engine", ["draw", "skip"])
def test_a_circular_law_is_not_wrapped_around(engine):
    marginal = "{distribution: vonmises, kappa: 1, loc: 3}"
    row = row_of(
        f'd: 1, m: 500, eta: {{formula: "0.4*(x1 > 3)"}}, marginal: {marginal}', engine=engine
    )
    assert row.bayes_risk == pytest.approx(0.2)
    assert_near(row, "test_error", 0.24, 0.03)


def test_a_far_tail_that_scipy_gets_wrong_is_left_out():
    text = "m: 50, f: sin(20*x1), noise: 0.1, marginal: {distribution: alpha, a: 3.57}"
    row = row_of(text, experiment="regression")
    assert abs(row.excess_mse - 0.0505) < 4.5 * math.hypot(row.excess_mse_se, 0.0018) < 0.015


def test_a_slow_law_is_announced_before_the_wait(run):
    marginal = {"distribution": "norminvgauss", "a": 1.25, "b": 0.5}
    printed = run({"d": 1, "m": 9, "eta": "ramp", "marginal": marginal}, "--dry-run").stderr
    assert printed.index("tabulating norminvgauss") < printed.index("50% done")
