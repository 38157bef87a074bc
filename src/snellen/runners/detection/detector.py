"""A model with its preprocessing and its head: from an image file to timed detections."""

from __future__ import annotations

import platform
import threading
import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from snellen.core.errors import InputError, some
from snellen.runners.backends.litert import Array, Model, Runtime
from snellen.runners.detection.heads import Head, HeadError, ImageDetections, Outputs
from snellen.runners.detection.images import load_image
from snellen.runners.detection.options import DetectorOptions
from snellen.runners.detection.preprocess import Placement, Preprocessing, prepare
from snellen.runners.detection.ssd import recognise_ssd
from snellen.runners.detection.yolo import recognise_yolo

_YOLO = Preprocessing("bilinear", letterbox=True, mean=(0.0,), std=(255.0,))
_ROW = np.dtype([("corners", "<f4", 4), ("score", "<f4"), ("index", "<i4")])


@dataclass(frozen=True, slots=True)
class Settings:
    """All that a process needs to build a `Detector`."""

    runtime: Runtime
    options: DetectorOptions = DetectorOptions()  # noqa: RUF009 - frozen
    class_counts: frozenset[int] = frozenset()  # those that the labels allow


@dataclass(frozen=True, slots=True, eq=False)
class Prepared:
    """An image that is ready for the model."""

    path: Path
    tensor: Array
    placement: Placement
    size: tuple[int, int]
    microseconds: int


class ImageOutcome(msgspec.Struct, frozen=True):
    """What one image gave. Journals store this, so its fields must stay."""

    size: tuple[int, int]  # the image's width and height
    rows: bytes  # an array of _ROW
    preprocessing_us: int
    inference_us: int
    postprocessing_us: int

    @property
    def detections(self) -> ImageDetections:
        """The detections, in fractions of the image."""
        rows = np.frombuffer(self.rows, _ROW)
        return ImageDetections(rows["corners"], rows["score"], rows["index"].astype(np.int64))


class Detector:
    """Any number of threads may `prepare` images. Calls to `detect` take turns."""

    def __init__(self, settings: Settings, model: Model | None = None) -> None:
        """Load the model, unless that is done; recognise its head, and warm it up."""
        self.settings = settings
        self.model = model or Model(settings.runtime)
        self._turn = threading.Lock()
        sample = self._run_on_noise(Preprocessing())
        try:
            self.head = _recognise(self.model, sample, settings.class_counts, settings.options)
        except HeadError as error:
            problem = f"{error.problem} (its outputs: {some(self.model.outputs, 8)})"
            path = settings.runtime.model
            raise InputError(path, "", problem, error.fix, code="bad_model") from None
        self.preprocessing = self._choose_preprocessing()
        for _ in range(settings.options.warmup):
            self._run_on_noise(self.preprocessing)

    def prepare(self, path: Path) -> Prepared:
        """Read, decode, resize and convert. Raises `InputError` if the image is unreadable."""
        start = time.perf_counter_ns()
        image = load_image(path, self.model.size)
        tensor, placement = prepare(image, self.model.size, self.model.input, self.preprocessing)
        return Prepared(path, tensor, placement, image.size, _microseconds_since(start))

    def detect(self, image: Prepared) -> ImageOutcome:
        """Run the model and read its outputs."""
        with self._turn:
            outputs, inference_us = self.model.invoke(image.tensor)
        start = time.perf_counter_ns()
        try:
            found = self.head.decode(outputs)
        except HeadError as error:
            where = self.settings.runtime.model, f"on {image.path.name}"
            raise InputError(*where, error.problem, error.fix, code="bad_output") from None
        corners = image.placement.to_image(found.corners)
        rows = np.empty(len(corners), _ROW)
        rows["corners"] = corners if self.head.name == "ssd" else corners.clip(0, 1)
        rows["score"], rows["index"] = found.score, found.index
        elapsed = _microseconds_since(start)
        return ImageOutcome(image.size, rows.tobytes(), image.microseconds, inference_us, elapsed)

    def describe(self) -> dict[str, object]:
        """What decides the detections and their latency, as JSON values."""
        runtime = self.settings.runtime
        return {
            "model": runtime.model.name,
            "model_sha256": self.model.sha256,
            "runtime": self.model.version,
            "platform": f"{platform.system()} {platform.machine()}",
            "threads": runtime.threads,
            "delegates": [str(delegate) for delegate in runtime.delegates],
            "input": f"{self.model.input.dtype} {list(self.model.input.shape)}",
            "preprocessing": asdict(self.preprocessing),
            "head": self.head.describe(),
        }

    def _run_on_noise(self, how: Preprocessing) -> Outputs:
        width, height = self.model.size
        noise = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
        tensor, _ = prepare(Image.fromarray(noise), self.model.size, self.model.input, how)
        return self.model.invoke(tensor)[0]

    def _choose_preprocessing(self) -> Preprocessing:
        given, tensor = self.settings.options, self.model.input
        usual = Preprocessing() if self.head.name == "ssd" else _YOLO
        if tensor.dtype.kind in "iu" and not tensor.scale:  # it takes pixels as they are
            usual = replace(usual, mean=None, std=None)
        normalised = given.mean is not None or given.std is not None
        return Preprocessing(
            given.resize or usual.resize,
            usual.letterbox if given.letterbox is None else given.letterbox,
            (given.mean or (0.0,)) if normalised else usual.mean,
            (given.std or (1.0,)) if normalised else usual.std,
            given.bgr,
        )


def _recognise(
    model: Model, sample: Outputs, class_counts: Collection[int], how: DetectorOptions
) -> Head:
    head: Head | None = None
    if how.head in (None, "ssd"):
        head = recognise_ssd(model.outputs, sample, model.size, how)
    if head is None and how.head != "ssd":
        if how.outputs is not None or how.pixel_boxes:
            raise HeadError("is not read as an SSD", "leave out --outputs and --pixel-boxes")
        head = recognise_yolo(sample, model.size, class_counts, how)
    if head is None:
        fix = (
            "export an SSD with its detection post-processing (--outputs names unusual ones); "
            "for a YOLO detector, use `snellen run tflite` with its own labels, or with --head"
        )
        raise HeadError(f"has no {how.head or 'known'} detection head", fix)
    return head


def _microseconds_since(start_ns: int) -> int:
    return (time.perf_counter_ns() - start_ns) // 1000
