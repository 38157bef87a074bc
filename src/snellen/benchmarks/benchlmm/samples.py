"""Single questions, opened up: as rows of JSON, and as examples in a report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.benchlmm import summary
from snellen.benchmarks.benchlmm.diagnosis import losses
from snellen.benchmarks.benchlmm.rules import KINDS
from snellen.core.evidence import Evidence, rows_of
from snellen.core.views import Example, Gallery, Picture

_FIELDS = {
    "id": "id",
    "score": "score",
    "decided_by": "decided_by",
    "reason": "reason",
    "choice": "choice",
    "style": "stratum",
    "type": "type",
    "question": "question",
    "answer": "answer",
    "model_output": "output",
}
_SHOWN_CHARACTERS = 1200


def sample_rows(evidence: Evidence) -> Iterator[Mapping[str, object]]:
    """A row per question. `choice` is None unless a judge named the option chosen."""
    columns = {field: evidence.samples[column].tolist() for field, column in _FIELDS.items()}
    for row in rows_of(columns):
        own_id = row["id"].removeprefix(f"{row['style']}/")
        yield row | {"choice": row["choice"] or None, "question_id": own_id}


def galleries(evidence: Evidence, limit: int) -> Iterator[Gallery]:
    """The answers that lost points: overall, per style, per question type and per cause."""
    causes = losses(evidence)
    lost = evidence.samples["score"] < 1
    # Judged wrong comes first, and of those what even a blind guess gets right.
    order = np.lexsort((~evidence.samples["blind"], evidence.samples["score"], ~causes["wrong"]))

    def gallery(
        kind: Literal["worst", "class", "error"], name: str, marked: NDArray[np.bool_]
    ) -> Iterator[Gallery]:
        if rows := order[(marked & lost)[order]].tolist():
            yield Gallery(kind, name, len(rows), [_example(evidence, row) for row in rows[:limit]])

    yield from gallery("worst", "Worst answers", lost)
    for style in summary.scored_styles(evidence):
        yield from gallery("class", style, summary.members(evidence, style))
    for kind in KINDS:
        yield from gallery("class", kind, evidence.samples["type"] == kind)
    for cause, marked in causes.items():
        yield from gallery("error", cause, marked)


def _example(evidence: Evidence, row: int) -> Example:
    sample = {name: str(column[row]) for name, column in evidence.samples.items()}
    facts = {
        "question": _shortened(sample["question"]),
        "truth": _shortened(sample["answer"]),
        "prediction": _shortened(sample["output"]),
        "verdict": _shortened(f"{sample['decided_by']}: {sample['reason']}"),
    }
    return Example(sample["id"], facts, [Picture(sample["image"])] if sample["image"] else [])


def _shortened(text: str) -> str:
    """Keep both ends, since a long answer often commits at its end."""
    half = _SHOWN_CHARACTERS // 2
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:half]} [...] {text[-half:]}"
