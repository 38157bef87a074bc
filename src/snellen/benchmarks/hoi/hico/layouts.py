"""The two ways in which HICO-DET files list an image's triplets, read into one record.

Most files list boxes, and triplets that index them. The others hold parallel arrays.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.hoi.fields import Fields
from snellen.benchmarks.hoi.records import Boxes, Rows
from snellen.core.errors import counted
from snellen.formats.blame import Blame
from snellen.metrics.arrays import Doubles, Index

Ids = NDArray[np.int64]


@dataclass(frozen=True, slots=True, eq=False)
class Listed(Rows):
    """Triplets as a file gives them: `image` is the record's place, and ids are the file's."""

    human: Doubles  # (n, 4)
    thing: Doubles  # (n, 4)
    verb: Ids  # (n,); the class itself, if the file gives no objects
    score: Doubles  # (n,); NaN in a truth
    action_score: Doubles  # (n,), or NaN


@dataclass(frozen=True, slots=True, eq=False)
class Listing:
    """What a file's records hold, and how to blame one of its triplets."""

    triplets: Listed
    subjects: Ids | None  # (n,), the class of each human box, if the file gives it
    objects: Ids | None  # (n,)
    blame: Blame
    boxes: Boxes | None = None  # in the indexed layout: all boxes, and each triplet's two
    links: tuple[Index, Index] | None = None


def is_ppdm(records: Fields) -> bool:
    """Whether records name their images as test_hico.json does, and so are taken to use its ids."""
    return records.has("file_name") and not records.has("filename")


def read_indexed(records: Fields, box_key: str, triplet_key: str, *, scored: bool) -> Listing:
    """Read lists of boxes, and triplets whose `subject_id` and `object_id` index them."""
    boxes, box_counts = records.nested(box_key, "bbox")
    triplets, counts = records.nested(triplet_key)
    if scored and (counts[box_counts == 0] > 0).any():  # such an image counts as having none
        triplets = triplets.only(np.repeat(box_counts > 0, counts))
        counts = counts * (box_counts > 0)
    image = np.repeat(np.arange(len(records), dtype=np.int32), counts)
    scores = [key for key in ("score", "action_score") if len(triplets) and key in triplets.rows[0]]
    triplets = triplets.preloaded(["subject_id", "object_id", "category_id", *scores])
    classed = boxes.has("category_id") or not len(boxes)
    boxes = boxes.preloaded(["category_id"] * classed, ["bbox"])
    corners = boxes.numbers("bbox", 4)
    kinds = boxes.integers("category_id") if classed else None
    human, thing = (
        _box_rows(triplets, key, image, box_counts) for key in ("subject_id", "object_id")
    )
    verb = triplets.integers("category_id")
    unscored = np.full(len(image), np.nan)
    score = triplets.numbers("score") if scored else unscored
    action = triplets.numbers("action_score") if triplets.has("action_score") else unscored
    records.blame.faults.raise_any()
    listed = Listed(image, corners.take(human, 0), corners.take(thing, 0), verb, score, action)
    if kinds is None:
        return Listing(listed, None, None, triplets.blame)
    every = Boxes(np.repeat(np.arange(len(records)), box_counts), kinds, corners)
    return Listing(listed, kinds[human], kinds[thing], triplets.blame, every, (human, thing))


def read_parallel(records: Fields, *, scored: bool) -> Listing:
    """Read `boxes_h` and `boxes_o`, with `hoi` or else `object` and `verb`, and `score`."""
    human, counts = records.arrays("boxes_h", 4)
    triplets = Fields([], records.inside("triplet", counts))

    def column(key: str, width: int = 0) -> Doubles:
        values, lengths = records.arrays(key, width)
        records.blame.faults.raise_any()
        records.blame.add(
            lengths != counts,
            lambda row: f"has {counts[row]} boxes_h but {lengths[row]} {key}",
            "give every array one row for each triplet",
            "unequal_lengths",
        )
        records.blame.faults.raise_any()
        return triplets.finite(values, key)

    def ids(key: str) -> Ids:
        return triplets.whole(column(key), key)

    by_class = records.has("hoi")
    unscored = np.full(len(human), np.nan)
    listed = Listed(
        np.repeat(np.arange(len(records), dtype=np.int32), counts),
        triplets.finite(human, "boxes_h"),
        column("boxes_o", 4),
        ids("hoi" if by_class else "verb"),
        column("score") if scored else unscored,
        column("action_score") if records.has("action_score") else unscored,
    )
    subjects = ids("subject") if records.has("subject") else None
    objects = None if by_class else ids("object")
    records.blame.faults.raise_any()
    return Listing(listed, subjects, objects, triplets.blame)


def _box_rows(triplets: Fields, key: str, image: NDArray[np.int32], box_counts: Index) -> Index:
    index, available = triplets.integers(key), box_counts[image]
    triplets.blame.add(
        (index < 0) | (index >= available),
        lambda row: (
            f"{key} is {index[row]}, but the image has {counted(available[row], 'box', 'boxes')}"
        ),
        "count from 0, within the image's own list of boxes",
        "index_out_of_range",
    )
    return np.asarray(index + (np.cumsum(box_counts) - box_counts)[image])
