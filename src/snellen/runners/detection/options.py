"""How to run a detector, declared once for Python and the command line."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

from snellen.core.errors import bad_option
from snellen.core.options import Options, option
from snellen.core.source import Source

HeadName: TypeAlias = Literal["ssd", "yolov8", "yolov5", "yolo-nms"]
Method: TypeAlias = Literal["original", "half-pixel", "bilinear", "bicubic", "area", "nearest"]
PerChannel: TypeAlias = tuple[float, ...]  # one value, or one for each channel as it is fed
_SIZE = re.compile(r"([1-9]\d{0,3})(?:x([1-9]\d{0,3}))?", re.ASCII)
_RANGES = {
    "threads": (1, 1024),
    "warmup": (0, math.inf),
    "class_offset": (0, math.inf),
    "min_score": (0, 1),
    "nms_iou": (0, 1),
    "max_detections": (1, math.inf),
}


@dataclass(frozen=True)
class DetectorOptions(Options):
    """None means what suits the model."""

    protocol: Literal["coco", "tflite"] | None = option(None, "Print only this score.")
    labels: Source | None = option(None, "Class names.  [default: those in the model]")
    threads: int = option(1, "Of the interpreter.")
    delegate: tuple[str, ...] = option(
        (), "xnnpack, none, reference or a library's path. May be repeated.  [default: xnnpack]"
    )
    delegate_options: str = option("", "For a delegate library.", metavar="K:V;K:V")
    warmup: int = option(3, "Untimed runs.")
    resize: Method | None = option(
        None, "How to scale images.  [default: original; for YOLO, bilinear]"
    )
    letterbox: bool | None = option(
        None, "Pad images to keep their shape, or not.  [default: stretch; for YOLO, letterbox]"
    )
    mean: PerChannel | None = option(None, "Subtract from pixels.", metavar="X[,X,X]")
    std: PerChannel | None = option(None, "Then divide by this.", metavar="X[,X,X]")
    bgr: bool = option(False, "Feed blue first.")
    input_size: str | None = option(None, "If the model leaves it open.", metavar="WxH")
    head: HeadName | None = option(None, "How to decode.  [default: recognised from the outputs]")
    outputs: tuple[str, ...] | None = option(
        None, "An SSD's, as scores,boxes,count,classes.", metavar="ROLES"
    )
    pixel_boxes: bool = option(False, "An SSD's boxes are in pixels of its input.")
    class_offset: int | None = option(None, "Label line of class 0.")
    min_score: float | None = option(None, "Drop lower scores.  [default: none; for YOLO, 0.01]")
    nms_iou: float | None = option(None, "For a raw YOLO head.  [default: 0.7]")
    max_detections: int | None = option(None, "Kept in each image.  [default: all; for YOLO, 100]")

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                fix = f"give {least} " + (f"to {most}" if most < math.inf else "or more")
                raise bad_option("--" + name.replace("_", "-"), f"cannot be {value}", fix)
        for flag, values, above in (("--mean", self.mean, -math.inf), ("--std", self.std, 0)):
            if values is not None and len(values) not in (1, 3):
                raise bad_option(flag, "needs one number or three", "put commas between them")
            if not all(above < value < math.inf for value in values or ()):
                raise bad_option(flag, f"must be finite and above {above}", "give pixel values")
        if self.input_size is not None and not _SIZE.fullmatch(self.input_size):
            raise bad_option("--input-size", "is no size", "write it as 640 or 640x480")

    @property
    def size(self) -> tuple[int, int] | None:
        """The width and height that `input_size` gives."""
        found = _SIZE.fullmatch(self.input_size or "")
        return found and (int(found[1]), int(found[2] or found[1]))
