"""Where a model loses its points: by question type, by style, and between artistic styles."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.benchlmm import summary
from snellen.benchmarks.benchlmm.rules import KINDS
from snellen.benchmarks.benchlmm.styles import FAMILIES
from snellen.benchmarks.benchlmm.verdict import PASS_MARK
from snellen.core.errors import counted
from snellen.core.evidence import Evidence, Metrics
from snellen.core.views import Bars, Block, Cell, Column, Diagnosis, Table

_SHOWN = 12
_QUESTION_WIDTH = 48


def losses(evidence: Evidence) -> dict[str, NDArray[np.bool_]]:
    """Mark the samples that lost points, by cause."""
    deciders, lost = evidence.samples["decided_by"], evidence.samples["score"] < 1
    unjudged = {cause: deciders == cause for cause in ("undecided", "missing")}
    return {"wrong": lost & ~unjudged["undecided"] & ~unjudged["missing"], **unjudged}


def diagnose(evidence: Evidence) -> Diagnosis:
    """Break the score down."""
    kinds = {kind: evidence.samples["type"] == kind for kind in KINDS}
    kinds = {kind: rows for kind, rows in kinds.items() if rows.any()}
    styles = {style: summary.members(evidence, style) for style in summary.scored_styles(evidence)}
    causes = {cause: int(rows.sum()) for cause, rows in losses(evidence).items()}
    flips = _flips(evidence)
    metrics: Metrics = {f"errors.{cause}": count for cause, count in causes.items()}
    for kind, rows in kinds.items():
        metrics[f"type.{kind}"] = _accuracy(evidence, rows)
        for style, own in styles.items():
            if (rows & own).any():
                metrics[f"type.{kind}.{style}"] = _accuracy(evidence, rows & own)
    extremes = {"at_most": summary.ceilings(evidence), "no_image": summary.blind_scores(evidence)}
    for label, scores in extremes.items():
        metrics |= {f"{label}.{name}": value for name, value in scores.items()}
    metrics["style_flips"] = len(flips)
    blocks = [
        Bars("Score by style", {s: _accuracy(evidence, own) for s, own in styles.items()}, "%"),
        _by_type(evidence, kinds),
        _by_style_and_type(metrics, list(styles), list(kinds)),
        Bars("Answers that lost points", causes, "answers", digits=0),
        *_flip_tables(evidence, flips),
    ]
    return Diagnosis(metrics, blocks)


def _accuracy(evidence: Evidence, rows: NDArray[np.bool_]) -> float:
    return 100 * float(evidence.samples["score"][rows].mean())


def _by_type(evidence: Evidence, kinds: Mapping[str, NDArray[np.bool_]]) -> Table:
    causes = losses(evidence)
    lost = causes.values()
    headings = ["Type", "Questions", "Accuracy", *map(str.capitalize, causes)]
    rows: list[list[Cell]] = [
        [kind, int(own.sum()), _accuracy(evidence, own), *(int(x[own].sum()) for x in lost)]
        for kind, own in kinds.items()
    ]
    return Table("Accuracy by question type", list(map(Column, headings)), rows)


def _by_style_and_type(metrics: Metrics, styles: list[str], kinds: list[str]) -> Table:
    rows: list[list[Cell]] = [
        [style, *(metrics.get(f"type.{kind}.{style}") for kind in kinds)] for style in styles
    ]
    columns = [Column("Style"), *(Column(kind, 1) for kind in kinds)]
    return Table("Accuracy by style and question type", columns, rows)


def _flips(evidence: Evidence) -> list[tuple[list[int], list[int]]]:
    """For each question that is right in one artistic style and wrong in another: those rows.

    A question is the same if its id and its words are. Unjudged answers are on neither side.
    """
    samples = evidence.samples
    judged = summary.members(evidence, "artistic") & np.isin(
        samples["decided_by"], ["rules", "llm", "person"]
    )
    sides: dict[tuple[str, ...], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for row in np.flatnonzero(judged).tolist():
        right, wrong = sides[_own_id(evidence, row), *samples["question"][row].lower().split()]
        (right if samples["score"][row] >= PASS_MARK else wrong).append(row)
    flips = [(right, wrong) for right, wrong in sides.values() if right and wrong]
    return sorted(flips, key=lambda flip: -len(flip[0]))


def _own_id(evidence: Evidence, row: int) -> str:
    return str(evidence.samples["id"][row]).partition("/")[2]


def _flip_tables(evidence: Evidence, flips: list[tuple[list[int], list[int]]]) -> Iterator[Block]:
    if len(set(summary.scored_styles(evidence)) & set(FAMILIES["artistic"])) < 2:
        return
    samples = evidence.samples

    def named(rows: list[int]) -> str:
        return ", ".join(samples["stratum"][row].removeprefix("style_") for row in rows)

    rows = [
        [
            _own_id(evidence, right[0]),
            samples["question"][right[0]].strip().partition("\n")[0][:_QUESTION_WIDTH],
            named(right),
            named(wrong),
        ]
        for right, wrong in flips
    ]
    title = "Right in one artistic style, wrong in another"
    columns = list(map(Column, ("Id", "Question", "Right in", "Wrong in")))
    note = (
        f"{counted(len(rows), 'question')}, those that are most often right first. Each style has "
        "its own image and ground truth. Undecided and missing answers are on neither side."
    )
    yield Table(title, columns, rows[:_SHOWN], note)
    if len(rows) > _SHOWN:
        yield Table(f"{title}: the rest", columns, rows[_SHOWN:], long=True)
