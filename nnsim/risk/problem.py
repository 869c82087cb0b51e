"""One cell as the estimators see it, with the method that measures it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from nnsim.direct.lines import Aim
from nnsim.direct.proposal import Proposal, neighbor_step, proposal_for
from nnsim.direct.sampler import Skip
from nnsim.distributions.components import MixtureMarginal, as_mixture
from nnsim.distributions.distribution import Distribution
from nnsim.distributions.marginals import Marginal
from nnsim.risk.measures import Measure
from nnsim.rules.limits import binomial_majority
from nnsim.rules.rule import NeighborRule, Rule
from nnsim.rules.votes import Majority, Vote
from nnsim.search.neighbors import Draw, Engine
from nnsim.search.sample import TrainingSet
from nnsim.stats.streams import fixed

ENGINES = {engine.name: engine for engine in (Draw(), Skip())}
NOMINAL_TEST_POINTS = 2000  # choices are made at this size, so `test_points` cannot change them
LARGE_K = 128  # past it, the band in which votes err is narrow enough to need aiming at
RADII_OF_A_PART = 7  # the Gauss nodes over which the ball estimator averages one part's vote
INNER_BALLS = 7  # between which it interpolates the vote of unequal weights
FIRST_PARTS = 16  # that stand for very many, before any refinement


class Method(NamedTuple):
    engine: str = "draw"
    direct_multiple: float = 0  # the test points of importance sampling, over `test_points`
    by_ball: bool = False  # whether their votes come from the mass of a ball
    plain_multiple: float = 1  # the same for the plain test points
    checked_multiple: float = 0  # and for those at which sampled neighbours check the balls

    @property
    def estimator(self) -> str:
        if self.direct_multiple:
            return "ball" if self.by_ball else "direct"
        return "skip" if self.engine == "skip" else "drawn"


class Problem(NamedTuple):
    """One cell, as the estimators see it."""

    eta: Distribution
    rule: Rule
    d: int
    m: int
    label_noise: float
    method: Method = Method()
    given_test_points: int = NOMINAL_TEST_POINTS
    measures: tuple[Measure, ...] = ()
    splits: int = 1
    combine: str = "vote"
    folds: int = 0  # given if it is a candidate for tuning

    @property
    def part_size(self) -> int:
        return self.m // self.splits

    @property
    def vote(self) -> Vote | None:
        """Given if the rule has a limit, and a gap to it."""
        return self.rule.vote if self.splits == 1 else None

    @property
    def weighs_by_rank(self) -> bool:
        """And not equally."""
        return bool(self.vote and self.vote.falling_weights)

    @property
    def labels_voting(self) -> int:
        """At a typical test point, in all the parts. It sets how narrow the band of doubt is."""
        return self.splits * _typical_count(
            self.neighbor_rule, self.eta.marginal, self.d, self.part_size
        )

    def chance_of_too_few(self, weight: float) -> float:
        """That a group with this share of the points has too few of them to win a vote."""
        if self.eta.marginal.fixed_size:
            return 0.0
        needed = self.rule.vote.labels_needed if self.rule.vote else 1
        in_a_part = special.betaincc(needed, max(self.part_size + 1 - needed, 1), weight)
        return float(binomial_majority(self.splits, np.asarray(in_a_part)))

    @property
    def may_starve(self) -> bool:
        """Whether a mixture's component has too few points for a vote in some training sets."""
        mixture = self.eta.marginal
        if not isinstance(mixture, MixtureMarginal):
            return False
        return any(1e-17 < self.chance_of_too_few(weight) < 0.9 for weight in mixture.weights)

    @property
    def engine(self) -> Engine:
        return ENGINES[self.method.engine]

    @property
    def test_points(self) -> int:
        """The plain ones."""
        return max(round(self.method.plain_multiple * self.given_test_points), 1)

    @property
    def direct_points(self) -> int:
        multiple = self.method.direct_multiple
        return max(round(multiple * self.given_test_points), 1) if multiple else 0

    @property
    def checked_points(self) -> float:
        """On average."""
        return self.method.checked_multiple * self.given_test_points

    @property
    def candidates(self) -> int:
        """For each test point that gets a cubature, which costs far more than placing it."""
        by_cubature = self.method.by_ball and not isinstance(self.eta.marginal, MixtureMarginal)
        return {2: 2, 3: 16}.get(self.d, 1) if by_cubature else 1

    @property
    def samples_few_parts(self) -> bool:
        """Whether its own test points get the neighbours of only a few of its parts."""
        is_binomial = self.combine == "vote" and self.eta.class_count == 2
        return is_binomial and self.splits > 3 * FIRST_PARTS

    @property
    def has_own_test_points(self) -> bool:
        """Whether it gets them from line sampling, and shares none of their work."""
        return self.method.by_ball or bool(self.direct_points and not self.vote)

    @property
    def plain_by_ball(self) -> bool:
        return self.method.by_ball and self.method.engine == "skip"

    @property
    def aim(self) -> Aim | None:
        """Given if line sampling places the test points, and not a `proposal`."""
        k, p, by_ball = self.labels_voting, self.neighbor_rule.metric.order, self.method.by_ball
        if self.vote and not (by_ball or _needs_lines(self.eta, self.d, self.m, k, p)):
            return None
        return Aim(self.eta, self.d, self.m, k, p, (by_ball and k > LARGE_K) or not self.vote)

    @property
    def training_set(self) -> TrainingSet:
        return TrainingSet(self.eta, self.m, self.label_noise)

    @property
    def neighbor_rule(self) -> NeighborRule:
        assert isinstance(self.rule, NeighborRule)
        return self.rule

    @property
    def proposal(self) -> Proposal:
        rule = self.neighbor_rule
        return proposal_for(self.eta, self.d, self.m, rule.k, rule.metric.order)

    @property
    def unweighted_is_excess(self) -> bool:
        """Whether the checks' terms start from the Bayes risk, although there is a limit."""
        vote = self.vote
        if vote and self.method.by_ball and (self.plain_by_ball or vote.k > LARGE_K):
            return True
        return bool(vote and not vote.is_exact)

    @property
    def plain_sets(self) -> int:
        """Coordinate sets: more where the search costs more, so they never take most time."""
        eta, vote = self.eta, self.vote
        is_cheap = isinstance(vote, Majority) and vote.k <= LARGE_K
        if not (is_cheap and eta.coordinates_read and eta.marginal.coordinate_law):
            return 1
        most = 4 if self.m < 10_000 else 8 if self.m < 100_000 else 16
        return min(self.d // eta.coordinates_read, most)

    @property
    def direct_sets(self) -> int:
        """All, unless importance sampling aims at the first, or a large k makes them costly."""
        read, vote = self.eta.coordinates_read, self.vote
        if not (read and vote) or self.aim or self.proposal.with_peaks:
            return 1
        steps = vote.k**2 if vote.is_exact else 16 * vote.k
        return min(self.d // read, max(4, (1 << 13) // steps))

    @property
    def direct_vote_draws(self) -> int:
        """With many neighbours, drawing their labels again is cheap beside finding them."""
        vote = self.vote
        return 3 if vote and not vote.is_exact and vote.k > 8 else 1


@lru_cache(maxsize=4096)
def _typical_count(rule: NeighborRule, marginal: Marginal, d: int, m: int) -> int:
    if not rule.chooses_k:
        return rule.k
    return int(np.median(rule.counts(marginal.sample(fixed("counts"), 101, d), m)))


@lru_cache(maxsize=4096)
def _needs_lines(eta: Distribution, d: int, m: int, k: int, p: float) -> bool:
    """Whether the gap gathers at surfaces or in tails that a `Proposal` does not aim at."""
    if not eta.marginal.density:
        return as_mixture(eta.marginal, d) is not None
    if eta.singular_points(d) is not None or eta.surfaces(d) is None:
        return False
    return k > LARGE_K or neighbor_step(eta.marginal, d, m, k, p) < 0.1


def by_direct_neighbors(problems: Sequence[Problem]) -> list[list[int]]:
    """The positions of those that use the direct estimator, in groups that share its neighbours."""
    groups = defaultdict(list)
    for position, one in enumerate(problems):
        if one.direct_points and one.vote and not one.method.by_ball:
            groups[one.m, one.neighbor_rule.k, one.direct_points, one.aim or one.proposal].append(
                position
            )
    return list(groups.values())
