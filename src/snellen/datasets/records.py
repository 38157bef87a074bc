"""Annotations or detections in COCO's terms, as columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from snellen.formats.values import as_id
from snellen.metrics.arrays import Floats
from snellen.metrics.grouping import is_first


@dataclass(frozen=True, slots=True, eq=False)
class Instances:
    """One row per object. A column that does not apply is None.

    Fresh from a file, `image` holds ids (integers or text), a missing box is NaN, and a mask is
    in any of COCO's forms. Readers then check all that and hand on what the comments say.
    """

    image: NDArray[Any]  # (n,), indexes the data set's images
    category: NDArray[np.integer[Any]]  # (n,), ids
    box: Floats  # (n, 4): x, y, width, height
    score: Floats | None = None  # (n,)
    area: Floats | None = None  # (n,), the size that counts; NaN or None means the box's
    crowd: NDArray[np.bool_] | None = None  # (n,)
    exempt: NDArray[np.bool_] | None = None  # (n,), an object that no detection has to find
    keypoints: NDArray[Any] | None = None  # (n, keypoints, 3): x, y, v
    mask: NDArray[np.object_] | None = None  # (n,), valid run-length strings
    mask_size: NDArray[np.int64] | None = None  # (n, 2): height, width
    mask_extent: NDArray[np.int64] | None = None  # (n, 3): area, start, stop; see `rle.Measures`

    def __len__(self) -> int:
        return len(self.image)

    def take(self, rows: NDArray[Any] | slice) -> Self:
        """Pick rows."""
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return type(self)(**{k: _take(v, rows) for k, v in columns.items() if v is not None})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Stack parts, keeping the columns that all of them have."""
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        columns = {}
        for field in fields(cls):
            pieces = [getattr(part, field.name) for part in parts]
            if all(piece is not None for piece in pieces):
                columns[field.name] = np.concatenate(pieces)
        return cls(**columns)

    def sizes(self) -> Floats:
        """The area that decides whether each is small, medium or large."""
        of_box = self.box[:, 2] * self.box[:, 3]
        return of_box if self.area is None else np.where(np.isnan(self.area), of_box, self.area)


def _take(column: NDArray[Any], rows: NDArray[Any] | slice) -> NDArray[Any]:
    if isinstance(rows, slice) or rows.dtype == np.bool_:
        return column[rows]
    return column.take(rows, axis=0)  # several times faster than indexing, on rows of a matrix


def distinct_ids(ids: NDArray[Any]) -> tuple[list[str], NDArray[np.intp]]:
    """The different ids of a column, as text, and each row's place among them."""
    heads = np.flatnonzero(is_first(ids))
    places: dict[str, int] = {}
    if ids.dtype == np.object_:
        keys = ids[heads].tolist()
        spelt = {key: as_id(key) or "" for key in dict.fromkeys(keys)}
        numbered = {key: places.setdefault(text, len(places)) for key, text in spelt.items()}
        texts, inverse = list(places), np.array([numbered[key] for key in keys], np.intp)
    else:
        values, inverse = np.unique(ids[heads], return_inverse=True)
        texts = list(map(str, values.tolist()))
    return texts, np.repeat(inverse, np.diff(heads, append=len(ids)))


def look_up(texts: Sequence[str], known: Mapping[str, int]) -> NDArray[np.int32]:
    """Find ids, or -1. One with leading zeros, as a file's stem has, also finds the number."""
    return np.array(
        [
            known.get(text, known.get(text.lstrip("0") or "0", -1) if text.isdecimal() else -1)
            for text in texts
        ],
        np.int32,
    )
