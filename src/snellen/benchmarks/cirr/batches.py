"""What `snellen.Evaluator` takes: ranked lists or vectors, a batch at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from snellen.benchmarks.cirr.embeddings import ARRAYS, loaded_array
from snellen.benchmarks.cirr.records import KS, RECALL, SUBSET, Split
from snellen.benchmarks.cirr.submission import HEADER
from snellen.core.errors import InputError, shown
from snellen.core.source import Source
from snellen.formats.values import as_id

_FORMS = (
    'pass {pairid: names}, {pairid: {"recall": names, "recall_subset": names}}, '
    '{"pair_ids": ..., "query": ...} or {"image_names": ..., "gallery": ...}'
)
_MATRICES = {"query": "pair_ids", "gallery": "image_names"}


@dataclass(frozen=True, slots=True)
class Collected:
    """Lists from batches, which need no version."""

    metric: str
    lists: Mapping[str, object]


def split_batch(batch: object, split: Split) -> Iterator[tuple[str, object]]:
    """Key each list or vector as ``kind/id``, so that the kinds may come in separate batches."""
    if not isinstance(batch, Mapping):
        raise _bad_batch("", "is not a mapping")
    return _vectors(batch) if any(name in batch for name in ARRAYS) else _lists(batch, split)


def join_batches(records: Mapping[str, object]) -> Sequence[Source]:
    """Put the records of each kind together again."""
    kinds: dict[str, dict[str, object]] = {kind: {} for kind in (*KS, *_MATRICES)}
    for key, record in records.items():
        kind, _, name = key.partition("/")
        kinds[kind][name] = record
    parts: list[object] = [Collected(metric, kinds[metric]) for metric in KS if kinds[metric]]
    arrays: dict[str, object] = {}
    for matrix, keys in _MATRICES.items():
        if kinds[matrix]:
            arrays |= {keys: list(kinds[matrix]), matrix: list(kinds[matrix].values())}
    if arrays:
        parts.append(arrays)
    return [Source.of(part, "predictions") for part in parts or [Collected(RECALL, {})]]


def _vectors(batch: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    for matrix, keys in _MATRICES.items():
        if matrix in batch or keys in batch:
            ids, vectors = (loaded_array("<batch>", batch, name) for name in (keys, matrix))
            if vectors.ndim != 2 or ids.shape != vectors.shape[:1]:
                shapes = f"has the shape {vectors.shape}, and {keys} has {ids.shape}"
                raise _bad_batch(matrix, shapes)
            for key, vector in zip(ids.tolist(), vectors, strict=True):
                yield f"{matrix}/{_id(key)}", np.array(vector)


def _lists(batch: Mapping[str, object], split: Split) -> Iterator[tuple[str, object]]:
    for key, value in batch.items():
        if key in HEADER:
            continue
        stated = value if isinstance(value, Mapping) else {batch.get("metric"): value}
        for metric, given in stated.items():
            names = given.tolist() if isinstance(given, np.ndarray) else given
            if not isinstance(names, list | tuple) or metric not in (*KS, None):
                raise _bad_batch(
                    f"pair {key}", f"has {shown(given)} for the metric {shown(metric)}"
                )
            kind = metric or (RECALL if len(names) > split.subset.shape[1] else SUBSET)
            yield f"{kind}/{_id(key)}", [str(n) if isinstance(n, str) else n for n in names]


def _id(key: object) -> str:
    name = as_id(key.decode(errors="replace") if isinstance(key, bytes) else key)
    if name is None:
        raise _bad_batch("", f"has the id {shown(key)}")
    return name


def _bad_batch(record: str, problem: str) -> InputError:
    return InputError("<batch>", record, problem, _FORMS, code="bad_batch")
