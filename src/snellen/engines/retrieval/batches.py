"""What `snellen.Evaluator` takes: ranked lists or vectors, a batch at a time.

Each is kept under ``kind/id``, so that the kinds may come in separate batches.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from snellen.core.errors import InputError, shown
from snellen.core.source import Source
from snellen.engines.retrieval.embeddings import ARRAYS, loaded_array
from snellen.engines.retrieval.lists import as_list
from snellen.formats.values import as_id

Listed: TypeAlias = Iterator[tuple[object, object, object]]  # a search's key, a query's id, a list

_MATRICES = {"query": "pair_ids", "gallery": "image_names"}
_VECTOR_FORMS = '{"pair_ids": ..., "query": ...} or {"image_names": ..., "gallery": ...}'


@dataclass(frozen=True, slots=True)
class Collected:
    """One search's lists, from batches."""

    search: str
    lists: Mapping[str, object]


def split_batch(
    batch: object, searches: Sequence[str], lists: Callable[[Any], Listed], forms: str
) -> Iterator[tuple[str, object]]:
    """Copy a batch's records. `lists` takes a batch of lists apart, and `forms` describes one."""

    def refusal(record: str, problem: str) -> InputError:
        fix = f"pass {forms}, {_VECTOR_FORMS}"
        return InputError("<batch>", record, problem, fix, code="bad_batch")

    def keyed(kind: object, key: object) -> str:
        if as_id(key) is None:
            raise refusal("", f"has the id {shown(key)}")
        return f"{kind}/{as_id(key)}"

    if not isinstance(batch, Mapping):
        raise refusal("", "is not a mapping")
    for matrix, keys in _MATRICES.items():
        if matrix in batch or keys in batch:
            ids, rows = (loaded_array("<batch>", batch, name) for name in (keys, matrix))
            if rows.ndim != 2 or ids.shape != rows.shape[:1]:
                raise refusal(matrix, f"has the shape {rows.shape}, and {keys} has {ids.shape}")
            for key, vector in zip(ids.tolist(), rows, strict=True):
                yield keyed(matrix, key), np.array(vector)
    for search, key, given in () if any(name in batch for name in ARRAYS) else lists(batch):
        names = as_list(given)
        if search not in searches or names is None:
            raise refusal(f"query {key}", f"has {shown(given)} for {shown(search)}")
        yield keyed(search, key), [str(name) if isinstance(name, str) else name for name in names]


def join_batches(records: Mapping[str, object], searches: Sequence[str]) -> Sequence[Source]:
    """Put the records of each kind together again."""
    kinds: dict[str, dict[str, object]] = {kind: {} for kind in (*searches, *_MATRICES)}
    for key, record in records.items():
        kind, _, name = key.partition("/")
        kinds[kind][name] = record
    parts: list[object] = [Collected(one, kinds[one]) for one in searches if kinds[one]]
    arrays: dict[str, object] = {}
    for matrix, keys in _MATRICES.items():
        if kinds[matrix]:
            arrays |= {keys: list(kinds[matrix]), matrix: list(kinds[matrix].values())}
    parts += [arrays] if arrays else []
    return [Source.of(part, "predictions") for part in parts or [Collected(searches[0], {})]]
