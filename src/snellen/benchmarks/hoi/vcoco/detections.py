"""V-COCO detections: the official pickle, UPT's and SCG's, arrays, and uploads."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import cast

import numpy as np

from snellen.benchmarks.hoi.fields import LARGEST, Fields, refuse_repeats
from snellen.benchmarks.hoi.images import find_images
from snellen.benchmarks.hoi.loading import (
    UPLOAD_VERSION,
    is_template,
    load,
    pick,
    records_of,
    unwrap_upload,
)
from snellen.benchmarks.hoi.records import Rows
from snellen.benchmarks.hoi.vcoco.actions import Vocabulary
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, shown, some
from snellen.core.source import Source
from snellen.formats.json import encode_json, paused_gc
from snellen.formats.pickle_batches import BatchedList
from snellen.metrics.arrays import Doubles, Flags, Floats
from snellen.metrics.greedy import first_to_choose
from snellen.metrics.grouping import is_first

UPLOAD_FORMAT = "snellen-vcoco"
_ZERO_FILLED = "absent_is_zero"  # the upload form's mark of a record from UPT or SCG
_ZERO_ROLE = (0, 0, 0.1, 0.1, 0)
_ROLE_KEY = re.compile(r"\w+_(obj|instr)")
_FIX = "give V-COCO detections; docs/hoi.md has the layouts"


@dataclass(frozen=True, slots=True, eq=False)
class PersonDetections(Rows):
    """A person's box with a score for each action, and a box and a score for each role.

    All are float32, as in the official evaluator. A NaN score is no prediction.
    """

    person: Floats  # (n, 4)
    agents: Floats  # (n, actions)
    roles: Floats  # (n, roles, 5): x1, y1, x2, y2, score


def looks_like_detections(head: str) -> bool:
    """Whether a file's start is that of V-COCO detections."""
    return "person_box" in head or UPLOAD_FORMAT in head


def read_detections(
    sources: Sequence[Source], images: Sequence[str], words: Vocabulary, context: Context
) -> PersonDetections:
    """Read a file, or several that each hold some of the images."""
    parts: list[PersonDetections] = []
    with Faults() as faults:
        for given in sources:
            with faults.catching():
                source = pick(given, looks_like_detections, "V-COCO detections")
                with paused_gc():
                    found = _parse(source, words, context)
                parts.append(_joined(source, found, images, parts, context))
    detections = PersonDetections.join(parts).by_image()
    if doubled := _doubled_images(detections):
        context.warn(
            "repeated_detections",
            f"{some(sources)} holds every detection of {counted(len(doubled), 'image')} twice "
            f"({some(images[place] for place in doubled)}), as a distributed sampler's padding "
            "would. The copies were scored, which lowers AP.",
        )
    return detections


def to_upload(sources: Sequence[Source]) -> bytes:
    """Write detections in the JSON upload form: every record in its order, less unscored keys."""
    records: list[dict[str, object]] = []
    for given in sources:
        source = pick(given, looks_like_detections, "V-COCO detections")
        with paused_gc():
            added = _uploaded(source)
        earlier, own = ({str(one["image_id"]) for one in part} for part in (records, added))
        if shared := sorted(earlier & own):
            raise _overlap(source, shared)
        records += added
    return encode_json({"format": UPLOAD_FORMAT, "version": UPLOAD_VERSION, "detections": records})


def holds_arrays(record: dict[str, object]) -> bool:
    """Whether a record holds all of an image's detections, with a row for each in every value."""
    box = record.get("person_box")
    if isinstance(box, list | tuple):
        return not box or isinstance(box[0], list | tuple) or getattr(box[0], "ndim", 0) == 1
    return getattr(box, "ndim", 0) == 2 or getattr(box, "shape", None) == (0,)


class _ScoreTable:
    """A file's detections as rows, whether each record is one detection or one image."""

    def __init__(self, source: Source, loaded: object, faults: Faults) -> None:
        value = unwrap_upload(source, loaded, UPLOAD_FORMAT, "detections")
        records = records_of(source, value, "a list of detections", faults)
        if len(records) and not records.has("person_box"):
            raise InputError(source, "", "has no record with person_box", _FIX, code="bad_layout")
        refuse_repeats(source, records.rows)
        self.records, self.is_upload = records, value is not loaded
        self.image_ids = records.integers("image_id")
        self.zero_filled = _zero_filled(records)
        self._counts = None
        self.rows = records
        if len(records) and holds_arrays(records.rows[0]):
            records.blame.add(
                (self.image_ids >= 0) & ~first_to_choose(self.image_ids),
                lambda row: f"is a second record for image {self.image_ids[row]}",
                "keep one record an image; a distributed sampler's padding repeats a few",
                "duplicate_image",
            )
            faults.raise_any()
            person, self._counts = records.arrays("person_box", 4)
            self.rows = Fields([], records.inside("detection", self._counts))
            self.person = self.rows.finite(person, "person_box")
            self.image_ids = np.repeat(self.image_ids, self._counts)
            self.zero_filled = np.repeat(self.zero_filled, self._counts)
        else:
            self.person = records.numbers("person_box", 4)
        faults.raise_any()

    def column(self, key: str, width: int) -> tuple[Doubles, Flags]:
        """The values under a key, and which rows have one."""
        if self._counts is None:
            return self.records.optional(key, width)
        given = np.array([value is not None for value in self.records.get(key)])
        records = self.records.only(given)
        values, lengths = records.arrays(key, width)
        expected = self._counts[given]
        records.blame.add(
            lengths != expected,
            lambda row: f"has {expected[row]} person boxes but {lengths[row]} rows of {key}",
            "give every array one row for each detection",
            "unequal_lengths",
        )
        records.blame.faults.raise_any()
        return values, np.repeat(given, self._counts)

    def fill(self, key: str, out: Floats, zero: float | Sequence[float]) -> bool:
        """Write a key's values into a column of NaN, and say whether every row had it."""
        values, given = self.column(key, out.shape[1] if out.ndim > 1 else 0)
        if (vast := np.abs(values) > LARGEST).any():
            self._blame_vast(key, values, given, vast)
        elif given.all():
            out[:] = values
        else:
            out[given] = values
            out[self.zero_filled & ~given] = zero
        return bool((given | self.zero_filled).all())

    def _blame_vast(self, key: str, values: Doubles, given: Flags, vast: Flags) -> None:
        self.rows.blame.within(given).add(
            np.asarray(vast.reshape(len(values), -1).any(axis=1)),
            lambda row: f"{key} is {shown(values[row])}",
            "write finite numbers, or NaN for no prediction",
            "not_finite",
        )

    def detections(
        self, agents: Sequence[str], roles: Sequence[str]
    ) -> tuple[PersonDetections, list[str]]:
        """The detections, with `image` holding ids; and the keys that some of them lack."""
        count = len(self.person)
        if self._counts is None:
            self.records = self.records.preloaded(agents, roles, 5)
        scores = np.full((len(agents), count), np.nan, np.float32)
        boxes = np.full((len(roles), count, 5), np.nan, np.float32)
        whole = {key: self.fill(key, out, 0) for key, out in zip(agents, scores, strict=True)}
        whole |= {
            key: self.fill(key, out, _ZERO_ROLE) for key, out in zip(roles, boxes, strict=True)
        }
        person = self.person.astype(np.float32)
        found = PersonDetections(self.image_ids, person, scores.T, boxes.transpose(1, 0, 2))
        return found, [key for key, everywhere in whole.items() if not everywhere]


def _zero_filled(records: Fields) -> Flags:
    templates = {kind for kind in set(map(type, records.rows)) if is_template(kind)}
    marks = zip(map(type, records.rows), records.get(_ZERO_FILLED), strict=True)
    return np.array([kind in templates or mark is True for kind, mark in marks], np.bool_)


def _parse(source: Source, words: Vocabulary, context: Context) -> PersonDetections:
    batches: list[_Scored] = []

    def take(batch: list[object]) -> None:
        batches.append(_Scored(*_detections(source, batch, words)))
        if batch and holds_arrays(
            cast("dict[str, object]", batch[0])
        ):  # whose images must not repeat
            raise InputError(source, "", "has a record for each image", _FIX, code="bad_layout")

    try:
        loaded = load(source, take=take)
    except InputError:  # read whole, the file gives all of its faults, each at its record
        batches.clear()
        loaded = load(source)
    if isinstance(loaded, BatchedList) and batches:
        found = PersonDetections.join([batch.expanded() for batch in batches])
        absent = {key for batch in batches for key in batch.lacking}
        lacking = [key for key in (*words.agents, *words.roles) if key in absent]
    else:
        found, lacking = _detections(source, loaded, words)
    if lacking:
        message = f"{source}: some detections lack {some(lacking, 6)}, taken as no prediction."
        context.warn("missing_keys", message)
    return found


class _Scored:
    """A batch without its unscored roles, to save memory while the file is still being read."""

    def __init__(self, found: PersonDetections, lacking: list[str]) -> None:
        self.lacking, self._scored = lacking, ~np.isnan(found.roles[:, :, 4])
        self._found = replace(found, roles=found.roles[self._scored])

    def expanded(self) -> PersonDetections:
        roles = np.full((*self._scored.shape, 5), np.nan, np.float32)
        roles[self._scored] = self._found.roles
        return replace(self._found, roles=roles)


def _detections(
    source: Source, loaded: object, words: Vocabulary
) -> tuple[PersonDetections, list[str]]:
    """The detections of a file, or of one batch of it, and the keys that some of them lack."""
    with Faults() as faults:
        table = _ScoreTable(source, loaded, faults)
        keys = [*words.agents, *words.roles]
        if len(table.person) and not table.is_upload and not any(map(table.records.has, keys)):
            problem = f"scores none of the truth's actions, whose keys are {some(keys[::-1], 4)}"
            raise InputError(source, "", problem, _FIX, code="missing_keys")
        found, lacking = table.detections(words.agents, words.roles)
    if table.is_upload:  # that form leaves out NaN, so only a key that no record has tells
        lacking = [key for key in lacking if not table.records.has(key)]
    return found, lacking


def _joined(
    source: Source,
    found: PersonDetections,
    images: Sequence[str],
    earlier: Sequence[PersonDetections],
    context: Context,
) -> PersonDetections:
    ids, inverse = np.unique(found.image, return_inverse=True)
    places = find_images(source, list(map(str, ids.tolist())), images, context)
    for part in earlier:
        if len(shared := np.intersect1d(places[places >= 0], part.image)):
            raise _overlap(source, [images[place] for place in shared.tolist()])
    return replace(found, image=places[inverse])


def _overlap(source: Source, images: Sequence[str]) -> InputError:
    problem = f"has detections for images that an earlier file has too: {some(images, 3)}"
    fix = "give each image's detections in one file"
    return InputError(source, "", problem, fix, code="duplicate_image")


def _doubled_images(found: PersonDetections) -> list[int]:
    """The images whose second half of detections repeats the first."""
    starts = np.flatnonzero(is_first(found.image))
    stops = np.append(starts, len(found))[1:]
    middles = (starts + stops) // 2
    suspect = (stops - middles == middles - starts) & np.all(
        found.person[starts] == found.person[middles], axis=1
    )
    return [
        int(found.image[start])
        for start, middle, stop in np.column_stack([starts, middles, stops])[suspect].tolist()
        if all(
            np.array_equal(column[start:middle], column[middle:stop], equal_nan=True)
            for column in (found.person, found.agents, found.roles)
        )
    ]


def _uploaded(source: Source) -> list[dict[str, object]]:
    with Faults() as faults:
        table = _ScoreTable(source, load(source), faults)
        keys = [
            key
            for key in dict.fromkeys(chain.from_iterable(table.records.rows))
            if isinstance(key, str)
        ]
        agents = [key for key in keys if key.endswith("_agent")]
        roles = list(filter(_ROLE_KEY.fullmatch, keys))
        columns = {key: table.column(key, 0) for key in agents}
        columns |= {key: table.column(key, 5) for key in roles}
        table.detections(agents, roles)  # refuses infinity, which JSON would turn into NaN
    starts = zip(table.image_ids.tolist(), table.person.tolist(), strict=True)
    records: list[dict[str, object]] = [{"image_id": key, "person_box": box} for key, box in starts]
    for key, (values, given) in columns.items():
        rows = np.flatnonzero(given)
        scores = values[:, 4] if values.ndim > 1 else values
        needed = ~np.isnan(scores) | table.zero_filled[rows]
        for row, value in zip(rows[needed].tolist(), values[needed].tolist(), strict=True):
            records[row][key] = value
    for row in np.flatnonzero(table.zero_filled).tolist():
        records[row][_ZERO_FILLED] = True
    return records
