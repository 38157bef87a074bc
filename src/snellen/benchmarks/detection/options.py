"""The options that every detection benchmark has, and how they narrow the truth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import Faults, InputError, bad_option, shown, some, suggest
from snellen.core.options import SeenOnly, option
from snellen.core.signature import fingerprint
from snellen.core.source import Source
from snellen.datasets.options import FileOptions
from snellen.datasets.records import Dataset
from snellen.engines.detection.protocol import MAX_THRESHOLDS
from snellen.engines.detection.task import Truth
from snellen.formats.ids import AMBIGUOUS, NameIndex, find_classes, look_up
from snellen.formats.json import read_json
from snellen.formats.text import read_text
from snellen.formats.values import as_id, as_int

_CLASSES_SPELT_OUT = 12  # a signature has a hash of any more


@dataclass(frozen=True)
class DetectionOptions(SeenOnly, FileOptions):
    """Beside those that say how to read the files, the options that narrow what is scored."""

    classes: tuple[str | int, ...] | None = option(
        None, "Score only these classes, by name or id.", signed="never", metavar="NAME,..."
    )
    image_ids: Source | None = option(
        None, "Score only these images: an id or a file name a line.", signed="never"
    )
    iou_thresholds: tuple[float, ...] | None = option(
        None, "Match at these overlaps, in place of the protocol's.", metavar="X,..."
    )
    class_agnostic: bool = option(False, "Take all classes for one, as for region proposals.")
    score_threshold: float | None = option(
        None,
        "Add the precision, recall and F1 of the detections that score at least this.  "
        "[default for diagnose: 0.5]",
        signed="never",  # `at_threshold` signs it, because it changes no match
        commands=("score", "diagnose"),
    )
    min_precision: float | None = option(
        None, "Find the score threshold that gives this.", signed="never", commands=("diagnose",)
    )
    min_recall: float | None = option(
        None, "Find the score threshold that gives this.", signed="never", commands=("diagnose",)
    )
    suspects: Path | None = option(
        None,
        "Write the labels that the model contradicts, likeliest first.",
        signed="never",
        commands=("diagnose",),
        metavar="FILE.csv",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not np.isfinite(self.score_threshold or 0):
            raise bad_option("--score-threshold", "is not finite", "give a score such as 0.5")
        targets = {"--min-precision": self.min_precision, "--min-recall": self.min_recall}
        for flag, target in targets.items():
            if target is not None and not 0 < target <= 1:
                raise bad_option(flag, f"cannot be {target:g}", "give a share such as 0.9")
            if target is not None and self.score_threshold is not None:
                raise bad_option(flag, "chooses the threshold", "drop --score-threshold")
        if self.classes is not None and not self.classes:
            raise bad_option("--classes", "is empty", "name a class, or leave the option out")
        if self.iou_thresholds is not None:
            values = tuple(sorted({round(value, 6) for value in self.iou_thresholds}))
            if not values or not all(0 < value <= 1 for value in values):
                fix = "give fractions such as 0.5,0.75"
                raise bad_option("--iou-thresholds", "must be above 0 and at most 1", fix)
            if len(values) > MAX_THRESHOLDS:
                fix = f"give at most {MAX_THRESHOLDS}"
                raise bad_option("--iou-thresholds", f"has {len(values)} values", fix)
            object.__setattr__(self, "iou_thresholds", values)  # one spelling, for the signature

    @property
    def narrows(self) -> bool:
        """Whether these options score anything other than the protocol's whole truth."""
        given = (self.classes, self.image_ids, self.iou_thresholds)
        return self.seen_only or self.class_agnostic or any(one is not None for one in given)


def narrowed(truth: Truth, options: DetectionOptions) -> Truth:
    """Keep the classes and the images that were asked for, and sign that choice."""
    signed, dataset = dict(truth.setup.options), truth.dataset
    if options.classes is not None:
        ids = _class_ids(options.classes, dataset)
        spelt = len(ids) <= _CLASSES_SPELT_OUT
        signed["classes"] = ",".join(map(str, ids)) if spelt else f"{len(ids)}@{fingerprint(ids)}"
        objects = truth.objects.take(np.isin(truth.objects.category, ids))
        truth = replace(truth, objects=objects, classes=ids)
    if options.image_ids is not None:
        places = _image_places(options.image_ids, dataset)
        keys = sorted(dataset.image_ids[place] for place in places.tolist())
        signed["image_ids"] = f"{len(keys)}@{fingerprint(keys)}"
        scored = truth.images.scored & (np.bincount(places, None, len(dataset.image_ids)) > 0)
        truth = replace(truth, images=replace(truth.images, scored=scored))
    return replace(truth, setup=replace(truth.setup, options=signed))


def _class_ids(given: Sequence[str | int], dataset: Dataset) -> list[int]:
    """Text is a name before it is a number, since classes may be named 0 to 9."""
    ids: set[int] = set()
    for one in given:
        fitting = find_classes([one], dataset.categories)[0] if isinstance(one, str) else []
        number = as_int(one)
        if not fitting and (number is None or number not in dataset.categories):
            problem = f"{dataset.source} has no class {shown(one)}"
            raise bad_option("--classes", problem, suggest(str(one), dataset.categories.values()))
        ids.update(fitting or [number or 0])
    return sorted(ids)


def _image_places(source: Source, dataset: Dataset) -> NDArray[np.int32]:
    """Entries are the truth's ids, or else all of them are file names."""
    entries = _entries(source)
    keys = list(entries.values())
    by_id = look_up(keys, {key: place for place, key in enumerate(dataset.image_ids)})
    by_name = np.array(list(map(NameIndex(dataset.file_names).find, keys)), np.int32)
    # 000001 is the stem of 000001.jpg before it is the id 1.
    are_ids = set(keys) <= set(dataset.image_ids) or (by_id >= 0).sum() > (by_name >= 0).sum()
    places = by_id if are_ids else by_name
    fix = f"give the truth's ids, such as {some(dataset.image_ids, 3)}, or its file names"
    with Faults() as faults:
        for (where, key), place in zip(entries.items(), places.tolist(), strict=True):
            if place < 0:
                problem = "fits several images" if place == AMBIGUOUS else "is not in the truth"
                faults.add(source, where, f"{shown(key)} {problem}", fix, code="unknown_image")
    return np.unique(places)


def _entries(source: Source) -> dict[str, str]:
    """The lines of a text file, or the items of a list, each by the words that locate it."""
    items = source.value
    if not source.is_loaded:
        text = read_text(source)
        lines = {f"line {n}": line.strip() for n, line in enumerate(text.splitlines(), 1)}
        if not text.lstrip().startswith("[") and text.strip():
            return {where: line for where, line in lines.items() if line}
        items = read_json(source) if text.strip() else []
    items = items.tolist() if hasattr(items, "tolist") else items
    if not isinstance(items, list | tuple | set | range) or not items:
        fix = "give an id or a file name a line, or a list of them"
        raise InputError(source, "", "lists no images", fix, code="bad_value")
    return {f"item {place}": as_id(item) or str(item) for place, item in enumerate(items)}
