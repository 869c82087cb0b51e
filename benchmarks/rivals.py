"""A rival's replicate, beside its own fit and predict on data of the same size."""

import numpy as np
from sklearn.utils import all_estimators

from benchmarks.common import header, repeat, row, target, times
from nnsim.config.study import load

TEST_POINTS, LEAST_SECONDS = 2000, 0.005
RIVALS = [
    ("LogisticRegression", 5, 20_000),
    ("LinearDiscriminantAnalysis", 20, 10_000),
    ("GaussianNB", 2, 100_000),
    ("GaussianNB", 50, 20_000),
    ("DecisionTreeClassifier", 2, 3000),
    ("SVC", 2, 500),
    ("RandomForestClassifier", 5, 200),
    ("LinearRegression", 20, 20_000),
    ("DecisionTreeRegressor", 2, 3000),
    ("SVR", 2, 300),
]


def _seconds(name, d, m):
    """Of nnsim and of the estimator alone, for each training set."""
    rng, estimator = np.random.default_rng(0), dict(all_estimators())[name]
    x, queries = rng.uniform(-1, 1, (m, d)), rng.uniform(-1, 1, (TEST_POINTS, d))
    config, sets = {"eta": "logistic"}, 1
    y = 1 * (rng.random(m) < 1 / (1 + np.exp(-4 * x[:, 0])))
    if name in dict(all_estimators("regressor")):  # its variance takes two sets
        config, sets = {"experiment": "regression", "f": "x1"}, 2
        y = x[:, 0] + rng.standard_normal(m)
    study = load(config | {"d": d, "m": m, "rule": {"sklearn": name}})
    study.experiment.run_replicate(study.cells, 0)
    _, ours = repeat(lambda i: study.experiment.run_replicate(study.cells, i)[0, 0], 1, 5)
    _, theirs = repeat(lambda _: estimator().fit(x, y).predict(queries)[0], 1, 5)
    return ours / sets, theirs


def main():
    header("rival", "d", "m", "its fit and predict, ms", "nnsim over that")
    ratios = []
    for name, d, m in RIVALS:
        ours, theirs = _seconds(name, d, m)
        row(name, d, f"{m:,}", f"{1000 * theirs:.1f}", times(ours / theirs))
        if theirs >= LEAST_SECONDS:
            ratios.append(ours / theirs)
    target("the largest ratio, where the rival takes 5 ms or more", max(ratios), at_most=1.3)
