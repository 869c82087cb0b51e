"""The ERM experiment's tables, declared once."""

from nnsim.experiments.common import (
    BOUND_STATUS,
    CHECKS,
    CONTRASTS,
    LABELS,
    REPLICATE,
    REPLICATES,
    VERDICT,
    M,
    best_table,
)
from nnsim.experiments.eta_cell import C_TRAIT, D_TRAIT, ETA, ETA_TRAIT, C, D
from nnsim.schema import Column, Description, Headline, Kind, Role, Table, Trait, errors

SIZE = "hypothesis_class_size"
_REQUIRED = (
    Column("m_required", Role.EXACT, Kind.WHOLE),
    Column("m_required_loose", Role.EXACT, Kind.WHOLE),
)

SUMMARY = Table(
    "summary",
    (
        Column("hypotheses", Role.EXACT, Kind.WHOLE),
        Column("log_hypotheses", Role.EXACT),
        Column("vc_dimension", Role.EXACT, Kind.WHOLE),
        REPLICATES,
        Column("bayes_risk", Role.EXACT, always_filled=True, label="Bayes risk $R^*$"),
        Column("best_in_class", Role.EXACT),
        Column("train_error", Role.ESTIMATE, label="training error"),
        *errors("train_error", "se"),
        Column("risk", Role.ESTIMATE, always_filled=True, label="true error"),
        *errors("risk", "se"),
        Column("deviation", Role.ESTIMATE),
        *errors("deviation", "se"),
        Column("deviation_quantile", label=r"$1 - \delta$ quantile of the deviation"),
        Column("p_deviation", label=r"$\mathrm{P}(\mathrm{deviation} > \varepsilon)$"),
        *errors("p_deviation", "lo", "hi"),
        Column("p_bound", Role.EXACT),
        Column("p_bound_loose", Role.EXACT),
        Column("epsilon_bound", Role.EXACT),
        Column("epsilon_bound_loose", Role.EXACT),
        Column("epsilon_vc", Role.EXACT),
        *_REQUIRED,
        Column("p_excess"),
        BOUND_STATUS,
        *errors("risk", "lo", "hi"),
        *errors("deviation_quantile", "lo", "hi"),
        *errors("p_excess", "lo", "hi"),
        Column("estimation_error"),
        *errors("estimation_error", "se"),
        Column("approximation_error", Role.EXACT),
    ),
)
EACH_REPLICATE = Table(
    "replicates", (REPLICATE, Column("train_error"), Column("risk"), Column("deviation"))
)
SAMPLE_SIZE = Table(
    "sample_size", (*_REQUIRED, Column("m_measured", kind=Kind.WHOLE)), per_curve=True
)

DECLARATION = Description(
    experiment="erm",
    purpose="Training error against true error under empirical risk minimisation, measured by "
    "Monte Carlo. The verdict is on the bound on the deviation.",
    identity=(
        *LABELS,
        ETA,
        D,
        C,
        M,
        Column("hypothesis_class", Role.IDENTITY, Kind.TEXT),
        Column(SIZE, Role.IDENTITY),
        Column("epsilon", Role.IDENTITY),
        Column("delta", Role.IDENTITY),
    ),
    tables=(SUMMARY, EACH_REPLICATE, SAMPLE_SIZE, CONTRASTS, best_table("risk"), CHECKS),
    traits=(
        ETA_TRAIT,
        Trait("hypothesis_class", is_family=True),
        Trait(SIZE, name="size", axis_label="class size"),
        C_TRAIT,
        D_TRAIT,
        Trait("epsilon", symbol=r"\varepsilon", axis_label=r"$\varepsilon$"),
        Trait("delta", symbol=r"\delta"),
    ),
    colour_order=("d", SIZE, "hypothesis_class", "epsilon", "c"),
    follow_d=("eta_radius",),
    headline=(
        Headline("risk ± se", "risk", with_error=True),
        Headline("train", "train_error"),
        Headline("best", "best_in_class"),
        Headline("deviation", "deviation"),
        Headline("P(dev>ε)", "p_deviation"),
        Headline("bound", "p_bound"),
        Headline("VC ε", "epsilon_vc"),
        VERDICT,
    ),
)
