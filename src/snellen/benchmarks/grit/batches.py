"""Predictions from a training loop, one batch at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from snellen.benchmarks.grit import answers
from snellen.benchmarks.grit.layout import loaded_tasks
from snellen.benchmarks.grit.tasks import TASKS, GritTask
from snellen.core.errors import Faults, InputError, shown
from snellen.core.evidence import rows_of
from snellen.core.source import Source
from snellen.formats.json import read_records
from snellen.formats.values import as_id, is_column


def split(batch: object) -> list[tuple[str, object]]:
    """Turn a mapping from task to predictions into a plain record for each ``task/id``."""
    records: list[tuple[str, object]] = []
    with Faults() as faults:
        for name, source in loaded_tasks(Source("<batch>", value=batch)).items():
            for place, record in enumerate(_records(source)):
                try:
                    plain = _plain(TASKS[name], record)
                    records.append((f"{name}/{plain['example_id']}", plain))
                except InputError as error:
                    faults.absorb_at(error, source, f"record {place + 1}")
    return records


def join(records: Mapping[str, object]) -> Source:
    """Gather the records by task again."""
    tasks: dict[str, list[object]] = {}
    for key, record in records.items():
        tasks.setdefault(key.partition("/")[0], []).append(record)
    return Source.of(tasks, "predictions")


def _records(source: Source) -> Iterator[Mapping[str, Any]]:
    """Take a list of records, or columns as a data loader collates them."""
    columns = source.value
    if not isinstance(columns, Mapping) or not is_column(columns.get("example_id")):
        yield from read_records(source).rows
        return
    if not all(map(is_column, columns.values())) or len(set(map(len, columns.values()))) != 1:
        problem = f"has columns that are not all of one length ({shown(list(columns))})"
        fix = "give each key one value per sample, or give a list of records"
        raise InputError(source, "", problem, fix, code="bad_batch")
    yield from rows_of(columns)


def _plain(task: GritTask, record: Mapping[str, Any]) -> dict[str, object]:
    key = as_id(record.get("example_id"))
    if key is None:
        raise answers.malformed("has no example_id", "give the id of its sample", "bad_id")
    answer = answers.predicted_answer(task, record)
    return {
        "example_id": key,
        "confidence": answers.parse_confidence(record.get("confidence")),
        task.field: answer if isinstance(answer, np.ndarray) else answers.as_json(answer),
    }
