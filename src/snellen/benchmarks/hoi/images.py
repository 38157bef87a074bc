"""Joining a file's records to the truth's images."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.hoi.fields import Fields, brief
from snellen.core.context import Context
from snellen.core.errors import InputError, counted, some
from snellen.formats.ids import NameIndex
from snellen.formats.values import as_id
from snellen.metrics.arrays import Flags

FILE_KEYS = ("filename", "file_name")


def image_names(
    records: Fields, keys: Sequence[str] = FILE_KEYS, *, required: bool
) -> tuple[list[str], Fields]:
    """Each record's image, and the records labelled by it. No names, if none need be given."""
    key = next(filter(records.has, keys), None)
    if key is None and not required:
        return [], records
    values = records.get(key or keys[0])
    names = [as_id(value) or "" for value in values]
    records.blame.add(
        np.array([not name for name in names], np.bool_),
        lambda row: f"names no image ({key or keys[0]} is {brief(values[row])})",
        "give every record its image's name",
        "missing_image_id",
    )
    records.blame.faults.raise_any()
    return names, replace(records, blame=replace(records.blame, label=lambda row: names[row]))


def find_images(
    source: object, names: Sequence[str], known: Sequence[str], context: Context
) -> NDArray[np.int32]:
    """Each name's place among the truth's images, or -1.

    A file may cover more images than the truth, or fewer. One that shares less than half of
    either side is of another split.
    """
    found = np.maximum(NameIndex(known).find_all(names), -1)
    strangers = [names[row] for row in np.flatnonzero(found < 0).tolist()]
    shared = len(names) - len(strangers)
    if strangers and 2 * shared < min(len(names), len(known)):
        problem = (
            f"{len(strangers):,} of its {counted(len(names), 'image')} are not in the truth: "
            f"it has {some(strangers, 2)}, but the truth has {some(known, 2)}"
        )
        fix = "give the predictions and the truth of the same split"
        raise InputError(source, "", problem, fix, code="wrong_split")
    gone = context.withdrawn_among(strangers, len(names))
    if strangers := [name for name in strangers if name not in gone]:
        context.warn(
            "images_not_in_truth",
            f"{source}: left out {counted(len(strangers), 'image')} that the truth does not "
            f"have: {some(strangers, 3)}.",
        )
    return found


def warn_of_absent(
    absent: Flags, names: Sequence[str], context: Context, code: str, what: str
) -> None:
    """Count and name the images that have no `what`."""
    rows = np.flatnonzero(absent)
    if len(rows):
        named = some((names[row] for row in rows[:4].tolist()), 3)
        have = "has" if len(rows) == 1 else "have"
        context.warn(code, f"{counted(len(rows), 'image')} of the truth {have} no {what}: {named}.")
