"""The exact search alone, build and 2,000 queries, against the libraries."""

import time

import faiss
import numpy as np
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors

from benchmarks.common import header, row, target, times
from nnsim.cost import block_size
from nnsim.search.points import Points
from nnsim.search.search import Search


def _nnsim(x, queries):
    search, size = Search(queries, 1, 2.0), block_size(x.shape[1])
    for start in range(0, len(x), size):
        block = x[start : start + size]
        search.add(Points(block, block[:, 0]))
    return search.nearest().distances[:, 0]


def _faiss(x, queries):
    index = faiss.IndexFlatL2(x.shape[1])
    index.add(x)
    return index.search(queries, 1)


LIBRARIES = {
    "scikit-learn": lambda x, q: NearestNeighbors(n_neighbors=1).fit(x).kneighbors(q),
    "cKDTree": lambda x, q: cKDTree(x, balanced_tree=False, compact_nodes=False).query(q),
    "pykdtree": lambda x, q: KDTree(x).query(q),
    "faiss": _faiss,
}


def _least_time(search, x, queries):
    seconds = []
    while sum(seconds) < 0.3:
        started = time.perf_counter()
        search(x, queries)
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def main():
    rng, leads = np.random.default_rng(0), []
    header("d", "m", "nnsim, ms", "fastest library", "its ms", "lead")
    for d in (1, 2, 4, 8, 16, 32):
        for m in (100, 1000, 10_000, 100_000):
            x, queries = rng.uniform(-1, 1, (m, d)), rng.uniform(-1, 1, (2000, d))
            np.testing.assert_allclose(_nnsim(x, queries)[:20], cKDTree(x).query(queries[:20])[0])
            ours = _least_time(_nnsim, x, queries)
            theirs, name = min((_least_time(f, x, queries), n) for n, f in LIBRARIES.items())
            leads.append(theirs / ours)
            row(d, f"{m:,}", f"{ours * 1e3:.2f}", name, f"{theirs * 1e3:.2f}", times(leads[-1]))
    print()
    target("least lead", min(leads), at_least=1)
