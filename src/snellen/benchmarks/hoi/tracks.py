"""The classes that evidence describes, and its tables as tracks of the ranked engine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from snellen.benchmarks.hoi.outcomes import Type
from snellen.core.evidence import Columns, Evidence
from snellen.engines.ranked.tracks import Ranking, Tally, Track
from snellen.metrics.arrays import Index
from snellen.metrics.average_precision import Grid

GRIDS = {
    "11-point": Grid(np.arange(11) * 0.1),  # 0.3, 0.6 and 0.7 come out a step high, as published
    "11-point-float32": Grid((np.arange(11) * 0.1).astype(np.float32)),
    "11-point-upt": Grid(np.where(np.arange(11) == 3, 3 * 0.1, np.arange(11) / 10)),  # only 0.3
    "exact-tenths": Grid(np.arange(11) / 10),
    "all-points": None,
}


@dataclass(frozen=True, slots=True, eq=False)
class HoiClasses:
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

    def track(self, predictions: Columns, truths: Columns, count: int | None = None) -> Track:
        """Judge predictions by their types. `count` is for other labels, such as verbs."""
        types, classes = predictions["type"], len(self) if count is None else count
        hit, counted = types == Type.TP, types != Type.IGNORED
        ranking, positives = Ranking(predictions, classes), Tally(truths, classes)
        return Track(ranking, positives, GRIDS[self.ap], hit, counted)
