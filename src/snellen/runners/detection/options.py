"""How to run a detector, declared once for Python and the command line."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, fields
from typing import Literal, TypeAlias

from snellen.core.errors import bad_option
from snellen.core.options import Options, option
from snellen.core.source import Source

HeadName: TypeAlias = Literal[
    "ssd", "yolov8", "yolov5", "yolo-nms", "yolo-seg", "detr", "rt-detr", "boxes"
]
Activation: TypeAlias = Literal["softmax", "sigmoid"]
Method: TypeAlias = Literal["original", "half-pixel", "bilinear", "bicubic", "area", "nearest"]
PerChannel: TypeAlias = tuple[float, ...]  # one value, or one for each channel as it is fed
_SIZE = re.compile(r"([1-9]\d{0,3})(?:x([1-9]\d{0,3}))?", re.ASCII)
_RANGES = {
    "threads": (1, 1024),
    "batch_size": (1, 1024),
    "warmup": (0, math.inf),
    "class_offset": (0, math.inf),
    "min_score": (0, 1),
    "nms_iou": (0, 1),
    "max_detections": (1, math.inf),
}


@dataclass(frozen=True)
class DetectorOptions(Options):
    """None means what suits the model."""

    labels: Source | None = option(None, "Class names.  [default: the model's own]")
    class_offset: int | None = option(None, "The line of the labels that is class 0.")

    delegate: tuple[str, ...] = option(
        (),
        ".tflite: xnnpack, gpu, npu, none, reference or a library's path. May be repeated.  "
        "[default: xnnpack]",
    )
    delegate_options: str = option("", "For a delegate library.", metavar="K:V;K:V")
    provider: str | None = option(
        None, ".onnx: cuda, or another installed provider.  [default: cpu]", metavar="NAME"
    )
    provider_options: str = option("", "For the provider.", metavar="K:V;K:V")
    device: str | None = option(
        None, "Transformers: cpu, cuda, cuda:1, mps.  [default: a GPU, if any]", metavar="NAME"
    )
    dtype: Literal["float32", "float16", "bfloat16", "auto"] | None = option(
        None, "Transformers: of the weights.  [default: float32]"
    )
    batch_size: int | None = option(None, "Transformers: images at once.  [default: 1]")
    threads: int | None = option(None, "Of the runtime.  [default: every core; for .tflite, 1]")
    warmup: int | None = option(None, "Untimed runs after the first.  [default: 0; for .tflite, 3]")

    input_size: str | None = option(None, "If the model leaves it open.", metavar="WxH")
    resize: Method | None = option(
        None, "How to scale images.  [default: the model's own, or its head's]"
    )
    letterbox: bool | None = option(
        None, "Pad images to keep their shape, or not.  [default: stretch; for YOLO, letterbox]"
    )
    mean: PerChannel | None = option(None, "Subtract from pixels.", metavar="X[,X,X]")
    std: PerChannel | None = option(None, "Then divide by this.", metavar="X[,X,X]")
    bgr: bool = option(False, "Feed blue first.")
    exif: bool | None = option(
        None, "Turn images as their EXIF says.  [default: only for a YOLO data set]"
    )

    head: HeadName | None = option(None, "How to decode.  [default: recognised from the outputs]")
    outputs: tuple[str, ...] | None = option(
        None, "Of an ssd or boxes head, as scores,boxes,count,classes.", metavar="ROLES"
    )
    pixel_boxes: bool = option(False, "An SSD's boxes are in pixels of its input.")
    activation: Activation | None = option(None, "Of a detr head.  [default: recognised]")
    min_score: float | None = option(None, "Drop lower scores.  [default: none; for YOLO, 0.01]")
    nms_iou: float | None = option(None, "For a raw YOLO head.  [default: 0.7]")
    max_detections: int | None = option(None, "Kept in each image.  [default: the head's]")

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
    def given(self) -> list[str]:
        """The names of the options that differ from their defaults."""
        return [one.name for one in fields(self) if getattr(self, one.name) != one.default]

    @property
    def size(self) -> tuple[int, int] | None:
        """The width and height that `input_size` gives."""
        found = _SIZE.fullmatch(self.input_size or "")
        return found and (int(found[1]), int(found[2] or found[1]))
