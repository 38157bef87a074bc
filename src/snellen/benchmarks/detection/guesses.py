"""The ways in which a predictions file may have been misread, and the words for each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from snellen.core.errors import some
from snellen.datasets.records import BoxFormat, ClassIds, Predictions, Reading
from snellen.engines.detection.task import Truth
from snellen.metrics.arrays import Floats

SIDES = np.array([*range(128, 1537, 32), 300, 1000, 1333, 1920, 2048], np.float64)
INPUTS = {  # how an image may have been brought to a model's input
    "stretch": "the image stretched to {size}",
    "centre": "the image letterboxed to {size}",
    "stride": "the image letterboxed to {side}, and padded to a multiple of 32",
    "corner": "the image resized to a longer side of {side}",
    "shorter": "the image resized to a shorter side of {side}",
}
# Simplest first, so that of two that fit equally the simpler is named.
NUMBERINGS: dict[tuple[ClassIds, int], str] = {
    ("truth", 0): "the truth's own class ids",
    ("truth", 1): "class ids that are one too low",
    ("truth", -1): "class ids that are one too high",
    ("coco80", 0): "80 class ids from 0, where the truth has COCO's 91",
    ("coco80", -1): "80 class ids from 1, where the truth has COCO's 91",
    ("index", 0): "class ids counted from 0 without the truth's gaps",
    ("index", -1): "class ids counted from 1 without the truth's gaps",
    ("coco91", 0): "COCO's 91 class ids, where the truth has 80",
}
_BOXES: dict[BoxFormat, str] = {
    "xywh": "boxes as x, y, width, height",
    "xyxy": "corner boxes (x1, y1, x2, y2)",
    "cxcywh": "boxes as centre x, centre y, width, height",
    "yxyx": "corner boxes with y first (y1, x1, y2, x2)",
}
Y_FIRST: dict[BoxFormat, str] = {
    "xywh": "boxes as y, x, height, width",
    "cxcywh": "boxes as centre y, centre x, height, width",
}


@dataclass(frozen=True, slots=True)
class Guess:
    """A reading, with the faults that no option describes."""

    reading: Reading
    y_first: bool = False  # x and y have changed places, and so have width and height
    resized: tuple[str, float, float] | None = None  # a key of `INPUTS`, its width and height
    order: tuple[tuple[int, int], ...] = ()  # a class id of the file, and the truth's id for it
    moved_hits: int = 0  # of the sample, that this order gains over the usual numberings

    def x_first(self, box: Floats) -> Floats:
        """The file's numbers in the order that `reading` expects."""
        return box[:, [1, 0, 3, 2]] if self.y_first else box

    def corners(self, box: Floats, sides: Floats) -> Floats:
        """In pixels of the image, whose width and height are `sides`."""
        corners = self.reading.corners(self.x_first(box))
        if self.resized:
            return from_input(corners, sides, self.resized[0], np.array(self.resized[1:]))
        return corners * np.tile(sides, 2) if self.reading.normalised else corners


def from_input(corners: Floats, sides: Floats, kind: str, size: Floats) -> Floats:
    """Undo a resizing to an input's width and height. Many sizes at once have shape (n, 1, 2)."""
    scale, pad = size / sides, np.zeros(2)
    if kind == "shorter":  # as torchvision and DETR do, which hold the longer side to 1333
        scale = np.minimum(scale.max(-1, keepdims=True), 1333 / sides.max(-1, keepdims=True))
    elif kind != "stretch":
        scale = scale.min(-1, keepdims=True)
        spare = (size - scale * sides).round(6)
        pad = {"centre": spare, "stride": spare % 32, "corner": pad}[kind] / 2
    return np.concatenate([(corners[:, at : at + 2] - pad) / scale for at in (0, 2)], axis=-1)


def in_words(
    truth: Truth, predictions: Predictions, guess: Guess, by_stem: bool
) -> tuple[str, str]:
    """What differs, and the steps that together mend all of it."""
    current, better = predictions.reading, guess.reading
    causes, flags, steps = [], [], []
    if by_stem:
        causes.append("the numbers in the images' file names where the truth's ids belong")
        steps.append("give each record its file_name")
    if guess.y_first:
        causes.append(Y_FIRST[better.box_format])
        steps.append("swap x with y and width with height in each box")
    if better.box_format != current.box_format:
        causes += [_BOXES[better.box_format]] * (not guess.y_first)
        flags.append(f"--box-format {better.box_format}")
    if guess.resized:
        kind, width, height = guess.resized
        # A size that was fitted freely has also absorbed the model's own bias.
        size = (
            "about " * (not np.isin([width, height], SIDES).all()) + f"{width:.0f} x {height:.0f}"
        )
        how = INPUTS[kind].format(size=size, side=f"{width:.0f}")
        unit, how = (
            ("fractions", "the image padded to a square") if better.normalised else ("pixels", how)
        )
        causes.append(f"boxes in {unit} of the model's input ({how})")
        steps.append("rescale the boxes to the original images")
    if better.normalised and not current.normalised:
        causes += ["normalised boxes (fractions of the image)"] * (not guess.resized)
        flags.append("--normalised")
    if current.normalised and not better.normalised:
        causes += ["boxes in pixels"] * (not guess.resized)
        steps.append("drop --normalised")
    if (better.class_ids, better.class_offset) != (current.class_ids, current.class_offset):
        causes.append(NUMBERINGS[better.class_ids, better.class_offset])
        # Either option replaces a reading that was chosen from the file, so both are spelt out.
        flags += [f"--class-ids {better.class_ids}"] * (
            {better.class_ids, current.class_ids} != {"truth"}
        )
        flags += [f"--class-offset {better.class_offset}"] * bool(
            better.class_offset or current.class_offset
        )
    if guess.order:
        theirs, named = truth.dataset.categories, predictions.other_classes
        ours = {} if named is None else {**theirs, **named}
        pairs = some(
            (f"{ours.get(given, given)} is {theirs[key]}" for given, key in guess.order), 6
        )
        causes.append(f"classes in another order than the truth's (in it, {pairs})")
        if named is not None:
            steps.append("give the model's classes the truth's names, in the model's order")
        elif truth.dataset.is_proto:
            steps.append("write the truth's class ids")
        else:
            steps.append("name the model's classes in its own order with --labels FILE")
    if truth.dataset.layout == "targets":  # there, an option describes both lists or is refused
        return " and ".join(causes), "give the outputs in the form that the targets have"
    return " and ".join(causes), " and ".join([f"add {' '.join(flags)}"] * bool(flags) + steps)
