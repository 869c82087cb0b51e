"""The distribution protocol: how points and their labels arise."""

import copy
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.anchored import AnchoredPoints, SingularPoint
from nnsim.distributions.classes import Classes, classes
from nnsim.distributions.marginals import Marginal, Uniform
from nnsim.distributions.quadrature import Nodes, line
from nnsim.distributions.surfaces import Surface, plane_at, where_tied, where_zero
from nnsim.registry import Family
from nnsim.stats.streams import Streams

MOST_KINKS = 4000


@dataclass(frozen=True, kw_only=True)
class Distribution(Family):
    """The joint distribution of a point X and its label Y. A config chooses it with `eta`.

    Only `conditional_mean` is required. Each optional method that a family overrides adds
    precision or speed.
    """

    config_keys: ClassVar[tuple[str, ...]] = ("c", "marginal")
    refines_exact_risks: ClassVar[bool] = False  # whether sampled ones follow the run's error
    nodes_need_the_cube: ClassVar[bool] = True  # whether `nodes` assumes a marginal within it
    piecewise_linear: ClassVar[bool] = False  # between its singular points

    c: float = 1.0
    marginal: Marginal = field(default_factory=Uniform)

    def __post_init__(self) -> None:
        if type(self).sample is not Distribution.sample:
            object.__setattr__(self, "marginal", Uniform())  # so that the copy holds no copy
            object.__setattr__(self, "marginal", _OwnMarginal(owner=copy.copy(self)))

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        """n independent points, as (point, coordinate), from one call to `rng`.

        A family that overrides this leaves `marginal` out of its `config_keys`.
        """
        return self.marginal.sample(rng, n, d)

    @abstractmethod
    def conditional_mean(self, x: Floats) -> Floats:
        """η(x), for points with their coordinates on the last axis.

        It is P(Y = 1) for two classes, and otherwise has each class's probability on a last axis.
        """

    @property
    def class_count(self) -> int:
        return 2

    @property
    def target(self) -> Classes:
        """What its labels are."""
        return classes(self.class_count)

    @property
    def evaluation_steps(self) -> int:
        """For the cost model: how many times over `conditional_mean` works through a point."""
        return 1

    def in_replicate(self, streams: Streams) -> Self:
        """The distribution as one replicate sees it, if it is itself drawn at random."""
        return self

    # What theory knows of it.

    @property
    def coordinates_read(self) -> int | None:
        """How many leading coordinates eta depends on; None for all of them."""
        return None

    @property
    def lipschitz(self) -> float | None:
        return self.c

    def steepest_slope(self, d: int) -> float | None:
        """Roughly, for the intervals, and None if eta may jump. It proves no bound."""
        return self.lipschitz

    def narrow_slope(self, d: int) -> float:
        """That of a smooth feature which is too narrow for random points to find; else 0."""
        return 0.0

    @property
    def largest_margin(self) -> float:
        """At least the largest |2·eta - 1|."""
        return 1.0

    def gap_order(self, d: int, labels_needed: int) -> float | None:
        """The power of the neighbours' distance with which the gap shrinks, if that is known.

        It is for the uniform marginal or the family's own, and a vote won by this many labels.
        """
        return None

    def lower_bound(self, d: int, m: int) -> float | None:
        """The least expected risk that any rule can have, if that is above the Bayes risk."""
        return None

    def impossible(self, d: int, m: int) -> str | None:
        if d < (self.coordinates_read or 0):
            return f"{self.name} needs d of at least {self.coordinates_read}"
        return None

    def on_flat(self, dim: int, d: int) -> "Distribution":
        """As a function of `dim` uniform coordinates, with the others of its d at 0."""
        if (self.coordinates_read or d) <= dim:
            return replace(self, marginal=Uniform())
        return _Padded(inner=self, d=d)

    # For exact risks.

    def kinks(self) -> Floats | None:
        """Every x1 where eta bends, turns steep or crosses 1/2; None if unknown or too many."""
        return None

    def nodes(self, d: int) -> Nodes | None:
        """Quadrature nodes for eta(X), up to swapping eta for 1 - eta; None to sample instead."""
        kinks, law = self.kinks(), self.marginal.coordinate_law
        if (self.coordinates_read or d) > 1 or kinks is None or law is None:
            return None
        x = line(law, np.clip(kinks, -1, 1))
        return Nodes(self.conditional_mean(x.values[:, None]), x.weights)

    def with_random_class_sizes(self) -> Self:
        return self

    def closed_form(self) -> tuple[float, float] | None:
        """The Bayes risk and the 1-NN limit under the uniform marginal, where they are simple."""
        return None

    # For the direct estimator.

    def singular_points(self, d: int) -> tuple[SingularPoint, ...] | None:
        """Every place, on each axis that eta reads, where the gap gathers as m grows.

        Importance sampling aims at them. A family that gives them promises that none is missing,
        and that `mean_change` and `both_probabilities` keep their digits however small they get.
        """
        return None

    def surfaces(self, d: int) -> tuple[Surface, ...] | None:
        """All those on which eta has a kink or a jump; None if they are unknown.

        Line sampling aims at them. Unlike `singular_points`, they need no other method.
        """
        if (points := self.singular_points(d)) is None:
            return None
        places = [point.place for point in points if not point.width and abs(point.place) < 1]
        axes = range(self.coordinates_read or d)
        return tuple(plane_at(axis, place) for axis in axes for place in places)

    @property
    def has_boundary(self) -> bool:
        return True

    @property
    def decision_boundary(self) -> Surface:
        if self.target.axis:
            return where_tied(self.conditional_mean)
        return where_zero(lambda x: 2 * self.conditional_mean(x) - 1)

    def both_probabilities(self, places: AnchoredPoints) -> tuple[Floats, Floats]:
        """eta and 1 - eta."""
        eta = self.conditional_mean(places.x)
        return eta, 1 - eta

    def mean_change(self, places: AnchoredPoints, step: Floats, sign_bias: Floats) -> Floats:
        """E eta(x ± step) - eta(x), where each coordinate's sign has the mean `sign_bias`.

        The signs are independent, and any unbiased average over them will do. This one is over
        an antithetic pair: the step as it is, and with every sign turned.
        """
        x = places.x
        with np.errstate(divide="ignore"):  # a bias of 1 makes the mirror image impossible
            as_is = (1 + np.tanh(np.arctanh(sign_bias).sum(axis=-1))) / 2
        here = self.conditional_mean(x)
        forth, back = (self.conditional_mean(np.clip(x + s, -1, 1)) - here for s in (step, -step))
        as_is = as_is.reshape(*as_is.shape, *[1] * len(self.target.axis))
        return np.asarray(as_is * forth + (1 - as_is) * back)


@dataclass(frozen=True, kw_only=True)
class _OwnMarginal(Marginal):
    owner: Distribution

    @property
    def name(self) -> str:
        return self.owner.name

    def sample(self, rng: np.random.Generator, n: int, d: int) -> Floats:
        return self.owner.sample(rng, n, d)


@dataclass(frozen=True, kw_only=True)
class _Padded(Distribution):
    registered_as = "padded"

    inner: Distribution
    d: int

    def conditional_mean(self, x: Floats) -> Floats:
        padded = np.zeros((*x.shape[:-1], self.inner.coordinates_read or self.d))
        padded[..., : x.shape[-1]] = x
        return self.inner.conditional_mean(padded)

    @property
    def class_count(self) -> int:
        return self.inner.class_count

    @property
    def lipschitz(self) -> float | None:
        return self.inner.lipschitz

    def steepest_slope(self, d: int) -> float | None:
        return self.inner.steepest_slope(self.d)

    def narrow_slope(self, d: int) -> float:
        return self.inner.narrow_slope(self.d)


class IntegrableDistribution(Distribution):
    """An eta with a known integral over boxes, from which `erm` gets exact true errors."""

    @abstractmethod
    def primitive(self, corner: Floats) -> Floats:
        """E (2·eta(X) - 1)·[X ≤ corner] for uniform X, in the coordinates that eta reads."""

    def why_not_integrable(self, d: int) -> str | None:
        return None
