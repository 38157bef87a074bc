"""Very many strings without a Python object for each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.arrays import Index

_UNUSED = np.zeros(0, np.uint8)


@dataclass(frozen=True, slots=True, eq=False)
class PackedStrings:
    """A column of ASCII strings, held as spans of a few long texts.

    Each string is followed by a spare "0": ``["ab", "c"]`` is the text ``ab0c0`` with the spans
    (0, 3) and (3, 5). Picking rows and joining columns copy no text, and a fork hands its texts
    over as they are. To other code this is an array of `str`, which are made when it asks.
    """

    texts: Sequence[NDArray[np.uint8]]
    spans: Index  # (n, 3): a place in `texts`, and the start and the stop in that text

    @classmethod
    def of(cls, strings: Sequence[str] | NDArray[Any] | PackedStrings) -> PackedStrings:
        """Pack strings. A character that is not ASCII becomes "~"."""
        if isinstance(strings, PackedStrings):
            return strings
        listed = strings.tolist() if isinstance(strings, np.ndarray) else strings
        text = "0".join([*listed, ""])
        data = text.encode() if text.isascii() else bytes(min(ord(one), 126) for one in text)
        lengths = np.fromiter(map(len, listed), np.intp, len(listed)) + 1
        spans = np.zeros((len(listed), 3), np.intp)
        spans[:, 2] = lengths.cumsum()
        spans[:, 1] = spans[:, 2] - lengths
        return cls([np.frombuffer(data, np.uint8)], spans)

    @classmethod
    def join(cls, parts: Sequence[PackedStrings]) -> PackedStrings:
        """Stack columns."""
        spans = np.concatenate([part.spans for part in parts])
        earlier = np.cumsum([0, *(len(part.texts) for part in parts[:-1])])
        spans[:, 0] += earlier.repeat(list(map(len, parts)))
        return cls([text for part in parts for text in part.texts], spans)

    def take(self, rows: NDArray[Any] | slice) -> PackedStrings:
        """Pick rows, and keep them packed."""
        return PackedStrings(self.texts, self.spans[rows])

    @property
    def lengths(self) -> Index:
        """Of each string with its spare character."""
        return self.spans[:, 2] - self.spans[:, 1]

    def characters(self) -> NDArray[np.uint8]:
        """All strings with their spare characters, one after another, as a new array."""
        text, start, stop = self.spans.T
        apart = np.ones(len(self) + 1, np.bool_)  # neighbours in one text are copied as one
        apart[1:-1] = (text[1:] != text[:-1]) | (start[1:] != stop[:-1])
        spans = text[apart[:-1]].tolist(), start[apart[:-1]].tolist(), stop[apart[1:]].tolist()
        views = {one: self.texts[one].data for one in set(spans[0])}
        parts = [views[one][first:last] for one, first, last in zip(*spans, strict=True)]
        return np.frombuffer(bytearray().join(parts), np.uint8)

    def __len__(self) -> int:
        return len(self.spans)

    def __iter__(self) -> Iterator[str]:
        spans = self.spans.T.tolist()
        views = {text: self.texts[text].data for text in set(spans[0])}
        for text, start, stop in zip(*spans, strict=True):
            yield str(views[text][start : stop - 1], "ascii")

    def __array__(self, dtype: object = None, copy: object = None) -> NDArray[np.object_]:
        return np.fromiter(self, np.object_, len(self))

    def __getitem__(self, rows: Any) -> Any:
        picked = self.spans[rows]
        strings = np.asarray(PackedStrings(self.texts, picked.reshape(-1, 3)))
        return strings if picked.ndim == 2 else strings[0]

    def __reduce__(self) -> tuple[Any, ...]:
        """A shard that goes to another process takes only the texts that it uses."""
        used = np.bincount(self.spans[:, 0], minlength=len(self.texts)).tolist()
        texts = [text if uses else _UNUSED for text, uses in zip(self.texts, used, strict=True)]
        return PackedStrings, (texts, self.spans)
