"""Single questions, opened up: as rows of JSON, and as examples in a report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from snellen.benchmarks.benchlmm.diagnosis import losses
from snellen.core.evidence import Columns, Evidence, rows_of
from snellen.core.inspection import Inspection, MarkType
from snellen.core.views import Example, Picture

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
_VERDICTS = {
    "rules": "{}, by the rules",
    "llm": "{}, by the language model",
    "person": "{}, by a person",
    "undecided": "undecided, so it counts 0",
    "missing": "missing, so it counts 0",
}


def sample_rows(evidence: Evidence) -> Iterator[Mapping[str, object]]:
    """A row per question. `choice` is None unless a judge named the option chosen."""
    columns = {field: evidence.samples[column].tolist() for field, column in _FIELDS.items()}
    for row in rows_of(columns):
        own_id = row["id"].removeprefix(f"{row['style']}/")
        yield row | {"choice": row["choice"] or None, "question_id": own_id}


def inspection(evidence: Evidence) -> Inspection:
    """A mark for each question: right, or why it lost points. A style is a class."""
    samples, causes = evidence.samples, losses(evidence)
    types = [MarkType("right", "hit")]
    types += [MarkType(cause, "false" if cause == "wrong" else "miss") for cause in causes]
    styles, label = np.unique(samples["stratum"], return_inverse=True)
    kind = np.select(list(causes.values()), range(1, len(types)), 0)
    marks = {"sample": np.arange(len(evidence)), "type": kind, "label": label}
    # Judged wrong comes first, and of those what even a blind guess gets right.
    badness = 2 * causes["wrong"] + samples["blind"]
    return Inspection(types, styles.tolist(), marks, partial(_example, samples), badness=badness)


def _example(samples: Columns, row: int) -> Example:
    sample = {name: str(column[row]) for name, column in samples.items()}
    score, decider = float(samples["score"][row]), sample["decided_by"]
    verdict = {0.0: "wrong", 1.0: "right"}.get(score, f"{score:.0%} right")
    facts = {
        "question": sample["question"],
        "answer": sample["answer"],
        "reply": sample["output"] or "(none)",
        "verdict": f"{_VERDICTS[decider].format(verdict)}: {sample['reason']}",
    }
    return Example(sample["id"], facts, [Picture(sample["image"])] if sample["image"] else [])
