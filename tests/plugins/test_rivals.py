"""scikit-learn's estimators by name, as rules and as transforms."""

import sys

import numpy as np
import pytest
import yaml

import nnsim
from nnsim.config.study import load
from nnsim.plugins import scikit_learn
from tests.dataset.helpers import curve, gaussians
from tests.helpers import OUT, RIVAL, SMALL, assert_near, csv_bytes, row_of, table

QUADRATIC = {"sklearn": "QuadraticDiscriminantAnalysis"}


def test_a_rival_sees_the_same_training_sets():
    rules = ["knn", {"sklearn": "KNeighborsClassifier", "n_neighbors": 3, "name": "theirs"}]
    found = nnsim.run(SMALL | {"k": 3, "rule": rules}, jobs=1).replicates.groupby("rule")
    assert list(found.get_group("knn").test_error) == list(found.get_group("theirs").test_error)


@pytest.mark.long
def test_polynomial_regression_is_a_transform_and_a_rule():
    """Least squares on a fixed design has the training error σ²(m - p)/m."""
    rule = "rule: {sklearn: LinearRegression}, transform: {sklearn: PolynomialFeatures, degree: 3}"
    config = f"experiment: regression, m: 12, f: x1^3, design: grid, train_error: true, {rule}"
    row = row_of(config, replicates=100)
    assert_near(row, "train_error", 8 / 12, 0.2)
    assert_near(row, "bias2", 0, 0.1)


@pytest.mark.long
def test_stretching_what_matters_narrows_the_gap_to_the_same_limit():
    plain, squeezed = (
        row_of(f"d: 2, m: 500, eta: ramp, transform: {{scale: {scale}}}")
        for scale in (1, "[[9, 1]]")
    )
    assert plain.asymptotic_risk == squeezed.asymptotic_risk
    assert 0 < squeezed.gap_hi < plain.gap_lo / 3


@pytest.mark.long
def test_a_table_takes_rivals_and_transforms():
    x, y = gaussians(300)
    x = np.column_stack([x, np.random.default_rng(1).normal(size=(300, 20))])
    transforms = [None, {"scale": "1*(i <= 2)"}, {"sklearn": "SelectKBest", "k": 2}]
    plain, *selected = curve(x, y, m=200, k=9, transform=transforms).summary.error
    assert max(selected) < plain - 0.02
    assert curve(x, y, m=200, rule={"sklearn": "LogisticRegression"}).summary.error[0] < plain


def test_a_failure_names_its_cell_and_keeps_the_others(run):
    config = SMALL | {"m": [5, 100], "rule": ["knn", QUADRATIC], "baseline": {"rule": "knn"}}
    assert "Analysis m=5: fits: left out of the tables" in run(config, status=1).stderr
    assert (len(table()), list(table("contrasts").m)) == (3, [100])
    assert not (OUT / "passed").exists()
    assert "nothing to compute" in run(config | {"m": 100}).stderr


@pytest.mark.long
def test_its_warnings_are_shown_once(run):
    rule = {"sklearn": "LogisticRegression", "max_iter": 1}
    assert run(SMALL | {"rule": rule}).stderr.count("ConvergenceWarning") == 1


@pytest.mark.long
def test_shards_and_workers_give_the_same_bytes(run):
    run(RIVAL, "--out=whole")
    for shard in 1, 2:
        run(RIVAL, f"--shard={shard}/2", "--jobs=2")
    run(RIVAL, command="merge")
    assert csv_bytes() == csv_bytes("whole")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("rule: {sklearn: LDA}", "did you mean LinearDiscriminantAnalysis"),
        ("rule: {sklearn: os.system}", "has no classifier or regressor os.system"),
        ("rule: {sklearn: SVC, gama: 1}", "the nearest are gamma"),
        ("rule: {sklearn: LinearRegression}", "is a regressor"),
        ("rule: {sklearn: SVC, C: -1}", "rule: The 'C' parameter"),
        ("rule: {sklearn: SVC, class_weight: {cat: 2}}", "as an object from Python"),
        ("transform: {sklearn: SVC}", "has no transformer SVC"),
        ("transform: {sklearn: FeatureAgglomeration, memory: cache}", "names a file"),
        ("transform: {sklearn: HashingVectorizer, input: filename}", "names a file"),
        ("transform: {sklearn: FunctionTransformer, func: print}", "'func' parameter"),
        ("transform: {scale: [[1, 2, 3]]}", "transform.scale"),
    ],
)
def test_a_config_stays_data_and_slips_get_the_nearest_names(keys, message):
    with pytest.raises(nnsim.ConfigError, match=message):
        nnsim.run(SMALL | yaml.safe_load(f"{{{keys}}}"), jobs=1)


def test_without_scikit_learn_the_message_says_how_to_get_it(monkeypatch):
    scikit_learn.estimators.cache_clear()
    monkeypatch.setitem(sys.modules, "sklearn.utils", None)
    with pytest.raises(nnsim.ConfigError, match=r"pip install 'nnsim\[sklearn\]'"):
        load(SMALL | {"rule": QUADRATIC})


@pytest.mark.long
def test_the_merge_does_not_wait_for_a_cell_that_failed(run):
    config = SMALL | {"m": [5, 100], "rule": QUADRATIC}
    for shard in 1, 2:
        run(config, f"--shard={shard}/2", status=1)
    assert "m=5: fits" in run(config, command="merge", status=1).stderr
    assert list(table().m) == [100]


def test_values_as_they_are_typed():
    rule = {"sklearn": "RandomForestClassifier", "max_depth": ["None", 3]}
    cells = load(
        SMALL | {"m": 9, "rule": rule | {"max_features": {"from": 0.5, "to": 1, "step": 0.5}}}
    ).cells
    found = {tuple(map(repr, cell.rule.parameters.values())) for cell in cells}
    assert found == {(depth, share) for depth in ("None", "3") for share in ("0.5", "1.0")}
