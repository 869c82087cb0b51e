"""The coordinates in which line sampling works, each with a defensive proposal for whole points.

In either space the coordinates of a test point are independent, so that a line along one axis has a
known density.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from nnsim.arrays import Floats, Ints
from nnsim.estimation.test_points.proposal import NEGLIGIBLE_POINTS, around, axes, neighbor_step
from nnsim.model.distributions.anchored import FACES, AnchoredPoints
from nnsim.model.distributions.components import MixtureMarginal
from nnsim.model.distributions.marginals import Marginal
from nnsim.model.distributions.scipy_laws import TABLE_REACH
from nnsim.search.metrics import log_ball_volume

_WIDER_NORMALS = 3


class Space(ABC):
    axes: int  # lines run along the first so many
    ends: tuple[float, float]  # of the stretch of a line that is searched for surfaces

    @abstractmethod
    def draw(self, choices: Floats, uniforms: Floats) -> tuple[AnchoredPoints, Ints]:
        """Points of the proposal, and their components. `choices` has two uniform columns."""

    @abstractmethod
    def to_x(self, y: Floats, components: Ints) -> Floats:
        """The points in the problem's own coordinates."""

    @abstractmethod
    def density(self, t: AnchoredPoints) -> Floats:
        """The true density of one coordinate."""

    @abstractmethod
    def ratios(self, y: AnchoredPoints, axis: Ints) -> tuple[Floats, Floats]:
        """The proposal's density over the true one: of each point, and of all but this axis."""

    @abstractmethod
    def steps(self, y: Floats) -> tuple[Floats | float, Floats | float]:
        """Roughly, how far the neighbours are along an axis, and how far they can move a border."""

    def axis_ratios(self, y: AnchoredPoints) -> Floats | float:
        """By (point, axis): the factor of that ratio which a line along the axis does without."""
        return 1.0

    def component_shares(self, x: Floats, y: Floats, components: Ints) -> Floats | float:
        """A further factor of the importance weight, which shares each point among components."""
        return 1.0


class Cube(Space):
    """The cube's own coordinates. The proposal has peaks at the faces, and covers thin tails."""

    def __init__(
        self,
        marginal: Marginal,
        d: int,
        read: int,
        m: int,
        k: int,
        p: float,
        with_peaks: bool = True,
    ) -> None:
        assert marginal.coordinate_law
        self._marginal, self._law, self.axes = marginal, marginal.coordinate_law, read
        self._proposals = axes(around(FACES, marginal, d, read, m, k, p)) if with_peaks else []
        self._step = neighbor_step(marginal, d, m, k, p)
        low, high = self._law.ppf(np.array([1e-14, 1 - 1e-14])).clip(-1 + 1e-14, 1 - 1e-14)
        self.ends = low, high

    def draw(self, choices: Floats, uniforms: Floats) -> tuple[AnchoredPoints, Ints]:
        points, weighted = AnchoredPoints.at(uniforms.copy()), len(self._proposals)
        points.offset[:, weighted:] = self._law.ppf(uniforms[:, weighted:])
        for j, proposal in enumerate(self._proposals):
            points.anchor[:, j], points.offset[:, j] = proposal.place(uniforms[:, j])[0]
        return points, np.zeros(len(uniforms), int)

    def to_x(self, y: Floats, components: Ints) -> Floats:
        return y.clip(-1, 1)

    def density(self, t: AnchoredPoints) -> Floats:
        assert self._marginal.density
        inside = (t.room_below > 0) & (t.room_above > 0)
        with np.errstate(invalid="ignore"):
            return np.where(inside, np.exp(self._marginal.density.log_at(t)), 0.0)

    def ratios(self, y: AnchoredPoints, axis: Ints) -> tuple[Floats, Floats]:
        whole, rest = np.ones(len(axis)), np.ones(len(axis))
        for j, proposal in enumerate(self._proposals):
            ratio = proposal.ratio(y.coordinate(j))
            whole *= ratio
            rest *= np.where(axis == j, 1.0, ratio)
        return whole, rest

    def axis_ratios(self, y: AnchoredPoints) -> Floats | float:
        ratios = [one.ratio(y.coordinate(j)) for j, one in enumerate(self._proposals[: self.axes])]
        return np.stack(ratios, axis=1).clip(1e-100) if ratios else 1.0

    def steps(self, y: Floats) -> tuple[float, float]:
        return self._step, self._step


class NormalScores(Space):
    """The standard normal scores of a mixture's component.

    Where the density is thin, neighbours are far and votes are biased. So the proposal is a mixture
    of normals, the widest of which reaches the tails that hold about k training points.
    """

    def __init__(self, mixture: MixtureMarginal, d: int, read: int, m: int, k: int) -> None:
        self._mixture, self._d, self.axes, self._log_share = mixture, d, read, math.log(k / m)
        self._chances, self._mirror = mixture.sampling_shares, np.zeros(d)
        reach = float(special.chdtri(d, min(k / m, 0.01) / 10))
        wider = math.sqrt(reach / d) ** (np.arange(1, _WIDER_NORMALS + 1) / (_WIDER_NORMALS + 1))
        self._negligible = special.chdtri(d, NEGLIGIBLE_POINTS / max(m, 1e9))
        in_tails = 0.5 if d <= 6 and m > 1000 * k else 0.2
        self._scales = np.array([1.0, *wider])
        self._shares = np.array([1 - in_tails, *[in_tails / _WIDER_NORMALS] * _WIDER_NORMALS])
        end = min(math.sqrt(2 * math.log(100 * m / k)) + 1, TABLE_REACH)
        self.ends, self.is_normal = (-end, end), all(law.name == "norm" for law in mixture.laws)
        self._affine = None
        if self.is_normal and not any(b.correlation for c in mixture.components for b in c.blocks):
            corners = np.array([[0.0], [1.0]]).repeat(d, axis=1)
            at_0, at_1 = np.array([c.from_scores(corners) for c in mixture.components]).swapaxes(
                0, 1
            )
            self._affine = at_0, at_1 - at_0

    def turn_first_axis_to(self, direction: Floats) -> None:
        """By a Householder reflection, which leaves the law of the scores as it is."""
        if not direction.any():
            return
        mirror = direction.copy()
        mirror[0] += math.copysign(1, mirror[0])
        self._mirror = mirror * math.sqrt(2 / np.square(mirror).sum())

    def draw(self, choices: Floats, uniforms: Floats) -> tuple[AnchoredPoints, Ints]:
        components = self._chances.cumsum()[:-1].searchsorted(choices[:, 0])
        scales = self._scales[self._shares.cumsum()[:-1].searchsorted(choices[:, 1])]
        return AnchoredPoints.at(scales[:, None] * special.ndtri(uniforms)), components

    def to_x(self, y: Floats, components: Ints) -> Floats:
        if self._mirror[0]:
            y = y - np.einsum("pj,j", y, self._mirror)[:, None] * self._mirror
        if self._affine:
            return np.asarray(
                self._affine[0].take(components, 0) + self._affine[1].take(components, 0) * y
            )
        x = np.empty(y.shape)
        for number, component in enumerate(self._mixture.components):
            rows = np.flatnonzero(components == number)
            x[rows] = component.from_scores(y[rows])
        return x

    def density(self, t: AnchoredPoints) -> Floats:
        return np.asarray(np.exp(-np.square(t.x) / 2) / math.sqrt(2 * math.pi))

    def _ratio(self, squared_length: Floats, d: int) -> Floats:
        ratio = np.full(squared_length.shape, self._shares[0])
        for share, scale in zip(self._shares[1:], self._scales[1:], strict=True):
            exponent = squared_length.clip(max=1e300) * ((1 - scale**-2) / 2) - d * math.log(scale)
            ratio += share * np.exp(np.minimum(exponent, 600))
        return ratio

    def ratios(self, y: AnchoredPoints, axis: Ints) -> tuple[Floats, Floats]:
        squares = np.square(y.x)
        total, along = squares.sum(axis=1), squares[np.arange(len(axis)), axis]
        return self._ratio(total, self._d), self._ratio(total - along, self._d - 1)

    def steps(self, y: Floats) -> tuple[Floats, Floats]:
        d, squares = self._d, np.einsum("pj,pj->p", y, y)
        log_volume = self._log_share + squares / 2 + d * math.log(2 * math.pi) / 2
        step = np.exp(np.minimum((log_volume - log_ball_volume(d, 2)) / d, 2)) / math.sqrt(d + 2)
        return step, step * np.minimum(2 * step * (1 + np.sqrt(squares)), 1)

    def component_shares(self, x: Floats, y: Floats, components: Ints) -> Floats | float:
        """The balance heuristic (Veach and Guibas, 1995).

        A narrow component's wider normals then cover for a wide one, which seldom comes near it.
        """
        within = np.einsum("pj,pj->p", y, y) < self._negligible
        if not self.is_normal:
            within &= (np.abs(y) < TABLE_REACH).all(axis=1)
        if len(self._chances) == 1:
            return np.asarray(within, float)
        logs, squares = self._mixture.log_parts(x), self._mixture.squared_scores(x)
        parts, ratios = np.exp(logs - logs.max(axis=0)), self._ratio(squares, self._d)
        # A component that leaves a point out must not be counted on to draw it.
        ratios[squares >= self._negligible] = 0
        proposed = np.einsum("c,cp->p", self._chances / self._mixture.weights, parts * ratios)
        own = ratios[components, np.arange(len(x))]
        return np.asarray(within * own * parts.sum(axis=0) / proposed.clip(1e-300))
