"""From evidence tables to AP per class, under any weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from snellen.benchmarks.hoi.outcomes import Type
from snellen.core.evidence import Columns, Evidence, Metrics, Weights, take
from snellen.metrics.arrays import Flags, Floats, Index
from snellen.metrics.average_precision import Grid, PrecisionRecall, count_positives, rank
from snellen.metrics.grouping import falling_rank, stable_order

_HASH_BITS, _SCATTER = 20, np.uint64(0x9E3779B97F4A7C15)
GRIDS = {
    "11-point": Grid(np.arange(11) * 0.1),  # 0.3, 0.6 and 0.7 come out a step high, as published
    "11-point-float32": Grid((np.arange(11) * 0.1).astype(np.float32)),
    "exact-tenths": Grid(np.arange(11) / 10),
    "all-points": None,
}


@dataclass(frozen=True, slots=True, eq=False)
class Classes:
    """What the evidence's constants say of its classes."""

    names: Sequence[str]
    verbs: Sequence[str]
    verb_of: Index  # (classes,)
    subsets: Mapping[str, Index]  # such as "rare", to its classes
    ap: str  # a key of GRIDS

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        """Read what `constants` wrote."""
        given = evidence.constants
        subsets = {name: np.array(labels, np.intp) for name, labels in given["subsets"].items()}
        verb_of = np.array(given["verb_of"], np.intp)
        return cls(given["classes"], given["verbs"], verb_of, subsets, given["ap"])

    def constants(self) -> dict[str, Any]:
        """The same as JSON values."""
        return {
            "classes": list(self.names),
            "verbs": list(self.verbs),
            "verb_of": self.verb_of.tolist(),
            "subsets": {name: labels.tolist() for name, labels in self.subsets.items()},
            "ap": self.ap,
        }

    def __len__(self) -> int:
        return len(self.names)

    @property
    def grid(self) -> Grid | None:
        """The recall levels of AP."""
        return GRIDS[self.ap]


class Ranking:
    """Predictions ranked once within their classes, to be judged in several ways."""

    def __init__(self, table: Columns, classes: int) -> None:
        self._order = rank(table["label"], table["score"])
        self._labels, self._samples = table["label"][self._order], table["sample"][self._order]
        self._classes = classes

    def curves(self, hit: Flags, counted: Flags) -> PrecisionRecall:
        """The curves in which the `counted` rows of the table take part, and these are hits."""
        rows = np.flatnonzero((hit & counted)[self._order])
        return PrecisionRecall(
            self._labels,
            self._samples,
            self._classes,
            rows=rows,
            hit=np.ones((1, len(rows)), np.bool_),
            counted=counted[self._order],
        )


@dataclass(frozen=True, slots=True, eq=False)
class Track:
    """One family of curves with its true instances, such as V-COCO's agents."""

    curves: PrecisionRecall
    truths: Columns
    classes: int
    grid: Grid | None

    @classmethod
    def of(cls, predictions: Columns, truths: Columns, classes: int, grid: Grid | None) -> Self:
        """Rank a table of predictions, and judge them by their types."""
        types = predictions["type"]
        curves = Ranking(predictions, classes).curves(types == Type.TP, types != Type.IGNORED)
        return cls(curves, truths, classes, grid)

    def positives(self, weights: Weights | None = None) -> Floats:
        """The number of true instances of each class."""
        return count_positives(self.truths["label"], self.truths["sample"], self.classes, weights)

    def average_precision(self, weights: Weights | None = None) -> Floats:
        """Each class's AP; NaN without a true instance."""
        values = self.curves.average_precision(self.grid, self.positives(weights), weights)
        return np.asarray(values[0], np.float64)

    def recall(self, weights: Weights | None = None) -> Floats:
        """Each class's recall with all predictions; NaN without a true instance."""
        return share(self.curves.found(weights)[0], self.positives(weights))


def share(part: Floats, whole: Floats) -> Floats:
    """Divide; NaN where the whole is 0."""
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def by_name(names: Sequence[str], values: Floats, listed: Flags) -> Metrics:
    """The listed classes' values, with None for NaN."""
    rows = np.flatnonzero(listed)
    pairs = zip(rows.tolist(), values[rows].tolist(), strict=True)
    return {names[row]: value if value == value else None for row, value in pairs}


def hits_tie_with_misses(table: Columns, hit: Flags) -> bool:
    """Whether any true positive has the very score of a false positive of its class."""
    scores, labels = table["score"].astype(np.float64) + 0.0, table["label"]
    hashes = (scores.view(np.uint64) * _SCATTER >> np.uint64(64 - _HASH_BITS)).view(np.int64)
    occupied = np.zeros(1 << _HASH_BITS, np.bool_)
    occupied[hashes[hit]] = True
    near = occupied[hashes] & ~hit & (table["type"] != Type.IGNORED)  # spares sorting all scores
    return bool(np.isin(labels[near] + 1j * scores[near], labels[hit] + 1j * scores[hit]).any())


def with_ties_broken(table: Columns, hit: Flags, *, hits_first: bool) -> Columns:
    """The table with distinct scores, true positives first or last among those that tied."""
    order = stable_order(falling_rank(table["score"]), (hit != hits_first).astype(np.int8))
    scores = np.empty(len(order))
    scores[order] = -np.arange(len(order))
    return take(table, slice(None)) | {"score": scores}
