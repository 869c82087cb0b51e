"""Marginals and eta families, with their exact quantities."""

from nnsim.distributions import flats, gaussians, slopes, waves

__all__ = ["flats", "gaussians", "slopes", "waves"]  # imported so that their families register
