"""Answers as a training loop gives them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from snellen.benchmarks.benchlmm.answers import as_rows, read_answers
from snellen.benchmarks.benchlmm.questions import Questions
from snellen.core.context import Context
from snellen.core.errors import InputError
from snellen.core.evidence import rows_of
from snellen.core.source import Source
from snellen.formats.values import as_array, is_column

_NAME = "<batch>"


def split_batch(batch: object, questions: Questions) -> dict[str, dict[str, str]]:
    """Read rows, a mapping from ids to outputs, or columns, into a row for each `Question.key`.

    A question may come twice, as a sampler pads; its outputs must then agree.
    """
    if isinstance(batch, Mapping) and is_column(batch.get("question_id")):
        batch = _from_columns(batch)
    rows = as_rows(batch)
    kept: dict[str, dict[str, str]] = {}
    for row in rows if isinstance(rows, list | tuple) else [rows]:
        answers = read_answers([Source(_NAME, value=[row])], questions, Context())
        for key, output in answers.outputs.items():
            record = _recorded(row) | {"question_id": key, "model_output": output}
            if kept.setdefault(key, record)["model_output"] != output:
                fix = "give one answer to each question"
                raise InputError(_NAME, key, "has two different answers", fix, code="duplicate_id")
    return kept


def _recorded(row: Any) -> dict[str, str]:
    """What else the reader's warnings rest on."""
    names = ("style", "prompt", "text", "image", "model_id")
    return {name: str(row[name]) for name in names if isinstance(row.get(name), str)}


def _from_columns(batch: Mapping[str, Any]) -> list[dict[str, object]]:
    size = len(batch["question_id"])
    names = [name for name in ("question_id", "model_output", "style") if name in batch]
    columns = {name: _listed(batch[name], size) for name in names}
    if any(len(column) != size for column in columns.values()):
        fix = "give one question_id and one model_output for each answer"
        raise InputError(_NAME, "", "has columns of different lengths", fix, code="bad_batch")
    return list(rows_of(columns))


def _listed(column: object, size: int) -> list[object]:
    if hasattr(column, "shape"):
        column = as_array(column).tolist()
    if isinstance(column, Iterable) and not isinstance(column, str):
        return list(column)
    return [column] * size
