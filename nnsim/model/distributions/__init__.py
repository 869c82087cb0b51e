"""Sources of labelled points: marginals and eta families, with their exact quantities."""

from nnsim.model.distributions import etas, manifolds

__all__ = ["etas", "manifolds"]  # imported so that their families register
