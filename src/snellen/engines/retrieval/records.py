"""Queries, the gallery that they search, and a model's rankings. Images are gallery positions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import text_column
from snellen.core.source import Source

Images: TypeAlias = NDArray[np.int32]
Rankings: TypeAlias = Mapping[str, Images]
"""The lists for some of a split's searches. Each is (queries, depth), best first."""

UNKNOWN = -1


class Index(dict[str, int]):
    """Image names or query ids, each to its position."""

    def find(self, names: Iterable[str]) -> Images:
        """Give the position of each name, or `UNKNOWN`."""
        return np.fromiter(map(self.get, names, repeat(UNKNOWN)), np.int32)

    def names(self, positions: NDArray[Any]) -> NDArray[np.object_]:
        """Turn positions into names."""
        return text_column(self).take(positions)


@dataclass(frozen=True, slots=True, eq=False)
class Search:
    """Queries against one gallery, and the rules for their lists. It holds no labels."""

    split: str  # what messages call the queries: "val"
    others: Sequence[str]  # the splits that lie beside it
    queries: Index
    gallery: Index
    depth: int  # how many images a list needs
    banned: Images | None = None  # (queries,), the image that may not be listed
    subset: Images | None = None  # (queries, n), if only these may be listed
    nouns: tuple[str, str] = ("query", "queries")
    naming: str = "the names in the split's file in image_splits/"

    def other_split_hint(self, source: Source) -> str:
        """What to do when none of the ids belongs to the split."""
        if source.upload:  # the host chose the split
            return f"send the predictions for {self.split}, under each query's id"
        choice = f" (--split {' or '.join(self.others)})" if self.others else ""
        return f"if it is for another split, name that one{choice}; else use each query's id"


@dataclass(frozen=True, slots=True, eq=False)
class QuerySplit:
    """What every benchmark's truth has. A model gives a set of lists for each search."""

    source: str
    name: str  # "val"
    searches: Mapping[str, Search]
    labelled: bool
