"""The measure protocol: what else a run reports of a rule's predictions, beside its risk."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from nnsim.arrays import Floats
from nnsim.registry import Family, register

_LEAST_PRIOR = 1e-200
_TIE = 1e-12  # equal weights that are added in another order round differently


class Prediction(NamedTuple):
    """A rule's prediction at one replicate's test points. Each array is (test point, class)."""

    probabilities: Floats  # of predicting each class, or an unbiased estimate of that
    # Each class's share of the vote: its mean and variance over whatever was averaged out.
    share_mean: Floats | None = None
    share_variance: Floats | float = 0.0
    other: Floats | None = None  # `probabilities` again, from an independent training set
    x: Floats | None = None  # the test points, as (test point, coordinate)
    regrets: Floats | None = None  # each answer's expected loss less the Bayes rule's
    # With the labels as they were drawn: the shares, and what ranks the points for class 1.
    drawn_shares: Floats | None = None
    ranking: Floats | None = None


@dataclass(frozen=True, kw_only=True)
class Measure(Family):
    """A config chooses these with `measures`. Each column gets `_se`, `_lo` and `_hi` beside it."""

    label: ClassVar[str]
    higher_is_better: ClassVar[bool] = False
    needs_eta: ClassVar[bool] = False  # otherwise labels may stand in for it
    needs_vote_shares: ClassVar[bool] = False
    needs_drawn_labels: ClassVar[bool] = False  # a mean and a variance of the shares will not do
    needs_two_sets: ClassVar[bool] = False
    ranks_test_points: ClassVar[bool] = False  # so they must share one training set
    gathers_at_the_boundary: ClassVar[bool] = False  # importance-sampled test points then serve it

    @property
    def columns(self) -> Mapping[str, str]:
        """Each one's name, and its label on an axis."""
        return {self.name: self.label}

    @abstractmethod
    def terms(self, truth: Floats, prediction: Prediction) -> dict[str, Floats]:
        """By name, a term for each test point. A replicate stores their means.

        `truth` has the probability of each class, as (test point, class).
        """

    def stored_names(self, classes: int) -> list[str]:
        return list(self.columns)

    def of_replicates(self, means: Mapping[str, Floats], classes: int) -> dict[str, Floats]:
        """By column, a value for each replicate. The column is their mean."""
        return {name: means[name] for name in self.columns}


class PointwiseMeasure(Measure):
    """The mean of any function of one training set's score. It serves regression too."""

    needs_eta = needs_vote_shares = needs_drawn_labels = True

    @property
    def columns(self) -> Mapping[str, str]:
        return {self.name: self.name.replace("_", " ")}

    def terms(self, truth: Floats, prediction: Prediction) -> dict[str, Floats]:
        shares, x = prediction.drawn_shares, prediction.x
        assert shares is not None
        assert x is not None
        if truth.shape[1] == 2:
            truth, shares = truth[:, 1], shares[:, 1]
        return {self.name: self.values(truth, shares, x)}

    @abstractmethod
    def values(self, truth: Floats, score: Floats, x: Floats) -> Floats:
        """From eta or f at the points x, and the vote share or the fit there."""


@register("measure", "instability")
class Instability(Measure):
    """How often two independent training sets give two answers (Sun, Qiao and Cheng, 2016)."""

    label = "instability"
    needs_two_sets = gathers_at_the_boundary = True

    def terms(self, truth: Floats, prediction: Prediction) -> dict[str, Floats]:
        assert prediction.other is not None
        return {
            "instability": np.einsum("pj,pj->p", prediction.probabilities, 1 - prediction.other)
        }


@register("measure", "brier")
class Brier(Measure):
    """The mean squared error of the vote shares as probabilities (Brier, 1950)."""

    label = "Brier score"
    needs_vote_shares = True

    def terms(self, truth: Floats, prediction: Prediction) -> dict[str, Floats]:
        assert prediction.share_mean is not None
        errors = (
            (prediction.share_mean - truth) ** 2 + prediction.share_variance + truth * (1 - truth)
        )
        # By convention, two classes count only one of their two equal errors.
        return {"brier": errors[:, 1] if truth.shape[1] == 2 else errors.sum(axis=1)}


@register("measure", "balanced_error")
class BalancedError(Measure):
    """The mean of the classes' error rates."""

    label = "balanced error"

    def stored_names(self, classes: int) -> list[str]:
        return [f"{name} {j}" for name in ("missed", "prior") for j in range(classes)]

    def terms(self, truth: Floats, prediction: Prediction) -> dict[str, Floats]:
        missed = truth * (1 - prediction.probabilities)
        return dict(zip(self.stored_names(truth.shape[1]), [*missed.T, *truth.T], strict=True))

    def class_errors(self, means: Mapping[str, Floats], classes: int) -> dict[int, Floats]:
        found = {}
        for j in range(classes):
            missed, prior = means[f"missed {j}"], means[f"prior {j}"]
            if prior.mean() > _LEAST_PRIOR:
                found[j] = _ratio(missed, prior)
            else:  # no test point says anything of it, and its interval is the whole range
                found[j] = np.full(len(prior), 0.5)
        return found

    def of_replicates(self, means: Mapping[str, Floats], classes: int) -> dict[str, Floats]:
        return {"balanced_error": np.mean(list(self.class_errors(means, classes).values()), axis=0)}


@register("measure", "bayes_disagreement")
class BayesDisagreement(Measure):
    """The chance that the answer is not the Bayes rule's. Where classes tie, either will do."""

    label = "disagreement with the Bayes rule"
    needs_eta = gathers_at_the_boundary = True

    def terms(self, truth: Floats, prediction: Prediction) -> dict[str, Floats]:
        assert prediction.regrets is not None
        is_worse = prediction.regrets > np.finfo(float).eps * truth.max(axis=1, keepdims=True)
        return {self.name: np.einsum("pj,pj->p", prediction.probabilities, is_worse)}


@register("measure", "auc")
class AreaUnderCurve(Measure):
    """The chance that a point of class 1 gets a larger vote share than one of class 0.

    It is the Mann-Whitney statistic, with each pair of test points weighted by the chance that
    they have those two classes. A tie counts as 1/2.
    """

    label = "area under the ROC curve"
    higher_is_better = needs_drawn_labels = ranks_test_points = True

    def stored_names(self, classes: int) -> list[str]:
        return ["ordered pairs", "pairs"]

    def terms(self, truth: Floats, prediction: Prediction) -> dict[str, Floats]:
        assert prediction.ranking is not None
        order = np.argsort(prediction.ranking, kind="stable")
        ordered, (zeros, ones) = prediction.ranking[order], truth[order].T
        levels = np.concatenate([[0], np.cumsum(np.diff(ordered) > _TIE * np.abs(ordered[1:]))])
        at_level = np.bincount(levels, zeros)
        below = (at_level.cumsum() - at_level / 2)[levels] - zeros / 2  # itself left out
        others, places = max(len(order) - 1, 1), np.argsort(order)
        return {
            "ordered pairs": (ones * below / others)[places],
            "pairs": (ones * (zeros.sum() - zeros) / others)[places],
        }

    def of_replicates(self, means: Mapping[str, Floats], classes: int) -> dict[str, Floats]:
        ordered, pairs = means["ordered pairs"], means["pairs"]
        return {"auc": _ratio(ordered, pairs) if pairs.mean() > _LEAST_PRIOR else 0 * pairs + 0.5}


def _ratio(tops: Floats, bottoms: Floats) -> Floats:
    """A ratio of means, linearised by the delta method."""
    ratio = tops.mean() / bottoms.mean()
    return np.asarray(ratio + (tops - ratio * bottoms) / bottoms.mean())
