import numpy as np

from nnsim.model.rules.knn import Knn
from nnsim.registry import register


@register("rule", "first_to_lead")
class FirstToLead(Knn):
    """Neighbours vote in turn, until one of two classes is two votes ahead or all k have voted."""

    def shares(self, distances, labels, x, m):
        leads = np.where(labels, 1, -1).cumsum(axis=1)
        decided = np.abs(leads) >= 2
        last = np.where(decided.any(axis=1), decided.argmax(axis=1), self.k - 1)
        lead = leads[np.arange(len(leads)), last] / (last + 1)
        return np.column_stack([1 - lead, 1 + lead]) / 2
