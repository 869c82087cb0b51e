"""Classes that are mixtures of scipy.stats distributions. They bring their own marginal."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from nnsim.arrays import Floats
from nnsim.model.distributions import normal_pair
from nnsim.model.distributions.components import Block, Component, MixtureMarginal
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.knowledge import Geometry, Theory
from nnsim.model.distributions.quadrature import Nodes, adaptive
from nnsim.model.distributions.surfaces import MOST_SURFACES, Surface, plane_at
from nnsim.parameters import Dependent, spell, with_parameters
from nnsim.registry import OpenFamily


@dataclass(frozen=True, kw_only=True)
class ComponentClasses(Distribution, Geometry, Theory):
    """What `mixture` and `gaussians` share. A subclass says what its components are."""

    config_keys = ("class_sizes",)
    lipschitz = None
    refines_exact_risks = labels_are_components = True

    class_sizes: str = "random"

    @abstractmethod
    def components_at(self, d: int, m: int) -> tuple[Component, ...]:
        """Once the parameters are plain numbers."""

    def at(self, d: int, m: int) -> Self:
        fixed = super().at(d, m)
        size = m if self.class_sizes == "fixed" else 0
        return replace(fixed, marginal=fixed.marginal_of(fixed.components_at(d, m), size))

    def marginal_of(self, components: tuple[Component, ...], fixed_size: int) -> MixtureMarginal:
        return MixtureMarginal(components=components, fixed_size=fixed_size)

    @property
    def _mixture(self) -> MixtureMarginal:
        assert isinstance(self.marginal, MixtureMarginal)
        return self.marginal

    def with_random_class_sizes(self) -> Self:
        return replace(self, class_sizes="random", marginal=replace(self._mixture, fixed_size=0))

    def steepest_slope(self, d: int) -> float | None:
        """Only whether there is one is known."""
        return None if self._blocks_with_ends else math.inf

    @property
    def _blocks_with_ends(self) -> list[Block]:
        blocks = (block for component in self._mixture.components for block in component.blocks)
        return [block for block in blocks if block.law.name != "norm" and block.law.has_ends]

    def surfaces(self, d: int) -> tuple[Surface, ...] | None:
        """The ends of the components' supports."""
        ends = {
            (block.start + j, end)
            for block in self._blocks_with_ends
            for side in block.law.call("support")
            for j, end in enumerate(np.broadcast_to(side, block.stop - block.start).tolist())
            if math.isfinite(end)
        }
        return tuple(plane_at(*end) for end in sorted(ends)) if len(ends) <= MOST_SURFACES else None

    def conditional_mean(self, x: Floats) -> Floats:
        """By Bayes' rule on log densities, which neither a high d nor a far tail underflows."""
        components, logs = self._mixture.components, self._mixture.log_parts(x)
        densities, by_class = (
            np.exp(logs - logs.max(axis=0)),
            np.zeros((self.class_count, *x.shape[:-1])),
        )
        for component, density in zip(components, densities, strict=True):
            by_class[component.label] += density
        by_class /= by_class.sum(axis=0)
        return self.target.from_probabilities(np.moveaxis(by_class, 0, -1))

    def nodes(self, d: int) -> Nodes | None:
        mixture = self._mixture
        if (pair := normal_pair.reduced(mixture.components, d)) is not None:
            return pair.nodes(d)
        parts = [self._nodes_on_a_line(component) for component in mixture.components if d == 1]
        if not parts or None in parts:
            return None
        found = [
            Nodes(part.values, part.weights * w)
            for part, w in zip(parts, mixture.weights, strict=True)
            if part
        ]
        return Nodes(*map(np.concatenate, zip(*found, strict=True)))

    def _nodes_on_a_line(self, component: Component) -> Nodes | None:
        """Its intervals are cut at the quantiles of all the others, however narrow those are."""
        scores = np.linspace(-8, 8, max(256 // len(self._mixture.components), 9))[:, None]
        places = np.vstack([one.from_scores(scores) for one in self._mixture.components])
        law = component.blocks[0].law
        edges = np.nan_to_num(law.tails(places, np.zeros(places.shape, bool))).clip(0, 1)
        return adaptive(lambda u: self.conditional_mean(law.precise_quantiles(u[:, None])), edges)


@dataclass(frozen=True, kw_only=True)
class Mixture(OpenFamily, ComponentClasses):
    """Its parameters are named by component and key, as in `a_df` or `b_rest_loc`."""

    registered_as = "mixture"

    component_names: tuple[str, ...] = field(compare=False)
    title: str = field(default="", compare=False)
    varied: tuple[str, ...] = field(default=(), compare=False)  # the parameters that are grids
    where: str = field(default="", compare=False)  # in the config, for messages

    @property
    def name(self) -> str:
        return self.title or "mixture"

    def __str__(self) -> str:
        shown = self.varied if self.title else self.parameters
        return with_parameters(self.name, [f"{k}={spell(self.parameters[k])}" for k in shown])

    def identity(self) -> list[object]:
        return ["Mixture", self.marginal.identity()]

    @property
    def class_count(self) -> int:
        return 1 + int(max(self.parameters[f"{name}_class"] for name in self.component_names))

    @property
    def evaluation_steps(self) -> int:  # type: ignore[override]
        return sum(
            1 if block.law.is_quick else 6 for c in self._mixture.components for block in c.blocks
        )

    def _settings_of(self, prefix: str) -> dict[str, Any]:
        own = (
            (key.removeprefix(f"{prefix}_"), v)
            for key, v in self.arguments
            if key.startswith(f"{prefix}_")
        )
        return {key: value for key, value in own if "_" not in key}

    def components_at(self, d: int, m: int) -> tuple[Component, ...]:
        settings = {name: self._settings_of(name) for name in self.component_names}
        return tuple(
            Component(own["class"], own.get("weight", 1.0), tuple(self._blocks(name, d, m)))
            for name, own in settings.items()
        )

    def _blocks(self, name: str, d: int, m: int) -> Iterator[Block]:
        first = min(self._settings_of(name).get("first", d), d)
        for prefix, start, stop in (name, 0, first), (f"{name}_rest", first, d):
            if start < stop:
                yield Block.of(self._settings_of(prefix), d, m, start, stop)

    def impossible(self, d: int, m: int) -> str | None:
        if any(isinstance(value, Dependent) for value in self.parameters.values()):
            return None  # a formula has failed, which the cell reports
        for name, component in zip(self.component_names, self._mixture.components, strict=True):
            if self._settings_of(name).get("first", 0) > d:
                return f"component {name} ({self.where}) needs d of at least its first"
            for law in (block.law for block in component.blocks if not block.law.is_valid):
                given = ", ".join(
                    f"{k}={spell(v) if np.isscalar(v) else '...'}" for k, v in law.parameters
                )
                return f"scipy has no {law.name}({given}), for component {name} ({self.where})"
        return None
