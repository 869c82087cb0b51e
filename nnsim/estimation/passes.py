"""The passes with importance-sampled test points, and the public name of each plan."""

from nnsim.estimation.labels.averaged import AVERAGED
from nnsim.estimation.labels.binomial import BINOMIAL
from nnsim.estimation.labels.drawn import REDRAWN
from nnsim.estimation.labels.many_parts import OF_MANY_PARTS
from nnsim.estimation.neighbors.ball_masses import BALL_MASSES
from nnsim.estimation.neighbors.sampled import ANTITHETIC, FEW_OF_MANY_PARTS, SAMPLED
from nnsim.estimation.problem import Problem
from nnsim.estimation.stages import Pass, Plan
from nnsim.estimation.test_points.kinds import WEIGHTED

BY_BALLS = Pass(WEIGHTED, BALL_MASSES, (BINOMIAL,))
BY_CHANGES = Pass(WEIGHTED, ANTITHETIC, (AVERAGED,))
BY_FEW_PARTS = Pass(WEIGHTED, FEW_OF_MANY_PARTS, (OF_MANY_PARTS,))
BY_LABEL_SETS = Pass(WEIGHTED, SAMPLED, (REDRAWN,))


def by_whole_votes(problem: Problem) -> Pass:
    """The one that samples neighbours for any rule, whether or not it has a limit."""
    return BY_LABEL_SETS if BY_FEW_PARTS.why_not(problem) else BY_FEW_PARTS


def estimator_of(plan: Plan) -> str:
    """Its name in the `estimator` column."""
    if plan.weighted:
        return "ball" if plan.estimate.neighbors == BALL_MASSES else "direct"
    return "drawn" if plan.estimate.neighbors.draws_sets else "skip"
