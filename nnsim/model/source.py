"""A source of training points, and the pool of several."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy import special

from nnsim.arrays import Floats, Ints, Labels
from nnsim.model.distributions.boxes import Box
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.functions import deviations
from nnsim.model.distributions.marginals import Marginal, in_random_order
from nnsim.model.distributions.moved import labelling, most_read
from nnsim.model.noise import Rates, replaced
from nnsim.search.points import Points
from nnsim.stats.streams import Streams


class Source(NamedTuple):
    """m training points from a population, with any label noise that is the same everywhere."""

    population: Distribution
    m: int
    label_noise: Rates = 0.0
    name: str = ""

    @property
    def signal_kept(self) -> float:
        """The share of a change in the conditional mean that one rate for all lets through."""
        assert not isinstance(self.label_noise, tuple)
        count = self.population.class_count
        return 1 - self.label_noise * count / (count - 1)

    def noisy(self, mean: Floats) -> Floats:
        """The conditional mean of a training label, from that of the true one."""
        if isinstance(self.label_noise, tuple):
            target = self.population.target
            return target.from_probabilities(self.noisy_probabilities(target.probabilities(mean)))
        if not self.label_noise:
            return mean
        return mean * self.signal_kept + self.label_noise / (self.population.class_count - 1)

    def noisy_probabilities(self, probabilities: Floats) -> Floats:
        """The same with the classes on a last axis, even if there are two."""
        if isinstance(self.label_noise, tuple):
            return replaced(probabilities, np.array(self.label_noise)).clip(0, 1)
        return self.noisy(probabilities)

    def noisy_change(self, change: Floats) -> Floats:
        """The same for a change in the conditional mean, with all its digits."""
        if not isinstance(self.label_noise, tuple):
            return change * self.signal_kept if self.label_noise else change
        target = self.population.target
        changes = replaced(target.probabilities(change, total=0), np.array(self.label_noise))
        return target.from_probabilities(changes)

    def labels(self, points: Points) -> Labels:
        mean = self.noisy(self.population.label_means(points))
        return self.population.target.draw(mean, points.uniforms)

    def responses(self, points: Points) -> Floats:
        """The labels of a regression."""
        noise = deviations(self.population.label_variances(points), points.uniforms)
        return self.population.label_means(points) + noise


def have_one_labelling(sources: Iterable[Source]) -> bool:
    """Whether a label has the same law at a given point, whichever source it is from."""
    return len({(labelling(one.population), one.label_noise) for one in sources if one.m}) == 1


def pooled(sources: tuple[Source, ...]) -> Source:
    """As a rule sees them: together, in random order."""
    if len(sources) == 1:
        return sources[0]
    parts = tuple(Part(one.name, one.population.marginal, one.m) for one in sources)
    marginal = PooledMarginal(parts=parts)
    return Source(_Pooled(sources=sources, marginal=marginal), marginal.fixed_size)


class Part(NamedTuple):
    """A source without its labels, so that cells with other labels can share the points."""

    name: str
    marginal: Marginal
    m: int


@dataclass(frozen=True, kw_only=True)
class PooledMarginal(Marginal):
    registered_as = "pooled"

    parts: tuple[Part, ...]

    def __str__(self) -> str:
        return "the sources"

    @property
    def fixed_size(self) -> int:
        return sum(part.m for part in self.parts)

    @property
    def marginals(self) -> list[Marginal]:
        """Of the sources that have any points."""
        return [part.marginal for part in self.parts if part.m]

    def _in_order(self, sources: Ints, draw: Callable[[int, int], Points]) -> Points:
        """A point for each entry of `sources`. `draw` gives so many points of one source."""
        numbers, counts = np.unique(sources, return_counts=True)
        each = list(map(draw, numbers.tolist(), counts.tolist()))
        places = np.argsort(np.argsort(sources, kind="stable"), kind="stable")
        return joined(each, self).take(places)._replace(sources=sources)

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        counts = rng.multinomial(n, [part.m / self.fixed_size for part in self.parts])
        pairs = zip(self.parts, counts, strict=True)
        return rng.permutation(np.vstack([p.marginal.sample(rng, c, d) for p, c in pairs if c]))

    def sequence(self, streams: Streams, d: int) -> Callable[[int], Points]:
        """Each source has its own streams, so the others' sizes do not change its points."""
        readers = [
            part.marginal.sequence(streams.branch("source", part.name), d) if part.m else None
            for part in self.parts
        ]
        rng, numbers = streams.of("order of the sources"), np.arange(len(self.parts))
        sizes = [part.m for part in self.parts]
        order = in_random_order(
            sizes, lambda counts: rng.permutation(numbers.repeat(counts)), rng, d
        )

        def read(number: int, count: int) -> Points:
            reader = readers[number]
            assert reader
            return reader(count)

        return lambda n: self._in_order(order(n).astype(int), read)

    def training_sets(self, rng: np.random.Generator, count: int, m: int, d: int) -> Points:
        of_one_set = np.arange(len(self.parts)).repeat([part.m for part in self.parts])
        sources = rng.permuted(np.tile(of_one_set, (count, 1)), axis=1).ravel()

        def draw(number: int, _: int) -> Points:
            part = self.parts[number]
            return part.marginal.training_sets(rng, count, part.m, d)

        return self._in_order(sources, draw)

    def log_parts(self, x: Floats) -> Floats:
        """Of each source's share of the density, on a first axis. Empty ones are left out."""
        used, total = (part for part in self.parts if part.m), self.fixed_size
        logs = [part.marginal.log_density(x) + math.log(part.m / total) for part in used]
        return np.array(logs).clip(-1e300)

    def log_density(self, x: Floats) -> Floats:
        return np.asarray(special.logsumexp(self.log_parts(x), axis=0))

    @property
    def has_log_density(self) -> bool:
        return all(marginal.has_log_density for marginal in self.marginals)

    def highest_log_density(self, d: int) -> float | None:
        logs = []
        for _, marginal, m in (part for part in self.parts if part.m):
            if (highest := marginal.highest_log_density(d)) is None:
                return None
            logs.append(highest + math.log(m / self.fixed_size))
        return float(special.logsumexp(logs))

    def filled_boxes(self, d: int) -> list[Box]:
        return [box for marginal in self.marginals for box in marginal.filled_boxes(d)]

    def dimension(self, d: int) -> int | None:
        dimensions = {marginal.dimension(d) for marginal in self.marginals}
        return dimensions.pop() if len(dimensions) == 1 else None

    def on_cube(self, d: int) -> bool:
        return all(marginal.on_cube(d) for marginal in self.marginals)

    @property
    def zero_distance(self) -> float:
        return max(marginal.zero_distance for marginal in self.marginals)

    def repeats(self, d: int) -> float:
        return max(marginal.repeats(d) for marginal in self.marginals)

    def numerical_error(self, m: float) -> float:
        return max(marginal.numerical_error(m) for marginal in self.marginals)


def joined(each: list[Points], marginal: PooledMarginal) -> Points:
    """One source's points after another's. If any source draws labels, the others' are 0."""
    if any(one.gives_labels for one in marginal.marginals):
        each = [
            one._replace(labels=np.zeros(len(one.x), int)) if one.labels is None else one
            for one in each
        ]
    return reduce(Points.followed_by, each)


@dataclass(frozen=True, kw_only=True)
class _Pooled(Distribution):
    registered_as = "pooled"
    config_keys = ()

    sources: tuple[Source, ...]

    @property
    def _used(self) -> list[Source]:
        return [source for source in self.sources if source.m]

    @property
    def class_count(self) -> int:
        return self.sources[0].population.class_count

    @cached_property
    def _has_one_labelling(self) -> bool:
        return have_one_labelling(self.sources)

    @property
    def _has_one_marginal(self) -> bool:
        return len({source.population.marginal for source in self._used}) == 1

    @property
    def coordinates_read(self) -> int | None:
        read = most_read(source.population.coordinates_read for source in self._used)
        return read if self._has_one_marginal else None

    def conditional_mean(self, x: Floats) -> Floats:
        """Of a point that is known to lie at x, but not from which source."""
        assert isinstance(self.marginal, PooledMarginal)
        if self._has_one_labelling:
            return self._used[0].noisy(self._used[0].population.conditional_mean(x))
        if self._has_one_marginal:
            sizes = np.array([source.m for source in self._used], float)
            chances = np.multiply.outer(sizes / sizes.sum(), np.ones(x.shape[:-1]))
        else:
            chances = special.softmax(self.marginal.log_parts(x), axis=0)
        mean = np.zeros((*x.shape[:-1], *self.target.axis))
        for source, chance in zip(self._used, chances, strict=True):
            if (there := chance > 0).any():  # elsewhere its eta need not exist
                own = source.noisy(source.population.conditional_mean(x[there]))
                mean[there] += (own.T * chance[there]).T
        return mean.clip(0, 1)  # the chances' sum may round past 1

    def _by_source(self, points: Points) -> Iterator[tuple[Source, Ints, Points]]:
        for number, source in enumerate(self.sources):
            if len(rows := np.flatnonzero(points.sources == number)):
                own = points.take(rows)
                has_labels = source.population.marginal.gives_labels
                yield source, rows, own if has_labels else own._replace(labels=None)

    def label_means(self, points: Points) -> Floats:
        means = np.empty((len(points.x), *self.target.axis))
        for source, rows, own in self._by_source(points):
            means[rows] = source.noisy(source.population.label_means(own))
        return means

    def label_variances(self, points: Points) -> Floats:
        variances = np.empty(len(points.x))
        for source, rows, own in self._by_source(points):
            variances[rows] = source.population.label_variances(own)
        return variances
