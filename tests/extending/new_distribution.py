import numpy as np

from nnsim.model.distributions.distribution import Distribution
from nnsim.registry import register


@register("eta", "simplex")
class Simplex(Distribution):
    """X is uniform on the simplex, and each class is as likely as its coordinate is large."""

    config_keys = ()
    class_count = 3
    lipschitz = None

    def sample(self, rng, n, d):
        return rng.dirichlet(np.ones(d), n)

    def conditional_mean(self, x):
        return x[..., :3] / x[..., :3].sum(axis=-1, keepdims=True)
