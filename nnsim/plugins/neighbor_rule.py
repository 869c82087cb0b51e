"""A user's function from distances to weights, as a rule."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from nnsim.arrays import Floats, Ints
from nnsim.errors import ConfigError, NnsimError, PluginError
from nnsim.model.distributions.marginals import Marginal, Uniform
from nnsim.model.loss import ClassLoss, Loss
from nnsim.model.rules.rule import NeighborRule
from nnsim.model.rules.votes import Vote
from nnsim.model.source import PooledMarginal
from nnsim.notices import ignoring
from nnsim.plugins.base import Plugged
from nnsim.stats.streams import fixed

_ALWAYS_SUPPLIED, _OF_NEIGHBORS = ("x", "m"), ("sources", "labels")
_MOST_K = 100_000
_PROBED_NUMBERS = 1 << 17


@lru_cache(maxsize=256)
def supplied_arguments(function: Callable[..., object]) -> frozenset[str]:
    """One called labels or sources is the rule's own parameter if it has a default value."""
    return frozenset(
        name
        for name, one in inspect.signature(function).parameters.items()
        if name in _ALWAYS_SUPPLIED
        or (name in _OF_NEIGHBORS and (one.default is None or one.default is one.empty))
    )


@dataclass(frozen=True, kw_only=True)
class PluginNeighborRule(Plugged, NeighborRule):
    """If a probe finds that its weights depend on rank alone, it gets a limit and a gap too."""

    marginal: Marginal = field(default_factory=Uniform, repr=False)  # the cell's, not a choice
    d: int = 1
    m: int = 1
    has_responses: bool = False  # in place of classes

    def for_sample(self, marginal: Marginal, d: int, m: int) -> Self:
        return replace(self, marginal=marginal, d=d, m=m)

    def impossible(self, d: int, m: int) -> str | None:
        too_many = f"{self.name} takes at most {_MOST_K:,} neighbours"
        return super().impossible(d, m) or (too_many if self.k > _MOST_K else None)

    @property
    def reads_labels(self) -> bool:  # type: ignore[override]
        return "labels" in supplied_arguments(self.plugin.function)

    def for_loss(self, loss: Loss) -> Self:
        return replace(self, has_responses=not isinstance(loss, ClassLoss))

    def _checked(
        self,
        distances: Floats,
        x: Floats,
        m: int,
        failure: type[NnsimError],
        sources: Ints | None = None,
        labels: Any = None,
    ) -> Floats:
        """Adding up to 1."""
        makers: dict[str, Callable[[], object]] = {
            "x": x.copy,
            "m": lambda: m,
            "sources": lambda: (
                np.zeros(distances.shape, int) if sources is None else sources.copy()
            ),
            "labels": lambda: labels.astype(float if labels.dtype.kind == "f" else int),
        }
        given = {name: makers[name]() for name in supplied_arguments(self.plugin.function)}
        with self.blamed():
            found = self.plugin.function(distances.copy(), **given, **self.keywords())
            weights = np.asarray(found, float)
        if weights.shape != distances.shape:
            raise failure(
                f"{self.plugin} must return weights of the same shape as its distances, "
                f"{distances.shape}, but it returned shape {weights.shape}"
            )
        with np.errstate(all="ignore"):
            totals = weights.sum(axis=1)
        if (wrong := ~(np.isfinite(totals) & (totals > 0))).any():
            row = wrong.argmax()
            fault = (
                f"add up to {totals[row]:g}" if np.isfinite(totals[row]) else "are NaN or infinite"
            )
            raise failure(
                f"{self.plugin} must return finite weights with a positive sum, "
                f"but at k = {self.k} they {fault} for distances "
                f"from {distances[row, 0]:.3g} to {distances[row, -1]:.3g}"
            )
        return np.asarray(weights / totals[:, None])

    def weights(self, distances: Floats, x: Floats, m: int) -> Floats:
        return self.weights_given(distances, x, m, None, None)

    def weights_given(
        self, distances: Floats, x: Floats, m: int, sources: Ints | None, labels: Any
    ) -> Floats:
        weights = self._checked(distances, x, m, PluginError, sources, labels)
        probed = self._rank_weights
        if probed is not None and m == self.m and np.abs(weights - probed).max() > 1e-9:
            raise PluginError(
                f"{self.plugin} seemed to weigh by rank alone, but did not at some test point; "
                "let its weights vary with the distances everywhere, however slightly"
            )
        return weights

    def _trial(self) -> tuple[Floats, Floats]:
        """Test points, with about the distances that their neighbours would have."""
        rng, count = fixed("weights"), min(max(_PROBED_NUMBERS // self.k, 8), 512)
        x = self.marginal.sample(rng, count, self.d)
        shares = rng.exponential(size=(count, self.k)).cumsum(axis=1) / self.m
        return 2 * np.median(np.abs(x - np.median(x, axis=0))) * shares ** (1 / self.d) + 1e-300, x

    def probe(self, d: int) -> None:
        (distances, x), rng = self._trial(), fixed("labels")
        labels: Any = rng.integers(self.target.count, size=distances.shape)
        if self.has_responses:
            labels = rng.standard_normal(distances.shape)
        sources = None
        if isinstance(self.marginal, PooledMarginal):
            sizes = np.array([part.m for part in self.marginal.parts], float)
            sources = rng.choice(len(sizes), distances.shape, p=sizes / sizes.sum())
        with ignoring():  # the run will meet and report them
            self._checked(distances, x, self.m, ConfigError, sources, labels)

    @cached_property
    def _rank_weights(self) -> Floats | None:
        """If they stay the same at every scale of the distances and of x."""
        if supplied_arguments(self.plugin.function) & {*_OF_NEIGHBORS}:
            return None
        distances, x = self._trial()
        scales = np.geomspace(1e-12, 1e12, len(x))[:, None]
        trials = (
            (distances, x),
            (distances * scales, x),
            (distances, x * scales),
            (np.ceil(distances / distances[:, -1:] * 2), x),
        )
        try:
            with ignoring():
                found = np.vstack([self._checked(a, b, self.m, PluginError) for a, b in trials])
        except PluginError:  # `probe` reports what matters
            return None
        is_fixed = np.abs(found - found[0]).max() < 1e-14 * np.abs(found[0]).sum()
        return found[0] if is_fixed else None

    @property
    def is_plain_majority(self) -> bool:  # type: ignore[override]
        return self._rank_weights is not None and bool(np.ptp(self._rank_weights) < 1e-15)

    @cached_property
    def vote(self) -> Vote | None:
        if self._rank_weights is None:
            return None
        return Vote(
            self.k,
            self.target,
            () if self.is_plain_majority else tuple(self._rank_weights.tolist()),
        )
