"""Labelled rows as numbers, in an order that depends on nothing but their content."""

import hashlib
from dataclasses import dataclass, field

import numpy as np

from nnsim.arrays import Floats, Ints


@dataclass(frozen=True)
class Dataset:
    digest: str  # of `x` and `labels`
    x: Floats = field(compare=False, repr=False)
    labels: Ints = field(compare=False, repr=False)  # numbered from 0
    facts: tuple[str, ...] = field(compare=False, repr=False, default=())  # what was read, in words

    @classmethod
    def of(cls, x: Floats, labels: Ints) -> "Dataset":
        order = np.lexsort([labels, *x.T[::-1]])
        x, labels = np.ascontiguousarray(x[order]) + 0.0, labels[order].astype(np.int64)  # no -0.0
        digest = hashlib.sha256(repr(x.shape).encode())
        digest.update(x.data)
        digest.update(labels.data)
        return cls(digest.hexdigest(), x, labels)

    @property
    def rows(self) -> int:
        return len(self.labels)

    @property
    def class_counts(self) -> Ints:
        return np.bincount(self.labels)

    def copies(self) -> Ints:
        """The positions of the rows that repeat the one before them."""
        same = (self.x[1:] == self.x[:-1]).all(axis=1) & (self.labels[1:] == self.labels[:-1])
        return np.flatnonzero(same) + 1

    def scaled(self, scale: str) -> Floats:
        """`standard` is fitted once on all rows, without the labels."""
        if scale == "none":
            return self.x
        centred = self.x - self.x.mean(axis=0)
        centred[:, (self.x == self.x[0]).all(axis=0)] = 0
        largest = np.abs(centred).max(axis=0)
        centred /= np.where(largest > 0, largest, 1)  # so that no square underflows
        sd = np.sqrt(np.einsum("ij,ij->j", centred, centred) / self.rows)
        centred /= np.where(sd > 0, sd, 1)
        return np.asarray(centred)
