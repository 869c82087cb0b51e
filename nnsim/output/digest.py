"""The summary's main columns as text, for the terminal and the report."""

import math

import pandas as pd

from nnsim.output import labels
from nnsim.output.results import Tables, experiment_of

_STATUS = {"not_applicable": "n/a", "violated": "VIOLATED"}
_COLUMNS = {
    "risk": {"Bayes": "bayes_risk", "limit": "asymptotic_risk", "bound": "bound"},
    "erm": {
        "train": "train_error",
        "best": "best_in_class",
        "deviation": "deviation",
        "P(dev>ε)": "p_deviation",
        "bound": "p_bound",
        "VC ε": "epsilon_vc",
    },
}


def digest(tables: Tables, most: int) -> tuple[pd.DataFrame, str]:
    """At most `most` rows, and a sentence that says so if some were left out."""
    summary, note = tables["summary"], ""
    texts = labels.traits(summary)
    rows = summary
    if len(summary) > most:
        curves = summary.groupby("curve", sort=False)
        each = max(1, most // curves.ngroups)
        stride = -(-(curves["m"].transform("size") - 1) // max(each - 1, 0.5))
        rows = summary[curves.cumcount(ascending=False) % stride.clip(lower=1) == 0][:most]
        note = f"Showing {len(rows):,} of {len(summary):,} cells; summary.csv has them all."
    columns = {
        "curve": labels.joined(texts.loc[rows.index], labels.varying(texts) or ["eta", "c", "d"]),
        "m": [labels.size(m) for m in rows["m"]],
        "risk ± se": list(map(with_error, rows["risk"], rows["risk_se"])),
    }
    shown = _COLUMNS[experiment_of(tables)] | {"train": "train_error"}
    for title, name in shown.items():
        if rows[name].notna().any():
            columns[title] = list(map(_short, rows[name]))
    columns["verdict"] = [_STATUS.get(status, status) for status in rows["bound_status"]]
    return pd.DataFrame(columns), note


def with_error(value: float, se: float) -> str:
    """To the digits that the error allows, up to eight."""
    if not se > 0:
        return f"{value:.4f}" + " (exact)" * (se == 0)
    places = max(2, 1 - math.floor(math.log10(se)))
    if places > 8:
        return f"{value:.8f} ± {se:.0e}"
    return f"{value:.{places}f} ± {se:.{places}f}"


def _short(value: float) -> str:
    if math.isnan(value):
        return "-"
    if value >= 10:
        return f"{value:.3g}"
    return f"{value:.4f}" if value >= 1e-3 or value == 0 else f"{value:.0e}"
