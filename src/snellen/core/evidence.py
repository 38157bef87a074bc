"""What each sample contributed to a score, in columns that can be weighted, merged and saved."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import InputError
from snellen.core.signature import Setup

Columns: TypeAlias = Mapping[str, NDArray[Any]]
"""Arrays of equal length: numbers, booleans or text (dtype `str`, or `object` holding `str`)."""

Weights: TypeAlias = NDArray[np.float64]
Metrics: TypeAlias = dict[str, float | None]


@dataclass(frozen=True, slots=True, eq=False)
class Evidence:
    """One row per sample, and any number of tables of finer things, such as detections.

    `samples` always has `id` (unique text) and `position` (the sample's place in the whole
    truth, in the protocol's order; ascending). These columns are optional:

    - `score`: what the sample earned, from 0 to 1, or NaN where that is undefined;
    - `cluster`: samples with equal values are resampled together;
    - `stratum`: clusters are resampled within each value, so that its size stays fixed.

    Each of `tables` has a `sample` column, ascending, which indexes `samples`. No other column
    may index rows outside its own sample, because merging and selecting renumber only this one.
    """

    setup: Setup
    samples: Columns
    tables: Mapping[str, Columns] = field(default_factory=dict)
    constants: Mapping[str, Any] = field(default_factory=dict)  # JSON values, alike in all shards

    def __post_init__(self) -> None:
        _check_table("samples", self.samples, "position")
        if "id" not in self.samples:
            raise ValueError("samples need an id column")
        for name, table in self.tables.items():
            _check_table(name, table, "sample")
            owner = table["sample"]
            if len(owner) and not 0 <= owner[0] <= owner[-1] < len(self):
                raise ValueError(f"{name} names a sample that does not exist")

    def __len__(self) -> int:
        return len(self.samples["id"])

    @property
    def ids(self) -> list[str]:
        """The samples' ids, in order."""
        return list(self.samples["id"].tolist())

    def ones(self) -> Weights:
        """The weights that give the official number."""
        return np.ones(len(self))

    def has_rows(self, table: str) -> NDArray[np.bool_]:
        """Mark the samples that have a row in this table."""
        return np.diff(np.searchsorted(self.tables[table]["sample"], np.arange(len(self) + 1))) > 0

    def select(self, keep: NDArray[np.bool_]) -> Evidence:
        """Keep the marked samples and all their rows."""
        renumbered = np.cumsum(keep) - 1
        tables = {}
        for name, table in self.tables.items():
            rows = take(table, np.flatnonzero(keep[table["sample"]]))
            tables[name] = rows | {"sample": renumbered[rows["sample"]].astype(np.int32)}
        return replace(self, samples=take(self.samples, keep), tables=tables)

    @classmethod
    def merge(cls, shards: Sequence[Evidence]) -> Evidence:
        """Join shards in the truth's order. A sample in several counts once, from the first."""
        first = shards[0]
        for shard in shards[1:]:
            if differences := first.setup.differences(shard.setup):
                problem = f"cannot merge shards that differ in {'; '.join(differences)}"
                fix = "score every shard against the same truth, with the same options"
                raise InputError("", "", problem, fix, code="incomparable")
        samples = concatenate([shard.samples for shard in shards])
        _, kept = np.unique(samples["position"], return_index=True)
        renumbered = np.full(len(samples["position"]), -1, np.int32)
        renumbered[kept] = np.arange(len(kept))
        starts = np.cumsum([0, *map(len, shards)])[:-1]
        tables = {}
        for name in first.tables:
            parts = [shard.tables[name] for shard in shards]
            owners = [part["sample"] + start for part, start in zip(parts, starts, strict=True)]
            owner = renumbered[np.concatenate(owners)]
            tables[name] = rows = concatenate(parts) | {"sample": owner}
            if owner.min(initial=0) < 0 or np.any(owner[1:] < owner[:-1]):
                order = np.argsort(owner, kind="stable")[np.count_nonzero(owner < 0) :]
                tables[name] = take(rows, order)
        return cls(first.setup, take(samples, kept), tables, first.constants)


class DeferredColumns(Mapping[str, NDArray[Any]]):
    """A table whose costly columns are made when one is first asked for, or it is listed.

    A training loop reads only the metrics of most results, and so never pays for their detail.
    """

    def __init__(self, ready: Columns, make_rest: Callable[[], Columns]) -> None:
        self.ready, self._lock = ready, threading.Lock()
        self._make_rest: Callable[[], Columns] | None = make_rest

    def _whole(self) -> Columns:
        with self._lock:
            if self._make_rest is not None:
                self.ready, self._make_rest = {**self.ready, **self._make_rest()}, None
        return self.ready

    def __getitem__(self, name: str) -> NDArray[Any]:
        return (self.ready if name in self.ready else self._whole())[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole())

    def __len__(self) -> int:
        return len(self._whole())

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._whole(),)


@dataclass(frozen=True, slots=True)
class Summary:
    """The metrics under one set of weights. Undefined is None, never NaN or -1."""

    metrics: Metrics
    classes: Metrics = field(default_factory=dict)  # the headline metric of each class, by name


Summariser: TypeAlias = Callable[[Weights], Summary]
"""From a weight per sample to metrics. Weight w, a whole number, counts a sample w times.

It is called thousands of times, also from several threads, so it changes no shared state.
"""


def take(columns: Columns, rows: NDArray[Any] | slice) -> dict[str, NDArray[Any]]:
    """Pick the same rows of every column."""
    return {name: column[rows] for name, column in columns.items()}


def concatenate(parts: Sequence[Columns]) -> dict[str, NDArray[Any]]:
    """Stack tables that have the same columns."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def text_column(values: Iterable[str]) -> NDArray[np.object_]:
    """Text as a column. NumPy's own text type would pad every value to the longest."""
    return np.array(list(values), np.object_)


def rows_of(columns: Mapping[str, Iterable[Any]]) -> Iterator[dict[str, Any]]:
    """Turn columns of one length into a dict for each row."""
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def defined(value: float | np.floating[Any]) -> float | None:
    """Turn NaN into None, and a NumPy number into a float."""
    return None if value != value else float(value)


def _check_table(name: str, table: Columns, key: str) -> None:
    table = table.ready if isinstance(table, DeferredColumns) else table
    if key not in table or len({len(column) for column in table.values()}) != 1:
        raise ValueError(f"{name} needs columns of one length, among them {key}")
    if np.any(table[key][1:] < table[key][:-1]):
        raise ValueError(f"{name} must be sorted by {key}")
