"""A query's k nearest of m points, sampled exactly and without the other points: `skip`."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from nnsim import cost
from nnsim.arrays import Floats, Ints
from nnsim.estimation.neighbors import tree
from nnsim.model.distributions.anchored import AnchoredPoints
from nnsim.model.distributions.components import as_mixture
from nnsim.model.distributions.marginals import Marginal
from nnsim.model.source import PooledMarginal
from nnsim.search.metrics import Metric, log_ball_volume

_PROGRESS_LENGTH = 16
_ROUNDING = 1e-15  # by which a query on a face may lie past it


class Randomness(NamedTuple):
    """For each query. With the same, a smaller k gets the first of the same neighbours."""

    streams: Ints  # (query, word)
    first_numbers: Floats  # uniform, for the first arrival; the caller may spread them evenly

    @classmethod
    def draw(cls, rng: np.random.Generator, queries: int) -> "Randomness":
        return cls(rng.bit_generator.random_raw((queries, 4)), rng.random(queries))

    def take(self, rows: slice) -> "Randomness":
        return Randomness(self.streams[rows], self.first_numbers[rows])


class Offsets(NamedTuple):
    offsets: Floats  # (coordinate, rank, query), nearest first
    distances: Floats  # (query, rank)
    weights: Floats  # (query); 1 unless the distances were stretched
    labels: Ints | None = None  # (query, rank), where the classes' sizes are fixed
    sources: Ints | None = None  # the same, where there are several


def why_not_sampled(marginal: Marginal) -> str | None:
    if isinstance(marginal, PooledMarginal):
        return next(filter(None, map(why_not_sampled, marginal.marginals)), None)
    if as_mixture(marginal, 1):
        return None
    if marginal.coordinate_law is None:
        served = "uniform, beta, normal, flat with no jitter, one of scipy's or a mixture"
        return f"{served}, not {marginal}"
    return None if marginal.density else f"a bounded density, which {marginal} lacks"


def sample_neighbors(
    queries: AnchoredPoints,
    m: int,
    k: int,
    metric: Metric,
    marginal: Marginal,
    randomness: Randomness,
    stretch: float = 1.0,
) -> Offsets:
    """A `stretch` above 1 makes far neighbours more common than they are, on the cube."""
    from nnsim.estimation.neighbors.arrivals import Job

    (n, d), p = queries.offset.shape, metric.order
    if isinstance(marginal, PooledMarginal):
        return _nearest_of(
            sample_by_source(queries, [k] * len(marginal.parts), metric, marginal, randomness), k
        )
    if min(queries.room_below.min(), queries.room_above.min()) < -_ROUNDING:
        marginal = marginal.as_scipy()  # only the tree can start from outside the cube
    if mixture := as_mixture(marginal, d):
        offsets, distances, classes = tree.sample(queries.x, m, k, p, mixture, randomness.streams)
        return Offsets(offsets, distances, np.ones(n), classes if mixture.fixed_size else None)
    job = Job(
        room_below=np.ascontiguousarray(queries.room_below),
        room_above=np.ascontiguousarray(queries.room_above),
        first_numbers=randomness.first_numbers,
        streams=randomness.streams.copy(),
        m=m,
        stretch=stretch,
        weights=np.empty(n),
        offsets=np.empty((d, k, n)),
        distances=np.empty((n, k)),
        slots=np.empty(k, np.int64),
        kept=np.empty((k, d)),
        candidate=np.empty(d),
        progress=np.zeros(_PROGRESS_LENGTH),
    )
    if tilting_pays(m, d, p, marginal):
        from nnsim.estimation.neighbors import tilted

        advance = partial(tilted.advance, job, _tilt(m, d))
    else:
        from nnsim.estimation.neighbors import shells

        assert marginal.density
        dual = math.inf if p == 1 else 1 / (1 - 1 / p)
        law = shells.Law(p, dual, log_ball_volume(d, p), marginal.density, np.zeros(d))
        advance = partial(shells.advance, job, law)
    done = 0
    while done < n:
        done = advance(done)
    return Offsets(job.offsets, job.distances, job.weights)


def sample_by_source(
    queries: AnchoredPoints,
    quotas: Sequence[int],
    metric: Metric,
    pool: PooledMarginal,
    randomness: Randomness,
) -> Offsets:
    """So many of each source, or all that it has, one source after another."""
    count, each = len(queries.offset), []
    for source, ((_, marginal, m), quota) in enumerate(zip(pool.parts, quotas, strict=True)):
        if k := min(quota, m):
            own = Randomness.draw(np.random.default_rng([source, *randomness.streams[0]]), count)
            found = sample_neighbors(queries, m, k, metric, marginal, own)
            labels = np.zeros((count, k), int) if found.labels is None else found.labels
            each.append(found._replace(labels=labels, sources=np.full((count, k), source)))
    parts: list[Any] = [np.hstack(part) for part in zip(*each, strict=True)]
    return Offsets(*parts)._replace(weights=np.ones(count))


def _nearest_of(found: Offsets, k: int) -> Offsets:
    """The pool's k nearest are among each source's own."""
    order = np.argsort(found.distances, axis=1, kind="stable")[:, :k]

    def nearest(part: Any) -> Any:
        return np.take_along_axis(part, order, axis=1)

    offsets, distances = (
        np.take_along_axis(found.offsets, order.T[None], 1),
        nearest(found.distances),
    )
    return Offsets(offsets, distances, found.weights, nearest(found.labels), nearest(found.sources))


@lru_cache(maxsize=1024)
def _tilt(m: int, d: int) -> float:
    """The θ at which a typical proposal is about as near as the tenth neighbour."""
    room = (np.arange(64) + 0.5) / 32
    theta = np.geomspace(1e-4, 1e8, 400)[:, None]
    sides = [np.sqrt(theta) * side for side in (room, 2 - room)]
    mass = sum(special.erf(side) for side in sides) * math.sqrt(math.pi) / 2
    exponent = 0.5 - sum(side * np.exp(-side * side) for side in sides) / (2 * mass)  # E θs²
    divergence = (-np.log(mass / (2 * np.sqrt(theta))) - exponent).mean(axis=1)
    return float(theta[np.abs(d * divergence - math.log(m / 10)).argmin(), 0])


def sampling_seconds(m: int, d: int, k: int, p: float, marginal: Marginal) -> float:
    """For one query."""
    if mixture := as_mixture(marginal, d):
        is_correlated = any(block.correlation for c in mixture.components for block in c.blocks)
        return cost.tree_sampling(m, d, k, p, len(mixture.components), is_correlated)
    if tilting_pays(m, d, p, marginal):
        return cost.tilted_sampling(m, d, k)
    return _shell_seconds(m, d, k, p, marginal)


@lru_cache(maxsize=4096)
def tilting_pays(m: int, d: int, p: float, marginal: Marginal) -> bool:
    """The same for every k, so that cells stay paired across k."""
    if not (marginal.is_uniform and p == 2 and d >= 6 and m >= 30):
        return False
    return cost.tilted_sampling(m, d, 1) < _shell_seconds(m, d, 1, p, marginal)


def _shell_seconds(m: int, d: int, k: int, p: float, marginal: Marginal) -> float:
    log_share, log_envelope = _envelopes(marginal, d, p)
    # The k-th neighbour's ball holds a share of about k/m, and its envelope this much more.
    log_waste = float(np.interp(math.log(k / m), log_share, log_envelope - log_share))
    proposals = math.exp(min(math.log(2 * k) + log_waste, math.log(2 * m)))
    return cost.shell_sampling(proposals, d, k, p, marginal.is_uniform)


@lru_cache(maxsize=256)
def _envelopes(marginal: Marginal, d: int, p: float) -> tuple[Floats, Floats]:
    """For balls of rising radius around a typical point: log P(ball) and log P(envelope).

    P(ball) is a saddlepoint approximation: each offset's density is tilted by exp(-|z|^p), z in
    units of a scale that sets the radius.
    """
    p, law = min(p, 32.0), marginal.coordinate_law
    assert law
    x = law.ppf((np.arange(24) + 0.5) / 24)[:, None]
    scale = np.geomspace(1e-4, 100, 80)[:, None, None] * np.std(x)
    edges = np.linspace(-1, 1, 65) * np.minimum(12 ** (1 / p), 2 / scale)
    power = np.abs((edges[..., 1:] + edges[..., :-1]) / 2) ** p
    tilted = np.diff(law.cdf(np.clip(x + scale * edges, -1, 1))) * np.exp(-power)
    mass = tilted.sum(axis=-1)
    mean = (tilted * power).sum(axis=-1) / mass
    variance = ((tilted * power**2).sum(axis=-1) / mass - mean**2).mean(axis=1)
    exponent = d * (np.log(mass) + mean).mean(axis=1)
    log_share = exponent - np.log1p(np.sqrt(2 * math.pi * d * variance.clip(0)))

    radius = scale[:, 0] * (d * mean.mean(axis=1, keepdims=True)) ** (1 / p)
    low, high = np.maximum(x.T - radius, -1), np.minimum(x.T + radius, 1)
    assert marginal.density
    left, right, curvature, constant, mode = marginal.density
    top = np.clip(mode, low, high)
    peak = special.xlog1py(left, top) + special.xlog1py(right, -top) - curvature * top**2 / 2
    ball = log_ball_volume(d, p) + d * np.log(radius[:, 0])
    volume = np.minimum(ball, d * np.log(high - low).mean(axis=1))
    log_envelope = volume + d * (peak.mean(axis=1) + constant)
    return np.maximum.accumulate(log_share), np.maximum(log_envelope, log_share)
