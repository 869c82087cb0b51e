"""Many real training sets in a replicate, with quasi-random test points."""

import math

import numpy as np
import pytest
import yaml
from scipy import stats

import nnsim
from nnsim.config.study import load
from nnsim.estimation.labels.compiled import LABEL_SETS, stratified_totals
from nnsim.estimation.neighbors.many_sets import ManySets
from nnsim.model.distributions.marginals import Marginal
from tests.brute_force import assert_agrees, mixture_of, on_cube, two
from tests.helpers import mixture, row_of

N = stats.norm
HEAVY = (
    mixture("0, distribution: t, df: 3", "1, distribution: gamma, a: 2"),
    mixture_of([stats.t(3), stats.gamma(2)]),
)
TRIPLE = mixture("0", "1, loc: 1", "2, loc: -1, scale: 2"), mixture_of([N(), N(1), N(-1, 2)])
JUMP = (
    'eta: {formula: "0.2 + 0.7*(x1 > x2^2)"}',
    on_cube(two(lambda x: 0.2 + 0.7 * (x[..., 0] > x[..., 1] ** 2))),
)
# The config, its distribution, and the loop's weights.
CASES = [
    ("d: 3, m: 30, k: 4, label_noise: 0.1", HEAVY, None),
    ("d: 2, m: 30, k: 5, metric: manhattan", TRIPLE, None),
    ("d: 10, m: 20, k: 3, class_sizes: fixed", TRIPLE, None),
    ("d: 2, m: 150, k: 111", HEAVY, None),
    ("d: 3, m: 31, k: 2, splits: 5", JUMP, None),
    ("d: 2, m: 30, rule: {family: kernel, bandwidth: 0.5}", JUMP, lambda r, x: np.exp(-4 * r * r)),
]


def uses_real_sets(text):
    (cell,) = load(yaml.safe_load(f"{{{text}}}")).cells
    return isinstance(cell.plan.estimate.neighbors, ManySets)


@pytest.mark.parametrize(("text", "problem", "weights"), CASES, ids=[case[0] for case in CASES])
@pytest.mark.long
def test_the_excess_risk_is_that_of_brute_force(text, problem, weights):
    assert uses_real_sets(f"{text}, {problem[0]}")
    assert assert_agrees(f"{text}, {problem[0]}", problem[1], weights).estimator == "drawn"


@pytest.mark.long
def test_a_gap_from_the_excess_risk_is_the_direct_estimators():
    text = f"d: 2, m: 40, k: 9, rule: optimal_weights, label_noise: 0.1, {JUMP[0]}"
    assert uses_real_sets(text)
    ours, direct = row_of(text), row_of(text, engine="skip", test_points=4000)
    se = math.hypot(ours.gap_se, direct.gap_se)
    assert abs(ours.gap - direct.gap) < 4.5 * se < 0.05 * direct.gap
    assert ours.risk == pytest.approx(ours.asymptotic_risk + ours.gap)
    assert ours.risk == pytest.approx(ours.bayes_risk + ours.excess_risk)


@pytest.mark.long
def test_training_sets_that_are_not_independent_fail_a_check(monkeypatch):
    """The copies raise the risk by 5%, which 600 training sets can tell."""
    right = Marginal.training_sets

    def with_copies(self, rng, count, m, d):
        return right(self, rng, count, m, d).take(np.arange(count * m) // 2 * 2)

    monkeypatch.setattr(Marginal, "training_sets", with_copies)
    config = yaml.safe_load(f"{{d: 2, m: 60, k: 5, replicates: 600, test_points: 200, {HEAVY[0]}}}")
    assert list(nnsim.run(config, jobs=1).checks.query("not passed").check) == ["direct_agrees"]


@pytest.mark.parametrize(
    "text",
    [
        f"d: 3, m: 100, k: 5, engine: draw, {HEAVY[0]}",
        f"d: 3, m: 100, k: 5, engine: skip, {HEAVY[0]}",
        f"d: 3, m: 1e7, k: 5, {HEAVY[0]}",
        "d: 3, m: 100, metric: manhattan, eta: {family: gaussians, shift: 12}",
        "d: 3, m: 100, metric: manhattan, eta: {family: gaussians, prior: 0.001}",
    ],
)
def test_they_stand_down_for_an_engine_a_large_m_or_rare_mistakes(text):
    assert not uses_real_sets(text)


@pytest.mark.parametrize(
    "text",
    ["d: 2, m: 3000, k: 125, c: 2, eta: logistic", "d: 5, m: 4000, splits: 5, eta: gaussians"],
)
def test_they_stand_down_where_importance_sampling_follows_a_smooth_boundary(text):
    assert not uses_real_sets(text)


def test_close_neighbours_do_not_favour_sampling_a_vote_that_has_no_limit():
    assert uses_real_sets(f"d: 1, m: 20000, k: 40, rule: distance_weighted, {HEAVY[0]}")


@pytest.mark.parametrize(
    "text",
    [
        "d: 3, eta: ramp, marginal: {family: beta, a: 3}",
        "d: 2, eta: ramp, marginal: {distribution: logistic}",
        f"d: 2, {TRIPLE[0]}",
        f"d: 9, {HEAVY[0]}",
    ],
)
def test_each_quasi_random_point_has_the_marginals_law(text):
    (cell,) = load(yaml.safe_load(f"{{m: 10, {text}}}")).cells
    marginal, rng = cell.eta.marginal, np.random.default_rng(0)
    thirds = np.array([marginal.quasi_random_sample(rng, 4, cell.d)[2] for _ in range(1000)])
    plain = marginal.sample(rng, 20_000, cell.d)
    for of_a_point in (lambda x: x[:, 0]), (lambda x: x[:, -1]), (lambda x: x.sum(axis=1)):
        assert stats.ks_2samp(of_a_point(thirds), of_a_point(plain)).pvalue > 1e-5


def test_labels_are_independent_within_a_set_and_stratified_across_the_sets():
    rng, queries, chances = np.random.default_rng(0), 20_000, np.array([0.1, 0.5, 0.77])
    rows, weights = np.tile([0, 1, 2], (queries, 1)), np.tile([1.0, 2.0, 4.0], (queries, 1))
    totals = np.zeros((2, queries, LABEL_SETS))
    stratified_totals(chances[:, None].copy(), rows, weights, rng.random(rows.shape), totals)
    bits = totals[0].astype(int)[..., None] >> np.arange(3) & 1
    assert (np.abs(bits.sum(axis=1) - LABEL_SETS * chances) < 1).all()
    patterns = np.arange(8)[:, None] >> np.arange(3) & 1
    expected = queries * np.where(patterns, chances, 1 - chances).prod(axis=1)
    for number in 0, 5, LABEL_SETS - 1:
        counts = np.bincount(totals[0, :, number].astype(int), minlength=8)
        assert stats.chisquare(counts, expected).pvalue > 1e-5
