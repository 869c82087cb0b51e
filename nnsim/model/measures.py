"""The measure protocol: what else a run reports of a rule's predictions, beside its risk."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from nnsim.arrays import Floats
from nnsim.registry import Family, register

_LEAST_PRIOR = 1e-200


class Prediction(NamedTuple):
    """A rule's prediction at one replicate's test points. Each array is (test point, class)."""

    probabilities: Floats  # of predicting each class, or an unbiased estimate of that
    # Each class's share of the vote: its mean and variance over whatever was averaged out.
    share_mean: Floats | None = None
    share_variance: Floats | float = 0.0
    other: Floats | None = None  # `probabilities` again, from an independent training set


@dataclass(frozen=True, kw_only=True)
class Measure(Family):
    """A config chooses these with `measures`. Each column gets `_se`, `_lo` and `_hi` beside it."""

    columns: ClassVar[dict[str, str]]  # each one's name, and its label on an axis
    needs_vote_shares: ClassVar[bool] = False
    needs_two_sets: ClassVar[bool] = False  # its terms are then 0 far from the decision boundary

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


@register("measure", "instability")
class Instability(Measure):
    """How often two independent training sets give two answers (Sun, Qiao and Cheng, 2016)."""

    columns: ClassVar = {"instability": "instability"}
    needs_two_sets = True

    def terms(self, truth: Floats, prediction: Prediction) -> dict[str, Floats]:
        assert prediction.other is not None
        return {
            "instability": np.einsum("pj,pj->p", prediction.probabilities, 1 - prediction.other)
        }


@register("measure", "brier")
class Brier(Measure):
    """The mean squared error of the vote shares as probabilities (Brier, 1950)."""

    columns: ClassVar = {"brier": "Brier score"}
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

    columns: ClassVar = {"balanced_error": "balanced error"}

    def stored_names(self, classes: int) -> list[str]:
        return [f"{name} {j}" for name in ("missed", "prior") for j in range(classes)]

    def terms(self, truth: Floats, prediction: Prediction) -> dict[str, Floats]:
        missed = truth * (1 - prediction.probabilities)
        return dict(zip(self.stored_names(truth.shape[1]), [*missed.T, *truth.T], strict=True))

    def class_errors(self, means: Mapping[str, Floats], classes: int) -> dict[int, Floats]:
        """Each is a ratio of means, linearised by the delta method."""
        found = {}
        for j in range(classes):
            missed, prior = means[f"missed {j}"], means[f"prior {j}"]
            if prior.mean() > _LEAST_PRIOR:
                rate = missed.mean() / prior.mean()
                found[j] = rate + (missed - rate * prior) / prior.mean()
            else:  # no test point says anything of it, and its interval is the whole range
                found[j] = np.full(len(prior), 0.5)
        return found

    def of_replicates(self, means: Mapping[str, Floats], classes: int) -> dict[str, Floats]:
        return {"balanced_error": np.mean(list(self.class_errors(means, classes).values()), axis=0)}
