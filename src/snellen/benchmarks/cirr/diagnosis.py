"""Why the top answer is wrong, and the queries that show it. All of it counts the hard target."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.cirr.records import KS, RECALL, SUBSET
from snellen.benchmarks.cirr.scoring import metric_names
from snellen.core.evidence import Evidence, Metrics, rows_of
from snellen.core.views import Bars, Block, Column, Diagnosis, Example, Gallery, Picture, Table

_OUTCOMES = {
    "target": "The target",
    "same_set": "Another member of the target's set",
    "other_set": "An image outside the set",
}
_ALSO_RIGHT = "Not the target, but accepted by the soft labels"
_WORST_SHOWN = 10
_ANSWERS_PICTURED = 3


def sample_rows(evidence: Evidence) -> Iterator[Mapping[str, object]]:
    """Each query's score, credits and ranks, and with detailed evidence its top answer."""
    samples = evidence.samples
    columns = {name: samples[name].tolist() for name in ("id", "score", *metric_names(samples))}
    for metric in _lists(evidence):
        columns[f"{metric}.rank"] = [rank or None for rank in samples[f"{metric}.rank"].tolist()]
    if "answers" in evidence.tables:
        columns |= {name: samples[name].tolist() for name in ("caption", "reference", "target")}
        columns["top_answer"] = evidence.tables["answers"]["image"][_top(evidence)].tolist()
        columns["outcome"] = _outcomes(evidence).tolist()
    return rows_of(columns)


def diagnose(evidence: Evidence) -> Diagnosis:
    """Sort the top answers by kind, and list the worst queries."""
    outcomes = _outcomes(evidence)
    accepted = evidence.tables["answers"]["weight"][_top(evidence)] > 0
    marked = {key: outcomes == key for key in _OUTCOMES}
    marked["also_right"] = accepted & ~marked["target"]
    metrics: Metrics = {f"top1.{key}": _percent(marks) for key, marks in marked.items()}
    labels = _OUTCOMES | {"also_right": _ALSO_RIGHT}
    table = Table(
        "The top answer" if RECALL in _lists(evidence) else "The top answer within the image set",
        [Column("It is"), Column("Queries"), Column("%")],
        [[labels[key], int(marks.sum()), _percent(marks)] for key, marks in marked.items()],
        "The last row overlaps the two before it.",
    )
    blocks: list[Block] = [table]
    if RECALL in _lists(evidence):
        fixed = _fixed(evidence)
        metrics |= {f"fix.{key}": value for key, value in fixed.items()}
        gains = {_OUTCOMES[key]: value - _percent(marked["target"]) for key, value in fixed.items()}
        note = "Each takes that kind of image out of the lists, and scores them again."
        blocks.append(Bars("Recall@1 lost to each kind of wrong image", gains, "points", note=note))
    return Diagnosis(metrics, [*blocks, _worst_table(evidence)], lambda: sample_rows(evidence))


def galleries(evidence: Evidence, limit: int) -> Iterator[Gallery]:
    """The worst queries, and the worst with each kind of wrong top answer."""
    order = _worst_first(evidence)
    yield Gallery("worst", "Worst queries", len(order), _examples(evidence, order[:limit]))
    outcomes = _outcomes(evidence)[order]
    for key in ("same_set", "other_set"):
        if len(rows := order[outcomes == key]):
            yield Gallery("error", _OUTCOMES[key], len(rows), _examples(evidence, rows[:limit]))


def _lists(evidence: Evidence) -> list[str]:
    return [metric for metric in KS if f"{metric}.rank" in evidence.samples]


def _percent(marks: NDArray[np.bool_]) -> float:
    return 100 * int(marks.sum()) / max(1, len(marks))


def _top(evidence: Evidence) -> NDArray[np.intp]:
    """The row of each query's first answer."""
    return np.searchsorted(evidence.tables["answers"]["sample"], np.arange(len(evidence)))


def _outcomes(evidence: Evidence) -> NDArray[np.str_]:
    answers, top = evidence.tables["answers"], _top(evidence)
    kinds = [answers["is_target"][top], answers["in_set"][top]]
    return np.select(kinds, ["target", "same_set"], "other_set")


def _fixed(evidence: Evidence) -> dict[str, float]:
    """Recall@1 once the wrong images of one kind are gone from the lists."""
    rank, mates = evidence.samples[f"{RECALL}.rank"], evidence.samples["mates_ahead"]
    return {
        "same_set": _percent(rank - mates == 1),
        "other_set": _percent((rank > 0) & (mates == 0)),
    }


def _worst_first(evidence: Evidence) -> NDArray[np.intp]:
    """The queries whose target is not first in every list, by its rank; unlisted is worst."""
    ranks = np.array([evidence.samples[f"{metric}.rank"] for metric in _lists(evidence)])
    badness = np.where(ranks == 0, KS[RECALL][-1] + 1, ranks)
    order = np.lexsort(-badness[::-1])
    return np.asarray(order[badness.max(axis=0)[order] > 1])


def _ranks(evidence: Evidence, row: int) -> dict[str, str]:
    titles = {RECALL: "rank in gallery", SUBSET: "rank in set"}
    return {
        titles[metric]: str(evidence.samples[f"{metric}.rank"][row] or f"over {KS[metric][-1]}")
        for metric in _lists(evidence)
    }


def _worst_table(evidence: Evidence) -> Block:
    rows = _worst_first(evidence)[:_WORST_SHOWN].tolist()
    if not rows:
        return "Every target is ranked first."
    samples, outcomes = evidence.samples, _outcomes(evidence)
    titles = ["Pair", *map(str.capitalize, _ranks(evidence, 0)), "Top answer", "Caption"]
    cells = [
        [
            str(samples["id"][row]),
            *_ranks(evidence, row).values(),
            str(outcomes[row]).replace("_", " "),
            str(samples["caption"][row]),
        ]
        for row in rows
    ]
    return Table("Worst queries", [Column(title) for title in titles], cells)


def _examples(evidence: Evidence, rows: NDArray[np.intp]) -> list[Example]:
    samples, answers = evidence.samples, evidence.tables["answers"]
    examples = []
    for row in rows.tolist():
        listed = range(*np.searchsorted(answers["sample"], [row, row + 1]))[:_ANSWERS_PICTURED]
        pictures = [Picture(str(samples[part][row]), (), part) for part in ("reference", "target")]
        for rank, at in enumerate(listed, 1):
            kind = "same set" if answers["in_set"][at] else "other set"
            caption = f"answer {rank} ({'the target' if answers['is_target'][at] else kind})"
            pictures.append(Picture(str(answers["image"][at]), (), caption))
        facts = {"caption": str(samples["caption"][row]), **_ranks(evidence, row)}
        facts |= {"target": pictures[1].image, "top answer": pictures[2].image}
        examples.append(Example(str(samples["id"][row]), facts, pictures))
    return examples
