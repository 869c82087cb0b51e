"""Which cell wins: the tables that compare cells."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from nnsim.arrays import Floats
from nnsim.experiment import tidy, tuning
from nnsim.experiment.cell import Cell
from nnsim.experiment.common import BEST_CONTRASTS, CONTRASTS, TUNED_CONTRASTS
from nnsim.experiment.protocol import AnyExperiment, Trial
from nnsim.experiment.schema import Table
from nnsim.stats.pairs import Pairs, Score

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
        lines = _contrasts(asked.baselines, pairs, labels)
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


def _contrasts(
    baselines: Mapping[int, int], pairs: Pairs, labels: Sequence[str]
) -> Iterator[list[tidy.Line]]:
    for position in range(len(labels)):
        if (baseline := baselines.get(position)) is None:
            yield []
        else:
            yield [{"baseline_cell": labels[baseline], **_contrast(pairs, position, baseline)}]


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
