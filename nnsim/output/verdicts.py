"""What the tables say, in plain sentences."""

from collections.abc import Iterator

import pandas as pd

from nnsim.output.results import Tables, experiment_of, failures

_MOST_FAILURES = 10
LOSSES = {
    "lipschitz": "charging the full c·distance for every neighbour",
    "twice_bayes": "replacing the limit by twice the Bayes risk",
    "partition": "replacing the distance by a cell's diagonal",
    "empty_cells": "bounding the chance of an empty cell",
    "bound": "rounding the constant up to 4",
}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def headline(tables: Tables) -> str:
    if "checks" not in tables:
        return "This folder has no checks.csv, so it does not say whether the checks passed."
    failed, total = len(failures(tables)), len(tables["checks"])
    return (
        f"{failed:,} of {count(total, 'check')} FAILED."
        if failed
        else f"All {total:,} checks passed."
    )


def failed_checks(tables: Tables) -> list[str]:
    failed = failures(tables)
    lines = [
        f"{row.cell}: {row.check}: {row.message}" for row in failed[:_MOST_FAILURES].itertuples()
    ]
    more = len(failed) - len(lines)
    return lines + [f"... and {more:,} more in checks.csv"] * (more > 0)


def findings(tables: Tables) -> list[str]:
    return list(_erm(tables) if experiment_of(tables) == "erm" else _risk(tables))


def _bound(summary: pd.DataFrame, name: str) -> str:
    counts = summary["bound_status"].value_counts()
    phrases = {
        "violated": "is VIOLATED in",
        "holds": "holds and is below 1 in",
        "vacuous": "is vacuous (1 or more) in",
        "not_applicable": "does not apply to",
    }
    parts = [
        f"{phrase} {counts[status]:,}" for status, phrase in phrases.items() if status in counts
    ]
    listed = ", and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    return f"Of {count(len(summary), 'cell')}, {name} {listed}."


def _risk(tables: Tables) -> Iterator[str]:
    summary = tables["summary"]
    yield _bound(summary, "the 1-NN bound")
    proof = tables.get("proof")
    if proof is not None and len(proof):
        steps = proof[proof["step"] >= 2].dropna(subset="slack")
        worst = steps.loc[steps.groupby("cell")["slack"].idxmax()]
        tally = worst[worst["slack"] > 0].value_counts(["step", "name"], sort=False)
        if len(tally):
            step, name = tally.idxmax()
            yield (
                f"The proof loses most at step {step} ({name}), {LOSSES[name]}, in "
                f"{tally.max():,} of {count(len(worst), 'cell')}."
            )
    rates = tables.get("rates")
    if rates is not None and len(rates):
        fitted = rates[rates["quantity"] == "gap"].dropna(subset=["slope", "bound_slope"])
        if len(fitted):
            faster = int((fitted["slope_hi"] < fitted["bound_slope"]).sum())
            yield (
                f"The gap to the limit falls faster than the bound's m^(-1/(d+1)) on {faster:,} of "
                f"the {count(len(fitted), 'curve')} where it is resolved."
            )
    memorised = summary[summary["train_error"] == 0]
    if len(memorised):
        yield (
            f"The training error is 0 in {count(len(memorised), 'cell')}, where the true risk is "
            f"{_span(memorised['risk'], '.3f')}."
        )


def _erm(tables: Tables) -> Iterator[str]:
    summary = tables["summary"]
    yield _bound(summary, "the bound on the deviation")
    ratios = summary["epsilon_bound"].fillna(summary["epsilon_vc"]) / summary["deviation_quantile"]
    ratios = ratios[(summary["deviation_quantile"] > 1e-12) & ratios.notna()]
    if len(ratios):
        yield f"Theory allows {_span(ratios, '.1f')} times the deviation's measured quantile."
    sizes = tables.get("sample_size")
    if sizes is not None and len(found := sizes.dropna(subset="m_measured")):
        ratios = (found["m_required"] / found["m_measured"]).astype(float)
        yield (
            f"Theory asks for {_span(ratios, ',.1f')} times the least m on the grid that sufficed, "
            f"on the {count(len(found), 'curve')} where one did."
        )


def _span(values: pd.Series, form: str) -> str:
    return " to ".join(dict.fromkeys(format(end, form) for end in (values.min(), values.max())))
