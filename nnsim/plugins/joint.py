"""A user's generator of points with their labels, for which no eta or f is known."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import Self

import numpy as np

from nnsim.arrays import Floats
from nnsim.errors import ConfigError, NnsimError, PluginError
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.marginals import Marginal
from nnsim.plugins.base import Plugged
from nnsim.search.points import Points
from nnsim.stats.streams import Streams, fixed

_MOST_CLASSES = 100
_PROBED_NUMBERS = 1 << 16  # coordinates
_PROBED_CALLS, _POINTS_PER_CALL = 6, 400
_MOST_SCORE = 8  # in standard errors, between the means of two calls


@dataclass(frozen=True, kw_only=True)
class JointMarginal(Plugged, Marginal):
    """A training set is one call, as in a plain loop, since its points need not be independent."""

    gives_labels = True

    fixed_size: int = 1
    classes: int | None = None  # 0 while they are still to be counted; None for regression

    def __str__(self) -> str:
        return self.name

    def labelled(
        self, rng: np.random.Generator, n: int, d: int, failure: type[NnsimError] = PluginError
    ) -> Points:
        """In random order, even if they came sorted."""
        returned = self.call(rng, n, d)
        try:
            x, y = (np.array(part, float) for part in returned)
        except (TypeError, ValueError):
            raise failure(f"{self.plugin} must return (X, y), two arrays of numbers") from None
        if x.shape != (n, d) or y.shape not in ((n,), (n, 1)):
            wanted = f"X of shape (n, d) = {(n, d)} and y of shape {(n,)}"
            raise failure(f"{self.plugin} must return {wanted}, not {x.shape} and {y.shape}")
        if not (np.abs(x).max() < 1e100 and np.abs(y).max() < 1e70):
            raise failure(f"{self.plugin} returned a number that is NaN, infinite or too large")
        order, y = rng.permutation(n), y.ravel()
        if self.classes is None:
            return Points(x[order], rng.random(n), y[order])
        if (wrong := ~np.isin(y, np.arange(self.classes or _MOST_CLASSES))).any():
            allowed = f"0 to {self.classes - 1}" if self.classes else "0, 1 and so on"
            raise failure(f"{self.plugin} must number its classes {allowed}, not {y[wrong][0]:g}")
        return Points(x[order], rng.random(n), y[order].astype(int))

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return self.labelled(rng, n, d).x

    def sequence(self, streams: Streams, d: int) -> Callable[[int], Points]:
        left = self.labelled(streams.of("training points", self, d), self.fixed_size, d)

        def points(n: int) -> Points:
            nonlocal left
            taken, left = left.take(slice(n)), left.take(slice(n, None))
            return taken

        return points

    def training_sets(self, rng: np.random.Generator, count: int, m: int, d: int) -> Points:
        return reduce(Points.followed_by, (self.labelled(rng, m, d) for _ in range(count)))

    def probe(self, d: int) -> None:
        _probe(replace(self, fixed_size=1), d)


@lru_cache(maxsize=256)
def _probe(marginal: JointMarginal, d: int) -> None:
    first, again = (marginal.labelled(fixed("probe"), 64, d, ConfigError) for _ in range(2))
    advice = "For scikit-learn's generators, pass random_state=rng.integers(2**32)"
    if not all(map(np.array_equal, first[:3], again[:3])):
        raise ConfigError(f"{marginal.plugin} must take all its randomness from rng. {advice}")
    rng = fixed("probe", "calls")
    if all(map(np.array_equal, marginal.call(rng, 64, d), marginal.call(rng, 64, d))):
        raise ConfigError(f"{marginal.plugin} returns the same points whatever rng is. {advice}")
    calls = [marginal.labelled(rng, _POINTS_PER_CALL, d, ConfigError) for _ in range(_PROBED_CALLS)]
    rows = np.array([np.column_stack([one.x, one.labels]) for one in calls])
    if _differ(rows):
        raise ConfigError(
            f"{marginal.plugin} draws from another distribution at each call, so a rule would be "
            "tested on a problem that it was not trained on. Fix its centres or coefficients"
        )


def _differ(rows: Floats) -> bool:
    """Whether calls disagree on where the labels lie. `rows` is (call, point, coordinate or y)."""
    above = (rows > np.median(rows, axis=(0, 1))) - 0.5
    terms = np.concatenate([above, 2 * above[..., :-1] * above[..., -1:]], axis=-1)
    errors = np.ptp(terms.mean(axis=1), axis=0) / np.sqrt(2 * 0.25 / rows.shape[1])
    return bool(errors.max() > _MOST_SCORE)


@lru_cache(maxsize=256)
def _class_count(marginal: JointMarginal, d: int) -> int:
    count = max(_PROBED_NUMBERS // d, 1024)
    return max(int(marginal.labelled(fixed("probe"), count, d, ConfigError).labels.max()) + 1, 2)


@dataclass(frozen=True, kw_only=True)
class JointResponses(Plugged, Distribution):
    config_keys = ()
    has_known_mean = False
    lipschitz = None

    def at(self, d: int, m: int) -> Self:
        fixed = super().at(d, m)
        marginal = JointMarginal(plugin=self.plugin, arguments=fixed.arguments)
        return replace(fixed, marginal=replace(self._counted(marginal, d), fixed_size=m))

    def _counted(self, marginal: JointMarginal, d: int) -> JointMarginal:
        return marginal

    def conditional_mean(self, x: Floats) -> Floats:
        raise TypeError(f"{self.name} has no known conditional mean")

    def label_means(self, points: Points) -> Floats:
        return np.asarray(points.labels, float)


class JointClasses(JointResponses):
    def _counted(self, marginal: JointMarginal, d: int) -> JointMarginal:
        return replace(marginal, classes=_class_count(replace(marginal, classes=0), d))

    @property
    def class_count(self) -> int:
        return getattr(self.marginal, "classes", 2)

    def label_means(self, points: Points) -> Floats:
        return self.target.one_hot(points.labels)
