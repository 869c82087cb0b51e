"""The risk experiment's tables, declared once."""

from nnsim.experiments.common import BOUND_STATUS, CHECKS, LABELS, REPLICATE, REPLICATES, VERDICT, M
from nnsim.experiments.eta_cell import C_TRAIT, D_TRAIT, ETA, ETA_TRAIT, C, D
from nnsim.experiments.risk.cell import USUAL_MARGINAL, USUAL_METRIC, USUAL_RULE
from nnsim.schema import Column, Description, Headline, Kind, Role, Table, Trait, errors

PROOF_STEPS = ("bayes", "risk", "lipschitz", "twice_bayes", "partition", "empty_cells", "bound")
RATE_QUANTITIES = ("nn_distance", "gap", "excess_risk")

SUMMARY = Table(
    "summary",
    (
        REPLICATES,
        Column("test_points", kind=Kind.WHOLE),
        Column("risk", Role.ESTIMATE, always_filled=True),
        *errors("risk", "se", "lo", "hi"),
        Column("bayes_risk", Role.EXACT, always_filled=True),
        *errors("bayes_risk", "se"),
        Column("excess_risk"),
        *errors("excess_risk", "se"),
        Column("asymptotic_risk", Role.EXACT),
        *errors("asymptotic_risk", "se"),
        Column("gap", Role.ESTIMATE),
        *errors("gap", "se", "lo", "hi"),
        Column("rate_term", Role.EXACT),
        Column("bound"),
        BOUND_STATUS,
        Column("nn_distance", Role.ESTIMATE),
        *errors("nn_distance", "se"),
        Column("test_error", Role.ESTIMATE),
        *errors("test_error", "se"),
        Column("train_error", Role.ESTIMATE),
        *errors("train_error", "se"),
        *errors("excess_risk", "lo", "hi"),
        Column("estimator", kind=Kind.TEXT, choices=("drawn", "direct")),
    ),
)
EACH_REPLICATE = Table(
    "replicates",
    (
        REPLICATE,
        Column("risk"),
        Column("gap"),
        Column("nn_distance"),
        Column("test_error"),
        Column("train_error"),
        Column("training_set_risk"),
    ),
)
PROOF = Table(
    "proof",
    (
        Column("step", kind=Kind.WHOLE, choices=tuple(range(len(PROOF_STEPS)))),
        Column("name", kind=Kind.TEXT, choices=PROOF_STEPS),
        Column("value"),
        *errors("value", "se"),
        Column("slack"),
        Column("holds", kind=Kind.FLAG),
        Column("fractional_value"),
        *errors("slack", "se"),
    ),
)
RATES = Table(
    "rates",
    (
        Column("quantity", kind=Kind.TEXT, choices=RATE_QUANTITIES),
        Column("slope", Role.ESTIMATE),
        *errors("slope", "lo", "hi"),
        Column("m_from", kind=Kind.WHOLE),
        Column("m_to", kind=Kind.WHOLE),
        Column("predicted_slope", Role.EXACT),
        Column("bound_slope", Role.EXACT),
    ),
    per_curve=True,
)
PICTURE_POINTS = Table(
    "picture_points",
    (
        Column("x1"),
        Column("x2"),
        Column("kind", kind=Kind.TEXT),
        Column("label", kind=Kind.WHOLE),
        Column("cells_per_side", kind=Kind.WHOLE),
    ),
    for_pictures=True,
)
PICTURE_ETA = Table("picture_eta", (Column("x1"), Column("x2"), Column("value")), for_pictures=True)
PICTURE_REGIONS = Table(
    "picture_regions",
    (Column("x2"), Column("x1_from"), Column("x1_to"), Column("prediction", kind=Kind.WHOLE)),
    for_pictures=True,
)

DECLARATION = Description(
    experiment="risk",
    purpose="Expected risk beside the Bayes risk and the nearest-neighbour bound, measured by "
    "Monte Carlo. The verdict is on that bound.",
    identity=(
        *LABELS,
        ETA,
        Column("marginal", Role.IDENTITY, Kind.TEXT),
        D,
        C,
        M,
        Column("rule", Role.IDENTITY, Kind.TEXT),
        Column("k", Role.IDENTITY, Kind.WHOLE),
        Column("k_power", Role.IDENTITY),
        Column("metric", Role.IDENTITY, Kind.TEXT),
        Column("engine", Role.IDENTITY, Kind.TEXT, per_cell=True),
    ),
    tables=(
        SUMMARY,
        EACH_REPLICATE,
        PROOF,
        RATES,
        CHECKS,
        PICTURE_POINTS,
        PICTURE_ETA,
        PICTURE_REGIONS,
    ),
    traits=(
        ETA_TRAIT,
        Trait("marginal", is_family=True, usual=USUAL_MARGINAL),
        Trait("rule", is_family=True, usual=USUAL_RULE),
        Trait("k", symbol="k", axis_label="neighbours $k$", shown_with="rule"),
        Trait("metric", is_family=True, usual=USUAL_METRIC),
        C_TRAIT,
        D_TRAIT,
    ),
    colour_order=("rule", "metric", "d", "marginal", "c"),
    axis_order=("d", "k", "c"),
    follow_d=("eta_radius",),
    headline=(
        Headline("risk ± se", "risk", with_error=True),
        Headline("gap ± se", "gap", with_error=True),
        Headline("Bayes", "bayes_risk"),
        Headline("limit", "asymptotic_risk"),
        Headline("bound", "bound"),
        Headline("train", "train_error"),
        VERDICT,
    ),
)
