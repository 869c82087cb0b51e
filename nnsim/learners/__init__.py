"""Voting rules and hypothesis classes."""

from nnsim.learners import hypotheses, kernel, knn

__all__ = ["hypotheses", "kernel", "knn"]  # imported so that their families register
