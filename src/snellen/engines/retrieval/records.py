"""Queries, the gallery that they search, and a model's rankings. Images are gallery positions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import text_column
from snellen.core.source import Source
from snellen.formats.ids import composed, image_key
from snellen.formats.values import as_id
from snellen.metrics.arrays import Flags

Images: TypeAlias = NDArray[np.int32]

UNKNOWN = -1
ABSENT = -2  # past the end of a short list


class Index(dict[str, int]):
    """Image names or query ids, each to its position. Any other name gives `UNKNOWN`."""

    naming: ClassVar[str] = "the names in the split's file in image_splits/"
    unknown: ClassVar[str] = "which the split does not list"
    is_listed: ClassVar[bool] = True  # whether a file gives the images and their order

    def find(self, names: Iterable[Any]) -> Images:
        """Give the position of each name, or `UNKNOWN`."""
        return np.fromiter(map(self.__getitem__, names), np.int32)

    def __missing__(self, name: object) -> int:
        is_accented = isinstance(name, str) and not name.isascii()
        return self._composed.get(composed(str(name)), UNKNOWN) if is_accented else UNKNOWN

    @cached_property
    def _composed(self) -> Mapping[str, int]:
        return {composed(name): position for name, position in self.items()}

    def names(self, positions: NDArray[Any]) -> NDArray[np.object_]:
        """Turn positions into names."""
        return text_column(self).take(positions)

    def spelt(self, given: Sequence[Any]) -> Sequence[Any]:
        """Spell a model's list as the index does. Whatever is not then text is a fault."""
        return given


class NumberedImages(Index):
    """A gallery that no file lists. Every whole number is an image, and is its own position.

    Its entries are only the images that the public annotations name.
    """

    naming = "the images' ids, which are whole numbers"
    unknown = "which is not an image's id"
    is_listed = False

    def find(self, names: Iterable[object]) -> Images:
        keys = map(str, self.spelt(list(names)))
        numbers = (int(key) if key.isdecimal() and len(key) < 10 else UNKNOWN for key in keys)
        return np.fromiter(numbers, np.int32)

    def names(self, positions: NDArray[Any]) -> NDArray[np.object_]:
        return positions.astype(str).astype(np.object_)

    def spelt(self, given: Sequence[Any]) -> Sequence[Any]:
        """Give ``"139"`` for 139, for 139.0 and for ``"000000000139.jpg"``."""
        keys = zip(given, map(as_id, given), strict=True)
        return [image_key(key) if key and type(one) is not int else key or one for one, key in keys]


@dataclass(frozen=True, slots=True, eq=False)
class Search:
    """Queries against one gallery, and the rules for their lists."""

    split: str  # what messages call the queries: "val"
    others: Sequence[str]  # the splits that lie beside it
    queries: Index
    gallery: Index
    depth: int  # how many images a list needs
    banned: Images | None = None  # (queries,), the image that may not be listed
    subset: Images | None = None  # (queries, n), if only these may be listed
    candidates: Flags | None = None  # (gallery,), if lists are read whole and only these count
    needed: NDArray[Any] | None = None  # the images that embeddings must hold, if not the gallery's
    nouns: tuple[str, str] = ("query", "queries")
    part: str = ""  # the name of this part of the test set, if others have the same ids

    @property
    def size(self) -> int:
        """How many of the gallery's images can take a rank."""
        return len(self.gallery) if self.candidates is None else int(self.candidates.sum())

    def qualified(self) -> Search:
        """The same search, with its ids written as ``part/id``."""
        ids = Index((f"{self.part}/{key}", row) for key, row in self.queries.items())
        return replace(self, queries=ids)

    def other_split_hint(self, source: Source) -> str:
        """What to do when none of the ids belongs to the split."""
        if source.upload:  # the host chose the split
            return f"send the predictions for {self.split}, under each query's id"
        choice = f" (--split {' or '.join(self.others)})" if self.others else ""
        return f"if it is for another split, name that one{choice}; else use each query's id"


@dataclass(frozen=True, slots=True, eq=False)
class Queries:
    """What the queries of one search ask, and their right answers."""

    captions: Sequence[str]
    reference: Images  # (queries,)
    answers: Images  # (queries, n), the target first and as padding; n is 0 without labels

    def named(self, images: int) -> Flags:
        """Mark the references and the answers among so many images."""
        return np.bincount(np.append(self.reference, self.answers), minlength=images) > 0


@dataclass(frozen=True, slots=True, eq=False)
class QuerySplit:
    """What every benchmark's truth has. A model gives a set of lists for each search."""

    source: str
    name: str  # "val"
    searches: Mapping[str, Search]
    queries: Mapping[str, Queries]  # of each search

    @property
    def labelled(self) -> bool:
        """Whether the right answers are known."""
        return all(one.answers.size for one in self.queries.values())

    def references(self, search: str) -> set[str]:
        """The names of a search's reference images."""
        return set(self.searches[search].gallery.names(self.queries[search].reference))


@dataclass(frozen=True, slots=True, eq=False)
class RankedLists:
    """A model's lists for one search."""

    images: Images  # (queries, depth), best first
    tied: Flags | None = None  # from embeddings: which images are as similar as a neighbour

    def rest_on_order(self, gains: NDArray[Any]) -> bool:
        """Whether the gallery's order, which breaks ties, may have decided what a query earns.

        That is so if an image that earns something is tied, or if a list without a full gain
        ends in a tie, since a better image may then lie just past its end.
        """
        if self.tied is None:
            return False
        return bool(self.tied[gains > 0].any() or self.tied[gains.max(axis=1) < 1, -1].any())


Rankings: TypeAlias = Mapping[str, RankedLists]
"""The lists for some of a split's searches."""
