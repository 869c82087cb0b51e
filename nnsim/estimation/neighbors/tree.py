"""Sampling a query's nearest neighbours under any mixture of scipy's distributions."""

import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from nnsim.arrays import Floats, Ints
from nnsim.errors import RunError
from nnsim.model.distributions.components import Block, Component, MixtureMarginal
from nnsim.model.distributions.quantiles import Tail
from nnsim.model.distributions.scipy_laws import Law, quantile_table

if TYPE_CHECKING:
    from nnsim.estimation.neighbors.tree_kernel import Laws

_DEPTH = 66  # each split halves a count of at most 10^18


def sample(
    x: Floats, m: int, k: int, p: float, mixture: MixtureMarginal, streams: Ints
) -> tuple[Floats, Floats, Ints]:
    """Their offsets as (coordinate, rank, query); distances and classes as (query, rank)."""
    from nnsim.estimation.neighbors.tree_kernel import Queries, Work, advance

    (n, d), laws = x.shape, _laws(mixture, x.shape[1])
    placed = [_place(component, x) for component in mixture.components]
    levels, is_upper, standardised = (np.stack(part, axis=1) for part in zip(*placed, strict=True))
    streams = streams.copy()
    counts = mixture.component_sizes(np.random.default_rng(streams[0, :2]), m, n)
    order = np.argsort(-mixture.log_parts(x).T, axis=1, kind="stable").copy()
    queries = Queries(levels, is_upper.astype(int), standardised, counts, order, streams)
    work = Work(
        p=p,
        dual=math.inf if p == 1 else 1 / (1 - 1 / p),
        offsets=np.empty((d, k, n)),
        distances=np.empty((n, k)),
        components=np.empty((n, k), int),
        slots=np.empty(k, np.int64),
        kept=np.empty((k, d + 1)),
        boxes=np.empty((_DEPTH, 5, d)),
        nodes=np.empty((_DEPTH, 2), np.int64),
        axes=np.empty((d, 7)),
        vectors=np.zeros((3, d)),
    )
    done = 0
    while done < n:
        if (done := advance(laws, queries, work, done)) < 0:
            raise RunError(
                f"a test point's neighbours at d = {d} are too hard to find; lower m or d"
            )
    return work.offsets, work.distances, mixture.labels[work.components]


@lru_cache(maxsize=256)
def _principal_axes(block: Block) -> tuple[Floats, Floats]:
    """Along these a correlated normal's coordinates are independent. With their scales."""
    numbers = np.arange(block.stop - block.start)
    scales = np.broadcast_to(block.law.values["scale"], len(numbers))
    if not block.correlation:
        return np.eye(len(numbers)), scales
    covariance = block.correlations * np.outer(scales, scales)
    variances, vectors = np.linalg.eigh(covariance)
    return vectors, np.sqrt(variances.clip(1e-300))


def _place(component: Component, x: Floats) -> tuple[Floats, ...]:
    """On each axis: the level of the query's nearer tail, which that is, and its standard value."""
    parts = []
    for block in component.blocks:
        law, own = block.law, x[:, block.start : block.stop]
        vectors, scales = _principal_axes(block)
        centred = own - law.values["loc"]
        if block.correlation:
            law = Law.of("norm", {})
            own = standardised = np.einsum("pi,ij->pj", centred, vectors) / scales
        else:
            standardised = centred / scales
        is_upper = law.is_upper(own)
        parts.append((law.tails(own, is_upper).clip(0, 0.5), is_upper, standardised))
    return tuple(np.hstack(arrays) for arrays in zip(*parts, strict=True))


@lru_cache(maxsize=32)
def _laws(mixture: MixtureMarginal, d: int) -> "Laws":
    from nnsim.estimation.neighbors.tree_kernel import Laws

    count, numbers = len(mixture.components), dict[tuple[str, tuple[float, ...]], int]()
    table, scales, rotations = (
        np.empty((count, d), int),
        np.empty((count, d)),
        np.zeros((count, d, d)),
    )
    for c, component in enumerate(mixture.components):
        for block in component.blocks:
            own = slice(block.start, block.stop)
            rotations[c, own, own], scales[c, own] = _principal_axes(block)
            keys = ((block.law.name, shapes) for shapes in block.law.shapes(own.stop - own.start))
            table[c, own] = [numbers.setdefault(key, len(numbers)) for key in keys]
    is_rotated = [any(block.correlation for block in c.blocks) for c in mixture.components]
    pieces, index = _packed([tail for key in numbers for tail in quantile_table(*key)])
    index = index.reshape(len(numbers), 2, -1)
    return Laws(pieces, index, table, scales, rotations, np.array(is_rotated, int))


def _packed(tails: list[Tail]) -> tuple[Floats, Ints]:
    """The pieces of all these tails in one array, and each one's index into it."""
    from nnsim.estimation.neighbors.tree_kernel import BUCKET, BUCKETS

    starts = np.append(BUCKET * np.arange(BUCKETS - 1), np.inf)
    pieces, index = list[Floats](), list[Ints]()
    for depths, cubics, _ in tails:
        index.append(sum(map(len, pieces)) + depths.searchsorted(starts, "right") - 1)
        pieces.append(np.column_stack([cubics, depths, np.diff(depths, append=depths[-1] + 0.1)]))
    return np.vstack(pieces), np.array(index)
