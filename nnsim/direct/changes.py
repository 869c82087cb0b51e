"""How eta changes between a test point and a neighbour, from its values alone.

At large m the change that matters is of second order in a tiny offset, and is lost to rounding. So
the offset is stretched, and the odd and even parts of the change are scaled back by its first and
second power. Near a surface nothing is stretched, since the change there is of first order or a
jump. On a line, offsets can be finer than floats, so beside a root eta is continued by a power law.
"""

import numpy as np

from nnsim.arrays import Floats
from nnsim.distributions.anchored import AnchoredPoints
from nnsim.distributions.distribution import Distribution
from nnsim.search.neighbors import ConditionalMeans

FINEST_OFFSET = 1e-11  # that plain differences resolve near a surface
_STRETCHED = 3e-5
_GENTLE = 10  # a slope
_BESIDE_A_ROOT, _PROBE = 1e-9, 1e-7
_ROUNDING = 2.0**-50


def on_the_cube(eta: Distribution, points: AnchoredPoints, steps: Floats) -> ConditionalMeans:
    """Averaged over an antithetic pair. `steps` is (rank, point, coordinate)."""
    x, d, target, density = points.x, steps.shape[-1], eta.target, eta.marginal.density
    assert density
    read, slope = eta.coordinates_read or d, max(eta.steepest_slope(d) or 1, eta.narrow_slope(d), 1)
    points, steps = AnchoredPoints(*(part[:, :read] for part in points)), steps[..., :read]
    clearance = np.minimum(points.room_below, points.room_above).min(axis=1)
    for surface in eta.surfaces(d) or ():
        clearance = np.minimum(surface.distances_and_normals(x, read)[0], clearance)
    biases = density.sign_bias(points, steps)
    blocked = np.abs(biases) == 1  # by a face, so the mirror image keeps that coordinate
    bias = np.tanh(np.arctanh(np.where(blocked, 0, biases)).sum(axis=-1))
    pair = steps, np.where(blocked, steps, -steps)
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


def anywhere(eta: Distribution, x: Floats, steps: Floats) -> ConditionalMeans:
    """The same under any density, by plain differences."""
    here, ahead, behind = eta.conditional_mean(x), x + steps, x - steps
    logs = [eta.marginal.log_density(points) for points in (ahead, behind)]
    behind = np.where((logs[1] > -1e200)[..., None], behind, x)  # eta need not exist outside
    bias = np.tanh((logs[0] - logs[1]) / 2).reshape(*steps.shape[:2], *[1] * len(eta.target.axis))
    forth, back = (eta.conditional_mean(points) - here for points in (ahead, behind))
    changes = (forth + back + bias * (forth - back)) / 2
    return ConditionalMeans(here[None], 1 - here[None], changes[None])
