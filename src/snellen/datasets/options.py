"""The options that say how to read detection files. They leave results comparable."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from snellen.core.errors import bad_option
from snellen.core.options import Options, option
from snellen.core.source import Source
from snellen.datasets.records import BoxFormat, ClassIds

IouType: TypeAlias = Literal["bbox", "segm", "keypoints"]
Purpose: TypeAlias = Literal["score", "check", "audit"]
"""Why a truth is read. To "check" predictions, as on a test split, it may lack the objects. An
"audit" also reads the masks that are there."""


@dataclass(frozen=True)
class FileOptions(Options):
    """The base of every detection benchmark's options."""

    iou_type: IouType | None = option(
        None, "Compare boxes, masks or keypoints.  [default: bbox]", signed="never"
    )
    box_format: BoxFormat | None = option(
        None,
        "What a predicted box's numbers are.  [default: as the layout has it; xywh in JSON]",
        signed="never",
    )
    normalised: bool = option(
        False, "Predicted boxes are fractions of the image, not pixels.", signed="never"
    )
    class_offset: int | None = option(None, "Add this to every predicted class id.", signed="never")
    class_ids: ClassIds | None = option(
        None,
        "What predicted ids are, after the offset: the truth's own; COCO's 80 classes from 0; "
        "places among the truth's sorted ids, from 0; or COCO's ids 1 to 90, for a truth that "
        "numbers those 80 classes without gaps.",
        signed="never",
    )
    image_folder: Path | None = option(
        None,
        "The images, for a truth that lacks their sizes and does not lie beside them.",
        signed="never",
    )
    labels: Source | None = option(
        None,
        "The model's class names in order, one a line, or its data.yaml. With a ground-truth "
        "proto, the truth's: line i names id i.",
        signed="never",
    )
    split: str | None = option(
        None,
        "Which split of a data set to score.  [default: val for YOLO; else the only one]",
        signed="never",
        metavar="NAME",
    )

    def __post_init__(self) -> None:
        if abs(self.class_offset or 0) >= 2**31:
            raise bad_option("--class-offset", "is too large", "give a number such as 1 or -1")

    @property
    def numbers_classes(self) -> bool:
        """Whether the user has said how predicted classes are numbered."""
        return self.class_ids is not None or self.class_offset is not None
