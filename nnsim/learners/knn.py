"""The k-nearest-neighbour rule."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from nnsim.arrays import Floats, Ints
from nnsim.distributions.eta import Eta, Views
from nnsim.distributions.marginals import Product, Uniform
from nnsim.learners.rule import Cost, Prediction, Problem, Rule, decide
from nnsim.neighbors import cost
from nnsim.neighbors.engines import ENGINES
from nnsim.neighbors.metrics import Euclidean, Metric
from nnsim.neighbors.sample import Neighbors, Sample, block_size
from nnsim.neighbors.search import narrow
from nnsim.parameters import Power
from nnsim.registry import register
from nnsim.theory.nearest import limit_vote

# Averaging the labels away costs k² per test point. Past this, drawn labels add little noise.
MOST_AVERAGED = 128


@register("rule", "knn")
@dataclass(frozen=True, kw_only=True)
class Knn(Rule):
    """The majority of the k nearest labels; a fair coin settles a tie."""

    takes = ("k", "metric")

    k: int | Power = 1
    metric: Metric = field(default_factory=Euclidean)

    def k_at(self, m: int) -> int:
        return self.k.floor(m) if isinstance(self.k, Power) else self.k

    @property
    def norm(self) -> Metric:
        return self.metric

    def impossible(self, d: int, m: int) -> str | None:
        return "k is more than m" if self.k_at(m) > m else None

    def sharing(self, problem: Problem) -> Hashable:
        return self.metric, problem.engine, problem.engine == "skip" and self.k_at(problem.m)

    def predict(
        self, problems: Sequence[Problem], sample: Sample
    ) -> Iterator[tuple[int, Prediction]]:
        plan = _by_m_and_k(problems)
        ms, most = sorted(plan), max(map(max, plan.values()))
        voter = _Voter(sample)
        engine = ENGINES[problems[0].engine]
        for m, found in zip(ms, engine(sample, ms, most, self.metric), strict=True):
            for k, positions in plan[m].items():
                etas = [problems[position].eta for position in positions]
                neighbors = narrow(found, sample.queries_at(m), k)
                yield from zip(positions, voter.vote(etas, neighbors, m), strict=True)

    def cost(self, problems: Sequence[Problem], queries: int) -> Cost:
        first, ks = problems[0], [problem.rule.k_at(problem.m) or 1 for problem in problems]
        d, m, k, marginal = first.d, max(p.m for p in problems), max(ks), first.eta.marginal
        voting = sum(50 + 40 * k + min(k, MOST_AVERAGED) ** 2 / 2 for k in ks) * queries * 1e-9
        if first.engine == "skip":
            assert isinstance(marginal, Product)
            seconds = cost.by_skipping(queries, m, d, k, self.metric.order, marginal)
            kept = queries * k
        else:
            seconds, kept = cost.by_drawing(queries, m, d, k), min(m, queries * k)
        points = 4 * (kept + queries + min(m, block_size(d))) * (d + 4)
        return Cost(seconds + voting, 8 * (points + 6 * queries * k))


def mirrors(problem: Problem) -> bool:
    """Whether this problem's chances are averaged with those of the mirrored neighbours."""
    uniform = isinstance(problem.eta.marginal, Uniform)
    return problem.engine == "skip" and uniform and problem.eta.lipschitz is not None


def _by_m_and_k(problems: Sequence[Problem]) -> dict[int, dict[int, list[int]]]:
    plan: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, problem in enumerate(problems):
        plan[problem.m][problem.rule.k_at(problem.m) or 1].append(position)
    return plan


def _chance(etas: Floats, index: Ints) -> Floats:
    from nnsim.learners.compiled.votes import majority_chance

    return etas.take(index[:, 0], axis=1) if index.shape[1] == 1 else majority_chance(etas, index)


class _Voter:
    """Turns neighbours into predictions, remembering what depends on the test points alone."""

    def __init__(self, sample: Sample) -> None:
        self._sample, self._n = sample, len(sample.test.x)
        self._views = Views(sample.test.x)
        self._known: dict[tuple[Eta, int, int], tuple[Floats, Floats]] = {}

    def _at_test_points(self, eta: Eta, k: int, count: int) -> tuple[Floats, Floats]:
        """eta, and the chance in the limit, in `count` views."""
        if known := self._known.get((eta, k, count)):
            return known
        values = eta(self._views(eta, count))
        if k == 1 or k > MOST_AVERAGED:
            known = values, limit_vote(values, k)
        else:  # by the same arithmetic as the chance itself, so that equal etas cancel exactly
            known = values, _chance(values, _themselves(self._n, k))
        if len(self._known) * self._n < 1 << 18:
            self._known[eta, k, count] = known
        return known

    def vote(self, etas: Sequence[Eta], neighbors: Neighbors, m: int) -> Iterator[Prediction]:
        from nnsim.learners.compiled.votes import influence, margins

        points, index = neighbors.points, neighbors.rows[: self._n]
        k, distance, views = index.shape[1], neighbors.distance[: self._n], Views(points.x)
        mirrored = None if neighbors.mirrored is None else Views(neighbors.mirrored)
        scores = np.empty(len(neighbors.rows))
        for eta in etas:
            count = eta.view_count(self._sample.d, m) if k <= MOST_AVERAGED else 1
            test_eta, limit = self._at_test_points(eta, k, count)
            values = eta(views(eta, count))
            margins(values[0], points.coins, neighbors.rows, scores)
            votes = decide(scores, self._sample)
            if k > MOST_AVERAGED:
                drawn = votes[: self._n].astype(float)
                yield Prediction(votes, test_eta, drawn[None], limit, drawn, distance)
                continue
            chance = plain = _chance(values, index)
            if mirrored and eta.lipschitz is not None:
                chance = _with_mirror(plain, eta, mirrored(eta, count), index)
            noise = influence(values[0], test_eta[0], index, np.zeros(len(points.x)))
            yield Prediction(votes, test_eta, chance, limit, plain[0], distance, *noise)


def _with_mirror(chance: Floats, eta: Eta, mirrored: Floats, index: Ints) -> Floats:
    """Under a uniform marginal, reflected neighbours are as likely, if they are all in the cube.

    Averaging with them cancels the noise that is linear in the offsets.
    """
    inside = (np.abs(mirrored) <= 1).all(axis=-1).take(index, axis=1).all(axis=-1)
    return np.where(inside, (chance + _chance(eta(mirrored.clip(-1, 1)), index)) / 2, chance)


@lru_cache(maxsize=4)
def _themselves(n: int, k: int) -> Ints:
    return np.repeat(np.arange(n)[:, None], k, axis=1)
