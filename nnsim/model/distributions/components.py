"""The components of a mixture, and the distribution of X that they make together."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from nnsim.arrays import Floats, Ints
from nnsim.errors import ConfigError
from nnsim.model.distributions.boxes import Box
from nnsim.model.distributions.marginals import Marginal, in_fixed_blocks, in_random_order
from nnsim.model.distributions.quadrature import (
    MOST_SOBOL_DIMENSIONS,
    shifted_sobol,
    sobol_sequence,
)
from nnsim.model.distributions.scipy_laws import Law, ScipyMarginal
from nnsim.parameters import ByCoordinate, Vector, as_fraction
from nnsim.search.points import Points
from nnsim.stats.streams import Streams, fixed

_NOT_OF_THE_LAW = ("class", "weight", "first", "correlation", "cov", "distribution")
_LEAST_SHARE = 0.4  # of an equal one
_MOST_SPREAD_COORDINATES = 8  # with more, Sobol points gain less than their quantiles cost


Matrix = tuple[tuple[float, ...], ...]


class Block(NamedTuple):
    """Some consecutive coordinates of a component."""

    start: int
    stop: int
    law: Law
    # Between normal coordinates: a whole matrix, or the r of an AR(1) process's r^|i - j|.
    correlation: float | Matrix = 0.0

    @classmethod
    def of(cls, settings: Mapping[str, Any], d: int, m: int, start: int, stop: int) -> "Block":
        """From a config's keys for a component, once they no longer depend on d and m."""
        values = {
            name: _on_coordinates(value, d, m, start, stop)
            for name, value in settings.items()
            if name not in _NOT_OF_THE_LAW
        }
        correlation = settings.get("correlation", 0.0)
        if cov := settings.get("cov"):
            if len(cov.rows) != stop - start:
                raise ConfigError(
                    f"{cov.origin}: needs a row and a column for each of {stop - start} "
                    f"coordinates at d = {d}, but has {len(cov.rows)}"
                )
            scales = np.sqrt(np.diag(cov.rows))
            values["scale"] = tuple(scales.tolist())
            if np.count_nonzero(cov.rows) > len(scales):
                correlation = tuple(map(tuple, (cov.rows / np.outer(scales, scales)).tolist()))
        return cls(start, stop, Law.of(settings.get("distribution", "norm"), values), correlation)

    @property
    def correlations(self) -> Floats:
        if isinstance(self.correlation, tuple):
            return np.array(self.correlation)
        numbers = np.arange(self.stop - self.start)
        return np.asarray(self.correlation ** np.abs(numbers[:, None] - numbers))

    @property
    def log_determinant(self) -> float:
        """Of those correlations."""
        if isinstance(self.correlation, tuple):
            return 2 * float(np.log(np.diag(_cholesky(self.correlation)[0])).sum())
        return (self.stop - self.start - 1) * math.log(1 - self.correlation**2)

    def correlated(self, x: Floats) -> Floats:
        """From independent coordinates with this law."""
        if not (r := self.correlation):
            return x
        loc, scale = self.law.values["loc"], self.law.values["scale"]
        z = (x - loc) / scale
        if isinstance(r, tuple):
            return np.asarray(loc + scale * np.einsum("pj,ij->pi", z, _cholesky(r)[0]))
        for j in range(1, z.shape[1]):
            z[:, j] = r * z[:, j - 1] + math.sqrt(1 - r * r) * z[:, j]
        return loc + scale * z

    def log_density(self, points: Floats) -> Floats:
        if self.law.name != "norm":
            return self.law.log_density(points[..., self.start : self.stop])
        return self.squared_scores(points) / -2 - self._log_normaliser

    @property
    def _log_normaliser(self) -> float:
        count, scale = self.stop - self.start, self.law.values["scale"]
        constant = count * (float(np.log(scale).sum()) / scale.size + math.log(2 * math.pi) / 2)
        return constant + self.log_determinant / 2

    def squared_scores(self, points: Floats) -> Floats:
        x, r = points[..., self.start : self.stop], self.correlation
        if self.law.name != "norm":
            levels = self.law.tails(x, self.law.is_upper(x))
            z = np.where(levels > self.law.least_level, special.ndtri(levels), np.inf)
        else:
            z = (x - self.law.values["loc"]) / self.law.values["scale"]
        if isinstance(r, tuple):
            z = np.einsum("...j,ij->...i", z, _cholesky(r)[1])
        elif r:
            z[..., 1:] = (z[..., 1:] - r * z[..., :-1]) / math.sqrt(1 - r * r)
        return np.asarray(np.einsum("...j,...j", z, z))


def _on_coordinates(value: Any, d: int, m: int, start: int, stop: int) -> float | tuple[float, ...]:
    if not isinstance(value, ByCoordinate | Vector):
        return float(value)
    values = value.values(d, m, start, stop)
    return values[0] if len(set(values)) == 1 else values


@lru_cache(maxsize=256)
def _cholesky(matrix: Matrix) -> tuple[Floats, Floats]:
    """Its lower factor and the inverse of that, by plain sums that no thread count changes."""
    lower, inverse = np.tril(matrix), np.eye(len(matrix))
    for j in range(len(lower)):
        lower[j:, j] -= np.einsum("ik,k->i", lower[j:, :j], lower[j, :j])
        lower[j:, j] /= math.sqrt(lower[j, j])
        inverse[j] = (inverse[j] - np.einsum("k,ki->i", lower[j, :j], inverse[:j])) / lower[j, j]
    return lower, inverse


class Component(NamedTuple):
    label: int
    weight: float
    blocks: tuple[Block, ...]

    def sample(self, rng: np.random.Generator, n: int) -> Floats:
        parts = [b.correlated(b.law.sample(rng, n, b.stop - b.start)) for b in self.blocks]
        return np.hstack(parts) if len(parts) > 1 else parts[0]

    def from_uniform(self, u: Floats) -> Floats:
        return self.from_scores(special.ndtri(u))

    def from_scores(self, z: Floats) -> Floats:
        """Independent standard normal coordinates give a point of this component."""
        parts = [b.correlated(b.law.from_scores(z[:, b.start : b.stop])) for b in self.blocks]
        return np.hstack(parts) if len(parts) > 1 else parts[0]

    def squared_scores(self, x: Floats) -> Floats:
        """The squared length of the scores that give each point; infinite if none do."""
        return np.asarray(sum(block.squared_scores(x) for block in self.blocks))

    @property
    def isotropic_scale(self) -> float | None:
        """The standard deviation, if it is normal with the same one in every direction."""
        if any(block.law.name != "norm" or block.correlation for block in self.blocks):
            return None
        scales = {float(s) for block in self.blocks for s in block.law.values["scale"].flat}
        return scales.pop() if len(scales) == 1 else None

    def log_density(self, x: Floats) -> Floats:
        return np.asarray(sum(block.log_density(x) for block in self.blocks))


def largest_remainder(total: int, weights: list[Fraction]) -> list[int]:
    """Whole shares in proportion to the weights. Of equal remainders, the first wins."""
    quotas = [total * weight / sum(weights) for weight in weights]
    by_remainder = sorted(range(len(quotas)), key=lambda j: -(quotas[j] % 1))
    rounded_up = by_remainder[: total - sum(map(math.floor, quotas))]
    return [math.floor(quota) + (j in rounded_up) for j, quota in enumerate(quotas)]


@dataclass(frozen=True, kw_only=True)
class MixtureMarginal(Marginal):
    registered_as = "mixture"

    components: tuple[Component, ...]
    fixed_size: int = 0

    @property
    def gives_labels(self) -> bool:
        return bool(self.fixed_size)

    @cached_property
    def weights(self) -> Floats:
        weights = np.array([component.weight for component in self.components])
        return np.asarray(weights / weights.sum())

    @cached_property
    def sampling_shares(self) -> Floats:
        """For importance sampling, which must meet every component however light it is."""
        shares = np.maximum(self.weights, _LEAST_SHARE / len(self.weights))
        return self.weights if (shares == self.weights).all() else shares / shares.sum()

    @property
    def labels(self) -> Ints:
        return np.array([component.label for component in self.components])

    @property
    def stratum_sizes(self) -> list[int]:
        """Where they are fixed."""
        priors = [
            sum((as_fraction(c.weight) for c in self.components if c.label == j), Fraction())
            for j in range(self.labels.max() + 1)
        ]
        return largest_remainder(self.fixed_size, priors)

    def component_sizes(self, rng: np.random.Generator, m: int, sets: int) -> Ints:
        """In each of so many training sets."""
        if not self.fixed_size:
            return rng.multinomial(m, self.weights, sets)
        sizes = np.empty((sets, len(self.components)), int)
        for label, size in enumerate(self.stratum_sizes):
            weights = self.weights[own := self.labels == label]
            sizes[:, own] = rng.multinomial(size, weights / weights.sum(), sets)
        return sizes

    @cached_property
    def spheres(self) -> tuple[Floats, Floats] | None:
        """The components' centres and scales, if all are isotropic normals."""
        scales = [component.isotropic_scale for component in self.components]
        if None in scales:
            return None
        origin = np.zeros((1, self.components[0].blocks[-1].stop))
        return np.vstack([c.from_scores(origin) for c in self.components]), np.array(scales)

    def squared_scores(self, x: Floats) -> Floats:
        """Under each component, on a first axis."""
        if not self.spheres or x.shape[-1] > len(self.components):
            return np.array([component.squared_scores(x) for component in self.components])
        centres, scales = self.spheres
        squares = sum(np.square(np.subtract.outer(c, x[..., j])) for j, c in enumerate(centres.T))
        return np.asarray((np.transpose(squares) / scales**2).T)

    def highest_log_density(self, d: int) -> float | None:
        logs = np.log(self.weights)
        for number, component in enumerate(self.components):
            for block in component.blocks:
                if (highest := block.law.highest_log_density(block.stop - block.start)) is None:
                    return None
                logs[number] += highest - block.log_determinant / 2
        return float(np.logaddexp.reduce(logs))

    def log_parts(self, x: Floats) -> Floats:
        """Of each component's weighted density, on a first axis."""
        if self.spheres:
            scales = self.spheres[1]
            constants = np.log(self.weights) - x.shape[-1] * np.log(scales * math.sqrt(2 * math.pi))
            return np.asarray((constants - self.squared_scores(x).T / 2).T)
        with np.errstate(over="ignore"):
            pairs = zip(self.components, np.log(self.weights), strict=True)
            return np.array([c.log_density(x).clip(-1e300) + weight for c, weight in pairs])

    def log_density(self, x: Floats) -> Floats:
        logs = self.log_parts(x)
        largest = logs.max(axis=0)
        return np.asarray(largest + np.log(np.exp(logs - largest).sum(axis=0)))

    def _of_components(self, rng: np.random.Generator, chosen: Ints, d: int) -> Floats:
        x = np.empty((len(chosen), d))
        for number, component in enumerate(self.components):
            rows = np.flatnonzero(chosen == number)
            x[rows] = component.sample(rng, len(rows))
        return x

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return self._of_components(rng, rng.choice(len(self.components), n, p=self.weights), d)

    def reader(self, rng: np.random.Generator, d: int) -> Callable[[int], Floats]:
        return in_fixed_blocks(lambda size: self.sample(rng, size, d), d)

    def _of_classes(self, rng: np.random.Generator, labels: Ints, d: int) -> Floats:
        chosen = np.empty(len(labels), int)
        for label in range(self.labels.max() + 1):
            rows, weights = np.flatnonzero(labels == label), self.weights * (self.labels == label)
            chosen[rows] = rng.choice(len(weights), len(rows), p=weights / weights.sum())
        return self._of_components(rng, chosen, d)

    def training_sets(self, rng: np.random.Generator, count: int, m: int, d: int) -> Points:
        if not self.fixed_size:
            return super().training_sets(rng, count, m, d)
        in_order = np.arange(len(self.stratum_sizes)).repeat(self.stratum_sizes)
        labels = rng.permuted(np.tile(in_order, (count, 1)), axis=1).ravel()
        return Points(self._of_classes(rng, labels, d), rng.random(count * m), labels)

    def sequence(self, streams: Streams, d: int) -> Callable[[int], Points]:
        if not self.fixed_size:
            return super().sequence(streams, d)
        rng, uniforms = (streams.of(f"training {kind}", self, d) for kind in ("points", "labels"))

        def draw(counts: Ints) -> Floats:
            within = (np.where(self.labels == j, self.weights, 0) for j in range(len(counts)))
            chosen = [
                rng.choice(len(w), n, p=w / w.sum()) for w, n in zip(within, counts, strict=True)
            ]
            shuffled = rng.permutation(np.concatenate(chosen))
            return np.column_stack([self._of_components(rng, shuffled, d), self.labels[shuffled]])

        read = in_random_order(self.stratum_sizes, draw, rng, d)

        def points(n: int) -> Points:
            rows = read(n)
            x = np.ascontiguousarray(rows[:, :d])
            return Points(x, uniforms.random(n), rows[:, d].astype(int))

        return points

    def filled_boxes(self, d: int) -> list[Box]:
        def box(component: Component) -> Box:
            ends = ((b.law.call("support"), b.stop - b.start) for b in component.blocks)
            sides = (Box.of(low, high, count) for (low, high), count in ends)
            return Box._make(map(np.concatenate, zip(*sides, strict=True)))

        return list(map(box, self.components))

    def contains(self, point: Floats) -> bool:
        return Box(point, point).lies_within(self.filled_boxes(len(point)))

    def _from_uniform(self, u: Floats, shares: Floats) -> Floats:
        """The first coordinate picks the component, so that Sobol points stratify them."""
        chosen, x = shares.cumsum()[:-1].searchsorted(u[:, 0]), np.empty_like(u[:, 1:])
        for number, component in enumerate(self.components):
            rows = np.flatnonzero(chosen == number)
            x[rows] = component.from_uniform(u[rows, 1:])
        return x

    def quasi_random_sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        if d <= _MOST_SPREAD_COORDINATES:
            return self._from_uniform(shifted_sobol(rng, n, d + 1), self.weights)
        chosen = self.weights.cumsum()[:-1].searchsorted(shifted_sobol(rng, n, 1)[:, 0])
        return self._of_components(rng, chosen, d)

    def integration_points(self, d: int, batch: int) -> Callable[[int], Floats]:
        edges, rng = self.sampling_shares.cumsum()[:-1], fixed("limits", self, d, batch)
        if d > MOST_SOBOL_DIMENSIONS:
            return lambda n: self._of_components(rng, edges.searchsorted(rng.random(n)), d)
        sobol = sobol_sequence(d + 1, batch)
        return lambda n: self._from_uniform(sobol(n).clip(2.0**-53), self.sampling_shares)

    def integration_weights(self, x: Floats) -> Floats:
        if self.sampling_shares is self.weights:
            return super().integration_weights(x)
        parts = special.softmax(self.log_parts(x), axis=0)
        return np.asarray(1 / np.einsum("c,cp->p", self.sampling_shares / self.weights, parts))

    @property
    def largest_weighted_risk(self) -> float:
        """Of one of those points. Votes go wrong only as often as the rarer classes occur."""
        is_rarer = self.labels != np.bincount(self.labels, self.weights).argmax()
        return min(float((self.weights / self.sampling_shares)[is_rarer].max()), 0.5)

    @property
    def laws(self) -> set[Law]:
        return {block.law for component in self.components for block in component.blocks}

    def dimension(self, d: int) -> int:
        return d

    def has_mean(self, d: int) -> bool:
        return all(law.name == "norm" or law.has_mean for law in self.laws)

    def refusal(self) -> str | None:
        return min(filter(None, (law.refusal() for law in self.laws)), default=None)

    @property
    def quadrature_error(self) -> float:
        return max(law.quadrature_error for law in self.laws)

    def numerical_error(self, m: float) -> float:
        errors = [max(b.law.numerical_error(m) for b in one.blocks) for one in self.components]
        return float((self.weights * errors).sum())

    def tail_length(self, far: float, near: float) -> float:
        levels = np.array([far, near, 1 - near, 1 - far]).clip(2.0**-53, 1 - 2.0**-53)[:, None]
        ends = (component.from_uniform(levels)[:, 0] for component in self.components)
        return max(float(x[1] - x[0] + x[3] - x[2]) for x in ends)


@dataclass(frozen=True, kw_only=True)
class OneComponent(Marginal):
    """It is not a `MixtureMarginal`, since its component says nothing of a point's label."""

    mixture: MixtureMarginal = field(default=MixtureMarginal(components=()), repr=False)


def as_mixture(marginal: Marginal, d: int) -> MixtureMarginal | None:
    """If it is made of scipy's distributions."""
    if isinstance(marginal, ScipyMarginal):
        return MixtureMarginal(components=(Component(0, 1.0, (Block(0, d, marginal.law),)),))
    if isinstance(marginal, OneComponent):
        return marginal.mixture
    return marginal if isinstance(marginal, MixtureMarginal) else None
