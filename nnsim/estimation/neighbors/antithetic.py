"""Antithetic pairs: a neighbour is averaged with its mirror image in the test point.

That cancels the noise that is linear in the offset.

At large m the change that matters is of second order in a tiny offset, and is lost to rounding. So
the offset is stretched, and the odd and even parts of the change are scaled back by its first and
second power. Near a surface nothing is stretched, since the change there is of first order or a
jump. On a line, offsets can be finer than floats, so beside a root eta is continued by a power law.
"""

import numpy as np

from nnsim.arrays import Floats
from nnsim.estimation.neighbors.found import ConditionalMeans
from nnsim.model.distributions.anchored import AnchoredPoints
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.marginals import Marginal

FINEST_OFFSET = 1e-11  # that plain differences resolve near a surface
_STRETCHED = 3e-5
_GENTLE = 10  # a slope
_BESIDE_A_ROOT, _PROBE = 1e-9, 1e-7
_ROUNDING = 2.0**-50


def mirror_images(
    marginal: Marginal, points: AnchoredPoints, steps: Floats
) -> tuple[Floats, Floats]:
    """The step to each neighbour's mirror image, and the neighbour's chance less its image's.

    On the cube, an image keeps any coordinate in which a face would block it.
    """
    if marginal.density:
        biases = marginal.density.sign_bias(points, steps)
        blocked = np.abs(biases) == 1
        bias = np.tanh(np.arctanh(np.where(blocked, 0, biases)).sum(axis=-1))
        return np.where(blocked, steps, -steps), bias
    ahead, behind = (marginal.log_density(points.x + step) for step in (steps, -steps))
    exists = (behind > -1e200)[..., None]  # eta need not, outside the support
    return np.where(exists, -steps, steps), np.tanh((ahead - behind) / 2)


def _over_pairs(eta: Distribution, points: AnchoredPoints, steps: Floats) -> Floats:
    """The mean change of eta, by plain differences."""
    images, bias = mirror_images(eta.marginal, points, steps)
    ends = eta.marginal.support if eta.marginal.density else (-np.inf, np.inf)
    here = eta.conditional_mean(x := points.x)
    forth, back = (eta.conditional_mean((x + step).clip(*ends)) - here for step in (steps, images))
    bias = bias.reshape(*bias.shape, *[1] * len(eta.target.axis))
    return np.asarray((forth + back + bias * (forth - back)) / 2)


def in_coordinate_sets(
    eta: Distribution, queries: AnchoredPoints, offsets: Floats, sets: int
) -> ConditionalMeans:
    """By the family's own formula, if it has one. `offsets` is (coordinate, rank, point)."""
    density, geometry = eta.marginal.density, eta.geometry
    read = (eta.coordinates_read if density else None) or len(offsets)

    def in_sets(array: Floats) -> Floats:
        """As (coordinate set, rank, point, coordinate)."""
        used = np.ascontiguousarray(array[: sets * read])
        return used.reshape(sets, read, *used.shape[1:]).transpose(0, 2, 3, 1)

    steps = in_sets(offsets)
    points = AnchoredPoints(*(in_sets(part.T[:, None]) for part in queries))
    if not density:
        mean = eta.conditional_mean(points.x)[:, 0]
        return ConditionalMeans(mean, 1 - mean, _over_pairs(eta, points, steps))
    changes = geometry.mean_change(points, steps, density.sign_bias(points, steps))
    if changes is None:
        changes = _over_pairs(eta, points, steps)
    mean, complement = geometry.both_probabilities(points)
    return ConditionalMeans(mean[:, 0], complement[:, 0], changes)


def by_stretching(eta: Distribution, points: AnchoredPoints, steps: Floats) -> ConditionalMeans:
    """On the cube, from the values of eta alone. `steps` is (rank, point, coordinate)."""
    x, d, target = points.x, steps.shape[-1], eta.target
    read, slope = (
        eta.coordinates_read or d,
        max(eta.geometry.steepest_slope(d) or 1, eta.geometry.narrow_slope(d), 1),
    )
    points, steps = AnchoredPoints(*(part[:, :read] for part in points)), steps[..., :read]
    clearance = np.minimum(points.room_below, points.room_above).min(axis=1)
    for surface in eta.geometry.surfaces(d) or ():
        clearance = np.minimum(surface.distances_and_normals(x, read)[0], clearance)
    images, bias = mirror_images(eta.marginal, points, steps)
    pair = steps, images
    length = np.sqrt(np.einsum("...j,...j", steps, steps)).clip(1e-100)

    def probabilities(at: Floats) -> Floats:
        mean = eta.conditional_mean(at.clip(-1, 1))
        return mean if target.axis else mean[..., None]

    here = np.array(probabilities(x[:, :read]))

    def stretched(slopes: Floats | float) -> tuple[Floats, Floats, Floats]:
        """The factor, and the changes at both points of a pair."""
        factor = np.maximum(np.minimum(_STRETCHED / slopes, clearance / 16) / length, 1)[..., None]
        forth, back = (probabilities(x[:, :read] + factor * step) - here for step in pair)
        return factor, forth, back

    slopes: Floats | float = slope
    if slope > _GENTLE:  # the short steps that suit a steep place would lose a gentle one's digits
        _, forth, back = stretched(1.0)
        size = np.maximum(np.abs(forth - back) / 2, np.sqrt(np.abs(forth + back))).max(axis=-1)
        slopes = (size / _STRETCHED).clip(1, slope)
    stretch, forth, back = stretched(slopes)
    even, rounding = (forth + back) / 2, _ROUNDING * np.minimum(slopes, 100)[..., None]
    even[(np.abs(even) < rounding) & (stretch > 1)] = 0  # so that a line is straight
    changes = (even / stretch + bias[..., None] * (forth - back) / 2) / stretch
    complement = 1 - here
    beside = (np.abs(points.offset[:, 0]) < _BESIDE_A_ROOT) & (clearance < 2 * _BESIDE_A_ROOT)
    if read == 1 and not target.axis and length.mean() < FINEST_OFFSET and beside.any():
        law, own = _PowerLaw(eta, points.anchor[beside, 0]), points.offset[beside, 0]
        here[beside, 0], complement[beside, 0] = law.both_probabilities(own)
        ahead, behind = (law.change(own, step[:, beside, 0]) for step in pair)
        changes[:, beside, 0] = (ahead + behind + bias[:, beside] * (ahead - behind)) / 2
    parts = (
        part[None] if target.axis else part[None, ..., 0] for part in (here, complement, changes)
    )
    return ConditionalMeans(*parts)


class _PowerLaw:
    """eta(root + s) = limit + coefficient·|s|^power on either side, by Aitken's extrapolation."""

    def __init__(self, eta: Distribution, roots: Floats) -> None:
        sides = np.where(np.abs(roots) == 1, -roots, np.array([[-1.0], [1.0]]))  # a face has one
        places = roots + sides * _PROBE * np.array([1.0, 2.0, 4.0])[:, None, None]
        near, middle, far = eta.conditional_mean(places.clip(-1, 1)[..., None])
        with np.errstate(all="ignore"):
            ratio = (far - middle) / (middle - near)
        sloping = (np.abs(middle - near) > 1e-12) & (ratio > 1.01)
        ratio = np.where(sloping, ratio, 2.0)
        rise = np.where(sloping, (middle - near) / (ratio - 1), 0.0)
        limits, error = near - rise, 0.01 * np.abs(rise).sum(axis=0) + 1e-12
        limits = np.where(np.abs(limits[1] - limits[0]) < error, limits.mean(axis=0), limits)
        self._limits = np.where(np.abs(limits - np.round(limits)) < error, np.round(limits), limits)
        self._rises, self._powers = rise, np.log2(ratio)

    def _at(self, s: Floats) -> tuple[Floats, Floats, Floats]:
        """The limit on its side, what is added to that, and the power."""
        limit, rise, power = (
            np.where(s > 0, a[1], a[0]) for a in (self._limits, self._rises, self._powers)
        )
        return limit, rise * np.abs(s / _PROBE) ** power, power

    def both_probabilities(self, s: Floats) -> tuple[Floats, Floats]:
        limit, added, _ = self._at(s)
        return limit + added, (1 - limit) - added

    def change(self, s: Floats, step: Floats) -> Floats:
        (limit, added, power), (other_limit, other, _) = self._at(s), self._at(s + step)
        with np.errstate(all="ignore"):
            along = added * np.expm1(power * np.log1p(step / s))
        return np.where(
            np.abs(step) < np.abs(s) / 2, along, (other_limit - limit) + (other - added)
        )
