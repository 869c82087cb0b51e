"""A rule that runs on each of several disjoint parts of the training set (Qiao et al., 2019)."""

from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats, Labels
from nnsim.model.distributions.classes import winners
from nnsim.model.loss import ClassLoss


class Parts(NamedTuple):
    """A rule on the whole training set is the case of one part."""

    number: int = 1
    combine: str = "vote"  # or "average"

    def size(self, m: int) -> int:
        return m // self.number

    @property
    def vote(self) -> bool:
        return self.number > 1 and self.combine == "vote"

    def contribution(self, shares: Floats, loss: ClassLoss, rng: np.random.Generator) -> Floats:
        """What a part with these vote shares adds to the whole rule's. Classes come last."""
        if self.vote:
            chosen: Labels = winners(loss.scores(shares), rng)
            shares = np.asarray(chosen[..., None] == np.arange(shares.shape[-1]), float)
        return shares / self.number

    def scores(self, shares: Floats, loss: ClassLoss) -> Floats:
        """From the sum of the contributions. Parts that vote have already heeded the loss."""
        return shares if self.vote else loss.scores(shares)
