"""The proposal density for importance sampling of test points, one axis at a time.

As m grows, the gap gathers within a neighbour's distance of eta's singular points, and under a
marginal with thin tails it gathers in those. The proposal is a defensive mixture (Hesterberg, 1995)
of the marginal and a peak at each such place.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nnsim.arrays import Floats
from nnsim.estimation.stages import TestPoints
from nnsim.model.distributions.anchored import FACES, AnchoredPoints, SingularPoint
from nnsim.model.distributions.distribution import Distribution
from nnsim.model.distributions.marginals import Marginal
from nnsim.search.metrics import log_ball_volume
from nnsim.stats.streams import Streams, fixed

_WORTH_WEIGHTING = 0.3  # below about this share of plain test points near a singular point
_TAILS_MATTER_UP_TO_D = 4  # above it, the squared distance has a finite variance in any tail
_BIN_RATIO = 1.2
_GOLDEN = (math.sqrt(5) - 1) / 2
NEGLIGIBLE_POINTS = 1e-5  # a region that expects fewer training points than this is left out


class Axis(NamedTuple):
    """A density for one coordinate that is constant on each of many bins."""

    marginal: Marginal
    anchors: Floats
    starts: Floats  # as offsets from the anchors
    widths: Floats
    masses: Floats
    mass_before: Floats

    def place(self, u: Floats) -> tuple[AnchoredPoints, Floats]:
        """The points at these quantiles, and their importance weights."""
        bins = self.mass_before.searchsorted(u, "right") - 1
        widths, masses = self.widths[bins], self.masses[bins]
        along = np.minimum((u - self.mass_before[bins]) / masses, 1 - 2.0**-30)
        places = AnchoredPoints(self.anchors[bins], self.starts[bins] + widths * along)
        return places, _density(self.marginal, places) * widths / masses

    def ratio(self, places: AnchoredPoints) -> Floats:
        """This density over the marginal's, and 0 where it has none. Its anchors are the faces."""
        upper, first_upper = places.x > 0, np.searchsorted(self.anchors, 0)
        offsets = np.where(upper, -places.room_above, places.room_below)
        bins = np.where(
            upper,
            self.starts[first_upper:].searchsorted(offsets, "right") + first_upper,
            self.starts[:first_upper].searchsorted(offsets, "right"),
        )
        bins = (bins - 1).clip(0)
        along = (offsets - self.starts[bins]) / self.widths[bins]
        inside = (along >= 0) & (along <= 1) & ((self.anchors[bins] > 0) == upper)
        with np.errstate(all="ignore"):
            found = self.masses[bins] / self.widths[bins] / _density(self.marginal, places)
        return np.where(inside, found, 0.0)


class Proposal(NamedTuple):
    """All that the axes depend on. Cells with equal proposals share their test points."""

    marginal: Marginal
    peaks: tuple[SingularPoint, ...] = ()  # each as wide as the stretch that matters
    with_peaks: int = 0  # how many coordinates get them
    with_tails_only: int = 0
    m: int = 0
    k: int = 1
    plain_share: float = 1.0  # of the marginal itself, for a share of 1 in the peaks
    stretch: float = 1.0  # of the neighbours' ranks


@lru_cache(maxsize=4096)
def proposal_for(eta: Distribution, d: int, m: int, k: int, p: float) -> Proposal:
    """It is the marginal itself if plain test points, in every coordinate set, do as well."""
    marginal, singular, read = (
        eta.marginal,
        eta.geometry.singular_points(d),
        eta.coordinates_read or d,
    )
    if singular is None:
        return Proposal(marginal)
    return around(singular, marginal, d, read, m, k, p, eta.geometry.piecewise_linear)


def around(
    singular: tuple[SingularPoint, ...],
    marginal: Marginal,
    d: int,
    read: int,
    m: int,
    k: int,
    p: float,
    piecewise_linear: bool = False,
) -> Proposal:
    """At these places on each of the first `read` axes, and at the marginal's tails."""
    tails = not marginal.is_uniform and d <= _TAILS_MATTER_UP_TO_D
    singular = tuple(point for point in singular if _is_reached(point, marginal, m))
    narrowest = min((point.width for point in singular), default=1)
    narrowest = max(neighbor_step(marginal, d, m, k, p), narrowest)
    if not tails and (not singular or narrowest * (d // read) > _WORTH_WEIGHTING):
        return Proposal(marginal)
    assert marginal.density
    places = AnchoredPoints.at(np.array([point.place for point in singular]))
    peaks = tuple(
        dict.fromkeys(
            SingularPoint(place, max(width, neighbor_step(marginal, d, m, k, p, log_density)))
            for (place, width), log_density in zip(
                singular, marginal.density.log_at(places), strict=True
            )
        )
    )
    # Where both eta and the density are linear, antithetic pairs cancel exactly.
    plain_share = 0.1 if piecewise_linear and marginal.is_uniform else max(1.0, read - 1)
    with_tails = d - read if tails else 0
    return Proposal(marginal, peaks, read, with_tails, m, k, plain_share, rank_stretch(d, k))


def draw(proposal: Proposal, d: int, count: int, streams: Streams) -> TestPoints:
    """Every proposal gets the same stratified numbers, so that cells stay paired.

    The spare numbers are a shifted golden-ratio lattice (Cranley and Patterson, 1976).
    """
    marginal, rng = proposal.marginal, streams.of("proposal", proposal.marginal, d, count)
    lattice = rng.random() + _GOLDEN * np.arange(count)
    quantiles = (np.arange(count) + rng.random(count)) / count
    # Beside a coordinate with a proposal, the others matter too little to be stratified.
    x = (marginal.sample if proposal.with_peaks else marginal.stratified_sample)(rng, count, d)
    points, weights = AnchoredPoints.at(x.copy()), np.ones(count)
    for number, axis in enumerate(axes(proposal)):
        on_axis, factors = axis.place(rng.permutation(quantiles) if number else quantiles)
        points.anchor[:, number], points.offset[:, number] = on_axis
        weights *= factors
    if proposal.with_peaks and not marginal.is_uniform:
        # Together these cannot move the gap, and their neighbours take for ever to find.
        remote = weights < NEGLIGIBLE_POINTS / proposal.m
        points.anchor[remote], points.offset[remote], weights[remote] = 0, x[remote], 0
    return TestPoints(points, weights, lattice - np.floor(lattice))


def rank_stretch(d: int, k: int) -> float:
    """In low d an unusually far neighbour adds much, so such neighbours are made common too."""
    return 1 + 2 / (d * k) if d <= _TAILS_MATTER_UP_TO_D else 1.0


def _is_reached(point: SingularPoint, marginal: Marginal, m: int) -> bool:
    """Whether any training point comes near. If not, a peak there would only fill the tails."""
    assert marginal.coordinate_law
    assert marginal.density
    low, high = marginal.coordinate_law.ppf(np.array([0.16, 0.84]))
    reach = point.width + (high - low) / 10
    nearest = np.clip(marginal.density.mode, point.place - reach, point.place + reach)
    log_density = marginal.density.log_at(AnchoredPoints.at(np.array([nearest])))[0]
    return bool(log_density + math.log(reach) > math.log(NEGLIGIBLE_POINTS / m))


@lru_cache(maxsize=256)
def _typical_log_density(marginal: Marginal, d: int) -> float:
    """Of one coordinate."""
    if not marginal.coordinate_law:
        return float(marginal.log_density(marginal.sample(fixed("typical"), 64, d)).mean()) / d
    x = marginal.coordinate_law.ppf((np.arange(32) + 0.5) / 32)
    return float(marginal.log_density(x[:, None]).mean())


def neighbor_step(
    marginal: Marginal, d: int, m: int, k: int, p: float, log_density: float | None = None
) -> float:
    """How far the k-th neighbour is along one axis, where that axis has this density."""
    typical = _typical_log_density(marginal, d)
    log_density = (typical if log_density is None else log_density) + (d - 1) * typical
    log_radius = (math.log(k / m) - log_ball_volume(d, p) - log_density) / d
    return math.exp(min(log_radius - math.log(d) / p, 0))


@lru_cache(maxsize=256)
def axes(proposal: Proposal) -> list[Axis]:
    """Those of the first coordinates."""
    peaks_by_axis = [proposal.peaks] * proposal.with_peaks + [()] * proposal.with_tails_only
    return [_axis(proposal, peaks) for peaks in peaks_by_axis]


def _axis(proposal: Proposal, peaks: tuple[SingularPoint, ...]) -> Axis:
    """A mixture of the marginal, the peaks, and tails of every thinness alike."""
    marginal, m = proposal.marginal, proposal.m
    anchors, starts, widths = _bins(marginal, peaks, m)
    middles = AnchoredPoints(anchors, starts + widths / 2)
    plain = _density(marginal, middles) * widths
    parts = [(proposal.plain_share, plain)]
    for peak in peaks:
        # Its tails fall far more slowly than the terms do, so that no weighted term is huge.
        shape = (1 + (middles.up_to(peak.place) / (1.5 * peak.width)) ** 2) ** -2
        parts.append((1 / len(peaks), shape * widths))
    beyond = np.minimum(plain.cumsum(), plain[::-1].cumsum()[::-1])
    if not marginal.is_uniform:
        parts.append((1.0 if peaks else 0.5, plain / (beyond + proposal.k / m)))
    masses = np.sum([share * part / part.sum() for share, part in parts], axis=0)
    used = (masses > 1e-30) & (marginal.is_uniform | (beyond > NEGLIGIBLE_POINTS / m))
    masses = masses[used] / masses[used].sum()
    mass_before = np.concatenate([[0.0], masses.cumsum()[:-1]])
    return Axis(marginal, anchors[used], starts[used], widths[used], masses, mass_before)


def _bins(
    marginal: Marginal, peaks: tuple[SingularPoint, ...], m: int
) -> tuple[Floats, Floats, Floats]:
    """Their anchors, starts and widths. They shrink towards each peak and face."""
    places = np.unique([point.place for point in (*FACES, *peaks)])
    borders = np.concatenate([[-1.0], (places[1:] + places[:-1]) / 2, [1.0]])
    finest = min((peak.width for peak in peaks), default=1.0) / 8
    across_bulk = np.empty(0)
    if not marginal.is_uniform:
        assert marginal.coordinate_law
        low, median, high = marginal.coordinate_law.ppf(np.array([0.16, 0.5, 0.84]))
        across_bulk = median + (high - low) * np.linspace(-25, 25, 601)
        finest = min(finest, (high - low) / (8 * m))
    steps = finest * _BIN_RATIO ** np.arange(math.ceil(math.log(2 / finest, _BIN_RATIO)) + 1)
    anchors, starts, widths = [], [], []
    for place, left, right in zip(places, borders, borders[1:], strict=False):
        offsets = np.concatenate([-steps, [0.0], steps, across_bulk - place])
        edges = np.unique(offsets.clip(left - place, right - place))
        anchors.append(np.full(len(edges) - 1, place))
        starts.append(edges[:-1])
        widths.append(np.diff(edges))
    return np.concatenate(anchors), np.concatenate(starts), np.concatenate(widths)


def _density(marginal: Marginal, places: AnchoredPoints) -> Floats | float:
    assert marginal.density
    return 0.5 if marginal.is_uniform else np.exp(marginal.density.log_at(places))
