"""A new loss, or a rule that reads labels, is one file. Plain loops check them."""

import math

import numpy as np
import pytest

from tests.extending.test_extending import define
from tests.helpers import results

M, K = 40, 5
CONFIG = {"d": 1, "m": M, "k": K, "eta": "ramp", "c": 1, "replicates": 300, "test_points": 200}


def eta(x):
    return np.clip(0.5 + x, 0, 1)


def neighbor_labels():
    """Eta at many test points, and the labels of their neighbours, each in a set of its own."""
    rng, count = np.random.default_rng(0), 100_000
    x, points = rng.uniform(-1, 1, count), rng.uniform(-1, 1, (count, M))
    order = np.abs(points - x[:, None]).argsort(axis=1)[:, :K]
    return eta(x), rng.random((count, K)) < eta(np.take_along_axis(points, order, axis=1))


def assert_agrees(config, losses, least):
    found = results(**CONFIG | config)
    (row,) = found.summary.itertuples()
    assert found.passed
    assert math.isnan(row.gap)
    for column, values in ("bayes_risk", least), ("excess_risk", losses - least):
        se = math.hypot(getattr(row, f"{column}_se"), values.std() / math.sqrt(len(values)))
        assert abs(getattr(row, column) - values.mean()) < 4.5 * se < 0.25 * values.mean()


@pytest.mark.parametrize("engine", ["draw", "skip"])
@pytest.mark.long
def test_a_new_loss(engine):
    define("new_loss")
    truth, labels = neighbor_labels()
    says_1 = labels.mean(axis=1) > 0.3 * (1 - labels.mean(axis=1))
    losses = np.where(says_1, 0.3 * (1 - truth), truth)
    config = {"experiment": "cost_sensitive", "false_alarm": 0.3, "engine": engine}
    assert_agrees(config, losses, np.minimum(0.3 * (1 - truth), truth))


def test_a_new_loss_gets_importance_sampling_at_its_own_boundary():
    """The excess is half the vote's variance, times the loss's slope, density and 1/eta'."""
    define("new_loss")
    config = {"experiment": "cost_sensitive", "false_alarm": 0.3, "m": 10**9, "k": 400}
    (row,) = results(**CONFIG | config | {"replicates": 30}).summary.itertuples()
    threshold = 0.3 / 1.3
    excess = threshold * (1 - threshold) / 400 / 2 * 1.3 * 0.5
    assert row.estimator == "direct"
    assert abs(row.excess_risk - excess) < 4.5 * row.excess_risk_se + 0.02 * excess < 0.2 * excess


@pytest.mark.parametrize("engine", ["draw", "skip"])
@pytest.mark.long
def test_a_rule_that_reads_labels(engine):
    def says_1(labels):
        lead = 0
        for label in labels:
            lead += 1 if label else -1
            if abs(lead) == 2:
                break
        return lead > 0

    define("new_rule_that_reads_labels")
    truth, labels = neighbor_labels()
    losses = np.where([says_1(row) for row in labels.tolist()], 1 - truth, truth)
    assert_agrees({"rule": "first_to_lead", "engine": engine}, losses, np.minimum(truth, 1 - truth))
