"""A majority vote from the mass of a ball, at a cost that depends on neither m nor k.

Let F(r) be the probability within r of the test point. At the (k + 1)-th neighbour's distance, F is
a Beta(k + 1, m - k) variate. Given that distance, the k nearer labels are independent, with the
classes' shares of the ball as their probabilities. So the vote is a binomial tail.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from nnsim.arrays import Floats, Ints
from nnsim.model.distributions.components import MixtureMarginal
from nnsim.search.metrics import log_ball_volume
from nnsim.stats.multilevel import Levels

_TOLERANCE, _LEAST_K = 2e-3, 40  # of log F, beside its standard deviation
_MOST_STEPS = 300
_RIM = 1e-5  # as a share of the radius
_STRETCH, _STRETCHED = (
    2.5,
    (0.92, 0.05, 0.03),
)  # standard deviations; the shares of 0, 1 and 2 of it

Masses = Callable[[Ints, Floats], Floats]  # of the balls of these rows and radii, on a last axis


class Balls(ABC):
    """Those around some test points."""

    _largest_radii: Floats  # such balls hold all the mass that matters
    _headroom = 1.0  # the log of how many times smaller than that a first guess is at least

    levels = Levels()  # of the rules for the masses, if those are not exact

    def __init__(self, d: int, p: float, k: int, log_densities: Floats) -> None:
        self._d, self._tolerance = d, _TOLERANCE / math.sqrt(max(k, _LEAST_K))
        self._log_unit_masses = log_densities + log_ball_volume(d, p)

    @abstractmethod
    def masses(self, rows: Ints, radii: Floats, level: int = 0) -> Floats:
        """As (row, part). The parts add up to F."""

    def class_masses(self, rows: Ints, radii: Floats, level: int) -> Floats:
        """As (row, class)."""
        return self.masses(rows, radii, level)

    def class_shares(self, rows: Ints, mass: Floats, level: int) -> Floats:
        """As (row, class), in the balls that have these masses. A row may occur many times."""
        return _shares(self.class_masses(rows, self.radii(rows, mass, level)[0], level))

    def shares_within_and_on_rim(
        self, rows: Ints, mass: Floats, level: int
    ) -> tuple[Floats, Floats]:
        radii = self.radii(rows, mass, level)[0]
        within, wider = (self.class_masses(rows, r, level) for r in (radii, radii * (1 + _RIM)))
        return _shares(within), _shares((wider - within).clip(0))

    def radii(
        self, points: Ints, mass: Floats, level: int = 0, parts: Ints | slice = slice(None)
    ) -> tuple[Floats, Floats]:
        """Around these test points, at which these parts add up to `mass`; and all the parts there.

        By the secant method on log-log axes, with bisection where that fails.
        """
        rows, goal = np.arange(len(points)), np.log(mass)
        high = np.log(self._largest_radii[points])
        # The first guess is as if the density were constant.
        s = np.minimum((goal - self._log_unit_masses[points]) / self._d, high - self._headroom)
        low, slope = np.full(len(s), -np.inf), np.full(len(s), self._d, float)
        last_s, last_error, radii, found = np.empty((4, 0))
        for step in range(_MOST_STEPS):
            masses = self.masses(points[rows], np.exp(s), level)
            if not step:
                radii, found = np.empty(len(s)), np.empty(masses.shape)
            radii[rows], found[rows] = s, masses
            with np.errstate(all="ignore"):
                error = np.log(masses[:, parts].sum(axis=1)) - goal
                low, high = np.where(error < 0, s, low), np.where(error > 0, s, high)
                if step:
                    secant = (error - last_error) / (s - last_s)
                    slope = np.where((secant > 0) & (secant < np.inf), secant, slope)
                proposed, middle = s - (error / slope).clip(-1 - step, 1 + step), (low + high) / 2
                middle = np.minimum(middle, low + 1 + step)
                inside = (low < proposed) & (proposed < high) & (step < 8 or step % 2 == 0)
                # Where the first guess is so near, the shares hardly change with the radius.
                tolerance = self._tolerance if step else _TOLERANCE / math.sqrt(_LEAST_K)
                left = (np.abs(error) > tolerance) & (high - low > 1e-14)
            if not left.any():
                break
            last_s, last_error = s[left], error[left]
            s = np.where(inside | ~np.isfinite(middle), proposed, middle)[left]
            rows, goal, low, high, slope = (a[left] for a in (rows, goal, low, high, slope))
        return np.exp(radii), found


def _shares(masses: Floats) -> Floats:
    masses = masses + 1e-300
    return np.asarray(masses / masses.sum(axis=1, keepdims=True))


def has_closed_form(mixture: MixtureMarginal, d: int, p: float) -> bool:
    return _are_boxes(mixture, d, p) or sphere_scales(mixture, d, p) is not None


def _are_boxes(mixture: MixtureMarginal, d: int, p: float) -> bool:
    blocks = (block for component in mixture.components for block in component.blocks)
    return d == 1 or (p == math.inf and not any(block.correlation for block in blocks))


def sphere_scales(mixture: MixtureMarginal, d: int, p: float) -> Floats | None:
    """The components' scales, if all are isotropic normals and the metric's balls are round."""
    return mixture.spheres[1] if (p == 2 or d == 1) and mixture.spheres else None


class MixtureBalls(Balls):
    """With exact masses: noncentral χ² for isotropic normals, and products of CDFs for boxes."""

    def __init__(self, mixture: MixtureMarginal, x: Floats, p: float, k: int = 1) -> None:
        d = x.shape[1]
        super().__init__(d, p, k, mixture.log_density(x))
        self._mixture, self._x, components = mixture, x, mixture.components
        self._to_classes = (
            np.eye(mixture.labels.max() + 1)[mixture.labels] * mixture.weights[:, None]
        )
        self.class_sizes = mixture.stratum_sizes if mixture.fixed_size else []
        self.priors = self._to_classes.sum(axis=0)
        self._of_components: Masses = self._of_boxes
        if (scales := sphere_scales(mixture, d, p)) is not None:
            squares = mixture.squared_scores(x).T.copy()
            self._of_components = partial(_of_spheres, d, scales, squares)
            to_bulk = (scales * (np.sqrt(squares) + math.sqrt(d))).min(axis=1)
        else:
            quartiles = np.array(
                [c.from_scores(np.full((3, d), [[-1], [0], [1.0]])) for c in components]
            )
            to_bulk = np.abs(x[:, None] - quartiles.reshape(-1, d)).max(axis=2).max(axis=1)
        self._headroom = 100.0  # for heavy tails
        self._largest_radii = to_bulk * math.exp(self._headroom)

    def _of_boxes(self, rows: Ints, radii: Floats) -> Floats:
        x, masses = self._x[rows], np.ones((len(rows), len(self._mixture.components)))
        for number, component in enumerate(self._mixture.components):
            for start, stop, law, _ in component.blocks:
                sides = law.interval_masses(x[:, start:stop], radii[:, None])
                masses[:, number] *= sides.prod(axis=1)
        return masses

    def masses(self, rows: Ints, radii: Floats, level: int = 0) -> Floats:
        return np.asarray(
            np.einsum("pc,cj->pj", self._of_components(rows, radii), self._to_classes)
        )

    def class_shares(self, rows: Ints, mass: Floats, level: int) -> Floats:
        return _shares(self.radii(rows, mass)[1])  # its parts are the classes


def _of_spheres(d: int, scales: Floats, squares: Floats, rows: Ints, radii: Floats) -> Floats:
    from nnsim.estimation.neighbors.chi_square import noncentral_cdf

    return noncentral_cdf(np.square(radii[:, None] / scales), d, squares[rows])


def order_statistic(rank: Ints | int, m: int, count: int, rng: np.random.Generator) -> Floats:
    """So many draws of that of m uniform numbers."""
    below, above = (rng.standard_gamma(shape, count) for shape in (rank, m + 1 - rank))
    return below / (below + above)


def weighted_order_statistic(
    rank: Ints | int, m: int, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The same by importance sampling, with its weights. Unusually large values are common.

    A class that is far from the others loses a vote only when its points are unusually few.
    """
    below, above = (rng.standard_gamma(shape, count) for shape in (rank, m + 1 - rank))
    log_step = np.log1p(_STRETCH / np.sqrt(rank))
    below *= np.exp(log_step * rng.choice(len(_STRETCHED), count, p=_STRETCHED))
    ratios = np.full(count, _STRETCHED[0])
    for steps, share in enumerate(_STRETCHED[1:], start=1):
        exponent = -below * np.expm1(-steps * log_step) - rank * steps * log_step
        ratios += share * np.exp(np.minimum(exponent, 600))
    return below / (below + above), 1 / ratios


def vote_with_fixed_sizes(
    balls: MixtureBalls, k: int, uniforms: Floats, rng: np.random.Generator
) -> Floats:
    """The probability of each of two classes, given one order statistic of the other's distances.

    At least j of the k nearest are of class 1 exactly if its j-th nearest point is nearer than
    class 0's (k + 1 - j)-th. A tie's coin amounts to a choice between two values of j.
    """
    votes, sizes, everyone = [], balls.class_sizes, np.arange(len(uniforms))
    for j in sorted({(k + 1) // 2, k // 2 + 1}):
        if k + 1 - j == 1:  # by inversion, so that evenly spread numbers help
            mass = np.asarray(-np.expm1(np.log1p(-uniforms) / sizes[0])).clip(1e-300)
        else:
            mass = order_statistic(k + 1 - j, sizes[0], len(uniforms), rng)
        masses = balls.radii(everyone, mass * balls.priors[0], parts=slice(1))[1] / balls.priors
        own = np.minimum(masses[:, 1] * mass / masses[:, 0].clip(1e-300), 1)
        shapes = j, sizes[1] + 1 - j
        votes.append([special.betaincc(*shapes, own), special.betainc(*shapes, own)])
    return np.asarray(np.mean(votes, axis=0).T)
