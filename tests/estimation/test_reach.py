"""The methods for any m and k: against brute force at small m, and against theory at huge m."""

import math

import numpy as np
import pytest
import yaml
from scipy import special, stats

import nnsim
from nnsim.config.study import load
from nnsim.estimation.labels import plurality
from nnsim.estimation.neighbors import tree
from nnsim.estimation.neighbors.balls import MixtureBalls
from nnsim.estimation.neighbors.chi_square import noncentral_cdf
from nnsim.model.rules import limits
from tests.brute_force import assert_agrees, mixture_of, on_cube, two, with_marginal
from tests.helpers import assert_near, mixture, results, row_of

N = stats.norm


def softmax(x):
    angles = 2 * np.pi * np.arange(3) / 3
    return special.softmax(2 * x @ [np.cos(angles), np.sin(angles)], axis=-1)


SHIFTED, THREE = mixture_of([N(), N(1)]), mixture_of([N(), N(1), N(-1, 2)])
PAIR, TRIPLE = mixture("0", "1, loc: 1"), mixture("0", "1, loc: 1", "2, loc: -1, scale: 2")
HEAVY = mixture("0, distribution: cauchy", "1, distribution: expon")
TILTED = stats.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]])
JUMP = 'eta: {formula: "0.2 + 0.7*(x1 > x2^2)"}'
JUMPING = two(lambda x: 0.2 + 0.7 * (x[..., 0] > x[..., 1] ** 2))
# The estimator, the config, and the same distribution for the loop.
SMALL = {
    "even k": ("ball", f"m: 12, k: 4, {PAIR}", SHIFTED),
    "label noise": ("ball", f"m: 12, k: 3, label_noise: 0.2, {PAIR}", SHIFTED),
    "fixed sizes": ("ball", f"m: 8, k: 2, class_sizes: fixed, {PAIR}", SHIFTED),
    "three classes": ("ball", f"m: 260, k: 130, {TRIPLE}", THREE),
    "boxes": (
        "ball",
        f"m: 20, k: 5, metric: chebyshev, {HEAVY}",
        mixture_of([stats.cauchy(), stats.expon()]),
    ),
    "heavy tails": ("direct", f"m: 20, k: 3, {HEAVY}", mixture_of([stats.cauchy(), stats.expon()])),
    "correlated": (
        "direct",
        f"m: 30, k: 2, metric: manhattan, {mixture('0, correlation: 0.8', '1')}",
        mixture_of([TILTED, N()]),
    ),
    "fixed and noisy": (
        "skip",
        f"m: 9, k: 3, class_sizes: fixed, label_noise: 0.1, {TRIPLE}",
        THREE,
    ),
    "a jump, large k": ("ball", f"m: 400, k: 130, metric: manhattan, {JUMP}", on_cube(JUMPING)),
    "softmax, large k": ("ball", "m: 300, k: 131, eta: softmax", on_cube(softmax)),
    "scipy's marginal": (
        "ball",
        f"m: 400, k: 129, marginal: {{distribution: norm}}, {JUMP}",
        with_marginal(N(), JUMPING),
    ),
    "a jump": ("direct", f"m: 150, k: 2, {JUMP}", on_cube(JUMPING)),
}


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.long
def test_each_method_agrees_with_brute_force(name):
    estimator, text, problem = SMALL[name]
    row = assert_agrees(f"d: 2, engine: skip, test_points: 1000, {text}", problem)
    assert row.estimator == estimator
    assert abs(row.test_error - row.risk) < 4.5 * math.hypot(row.test_error_se, row.risk_se)


@pytest.mark.parametrize("text", [f"m: 400, {PAIR}", f"m: 400, {JUMP}"], ids=["normals", "a jump"])
@pytest.mark.slow
def test_rank_weights_by_nested_balls_agree_with_brute_force(text):
    def weights(distances, x):  # Samworth's at d = 2
        return np.maximum(2 * 200 + 1 - 2 * np.arange(1, distances.shape[-1] + 1), 0)

    problem = on_cube(JUMPING) if JUMP in text else SHIFTED
    row = assert_agrees(
        f"d: 2, k: 200, rule: optimal_weights, engine: skip, {text}", problem, weights
    )
    assert row.estimator == "ball"
    assert abs(row.test_error - row.risk) < 4.5 * math.hypot(row.test_error_se, row.risk_se)


@pytest.mark.long
def test_optimal_weights_reach_samworths_ratio():
    rules = [{"rule": "knn", "k": 1650}, {"rule": "optimal_weights", "k": 2690}]
    config = {"d": 4, "m": 10**8, "eta": {"family": "gaussians", "scale": 2}, "grids": rules}
    found = nnsim.run(config | {"baseline": rules[0], "replicates": 30}, jobs=1).contrasts
    assert (
        abs(found.excess_ratio[0] - 0.9186)
        < found.excess_ratio_hi[0] - found.excess_ratio_lo[0]
        < 0.06
    )


def test_the_excess_risk_follows_its_expansion_and_rate():
    """For these classes the variance term is φ(1)/2k, and the bias is slight beside it."""
    config = {"d": 4, "m": [10**9, 10**11, 10**13], "k": "m^(4/(d+4))", "eta": "gaussians"}
    found = nnsim.run(config | {"replicates": 16, "test_points": 500}, jobs=1)
    assert list(found.summary.excess_risk * found.summary.k) == pytest.approx(
        [N.pdf(1) / 2] * 3, rel=0.03
    )
    assert (found.summary.excess_risk_se < 0.01 * found.summary.excess_risk).all()
    assert found.summary[["test_error", "nn_distance", "gap"]].notna().all(axis=None)
    assert found.rates.set_index("quantity").slope["excess_risk"] == pytest.approx(-0.5, abs=0.005)


def test_a_large_k_at_a_jump_errs_within_a_thin_layer():
    """The share of the disc rises by 0.8·2/(πr) per unit of distance from the diagonal."""
    m, k = 10**12, 10**6
    row = row_of(f"d: 2, m: {m}, k: {k}, eta: {{family: step, active: 2}}", replicates=16)
    spread = math.pi * math.sqrt(4 * k / (math.pi * m)) / (2 * math.sqrt(k) * 1.6)
    truth = 2 * math.sqrt(2) / 4 * 0.8 * 2 * N.pdf(0) * spread
    assert_near(row, "excess_risk", truth, 0.2 * truth)


@pytest.mark.parametrize(
    ("d", "area", "constant"), [(1, 2, 0.32), (2, math.pi, 0.20371833), (3, math.pi, 0.17726729)]
)
def test_the_gap_at_a_sphere_is_in_proportion_to_its_area(d, area, constant):
    row = row_of(f'd: {d}, m: 1e18, eta: {{formula: "0.1 + 0.8*(norm(x) < 0.5)"}}')
    truth = constant * area / 2 ** (d - 1) * 1e18 ** (-1 / d)
    assert_near(row, "gap", truth, 0.15 * truth)


@pytest.mark.parametrize(
    ("formula", "built_in", "cell"),
    [
        ("1/(1 + exp(-4*x1))", "logistic", "d: 1, m: 1e18, marginal: normal"),
        ("clip(0.5 + x1, 0, 1)", "ramp", "d: 1, m: 1e15, k: 3"),
        ("max(0, min(0.5 + x1, 1))", "ramp", "d: 3, m: 1e18, k: 2"),
        ("0.5 + sin(2*x1)/2", "sine", "d: 2, m: 1e18"),
        ("0.5 + sign(x1)*abs(x1)^0.25/2", "{family: margin, alpha: 4}", "d: 1, m: 1e18"),
    ],
)
def test_a_formula_has_the_gap_of_its_built_in_twin(formula, built_in, cell):
    ours, theirs = (
        row_of(f"{cell}, eta: {eta}") for eta in (f'{{formula: "{formula}"}}', built_in)
    )
    assert (
        abs(ours.gap - theirs.gap) < 4.5 * math.hypot(ours.gap_se, theirs.gap_se) < 0.3 * theirs.gap
    )


def test_a_surface_that_lines_miss_leaves_the_gap_unresolved():
    row = row_of('d: 2, m: 1e18, eta: {formula: "0.1 + 0.01*x2^2 + 0.8*(norm(x - 0.3) < 1e-5)"}')
    assert row.gap_lo < 0.2 * math.pi * 1e-5 * 1e-9 < row.gap_hi


@pytest.mark.parametrize(
    ("d", "p", "m", "component"),
    [
        (1, 2.0, 10**18, "distribution: gamma, a: 3"),
        (4, math.inf, 10**12, "distribution: cauchy"),
        (5, 2.0, 10**9, "scale: 2"),
    ],
)
def test_the_trees_distances_have_their_exact_law(d, p, m, component):
    eta = yaml.safe_load(mixture("0", f"1, {component}"))
    marginal = load({"d": d, "m": m} | eta).cells[0].eta.marginal
    rng, n, k = np.random.default_rng(0), 1500, 3
    x = marginal.sample(rng, n, d)
    offsets, distances, _ = tree.sample(x, m, k, p, marginal, rng.bit_generator.random_raw((n, 4)))
    expected = m * MixtureBalls(marginal, x, p).masses(np.arange(n), distances[:, -1]).sum(axis=1)
    assert stats.kstest(expected, stats.gamma(k).cdf).pvalue > 1e-4
    assert stats.kstest(1.15 * expected, stats.gamma(k).cdf).pvalue < 1e-4
    assert np.allclose(np.linalg.norm(offsets, p, axis=0).T / distances, 1)


def test_the_noncentral_chi_square_keeps_its_digits():
    rng = np.random.default_rng(0)
    for d in 1, 4, 50:
        y, noncentrality = 10 ** rng.uniform(-6, 5, 400), 10 ** rng.uniform(-3, 5, 400)
        truth = stats.ncx2.cdf(y, d, noncentrality)
        used = truth > 1e-100
        assert noncentral_cdf(y, d, noncentrality)[used] == pytest.approx(
            truth[used], rel=1e-8, abs=0
        )


def test_votes_of_equal_weights():
    eta = 0.5 + np.linspace(-0.08, 0.08, 33)
    assert limits.binomial_majority(1001, eta) == pytest.approx(
        stats.binom.sf(500, 1001, eta), abs=1e-7
    )
    shares, count = np.array([[0.2, 0.3, 0.26, 0.24]]), 20_000
    for k in 2, 6:
        drawn = plurality.of_equal_weights(k, shares.repeat(count, 0), np.random.default_rng(0))
        errors = drawn.mean(axis=0) - limits.of_many_classes(k, (), (1,) * 4, shares)[0]
        assert (np.abs(errors) < 4.5 * stats.sem(drawn)).all()


def test_a_cell_that_nothing_serves_is_told_the_nearest_that_is():
    with pytest.raises(nnsim.ConfigError, match=r"ball estimator .* needs d of at most 3"):
        results(d=5, m=10**15, k=10**10)
