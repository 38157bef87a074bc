"""What each query's top answer is, and the queries that fail worst.

Evidence has a column of the target's rank for each kind of list, from 1, or 0 if it is not listed.
Detailed evidence adds `caption`, `reference` and `target`, and the table `answers`: each query's
first few images, with `image`, `is_target` and a flag for each kind of wrong image but the last.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Evidence, Metrics, rows_of
from snellen.core.inspection import Inspection, MarkType
from snellen.core.views import Bars, Block, Column, Diagnosis, Example, Focus, Picture, Table
from snellen.engines.retrieval.scores import credit_names
from snellen.metrics.arrays import Flags

_WORST_SHOWN = 10
_ANSWERS_PICTURED = 3
_FIXES = {
    "fix.reference": "Take the reference image out of the lists",
    "fix.order": "Put the right answers that are listed first",
}


@dataclass(frozen=True, slots=True)
class Wording:
    """A benchmark's names for what can be wrong."""

    noun: str  # heads the column of ids
    kinds: Mapping[str, str]  # each kind of answer to its label: "target" first, the rest last
    flags: tuple[str, ...]  # the column of `answers` that marks each kind but the last
    ranks: Mapping[str, tuple[str, int]]  # each column of ranks to its title and its depth


ONE_ANSWER = Wording(
    "query",
    {"target": "The target", "reference": "The reference image", "other": "Another image"},
    ("is_target", "is_reference"),
    {"recall.rank": ("rank of the target", 50)},
)
SEVERAL_ANSWERS = Wording(
    "query",
    {
        "target": "The target",
        "other_answer": "Another right answer",
        "reference": "The reference image",
        "other": "A wrong image",
    },
    ("is_target", "is_answer", "is_reference"),
    {"answer.rank": ("first right answer", 50), "recall.rank": ("rank of the target", 50)},
)


def percent(marks: Flags) -> float:
    """The share of the queries that are marked."""
    return 100 * int(marks.sum()) / max(1, len(marks))


class Failures:
    """Reads the failures out of evidence."""

    def __init__(self, evidence: Evidence, wording: Wording) -> None:
        self._samples, self._wording = evidence.samples, wording
        self._ranks = {name: one for name, one in wording.ranks.items() if name in self._samples}
        self._answers = answers = evidence.tables.get("answers", {})
        if answers:
            *flagged, rest = wording.kinds
            self._kinds = np.select([answers[flag] for flag in wording.flags], flagged, rest)
            self.top = np.searchsorted(answers["sample"], np.arange(len(evidence)))
            self.outcomes = self._kinds[self.top]

    def rows(self) -> Iterator[Mapping[str, object]]:
        """Each query's score, credits and ranks, and with detailed evidence its top answer."""
        samples = self._samples
        columns = {name: samples[name].tolist() for name in ("id", "score", *credit_names(samples))}
        columns |= {name: [rank or None for rank in samples[name].tolist()] for name in self._ranks}
        if self._answers:
            columns |= {name: samples[name].tolist() for name in ("caption", "reference", "target")}
            columns["top_answer"] = self._answers["image"][self.top].tolist()
            columns["outcome"] = self.outcomes.tolist()
        return rows_of(columns)

    def top_answers(self, title: str, **overlapping: tuple[str, Flags]) -> tuple[Metrics, Table]:
        """Count the top answers of each kind. One `overlapping` row may follow, with its label."""
        kinds = {key: (label, self.outcomes == key) for key, label in self._wording.kinds.items()}
        kinds |= overlapping
        table = Table(
            title,
            [Column("It is"), Column("Queries"), Column("%")],
            [[label, int(marks.sum()), percent(marks)] for label, marks in kinds.values()],
            "The last row overlaps the two before it." if overlapping else "",
        )
        return {f"top1.{key}": percent(marks) for key, (_, marks) in kinds.items()}, table

    def with_fixes(self) -> Diagnosis:
        """Diagnose evidence from `query_evidence`."""
        metrics, table = self.top_answers("The top answer")
        fixed = {name: self._mean(name) for name in _FIXES}
        gains = {label: fixed[name] - self._mean("score") for name, label in _FIXES.items()}
        note = "The second is the most that reranking the lists could gain."
        bars = Bars("What each fix would add to the score", gains, "points", note=note)
        return Diagnosis(metrics | fixed, [table, bars, self.worst_table()], self.rows)

    def _mean(self, name: str) -> float:
        """A column's mean as a percentage, in which every stratum counts alike."""
        column = self._samples[name]
        strata = self._samples.get("stratum", np.zeros(len(column)))
        return 100 * float(np.mean([column[strata == one].mean() for one in np.unique(strata)]))

    def worst_table(self) -> Block:
        """The first few of the worst queries, with their captions."""
        rows = self._worst_first()[:_WORST_SHOWN].tolist()
        if not rows:
            return "Every target is ranked first."
        titles = [self._wording.noun, *self._ranks_of(0), "top answer", "caption"]
        cells = [
            [
                str(self._samples["id"][row]),
                *self._ranks_of(row).values(),
                str(self.outcomes[row]).replace("_", " "),
                str(self._samples["caption"][row]),
            ]
            for row in rows
        ]
        columns = [Column(title.capitalize()) for title in titles]
        return Table("Worst queries", columns, cells, opens=[Focus(sample=row[0]) for row in cells])

    def inspection(self) -> Inspection:
        """A mark for each query: the kind of its top answer."""
        kinds, rows = self._wording.kinds, np.arange(len(self.outcomes))
        right = ("target", "other_answer")
        types = [MarkType(text, "hit" if key in right else "false") for key, text in kinds.items()]
        marks = {"sample": rows, "type": (self.outcomes[:, None] == list(kinds)).argmax(axis=1)}
        badness, worst = np.zeros(len(rows)), self._worst_first()
        badness[worst] = np.arange(len(worst), 0, -1)
        return Inspection(types, [], marks, self._example, badness=badness)

    def _worst_first(self) -> NDArray[np.intp]:
        """The queries whose target is not first in every list, by its rank; unlisted is worst."""
        ranks = np.array([self._samples[name] for name in self._ranks])
        badness = np.where(ranks == 0, ranks.max(initial=1) + 1, ranks)
        order = np.lexsort(-badness[::-1])
        return np.asarray(order[badness.max(axis=0)[order] > 1])

    def _ranks_of(self, row: int) -> dict[str, str]:
        return {
            title: str(self._samples[name][row] or f"over {depth}")
            for name, (title, depth) in self._ranks.items()
        }

    def _example(self, row: int) -> Example:
        samples, answers = self._samples, self._answers
        listed = range(*np.append(self.top[row : row + 2], len(self._kinds))[:2])[
            :_ANSWERS_PICTURED
        ]
        pictures = [Picture(str(samples[part][row]), (), part) for part in ("reference", "target")]
        for rank, at in enumerate(listed, 1):
            kind = "the target" if answers["is_target"][at] else self._kinds[at].replace("_", " ")
            caption = f"{rank}. {kind}"
            pictures.append(Picture(str(answers["image"][at]), (), caption, predicted=True))
        facts = {"caption": str(samples["caption"][row]), **self._ranks_of(row)}
        return Example(str(samples["id"][row]), facts, pictures)
