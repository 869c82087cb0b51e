"""Voting rules and hypothesis classes."""

from nnsim.learners import cross_validated, hypotheses, kernel, knn, weighted

# Imported so that their families register.
__all__ = ["cross_validated", "hypotheses", "kernel", "knn", "weighted"]
