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


@dataclass(frozen=True)
class FileOptions(Options):
    """The base of every detection benchmark's options."""

    iou_type: IouType | None = option(
        None, "Compare boxes, masks or keypoints.  [default: bbox]", signed="never"
    )
    box_format: BoxFormat | None = option(
        None, "What a predicted box's numbers are.  [default: xywh]", signed="never"
    )
    normalised: bool = option(
        False, "Predicted boxes are fractions of the image, not pixels.", signed="never"
    )
    class_offset: int = option(0, "Add this to every predicted class id.", signed="never")
    class_ids: ClassIds = option(
        "truth",
        "What predicted ids are, after the offset: the truth's own; COCO's 80 classes from 0; "
        "places among the truth's sorted ids, from 0; or COCO's ids 1 to 90, for a truth that "
        "numbers those 80 classes without gaps.",
        signed="never",
    )
    image_folder: Path | None = option(
        None,
        "With a ground-truth proto, where to read the images' sizes.  [default: images/ beside it]",
        signed="never",
    )
    labels: Source | None = option(
        None, "With a ground-truth proto, class names: line i names id i.", signed="never"
    )

    def __post_init__(self) -> None:
        if abs(self.class_offset) >= 2**31:
            raise bad_option("--class-offset", "is too large", "give a number such as 1 or -1")
