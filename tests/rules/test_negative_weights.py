"""Rank weights of any sign and order keep their limit and their gap."""

import itertools
import math

import numpy as np
import pytest

import nnsim
from nnsim.estimation.labels.averaged import risk_change
from nnsim.estimation.neighbors.found import ConditionalMeans
from nnsim.model.distributions.classes import classes
from nnsim.model.rules.votes import Vote
from nnsim.model.source import Source
from tests.helpers import one_row
from tests.rules.test_weighted import vote_chances

WEIGHTS = np.array([0.45, 0.2, 0.4, 0.25, 0.0, -0.3])


@pytest.fixture
def signed():
    @nnsim.neighbor_rule("signed")
    def weights(distances):
        return np.broadcast_to(WEIGHTS, distances.shape)


@pytest.mark.parametrize("count", [2, 3])
def test_the_limit_and_the_change_of_risk_by_listing_the_labels(count):
    vote, n, rng = Vote(6, classes(count), tuple(WEIGHTS)), 200_000, np.random.default_rng(0)
    truth, chances = rng.dirichlet([3] * count), rng.dirichlet([1] * count, 6)
    target, limit = vote.target, vote_chances(vote, np.tile(truth, (6, 1)))
    found = vote.limit_prediction(target.from_probabilities(truth[None]))
    assert target.probabilities(found)[0] == pytest.approx(limit)

    own = target.from_probabilities(np.tile(truth, (1, n, 1)))
    changes = target.from_probabilities(np.tile((chances - truth)[:, None], (1, 1, n, 1)))
    terms = risk_change(vote, ConditionalMeans(own, 1 - own, changes), Source(None, 1), rng)
    change = (limit - vote_chances(vote, chances)) @ truth
    assert abs(terms.mean() - change) < 4.5 * terms.std() / math.sqrt(n) < 0.1 * abs(change)


def test_the_limit_of_many_weights():
    weights, rng = np.linspace(3, -2, 60) / 30, np.random.default_rng(0)
    etas = np.array([0.02, 0.2, 0.45, 0.9])
    said = ((rng.random((4, 100_000, 60)) < etas[:, None, None]) @ weights > 0.5).mean(axis=1)
    found = Vote(60, rank_weights=tuple(weights)).limit_prediction(etas)
    assert (np.abs(found - said) <= 4.5 * np.sqrt(found * (1 - found) / 100_000) + 1e-9).all()


@pytest.mark.long
def test_a_plug_in_has_its_limit_and_the_gap_of_a_plain_loop(signed):
    rng, count, m = np.random.default_rng(0), 100_000, 12
    labels = np.array(list(itertools.product([0, 1], repeat=6)))
    says_1 = (np.sign((labels @ WEIGHTS - 0.5).round(9)) + 1) / 2

    def risks(truth, etas):
        chances = (np.where(row, etas, 1 - etas).prod(axis=1) for row in labels)
        said = sum(chance * vote for chance, vote in zip(chances, says_1, strict=True))
        return truth + said * (1 - 2 * truth)

    x, points = rng.random(count), rng.random((count, m))  # as values of eta
    near = np.take_along_axis(points, np.abs(points - x[:, None]).argsort(axis=1)[:, :6], axis=1)
    gaps = risks(x, near) - risks(x, x[:, None].repeat(6, axis=1))
    row = one_row(d=1, m=m, c=0.5, k=6, rule="signed", replicates=200)
    se = math.hypot(row.gap_se, gaps.std() / math.sqrt(count))
    assert abs(row.gap - gaps.mean()) < 4.5 * se < 0.2 * abs(gaps.mean())
    grid = (np.arange(2000) + 0.5) / 2000
    limit = risks(grid, grid[:, None].repeat(6, axis=1)).mean()
    assert row.asymptotic_risk == pytest.approx(limit, abs=1e-6)


def test_the_gap_is_resolved_at_a_large_m(signed):
    config = {"d": 4, "eta": "logistic", "c": 1, "k": 6, "rule": "signed", "replicates": 30}
    large, larger = (one_row(**config, m=m) for m in (10**12, 10**16))
    assert large.estimator == "direct"
    se = math.hypot(large.gap_se, 100 * larger.gap_se)
    assert abs(large.gap - 100 * larger.gap) < 4.5 * se < 0.5 * abs(large.gap)
