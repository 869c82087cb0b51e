"""Costs, thresholds, rules that read labels, and the measures beside the risk."""

import math

import numpy as np
import pytest
import yaml
from scipy import integrate, stats
from sklearn.metrics import roc_auc_score

import nnsim
from nnsim.config.study import load
from nnsim.model.measures import AreaUnderCurve, Prediction
from referee import loop
from referee.judge import declare_measure
from referee.populations import Component, Population
from tests.helpers import assert_near, row_of

ETA = "0.5 + 0.45*tanh(2*x1 + x2)"
BASE = f"d: 2, m: 60, eta: {{formula: {ETA}}}"
POPULATION = Population(2, [Component(stats.uniform(-1, 2))], [ETA])
LINE = "d: 1, eta: ramp, c: 0.5"  # eta is uniform on [0, 1]
MEASURES = ["auc", "bayes_disagreement", "absolute_error"]


@pytest.mark.long
@pytest.mark.parametrize(
    "keys",
    [
        "k: 5, costs: {0: 1, 1: 4}",  # one vote in five is a tie
        "k: 5, costs: {0: 1, 1: 4}, engine: skip",
        "k: 4, threshold: 0.25",
        "k: 20, rule: {family: adaptive_knn, confidence: 0.6}, costs: {0: 2}",
        "k: 20, rule: {family: adaptive_knn, confidence: 0.6}, engine: skip",
        "k: 3, splits: 3, costs: {1: 3}",
        "rule: {family: kernel, bandwidth: 0.4}, threshold: 0.3",
        "k: 5, transform: {scale: [[0.1, 1]]}",
        "k: 5, transform: {sklearn: PCA, n_components: 1}",
        "rule: {sklearn: GaussianNB}, costs: {1: 3}",
    ],
)
def test_against_a_plain_loop(keys):
    declare_measure()
    measures = MEASURES[1:] if "skip" in keys else MEASURES
    config = yaml.safe_load(f"{{{BASE}, {keys}}}") | {"measures": measures}
    effort = 4 if "sklearn" in keys else 1  # an estimator's labels cannot be averaged out
    row = row_of("", **config, replicates=150 * effort, test_points=200)
    references = loop.classification(POPULATION, config, np.random.default_rng(0), effort)
    for column in "excess_risk", "bayes_risk", *measures:
        mean, se = references[column]
        se = math.hypot(se, getattr(row, f"{column}_se"))
        assert abs(getattr(row, column) - mean) < 4.5 * se < 0.3 * mean, column


@pytest.mark.parametrize(
    ("keys", "least"), [("", 2), (", threshold: 0.6", 4), (", threshold: 0", 1)]
)
@pytest.mark.long
def test_the_limit_follows_the_loss(keys, least):
    """`least` is the fewest votes of five that make the answer 1."""

    def cost(eta):
        says_1 = stats.binom.sf(least - 1, 5, eta)
        return (1 - eta) * says_1 + 3 * eta * (1 - says_1)

    row = row_of(f"{LINE}, m: 1e12, k: 5, costs: {{1: 3}}{keys}")
    assert row.bayes_risk == pytest.approx(3 / 8)
    assert row.asymptotic_risk == pytest.approx(integrate.quad(cost, 0, 1)[0])
    assert_near(row, "gap", 0, 1e-9)


def test_balanced_costs_make_the_risk_the_balanced_error():
    eta = "{family: gaussians, prior: 0.2, shift: 2}"
    row = row_of(f"d: 1, m: 200, k: 9, eta: {eta}, costs: balanced, measures: balanced_error")
    assert_near(row, "bayes_risk", stats.norm.sf(1), 1e-4)
    assert_near(row, "balanced_error", row.risk, 0.02)


@pytest.mark.long
def test_costs_are_resolved_at_a_huge_m():
    row = row_of("d: 2, m: 1e12, k: 1e5, eta: logistic, costs: {1: 4}", test_points=2000)
    assert 0 < row.excess_risk_se < 0.02 * row.excess_risk


def test_the_measures_of_1nn_in_the_limit():
    """Its answer is a second label: wrong with chance 1/3 in each class."""
    row = row_of(f"{LINE}, m: 1e12, measures: [auc, bayes_disagreement]")
    assert_near(row, "auc", 2 / 3, 0.02)
    assert_near(row, "bayes_disagreement", 1 / 4, 0.02)


def test_the_area_with_known_labels_is_scikit_learns():
    rng, area = np.random.default_rng(0), AreaUnderCurve()
    labels, scores = rng.integers(2, size=200), rng.integers(5, size=200) / 10
    jittered = scores * (1 + 1e-15 * rng.standard_normal(200))
    terms = area.terms(np.eye(2)[labels], Prediction(np.empty(0), ranking=jittered))
    means = {name: values.mean(keepdims=True) for name, values in terms.items()}
    assert area.of_replicates(means, 2)["auc"] == pytest.approx(roc_auc_score(labels, scores))


def test_where_classes_tie_no_answer_disagrees_with_the_bayes_rule():
    row = row_of("d: 1, m: 20, eta: {family: constant, p: 0.5}, measures: bayes_disagreement")
    assert row.bayes_disagreement == 0


@pytest.mark.long
def test_a_plug_in_reads_labels_and_sources():
    @nnsim.neighbor_rule("ones")
    def ones(distances, labels):
        return 1.0 + 2 * labels

    @nnsim.neighbor_rule("trusted")
    def trusted(distances, sources):
        return 1.0 * (sources == 0) + 1e-9

    # One label of 1 among three outweighs the others.
    row = row_of("d: 1, m: 1e12, k: 3, eta: {family: constant, p: 0.2}, rule: ones")
    assert_near(row, "risk", 0.2 + 0.6 * (1 - 0.8**3), 0.01)
    sources = "{good: {size: m/2}, bad: {label_noise: 1}}"
    row = row_of(
        f"d: 1, m: 1e6, k: 3, eta: {{family: constant, p: 0}}, rule: trusted, sources: {sources}"
    )
    assert_near(row, "risk", 1 / 8, 0.02)


def test_adaptive_knn_counts_its_voters():
    """With one class, the share 1 first exceeds 1/2 + 1/√j at j = 5."""
    row = row_of("d: 1, m: 50, k: 9, eta: {family: constant, p: 1}, rule: adaptive_knn")
    assert (row.k_chosen, row.risk) == (5, 0)


def test_regression_has_a_signed_bias_and_takes_a_measure():
    """At the end of the line, the i-th nearest of m points is 2i/(m + 1) away on average."""
    nnsim.measure("signed")(lambda truth, score, x, unit=1: (score - truth) / unit)
    config = "experiment: regression, m: 19, k: 3, f: x1, noise: 0.1, test_point: 1"
    row = row_of(config, measures=[{"family": "signed", "unit": 2}])
    assert_near(row, "bias", -0.2, 0.02)
    assert_near(row, "signed", -0.1, 0.02)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("costs: {2: 1}", "costs: names class 2"),
        ("costs: {1: -1}", "costs.1"),
        ("costs: 4", "as in {0: 1, 1: 4}"),
        ("threshold: 0.3, eta: softmax", "threshold: .*two classes"),
        ("threshold: 0.3, rule: {sklearn: SVC}", "SVC has no predict_proba"),
        ("measures: auc, eta: softmax", "auc needs two classes"),
        ("measures: auc, test_point: 0", "test points or more"),
        ("measures: auc, engine: skip", "on one training set"),
        ("rank_by: bayes_disagreement, k: [1, 3], tune_over: k", "cannot measure"),
        ("measures: gap", "already have a column gap"),
    ],
)
def test_what_does_not_fit_is_refused(keys, message):
    nnsim.measure("gap")(lambda truth, score, x: score)
    with pytest.raises(nnsim.ConfigError, match=message):
        load(yaml.safe_load(f"{{{BASE}, {keys}}}"))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda truth, score, x: score.mean(), "one value per test point"),
        (lambda truth, score, x: np.where(score, 0, np.inf), "must be finite"),
    ],
)
def test_a_measure_must_give_a_number_for_each_point(function, message):
    nnsim.measure("mine")(function)
    with pytest.raises(nnsim.PluginError, match=message):
        row_of(f"{BASE}, measures: mine")
