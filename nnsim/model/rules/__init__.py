"""Classification rules. Importing a file registers its rules."""

from nnsim.model.rules import cross_validated, kernel, knn, per_source, weighted

__all__ = ["cross_validated", "kernel", "knn", "per_source", "weighted"]
