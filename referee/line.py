"""References on a line, where the classes' masses in any interval can be computed."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special
from scipy.optimize import elementwise

from referee.populations import Population, with_noise
from referee.values import (
    Value,
    Values,
    binomial_vote,
    has_binomial_vote,
    means_of,
    regrets,
)

Config = dict[str, Any]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_SHORT = 1e-5  # an interval that holds less is integrated, since CDFs would lose its digits
_BATCHES, _MORE_POINTS = 24, 2000


class Line:
    """A population's first coordinate, cut into intervals on which everything is smooth."""

    def __init__(self, population: Population, config: Config) -> None:
        self.population, self.config = population, config

    def _at(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The density, and the classes' probabilities."""
        return self.population.density(x[..., None]), self.population.probabilities(x[..., None])

    @cached_property
    def edges(self) -> np.ndarray:
        """They close in geometrically on every break, tie of two classes and end of a support."""
        population, tails = self.population, special.ndtr(np.linspace(-7.5, 0, 76))
        quantiles, places = [], list(population.breaks)
        for one in population.components:
            low, high = one.law.support()
            found = np.concatenate([one.law.ppf(tails), one.law.isf(tails)])
            quantiles.append(found[(found >= low) & (found <= high)] + one.shift)
            places += [x + one.shift for x in (low, one.law.median(), high) if np.isfinite(x)]
        edges = self._graded(np.concatenate(quantiles), places, 4)
        fine = np.interp(np.arange(8 * len(edges)) / 8, np.arange(len(edges)), edges)
        leaders = self._at(fine)[1].argmax(axis=-1)
        changes = np.flatnonzero(np.diff(leaders))
        low, high = fine[changes], fine[changes + 1]
        for _ in range(60):
            middle = (low + high) / 2
            same = self._at(middle)[1].argmax(axis=-1) == leaders[changes]
            low, high = np.where(same, middle, low), np.where(same, high, middle)
        return self._graded(np.concatenate(quantiles), [*places, *high], 2)

    @staticmethod
    def _graded(quantiles: np.ndarray, places: list[float], ratio: float) -> np.ndarray:
        # With many places, each is near the next, and matters less.
        steps = ratio ** -np.arange(0, np.log(1e14 if len(places) < 40 else 1e5) / np.log(ratio))
        around = np.add.outer(places, np.concatenate([-steps, [0], steps])).ravel()
        return np.unique(np.concatenate([quantiles, around]).clip(quantiles.min(), quantiles.max()))

    def _component_masses(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        masses = []
        for one, weight in zip(self.population.components, self.population.weights, strict=True):
            a, b = low - one.shift, high - one.shift
            upper, own = a > one.law.median(), np.empty(a.shape)
            with np.errstate(all="ignore"):
                own[upper] = one.law.sf(a[upper]) - one.law.sf(b[upper])
                own[~upper] = one.law.cdf(b[~upper]) - one.law.cdf(a[~upper])
            masses.append(weight * own.clip(0))
        return np.stack(masses, axis=-1)

    def _nodes(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Gauss-Legendre weights within smooth intervals, and the probabilities at the nodes."""
        density, truth = self._at(low[:, None] + (high - low)[:, None] * (_NODES + 1) / 2)
        weights = density * _WEIGHTS * (high - low)[:, None] / 2
        exact, total = self._component_masses(low, high).sum(axis=-1), weights.sum(axis=1)
        # The CDFs are right even beside a pole of the density, unless the interval is very short.
        by_cdf = (exact > _SHORT) & (total > 0)
        weights[by_cdf] *= (exact[by_cdf] / total[by_cdf])[:, None]
        return weights, truth

    def _smooth_masses(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return np.einsum("in,inj->ij", *self._nodes(low, high))

    @cached_property
    def _cumulative(self) -> tuple[np.ndarray, np.ndarray]:
        """From each end, in extended precision, so that differences keep their digits."""
        pieces = self._smooth_masses(self.edges[:-1], self.edges[1:]).astype(np.longdouble)
        zero = np.zeros((1, pieces.shape[1]))
        below, above = pieces.cumsum(axis=0), pieces[::-1].cumsum(axis=0)[::-1]
        return np.vstack([zero, below]), np.vstack([above, zero])

    def masses(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Of each class in each interval."""
        edges, (below, above) = self.edges, self._cumulative
        low, high = low.clip(edges[0], edges[-1]), high.clip(edges[0], edges[-1])
        first = edges.searchsorted(low)
        last = np.maximum(edges.searchsorted(high, "right") - 1, first)
        is_low = below[first].sum(axis=1, keepdims=True) < 0.5
        whole = np.where(is_low, below[last] - below[first], above[first] - above[last])
        before = self._smooth_masses(low, np.minimum(edges[first], high))
        after = self._smooth_masses(np.minimum(edges[last], high), high)
        return (whole + before + after).astype(float)

    def limits(self) -> Values:
        """By quadrature, whose error is taken from halving every interval."""
        found = []
        for edges in self.edges, np.union1d(self.edges, (self.edges[1:] + self.edges[:-1]) / 2):
            weights, truth = self._nodes(edges[:-1], edges[1:])
            own = {"bayes_risk": np.sum(weights * np.sort(truth)[..., :-1].sum(axis=-1))}
            if has_binomial_vote(self.config, self.population.classes):
                x = edges[:-1, None] + np.diff(edges)[:, None] * (_NODES + 1) / 2
                labels = self.population.training_probabilities(x[..., None], self.config)
                above = regrets(truth, binomial_vote(labels, self.config))
                own["asymptotic_risk"] = own["bayes_risk"] + np.sum(weights * above)
            found.append(own)
        return {
            name: Value(value, abs(value - found[0][name]) + 1e-13 + 1e-9 * value)
            for name, value in found[1].items()
        }

    def at_any_m(self, rng: np.random.Generator) -> Values:
        """Plain k-NN, from the Beta-distributed mass of the ball out to the (k + 1)-th neighbour.

        Test points are stratified by interval, with more where a pilot run finds large terms.
        """
        intervals = np.arange(len(self.edges) - 1)
        sizes = np.sqrt(np.mean(self._gap_terms(intervals, 4, rng) ** 2, axis=0))
        sizes = np.convolve(sizes, np.ones(5), "same") + 1e-300
        counts = 1 + (_MORE_POINTS * sizes / sizes.sum()).astype(int)
        gaps = self._gap_terms(intervals.repeat(counts), _BATCHES, rng) @ (1 / counts).repeat(
            counts
        )
        found = self.limits()
        found |= means_of([{"gap": gap} for gap in gaps], 3e-15)
        above = found["asymptotic_risk"].mean - found["bayes_risk"].mean
        error = found["asymptotic_risk"].se + found["bayes_risk"].se
        found["excess_risk"] = found["gap"].plus(Value(above, min(error, 1e-4 * above + 1e-14)))
        return found

    def _gap_terms(
        self, intervals: np.ndarray, batches: int, rng: np.random.Generator
    ) -> np.ndarray:
        """The ball's mass is drawn with tails that are twice as wide as they should be."""
        config, shape = self.config, (batches, len(intervals))
        m, k, widths = config["m"], config.get("k", 1), np.diff(self.edges)[intervals]
        x = (self.edges[intervals] + widths * _stratified(rng, shape)).ravel()
        density, truth = self._at(x)
        scores = 2 * special.ndtri(_stratified(rng, shape)).ravel().clip(-4, 4)
        shares = self._shares(x, _beta_quantiles(k + 1, m - k, scores), truth)
        near, limit = (with_noise(one, config.get("label_noise", 0)) for one in (shares, truth))
        change = regrets(truth, binomial_vote(near, config) - binomial_vote(limit, config))
        return widths * (density * 2 * np.exp(-3 / 8 * scores**2) * change).reshape(shape)

    def _shares(self, x: np.ndarray, mass: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """Of the classes, in the interval around each x that has this mass."""

        def excess(log_radius: np.ndarray, x: np.ndarray, mass: np.ndarray) -> np.ndarray:
            radius = np.exp(log_radius)
            held = self._component_masses(x - radius, x + radius).sum(axis=-1)
            short = mass < 1e-11
            held[short] = self.masses((x - radius)[short], (x + radius)[short]).sum(axis=-1)
            return np.log(held.clip(1e-30) / mass)

        ends = np.log(np.spacing(np.abs(x) + 1e-30)), np.log(2 * np.ptp(self.edges))
        found = elementwise.find_root(excess, ends, args=(x, mass), tolerances={"xatol": 1e-6})
        radius = np.exp(np.where(found.success, found.x, ends[0]))
        masses = self.masses(x - radius, x + radius) + 1e-300 * truth
        return masses / masses.sum(axis=1, keepdims=True)

    def by_training_sets(self, rng: np.random.Generator) -> Values:
        """Two classes under k-NN, in parts that vote. Each real set's error is integrated exactly.

        A part's answer changes only midway between its i-th and (i + k)-th sorted points.
        """
        config, ends = self.config, self.edges[[0, -1]]
        k, splits = config.get("k", 1), config.get("splits", 1)
        priors, batches = self.masses(ends[:1], ends[1:])[0], []
        for _ in range(int(np.clip(1e6 / config["m"], 40, 300))):
            x, y, _ = self.population.training_set(rng, config)
            x, y = (a[: len(a) // splits * splits].reshape(splits, -1) for a in (x[:, 0], y))
            x, y = np.sort(x), np.take_along_axis(y, x.argsort(), 1)
            totals = np.pad(y, [(0, 0), (1, 0)]).cumsum(axis=1)
            counts = totals[:, k:] - totals[:, :-k]
            votes = counts / k if splits == 1 else counts + rng.random(counts.shape) - 0.5 > k / 2
            changes, places = np.diff(1.0 * votes).ravel(), ((x[:, k:] + x[:, :-k]) / 2).ravel()
            order = np.argsort(places[changes != 0])
            steps = np.append(votes[:, 0].sum(), changes[changes != 0][order])
            shares, cuts = np.round(steps.cumsum() / splits, 12), places[changes != 0][order]
            answers = (np.sign(shares - 0.5) + 1) / 2
            if "brier" not in config.get("measures", ()):  # fewer intervals then do
                kept = np.diff(answers) != 0
                cuts, answers = cuts[kept], answers[np.append(True, kept)]
                shares = answers
            zeros, ones = self.masses(np.append(ends[0], cuts), np.append(cuts, ends[1])).T
            missed = np.array([zeros @ answers, ones @ (1 - answers)])
            batch = {"risk": missed.sum(), "balanced_error": np.mean(missed / priors)}
            batches.append(batch | {"brier": zeros @ shares**2 + ones @ (1 - shares) ** 2})
        found = self.limits() | means_of(batches, 1e-12)
        return found | {"excess_risk": found["risk"].plus(found["bayes_risk"], -1)}


def _stratified(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Independent batches, in each of which neighbouring intervals get evenly spread numbers."""
    steps = rng.choice([5**0.5 / 2 - 0.5, 2**0.5 - 1, 3**0.5 - 1, 7**0.5 - 2], (shape[0], 1))
    lattice = rng.random((shape[0], 1)) + np.arange(shape[1]) * steps
    return (lattice + rng.random(shape) / 50) % 1


def _beta_quantiles(a: int, b: int, scores: np.ndarray) -> np.ndarray:
    tails = special.ndtr(-np.abs(scores))
    if b > 3000 * a:  # scipy's Beta quantiles can fail here, and a Gamma's are as good
        low, high = special.gammaincinv(a, tails), special.gammainccinv(a, tails)
        return -np.expm1(-np.where(scores < 0, low, high) / (b + (a - 1) / 2))
    return np.where(scores < 0, special.betaincinv(a, b, tails), special.betainccinv(a, b, tails))
