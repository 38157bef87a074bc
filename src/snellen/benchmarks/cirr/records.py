"""A split's annotations and a model's rankings. Images are positions in the gallery."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import text_column
from snellen.metrics.arrays import Doubles
from snellen.metrics.retrieval import Images

RECALL, SUBSET = "recall", "recall_subset"
KS: Mapping[str, tuple[int, ...]] = {RECALL: (1, 2, 5, 10, 50), SUBSET: (1, 2, 3)}
"""The two kinds of list, by the name that a file's `metric` gives them, and where each is cut."""

Rankings: TypeAlias = Mapping[str, Images]
"""One or both kinds of list. Each is (queries, depth), best first, in the split's order."""


@dataclass(frozen=True, slots=True, eq=False)
class Labels:
    """The right answers. The soft ones are triples of query, image and weight."""

    target: Images  # (queries,)
    soft_query: NDArray[np.int32]
    soft_image: Images
    soft_weight: Doubles


@dataclass(frozen=True, slots=True, eq=False)
class Split:
    """The queries of one split, in file order, and its gallery."""

    source: str
    name: str  # "val"
    version: str  # "rc2"
    others: Sequence[str]  # the splits that lie beside it
    gallery: Mapping[str, int]  # each image's name to its position
    pairs: Mapping[str, int]  # each pair id to its row
    captions: Sequence[str]
    image_set: NDArray[np.int32]  # (queries,), numbered from 0
    reference: Images  # (queries,)
    subset: Images  # (queries, 5), the other members of the reference's set
    labels: Labels | None

    def depth(self, metric: str) -> int:
        """How many images a list must have: 50 or 3, or all candidates if there are fewer."""
        candidates = len(self.gallery) - 1 if metric == RECALL else self.subset.shape[1]
        return min(KS[metric][-1], candidates)

    def names(self, images: Images) -> NDArray[np.object_]:
        """Turn positions into names."""
        return text_column(self.gallery)[images]
