"""Which cell wins: the tables that compare cells, and what they say in words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from nnsim.arrays import Floats
from nnsim.experiment import tidy, tuning
from nnsim.experiment.cell import Cell
from nnsim.experiment.common import BEST_CONTRASTS, CONTRASTS, TUNED_CONTRASTS
from nnsim.experiment.protocol import AnyExperiment, Trial
from nnsim.experiment.schema import Description, Figure, Table
from nnsim.stats.pairs import Pairs, Score
from nnsim.wording import WINNERS_CURSE, count, span, telling_apart

_MOST_WINNERS_NAMED = 4
_CONTRASTED = {"tuned_contrasts": "tuned rule", "best_contrasts": "best cell", "contrasts": "cell"}

Groups = Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class Comparisons:
    """What a config asks for. Cells are named by their positions in the study."""

    baselines: Mapping[int, int] = field(default_factory=dict)
    groups: Groups = field(default_factory=dict)  # by label
    entries: Sequence[str] = ()  # what tells each cell from the others of its group
    tuned: Groups = field(default_factory=dict)  # the same two for tuning
    candidates: Sequence[str] = ()
    # By a group's label: the baseline's cells, which compete among themselves in the same way.
    best_baselines: Groups = field(default_factory=dict)
    tuned_baselines: Groups = field(default_factory=dict)

    def among(self, kept: Sequence[int]) -> "Comparisons":
        """For a study of just the cells at these positions."""
        new = {old: position for position, old in enumerate(kept)}

        def groups(given: Groups) -> Groups:
            left = {label: [new[i] for i in group if i in new] for label, group in given.items()}
            return {label: group for label, group in left.items() if group}

        def baselines(given: Groups, own: Groups) -> Groups:
            return {k: group for k, group in groups(given).items() if own.get(k, group) != group}

        best, tuned = groups(self.groups), groups(self.tuned)
        return Comparisons(
            {new[i]: new[j] for i, j in self.baselines.items() if i in new and j in new},
            best,
            self.entries and [self.entries[i] for i in kept],
            tuned,
            self.candidates and [self.candidates[i] for i in kept],
            baselines(self.best_baselines, best),
            baselines(self.tuned_baselines, tuned),
        )

    @property
    def table_names(self) -> list[str]:
        asked = {
            "contrasts": self.baselines,
            "best": self.groups,
            "tuned": self.tuned,
            "candidates": self.tuned,
            "tuned_replicates": self.tuned,
            "best_contrasts": self.best_baselines,
            "tuned_contrasts": self.tuned_baselines,
        }
        return [name for name, wanted in asked.items() if wanted]


def tables(
    asked: Comparisons,
    experiment: AnyExperiment,
    cells: Sequence[Cell],
    rows: Sequence[Floats],
    summary: pd.DataFrame,
) -> dict[str, pd.DataFrame]:
    declaration, found = experiment.declaration, dict[str, pd.DataFrame]()
    identity = summary.drop(columns=declaration.table("summary").column_names)
    labels, is_reversed = summary["cell"].tolist(), experiment.higher_is_better
    if asked.tuned:
        trials = experiment.trials(cells, rows)
        found |= tuning.tables(
            asked.tuned, asked.candidates, declaration, identity, trials, is_reversed
        )
    if asked.baselines or asked.groups or asked.tuned_baselines:
        scores = experiment.scores(cells, rows, summary)
        pairs = Pairs(scores, is_reversed)
    if asked.baselines:
        lines = (
            [
                {
                    "baseline_cell": labels[asked.baselines[i]],
                    **_contrast(pairs, i, asked.baselines[i]),
                }
            ]
            if i in asked.baselines
            else []
            for i in range(len(labels))
        )
        found["contrasts"] = tidy.table(CONTRASTS, identity, lines)
    if asked.groups:
        found["best"] = _best(asked, pairs, declaration.table("best"), identity, summary)
    if asked.best_baselines:
        groups = {label: asked.groups[label] for label in asked.best_baselines}
        of_groups = tidy.of_groups(groups, identity, "best")
        found["best_contrasts"] = tidy.table(
            BEST_CONTRASTS, of_groups, _best_contrasts(asked, pairs, labels)
        )
    if asked.tuned_baselines:
        groups = {label: asked.tuned[label] for label in asked.tuned_baselines}
        of_groups, contrasts = (
            tidy.of_groups(groups, identity, "tuned"),
            _tuned_contrasts(asked, trials, scores, labels),
        )
        found["tuned_contrasts"] = tidy.table(TUNED_CONTRASTS, of_groups, contrasts)
    return found


def _contrast(pairs: Pairs, own: int, baseline: int) -> tidy.Line:
    return {
        "difference": pairs.difference(own, baseline),
        "excess_ratio": pairs.excess_ratio(own, baseline),
        "replicates": pairs.replicates(own, baseline),
    }


def _best_contrasts(
    asked: Comparisons, pairs: Pairs, labels: Sequence[str]
) -> Iterator[list[tidy.Line]]:
    for label, rivals in asked.best_baselines.items():
        own = asked.groups[label]
        winner, rival = pairs.ranked(own)[0], pairs.ranked(rivals)[0]
        ratio = pairs.between_best(pairs.excess_ratio, own, rivals)
        line = {
            "group": label,
            "entry": asked.entries[winner],
            "baseline_cell": labels[rival],
            "difference": pairs.between_best(pairs.difference, own, rivals),
            "excess_ratio": ratio and ratio.within(0, math.inf),
            "replicates": pairs.replicates(winner, rival),
        }
        yield [line]


def _tuned_contrasts(
    asked: Comparisons, trials: Sequence[Trial], scores: Sequence[Score], labels: Sequence[str]
) -> Iterator[list[tidy.Line]]:
    def score(group: Sequence[int]) -> Score:
        if len(group) == 1:
            return scores[group[0]]
        choice = tuning.choose([trials[i] for i in tuning.in_order(group, trials)])
        return choice.score(scores[group[0]].least)

    for label, rivals in asked.tuned_baselines.items():
        words = [labels[i].split(" ") for i in rivals]
        shared = [word for word in words[0] if all(word in other for other in words)]
        name = " ".join(shared + ["tuned"] * (len(rivals) > 1))
        pairs = Pairs([score(asked.tuned[label]), score(rivals)])
        yield [{"group": label, "baseline_cell": name, **_contrast(pairs, 0, 1)}]


def _best(
    asked: Comparisons, pairs: Pairs, declared: Table, identity: pd.DataFrame, summary: pd.DataFrame
) -> pd.DataFrame:
    lines = {}
    for label, group in asked.groups.items():
        ranked = pairs.ranked(group)
        for position, possible in zip(ranked, pairs.could_be_best(ranked), strict=True):
            lines[position] = label, position == ranked[0], possible, asked.entries[position]
    columns = ["group", "is_best", "could_be_best", "entry"]
    own = pd.DataFrame([lines[position] for position in range(len(summary))], columns=columns)
    return pd.concat([identity, pd.concat([own, summary], axis=1)[declared.column_names]], axis=1)


def described(experiment: AnyExperiment, tables: Mapping[str, pd.DataFrame]) -> Description:
    """The experiment's own description, with the findings and figures of these tables added."""
    description, higher_is_better = experiment.describe(tables), experiment.higher_is_better
    findings, figures = [], []
    if "tuned" in tables:
        findings.append(tuning.finding(description, tables["tuned"], experiment.ranked_by))
        if not experiment.ranked_by:  # it is of the excess risk
            figures.append(tuning.figure(description))
    for name, noun in _CONTRASTED.items():
        if name in tables:
            findings.append(_contrast_finding(tables[name], noun, higher_is_better))
            figures.append(_contrast_figure(name, tables[name], experiment))
    if "best" in tables and tables["best"]["group"].duplicated().any():
        findings.insert(0, _best_finding(tables["best"]))
        figures[:0] = _best_figure(description, tables["best"])
    if description.leads_comparisons:
        (answer, *rest), (picture, *others) = description.findings, description.figures
        return replace(
            description, findings=(answer, *findings, *rest), figures=(picture, *figures, *others)
        )
    return replace(
        description,
        findings=(*findings, *description.findings),
        figures=(*figures, *description.figures),
    )


def _contrast_finding(contrasts: pd.DataFrame, noun: str, higher_is_better: bool) -> str:
    lower, higher = (contrasts["difference_hi"] < 0).sum(), (contrasts["difference_lo"] > 0).sum()
    better, worse = (higher, lower) if higher_is_better else (lower, higher)
    text = (
        f"Of {count(len(contrasts), noun)} with a baseline, the result is clearly better in "
        f"{better:,}, clearly worse in {worse:,}, and too close to call in "
        f"{len(contrasts) - better - worse:,}."
    )
    if len(ratios := contrasts["excess_ratio"][contrasts["excess_ratio_hi"].notna()]):
        text += f" Their excess is {span(ratios.min(), ratios.max(), '.3g')} times the baseline's."
    return text


def _best_finding(best: pd.DataFrame) -> str:
    winners = best[best["is_best"].astype(bool) & best["group"].duplicated(keep=False)]
    rivals = best.groupby("group", sort=False)["could_be_best"].sum() - 1
    shown = winners.sort_values("m", kind="stable")
    stride = -(-len(shown) // _MOST_WINNERS_NAMED)
    named = []
    for _, row in shown[::-stride][::-1].iterrows():
        place, others = (
            telling_apart(row["group"], best["group"].unique()),
            int(rivals[row["group"]]),
        )
        doubt = f" (or {count(others, 'other')})" if others else ""
        word = "for" if "rule=" in place else "at"
        named.append(f"{row['entry']}{place and f' {word} {place}'}{doubt}")
    rest = f" best.csv has all {len(winners):,} groups." if stride > 1 else ""
    if rivals.any():
        rest += f" {WINNERS_CURSE}"
    if (column := _only_number_compared(best)) and best[column].nunique() > 2:
        largest = best.groupby("group")[column].transform("max")[winners.index]
        if at_end := int((winners[column] == largest).sum()):
            groups = count(at_end, "group")
            rest += f" In {groups} the largest {column} won, so a larger one may be better."
    return f"The best is {'; '.join(named)}.{rest}"


def _only_number_compared(best: pd.DataFrame) -> str | None:
    """Its column, if the cells of a group differ in just one number, such as k."""
    names = {entry.partition("=")[0] for entry in best["entry"] if entry}
    if len(names) != 1 or best["entry"].str.contains(" ").any() or (column := names.pop()) == "m":
        return None
    return column if column in best and pd.api.types.is_numeric_dtype(best[column]) else None


_RATIO = Figure(
    "contrasts",
    "Excess risk against the baseline's",
    "Below 1, a cell is nearer the Bayes risk than its baseline. Bands are 95% intervals.",
    table="contrasts",
    subject="The excess risk, as a share of the baseline's,",
    y="excess_ratio",
    level=1.0,
)
_DIFFERENCE = replace(
    _RATIO,
    title="Difference from the baseline",
    caption="Below 0, a cell errs less than its baseline. Bands are 95% intervals.",
    subject="The difference from the baseline",
    y="difference",
    level=0.0,
)


def _contrast_figure(name: str, contrasts: pd.DataFrame, experiment: AnyExperiment) -> Figure:
    figure = _RATIO if contrasts["excess_ratio"].notna().any() else _DIFFERENCE
    if experiment.ranked_by:
        figure = replace(figure, y_label=f"difference in {experiment.ranked_by.replace('_', ' ')}")
    if experiment.higher_is_better:
        figure = replace(figure, caption=figure.caption.replace("Below", "Above"))
    if name == figure.table:
        return figure
    title = f"{figure.title}, for each {_CONTRASTED[name]}"
    return replace(figure, name=name, table=name, title=title)


def _best_figure(description: Description, best: pd.DataFrame) -> list[Figure]:
    if not (column := _only_number_compared(best)):
        return []
    trait = next((trait for trait in description.traits if trait.column == column), None)
    name = (trait.name or column) if trait else column.replace("_", " ")
    figure = Figure(
        "best",
        f"The best {name}",
        "Marks are the winners. The band spans all that could be the best, at 95% for each group.",
        subject=f"The best {name}",
        needs_a_line=True,
        table="best",
        where={"is_best": (1,)},
        y=column,
        y_label=f"best {name}",
        log=bool(best[column].min() > 0),
        may_be_zero=False,
        band_where="could_be_best",
        ignored_traits=(column,),
    )
    return [figure]
