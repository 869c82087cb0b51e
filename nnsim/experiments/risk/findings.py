"""What the risk experiment's tables say, in plain sentences."""

from collections.abc import Iterator, Mapping

import pandas as pd

from nnsim.experiments.common import bound_finding
from nnsim.wording import count, span

_LOSSES = {
    "lipschitz": "charging the full c·distance for every neighbour",
    "twice_bayes": "replacing the limit by twice the Bayes risk",
    "partition": "replacing the distance by a box's diagonal",
    "empty_cells": "bounding the chance of an empty box",
    "bound": "rounding the constant up to 4",
}


_INSEPARABLE = "steps 4 and 5 together, which cannot be told apart under a plug-in marginal"


def findings(tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    summary = tables["summary"]
    yield bound_finding(summary["bound_status"].tolist(), "the 1-NN bound")
    if "proof" in tables:
        yield from _loosest_step(tables["proof"])
    if "rates" in tables:
        yield from _rate_against_bound(tables["rates"])
    risks = summary["risk"][summary["train_error"] == 0]
    if len(risks):
        yield (
            f"The training error is 0 in {count(len(risks), 'cell')}, where the true risk is "
            f"{span(risks.min(), risks.max(), '.3f')}."
        )


def _loosest_step(proof: pd.DataFrame) -> Iterator[str]:
    steps = proof[proof["name"].isin(list(_LOSSES))]
    blamed = "step " + steps["step"].astype(str) + " (" + steps["name"] + "), "
    blamed += steps["name"].map(_LOSSES)
    # A step that could not be measured leaves its slack in the next one's.
    after_unmeasured = steps["slack"].isna().shift(fill_value=False)
    steps = steps.assign(blamed=blamed.mask(after_unmeasured, _INSEPARABLE)).dropna(subset="slack")
    loosest = steps.sort_values("slack", ascending=False, kind="stable").drop_duplicates("cell")
    tally = loosest["blamed"][loosest["slack"] > 0].value_counts().sort_index()
    if len(tally):
        yield (
            f"The proof loses most at {tally.idxmax()}, in {tally.max():,} of "
            f"{count(len(loosest), 'cell')}."
        )


def _rate_against_bound(rates: pd.DataFrame) -> Iterator[str]:
    fitted = rates[rates["quantity"] == "gap"].dropna(subset=["slope", "bound_slope"])
    if len(fitted):
        faster = int((fitted["slope_hi"] < fitted["bound_slope"]).sum())
        yield (
            f"The gap to the limit falls faster than the bound's m^(-1/(d+1)) on {faster:,} of "
            f"the {count(len(fitted), 'curve')} where it is resolved."
        )
