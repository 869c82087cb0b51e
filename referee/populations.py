"""The distributions of points and labels, written from the manual with numpy and scipy alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

_FUNCTIONS = {
    **{name: getattr(np, name) for name in ("abs", "sqrt", "exp", "log", "sin", "cos", "tanh")},
    **{name: getattr(np, name) for name in ("sign", "floor", "clip", "pi")},
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
    "sum": lambda x: x.sum(axis=-1),
    "mean": lambda x: x.mean(axis=-1),
    "norm": lambda x: np.linalg.norm(x, axis=-1),
}


def evaluate(formula: str, x: np.ndarray, **further: Any) -> np.ndarray:
    """Python's own reading of one of the generator's formulas."""
    names = {f"x{j + 1}": x[..., j] for j in range(min(x.shape[-1], 9))}
    with np.errstate(over="ignore"):
        values = eval(formula.replace("^", "**"), _FUNCTIONS | names | further | {"x": x})
    return np.broadcast_to(values, x.shape[:-1]).astype(float)


@dataclass(frozen=True)
class Component:
    """Points whose coordinates follow one law. The first coordinate is moved by `shift`."""

    law: Any  # a frozen distribution of scipy.stats
    weight: float = 1.0
    label: int = 0
    shift: float = 0.0
    correlation: float = 0.0
    cov: Any = None  # a whole matrix, in place of the law's variance

    def _correlated(self, d: int) -> Any:
        lags = np.abs(np.subtract.outer(np.arange(d), np.arange(d)))
        cov = self.cov or self.law.var() * self.correlation**lags
        return stats.multivariate_normal(np.full(d, self.law.mean()), cov)

    def sample(self, rng: np.random.Generator, n: int, d: int) -> np.ndarray:
        if self.correlation or self.cov:
            x = self._correlated(d).rvs(n, random_state=rng).reshape(n, d)
        else:
            x = self.law.rvs((n, d), random_state=rng)
        x[:, 0] += self.shift
        return x

    def log_density(self, x: np.ndarray) -> np.ndarray:
        centred = x - self.shift * (np.arange(x.shape[-1]) == 0)
        if self.correlation or self.cov:
            return self._correlated(x.shape[-1]).logpdf(centred).reshape(x.shape[:-1])
        with np.errstate(all="ignore"):
            return self.law.logpdf(centred).clip(-1e290, 1e290).sum(axis=-1)


class Training(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    sources: np.ndarray  # the name of each point's

    def take(self, rows: np.ndarray) -> "Training":
        return Training(*(part[rows] for part in self))


def with_noise(probabilities: np.ndarray, rates: Any) -> np.ndarray:
    """A label is replaced by each other one alike. `rates` may vary by true class and point."""
    classes = probabilities.shape[-1]
    others = (1 - np.eye(classes)) / (classes - 1)
    return probabilities * (1 - rates) + (probabilities * rates) @ others


@dataclass(frozen=True)
class Population:
    """A mixture of components. The labels are the components' own, unless there is a formula."""

    d: int
    components: Sequence[Component]
    formulas: Sequence[str] = ()  # P(Y = 1); or each class's chance, up to a factor; or f
    breaks: Sequence[float] = ()  # the x1 at which a formula jumps, bends or has a narrow feature

    @cached_property
    def weights(self) -> np.ndarray:
        weights = np.array([one.weight for one in self.components])
        return weights / weights.sum()

    @cached_property
    def labels(self) -> np.ndarray:
        return np.array([one.label for one in self.components])

    @property
    def classes(self) -> int:
        return max(len(self.formulas), int(self.labels.max()) + 1, 2)

    def _log_parts(self, x: np.ndarray) -> np.ndarray:
        logs = [one.log_density(x) for one in self.components]
        return np.stack(logs, axis=-1) + np.log(self.weights)

    def density(self, x: np.ndarray) -> np.ndarray:
        """It is 0 on a pole, which a point may round to, but which holds no mass."""
        logs = self._log_parts(x)
        return np.exp(np.where(logs < 600, logs, -np.inf)).sum(axis=-1)

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        """Of each class, on a last axis."""
        if not self.formulas:
            return special.softmax(self._log_parts(x), axis=-1) @ np.eye(self.classes)[self.labels]
        values = np.stack([evaluate(formula, x) for formula in self.formulas], axis=-1)
        if len(self.formulas) == 1:
            return np.concatenate([1 - values, values], axis=-1)
        return values / values.sum(axis=-1, keepdims=True)

    def points(self, rng: np.random.Generator, counts: Sequence[int]) -> np.ndarray:
        """So many of each component, one component after another."""
        pairs = zip(self.components, counts, strict=True)
        return np.vstack([one.sample(rng, count, self.d) for one, count in pairs])

    def test_points(self, rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Equally many of each component, with weights that add up to 1."""
        each = max(n // len(self.components), 1)
        return self.points(rng, [each] * len(self.components)), self.weights.repeat(each) / each

    def independent_test_points(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return self.points(rng, rng.multinomial(n, self.weights))

    def training_density(self, x: np.ndarray) -> np.ndarray:
        return self.density(x)

    def training_probabilities(self, x: np.ndarray, config: dict[str, Any]) -> np.ndarray:
        """Of the label of a training point at x."""
        return with_noise(self.probabilities(x), config.get("label_noise", 0))

    def regression_set(self, rng: np.random.Generator, config: dict[str, Any]) -> Training:
        x = self.points(rng, [config["m"]])
        noise = evaluate(str(config.get("noise", 1)), x) * rng.standard_normal(len(x))
        return Training(x, evaluate(self.formulas[0], x) + noise, np.zeros(len(x)))

    def training_set(self, rng: np.random.Generator, config: dict[str, Any]) -> Training:
        """Points and labels in random order, as the config's m and its other keys say."""
        m = config["m"]
        if config.get("class_sizes") == "fixed":
            counts = self._counts_with_fixed_sizes(rng, m)
        else:
            counts = rng.multinomial(m, self.weights)
        x, y = self.points(rng, counts), self.labels.repeat(counts)
        if self.formulas:
            y = (rng.random((m, 1)) > self.probabilities(x).cumsum(axis=1)[:, :-1]).sum(axis=1)
        replaced = rng.random(m) < config.get("label_noise", 0)
        y = (y + replaced * rng.integers(1, self.classes, m)) % self.classes
        return Training(x, y, np.zeros(m)).take(rng.permutation(m))

    def _counts_with_fixed_sizes(self, rng: np.random.Generator, m: int) -> np.ndarray:
        priors = np.bincount(self.labels, self.weights)
        quotas = np.round(m * priors, 9)
        sizes = quotas.astype(int)
        sizes[np.argsort(np.round(sizes - quotas, 9), kind="stable")[: m - sizes.sum()]] += 1
        within = (np.where(self.labels == j, self.weights, 0) for j in range(self.classes))
        return sum(rng.multinomial(n, w / w.sum()) for n, w in zip(sizes, within, strict=True))
