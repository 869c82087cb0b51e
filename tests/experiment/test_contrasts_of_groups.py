"""Tuned rules, and each rule's best cell, against the baseline's."""

import numpy as np
import pytest

import nnsim
from nnsim.config.study import load
from nnsim.stats.intervals import mean_of
from nnsim.stats.pairs import Pairs, Score
from tests.helpers import SMALL

RULES = SMALL | {"m": 60, "k": [1, 5, 15], "baseline": {"rule": "knn"}}


def test_the_tuned_contrast_is_the_paired_difference_of_the_rows():
    found = nnsim.run(RULES | {"rule": ["knn", "distance_weighted"], "tune_over": "k"}, jobs=1)
    risks = found.tuned_replicates.pivot(index="replicate", columns="rule", values="risk")
    assert dict(risks.mean()) == pytest.approx(dict(found.tuned.set_index("rule").risk))
    (row,) = found.tuned_contrasts.itertuples()
    paired = mean_of((risks.distance_weighted - risks.knn).to_numpy())
    assert (row.difference, row.difference_se) == pytest.approx(paired[:2])


@pytest.mark.long
def test_a_rival_with_no_k_meets_the_baselines_best():
    rules = ["knn", {"sklearn": "SVC", "C": [0.01, 3]}]
    found = nnsim.run(RULES | {"rule": rules, "best_over": ["k", "C"]}, jobs=1)
    (row,), best = found.best_contrasts.itertuples(), found.summary.groupby("rule").risk.min()
    assert (row.rule, row.entry) == ("SVC", "rule_C=3")
    assert row.difference == pytest.approx(best["SVC"] - best["knn"])
    with pytest.raises(nnsim.ConfigError, match="let best_over choose"):
        load(RULES | {"rule": rules})


def test_a_higher_area_is_better():
    keys = {"rank_by": "auc", "best_over": "k", "tune_over": "k", "baseline": {"k": 1}}
    found = nnsim.run(RULES | keys, jobs=1)
    assert list(found.best.query("could_be_best").k) == [
        found.summary.k[found.summary.auc.idxmax()]
    ]
    assert found.best_contrasts.difference_lo[0] > 0
    assert found.tuned_contrasts.difference_lo[0] > 0
    assert found.candidates.chosen.idxmin() == 0


@pytest.mark.parametrize("higher_is_better", [False, True])
def test_the_interval_allows_for_selecting_the_best(higher_is_better):
    """Twelve tied cells against one that is as good: the winner's own interval misses often."""
    rng, trials, misses, naive = np.random.default_rng(0), 150, 0, 0
    for _ in range(trials):
        each = rng.standard_normal((13, 30)) * np.append(np.ones(12), 0.1)[:, None]
        pairs = Pairs([Score(one, mean_of(one).spread) for one in each], higher_is_better)
        found = pairs.between_best(pairs.difference, range(12), [12])
        winners = pairs.difference(pairs.ranked(range(12))[0], 12)
        misses += not found.lo <= 0 <= found.hi
        naive += not winners.lo <= 0 <= winners.hi
    most = 0.05 * trials + 3.5 * np.sqrt(0.05 * 0.95 * trials)
    assert misses < most < naive


def test_clear_winners_get_their_own_interval():
    each = np.random.default_rng(0).standard_normal((4, 30)) + np.array([[0], [9], [1], [9]])
    pairs = Pairs([Score(one, mean_of(one).spread) for one in each])
    found = pairs.between_best(pairs.difference, [0, 1], [2, 3])
    assert found == pytest.approx(pairs.difference(0, 2))


@pytest.mark.long
def test_tuning_by_the_area_ranks_within_each_fold():
    """Pooled over the folds, a nearly constant score would rank by each fold's own intercept."""
    rule = {"sklearn": "LogisticRegression", "C": [1e-4, 1]}
    config = SMALL | {"m": 40, "eta": "gaussians", "rule": rule, "tune_over": "C", "rank_by": "auc"}
    assert nnsim.run(config | {"replicates": 10}, jobs=1).candidates.chosen.iloc[-1] < 0.7
    with pytest.raises(nnsim.ConfigError, match="within a fold"):
        load(config | {"folds": "loo"})
