"""Training data that differ from the test data, written from the manual."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from referee.populations import Population, Training, evaluate, with_noise

Config = dict[str, Any]


@dataclass(frozen=True)
class Source:
    name: str
    size: int
    places: Population  # only its points count
    formula: str | None = None  # its own eta or f, which may use the true one
    label_noise: Any = 0
    noise: Any = 1


@dataclass(frozen=True)
class Transfer(Population):
    """Its own components are those of the test points."""

    truth: Population | None = None
    sources: Sequence[Source] = ()
    point: Sequence[float] | None = None

    @classmethod
    def of(
        cls,
        truth: Population,
        test: Population,
        sources: Sequence[Source],
        point: Sequence[float] | None = None,
    ) -> "Transfer":
        return cls(truth.d, test.components, truth.formulas, truth.breaks, truth, sources, point)

    @property
    def classes(self) -> int:
        return self.truth.classes

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        return self.truth.probabilities(x)

    def points(self, rng: np.random.Generator, counts: Sequence[int]) -> np.ndarray:
        if self.point is None:
            return super().points(rng, counts)
        return np.tile(np.array(self.point, float), (sum(counts), 1))

    def training_density(self, x: np.ndarray) -> np.ndarray:
        m = sum(one.size for one in self.sources)
        return sum(one.size / m * one.places.density(x) for one in self.sources)

    def _label_probabilities(self, source: Source, x: np.ndarray) -> np.ndarray:
        probabilities = self.probabilities(x)
        eta, rates = probabilities[..., 1], source.label_noise
        if source.formula:
            own = evaluate(source.formula, x, eta=eta)
            probabilities = np.stack([1 - own, own], axis=-1)
        if isinstance(rates, dict):
            rates = np.array([rates.get(y, 0) for y in range(self.classes)])
        elif isinstance(rates, str):
            rates = np.stack([evaluate(rates, x, eta=eta, y=y) for y in range(self.classes)], -1)
        return with_noise(probabilities, rates)

    def training_probabilities(self, x: np.ndarray, config: Config) -> np.ndarray:
        shares = [(one.size * one.places.density(x) + 1e-300)[..., None] for one in self.sources]
        each = (self._label_probabilities(one, x) for one in self.sources)
        return sum(share * own for share, own in zip(shares, each, strict=True)) / sum(shares)

    def _places(self, source: Source, rng: np.random.Generator, config: Config) -> np.ndarray:
        if config.get("design") != "grid":
            return source.places.independent_test_points(rng, source.size)
        (component,), side = source.places.components, round(source.size ** (1 / self.d))
        quantiles = component.law.ppf((np.arange(side) + 0.5) / side)
        x = np.array(list(itertools.product(quantiles, repeat=self.d)))
        return x + component.shift * (np.arange(self.d) == 0)

    def _pooled(self, rng: np.random.Generator, each: list[tuple[np.ndarray, ...]]) -> Training:
        names = np.repeat([one.name for one in self.sources], [one.size for one in self.sources])
        x, y = map(np.concatenate, zip(*each, strict=True))
        return Training(x, y, names).take(rng.permutation(len(x)))

    def training_set(self, rng: np.random.Generator, config: Config) -> Training:
        each = []
        for source in self.sources:
            x = self._places(source, rng, config)
            below = self._label_probabilities(source, x).cumsum(axis=1)[:, :-1]
            each.append((x, (rng.random((len(x), 1)) > below).sum(axis=1)))
        return self._pooled(rng, each)

    def regression_set(self, rng: np.random.Generator, config: Config) -> Training:
        each = []
        for source in self.sources:
            x = self._places(source, rng, config)
            f = evaluate(self.formulas[0], x)
            noise = evaluate(str(source.noise), x) * rng.standard_normal(len(x))
            each.append((x, evaluate(source.formula or "f", x, f=f) + noise))
        return self._pooled(rng, each)
