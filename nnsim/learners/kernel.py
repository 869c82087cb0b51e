"""The Gaussian kernel rule: the soft form of 1-NN."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from nnsim.learners.rule import Cost, Prediction, Problem, Rule, against_bayes, decide
from nnsim.neighbors.metrics import Euclidean, Metric
from nnsim.neighbors.sample import Sample, block_size
from nnsim.parameters import Number, Power
from nnsim.registry import parameter, register

_STEPS_PER_CALL = 1 << 27


@register("rule", "kernel")
@dataclass(frozen=True, kw_only=True)
class Kernel(Rule):
    """The sign of the sum of (2y - 1)·exp(-distance² / bandwidth²) over the training set."""

    takes = ("metric",)

    bandwidth: float | Power = parameter(Number(1e-12, 1e6, powers=Number(-2, 1)), 0.3)
    metric: Metric = field(default_factory=Euclidean)

    @property
    def norm(self) -> Metric:
        return self.metric

    def parameters_at(self, d: int, m: int | None) -> dict[str, float | None]:
        if not isinstance(self.bandwidth, Power):
            return self.parameters
        return {
            "bandwidth": m and self.bandwidth.at(m),
            "bandwidth_power": self.bandwidth.power,
            "bandwidth_scale": self.bandwidth.scale,
        }

    def _bandwidth_at(self, m: int) -> float:
        return self.bandwidth.at(m) if isinstance(self.bandwidth, Power) else self.bandwidth

    def sharing(self, problem: Problem) -> tuple[Rule, float]:
        return self, self._bandwidth_at(problem.m)

    def predict(
        self, problems: Sequence[Problem], sample: Sample
    ) -> Iterator[tuple[int, Prediction]]:
        from nnsim.learners.compiled.soft_votes import accumulate

        etas = {eta: column for column, eta in enumerate(dict.fromkeys(p.eta for p in problems))}
        plan = defaultdict(list)
        for position, problem in enumerate(problems):
            plan[problem.m].append(position)
        queries, training, n = sample.queries().x, sample.training(), len(sample.test.x)
        nearest, scores = np.full(len(queries), np.inf), np.zeros((len(queries), len(etas)))
        shape = self.metric.order, self._bandwidth_at(problems[0].m)
        for m in sorted(plan):
            for x, coins in training.blocks_until(m):
                signs = np.column_stack([2.0 * (coins < eta(x)) - 1 for eta in etas])
                step = 1 + _STEPS_PER_CALL // (len(x) * (10 + sample.d + len(etas)))
                for top in range(0, len(queries), step):
                    rows = slice(top, top + step)
                    accumulate(queries[rows], x, signs, *shape, nearest[rows], scores[rows])
            for position in plan[m]:
                eta = problems[position].eta
                votes = decide(scores[: sample.queries_at(m), etas[eta]], sample)
                yield position, against_bayes(votes, eta(sample.test.x), nearest[:n].copy())

    def cost(self, problems: Sequence[Problem], queries: int) -> Cost:
        d, m, etas = problems[0].d, max(p.m for p in problems), len({p.eta for p in problems})
        seconds = queries * (m * (8 + d + etas) + 50 * len(problems)) * 1e-9
        return Cost(seconds, 24 * (queries + min(m, block_size(d))) * (d + etas))
