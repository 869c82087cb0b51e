"""`tune_over`: in each replicate, the candidate with the least cross-validated loss is chosen."""

import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from nnsim.arrays import Floats, Ints
from nnsim.experiment import tidy
from nnsim.experiment.protocol import Trial
from nnsim.experiment.schema import Description, Figure, Role
from nnsim.stats.intervals import Estimate, Z, mean_of, proportion
from nnsim.stats.pairs import Score
from nnsim.wording import count, span

log = logging.getLogger("nnsim")

_OFTEN = 0.25  # of the choices


class Choice(NamedTuple):
    chosen: Ints  # the candidate of each replicate
    wins: Ints  # of each candidate
    best_fixed: int
    excess: Estimate  # of the tuned rule
    price: Estimate  # how much worse it is than the best fixed candidate
    excesses: Floats  # of each replicate
    measures: dict[str, Floats]  # the same
    ranked_by: str | None

    def score(self, least: Floats) -> Score:
        """`least` is that of a candidate's own score."""
        if self.ranked_by:
            values = self.measures[self.ranked_by]
            return Score(values, mean_of(values).spread, least=least)
        return Score(self.excesses, self.excess.spread, np.nan_to_num(least), least)


def choose(trials: Sequence[Trial], higher_is_better: bool = False) -> Choice:
    """Of equal losses, the first wins."""
    n = min(len(trial.losses) for trial in trials)
    losses = np.array([trial.losses[:n] for trial in trials])
    chosen = (losses <= losses.min(axis=0) * (1 + 1e-12)).argmax(axis=0)
    wins = np.bincount(chosen, minlength=len(trials))
    fitted = np.array([trial.excesses[:n] for trial in trials])
    averaged = np.array([trial.averaged[:n] for trial in trials])
    # A candidate's labels add the same noise whether or not it is chosen: a control variate.
    values = fitted[chosen, np.arange(n)] - np.einsum("c,cr->r", wins / n, fitted - averaged)
    measured = {
        name: np.array([t.measures[name][:n] for t in trials]) for name in trials[0].measures
    }
    measures = {name: each[chosen, np.arange(n)] for name, each in measured.items()}
    tuned, fixed, sign = values, averaged, -1 if higher_is_better else 1
    if name := trials[0].ranked_by:
        tuned, fixed = sign * measures[name], sign * measured[name]
    best = int(fixed.mean(axis=1).argmin())
    unseen = Score(trials[best].averaged, trials[best].excess.spread).unseen
    excess = mean_of(values).plus(Estimate(0.0, unseen, -Z * unseen, Z * unseen))
    return Choice(
        chosen,
        wins,
        best,
        excess.within(0, np.inf),
        mean_of(tuned - fixed[best]),
        values,
        measures,
        name,
    )


def in_order(group: Sequence[int], trials: Sequence[Trial]) -> list[int]:
    return sorted(group, key=lambda position: trials[position].order)


def tables(
    groups: Mapping[str, Sequence[int]],
    entries: Sequence[str],
    declaration: Description,
    identity: pd.DataFrame,
    trials: Sequence[Trial],
    higher_is_better: bool,
) -> dict[str, pd.DataFrame]:
    tuned, candidates = declaration.table("tuned"), declaration.table("candidates")
    total, excess = tuned.names_of(Role.ESTIMATE)[:2]
    each_replicate: list[list[tidy.Line]] = []
    lines, of_cells = [], dict[int, list[tidy.Line]]()
    for label, group in groups.items():
        ordered = in_order(group, trials)
        own, names = (
            [trials[position] for position in ordered],
            [entries[position] for position in ordered],
        )
        chosen, wins, best, found, price, excesses, measures, _ = choose(own, higher_is_better)
        n = len(chosen)
        line = {
            "group": label,
            "replicates": n,
            total: found,
            "best_fixed": names[best],
            "price": price,
            "wins": "; ".join(
                f"{name}: {won / n:.3g}" for name, won in zip(names, wins, strict=True) if won
            ),
        }
        if least := own[0].least:
            line |= {
                total: least.plus(found),
                excess: found,
                f"best_fixed_{excess}": own[best].excess,
            }
        lines.append([line | {name: mean_of(values) for name, values in measures.items()}])
        columns = {total: excesses + least.value, excess: excesses} if least else {total: excesses}
        each_replicate.append(
            [
                {"group": label, "replicate": r + 1, "entry": names[chosen[r]]}
                | {name: values[r] for name, values in (columns | measures).items()}
                for r in range(n)
            ]
        )
        for position, name, won in zip(ordered, names, wins.tolist(), strict=True):
            of_cells[position] = [{"group": label, "entry": name, "chosen": proportion(won, n)}]
    chosen_table = tidy.table(candidates, identity, (of_cells[i] for i in range(len(identity))))
    _warn_of_short_grids(chosen_table)
    of_groups = tidy.of_groups(groups, identity, "tuned")
    return {
        "tuned": tidy.table(tuned, of_groups, lines),
        "candidates": chosen_table,
        "tuned_replicates": tidy.table(
            declaration.table("tuned_replicates"), of_groups, each_replicate
        ),
    }


def _warn_of_short_grids(candidates: pd.DataFrame) -> None:
    often: dict[str, list[str]] = {}
    for label, group in candidates.groupby("group", sort=False):
        names = {word.partition("=")[0] for entry in group["entry"] for word in entry.split()}
        for name in sorted(name for name in names & set(group) if group[name].dtype.kind in "if"):
            shares = group.groupby(name)["chosen"].sum()
            for end, place in ("smallest", 0), ("largest", -1):
                can_go_on = (
                    shares.index[place] > (name in ("k", "splits")) if len(shares) > 2 else False
                )
                if can_go_on and shares.iloc[place] > _OFTEN:
                    often.setdefault(f"{end} {name}", []).append(str(label))
    for end, labels in often.items():
        log.warning(
            "cross-validation often chose the %s in %s, such as %s; extend the grid that way",
            *(end, count(len(labels), "group"), labels[-1]),
        )


def finding(description: Description, tuned: pd.DataFrame, ranked_by: str | None) -> str:
    total, excess, fixed, *_ = description.table("tuned").names_of(Role.ESTIMATE)
    shown = ranked_by or (excess if tuned[excess].notna().any() else total)
    name = shown.replace("_", " ").replace("mse", "MSE")
    values = span(tuned[shown].min(), tuned[shown].max(), ".3g")
    text = f"Tuned by cross-validation, the {name} is {values}"
    if len(ratios := (tuned[excess] / tuned[fixed])[tuned[f"{fixed}_lo"] > 0]) and not ranked_by:
        text += (
            f", which is {span(ratios.min(), ratios.max(), '.2f')} times the best fixed candidate's"
        )
    return f"{text}. tuned.csv has {count(len(tuned), 'group')}."


def figure(description: Description) -> Figure:
    _, excess, fixed, *_ = description.table("tuned").names_of(Role.ESTIMATE)
    return Figure(
        "tuned",
        "The price of tuning",
        "Filled marks are the rule as cross-validation tunes it in each replicate. Hollow ones are "
        "the best fixed candidate, which only an oracle could choose.",
        subject=f"The tuned rule's {excess.replace('_', ' ').replace('mse', 'MSE')}",
        table="tuned",
        y=excess,
        more_y=(fixed,),
        log=True,
        may_be_zero=False,
    )
