"""Sources of labelled points: marginals and eta families, with their exact quantities."""

from nnsim.distributions import etas

__all__ = ["etas"]  # imported so that its families register
