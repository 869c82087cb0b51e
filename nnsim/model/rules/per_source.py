"""k-NN with its own k and weight for each source (Cai and Wei, 2021)."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nnsim.arrays import Floats
from nnsim.model.distributions.marginals import Marginal
from nnsim.model.rules.rule import NeighborRule
from nnsim.parameters import ByName, Number, Parameter
from nnsim.registry import DEFINITIONS, Definition, OpenFamily


@dataclass(frozen=True, kw_only=True)
class PerSource(OpenFamily, NeighborRule):
    """So many `neighbors` from each source that it names, each with that source's weight."""

    registered_as = "per_source"
    config_keys = ("metric",)

    sources: tuple[tuple[str, int], ...] = ()  # the cell's, with their sizes

    def _of(self, key: str) -> dict[str, Any]:
        own = (pair for pair in self.arguments if pair[0].startswith(f"{key}_"))
        return {name.removeprefix(f"{key}_"): value for name, value in own}

    def for_sources(self, sizes: tuple[tuple[str, int], ...]) -> Self:
        return replace(self, sources=sizes, k=sum(self._of("neighbors").values()))

    @property
    def quotas(self) -> tuple[int, ...] | None:
        if len(self.sources) == 1:
            return None
        return tuple(self._of("neighbors").get(name, 0) for name, _ in self.sources)

    @property
    def _weights(self) -> Floats:
        by_source = [self._of("weights").get(name, 1.0) for name, _ in self.sources]
        return np.repeat(by_source, self.quotas or self.k)

    def weights(self, distances: Floats, x: Floats, m: int) -> Floats:
        weights = self._weights
        if np.isfinite(distances).all():
            return weights
        # The points outside a fold may hold too few of a source.
        return np.asarray(weights * np.isfinite(distances) + 1e-300)

    def impossible(self, d: int, m: int) -> str | None:
        sizes = dict(self.sources)
        if "" in sizes or not sizes:
            return "per_source needs the key sources"
        if any(count > sizes.get(name, count) for name, count in self._of("neighbors").items()):
            return "per_source takes more neighbours than a source has points"
        return super().impossible(d, m)

    def why_not_for(self, marginal: Marginal, d: int) -> str | None:
        names, neighbors = [name for name, _ in self.sources], self._of("neighbors")
        if unknown := sorted({*neighbors, *self._of("weights")} - {*names}):
            return f"per_source names {unknown[0]}, but the sources are {', '.join(names)}"
        if unused := sorted(self._of("weights").keys() - neighbors.keys()):
            return f"per_source has a weight for {unused[0]}, but no neighbors"
        return None if self._weights.any() else "per_source needs a neighbour of some weight"


def _build(**arguments: object) -> PerSource:
    return PerSource(arguments=tuple(arguments.items()))


DEFINITIONS["rule"]["per_source"] = Definition(
    "per_source",
    PerSource.__doc__ or "",
    {
        "neighbors": Parameter(ByName("source", Number(0, 10**9, whole=True, follows_m=True))),
        "weights": Parameter(ByName("source", Number(0, 1e100, follows_m=True)), None),
    },
    _build,
    PerSource.config_keys,
)
