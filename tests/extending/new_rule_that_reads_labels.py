import numpy as np

from nnsim.model.rules.knn import Knn
from nnsim.registry import register


@register("rule", "first_to_lead")
class FirstToLead(Knn):
    """Neighbours vote in turn, until one of two classes is two votes ahead or all k have voted."""

    reads_labels = True

    def weights_given(self, distances, x, m, sources, labels):
        decided = np.abs(np.where(labels, 1, -1).cumsum(axis=1)) >= 2
        last = np.where(decided.any(axis=1), decided.argmax(axis=1), self.k - 1)
        return 1.0 * (np.arange(self.k) <= last[:, None])
