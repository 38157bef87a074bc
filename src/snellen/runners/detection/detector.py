"""A backend with its preprocessing and its head: from an image file to timed detections."""

from __future__ import annotations

import platform
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from snellen.core.errors import InputError
from snellen.runners.backends.base import Backend, Outputs, Runtime, bad_model
from snellen.runners.backends.registry import load
from snellen.runners.detection.heads import HeadError, Probe
from snellen.runners.detection.images import load_image
from snellen.runners.detection.masks import paste
from snellen.runners.detection.options import DetectorOptions
from snellen.runners.detection.outcome import ImageOutcome, Prepared, microseconds_since, pack
from snellen.runners.detection.preprocess import Preprocessing, prepare
from snellen.runners.detection.recognise import choose_preprocessing, doubts_of, recognise_head

_TFLITE_WARMUP = 3  # other models are larger, and the run that finds the head warms them up
_TRIAL_SIZE = (640, 640)  # of the noise that a model sees first, if nothing gives a size
_UNCLIPPED = ("ssd", "detr", "boxes")  # as their makers leave them
_WHOLE_IMAGE = np.array([0, 0, 1, 1], np.float32)


@dataclass(frozen=True, slots=True)
class Settings:
    """All that a process needs to build a `Detector`."""

    runtime: Runtime
    options: DetectorOptions = DetectorOptions()  # noqa: RUF009 - frozen
    class_counts: frozenset[int] = frozenset()  # those that the labels allow


class Detector:
    """Any number of threads may `prepare` images. Calls to `detect` take turns."""

    def __init__(self, settings: Settings, backend: Backend | None = None) -> None:
        """Load the model, unless that is done; recognise its head, and warm it up."""
        self.settings, how = settings, settings.options
        self.backend = backend = backend or load(settings.runtime)
        self._turn = threading.Lock()
        card = backend.card
        usual = card.size or (card.fit and card.fit.pad_to) or _TRIAL_SIZE
        self._size = backend.input.image_size or how.size or usual
        sample = self._run_on_noise(Preprocessing())
        from_tensorflow = settings.runtime.backend == "litert"
        fed = self._size, backend.input.shape[3] == 3
        probe = Probe(
            backend.outputs, sample, *fed, settings.class_counts, card, from_tensorflow, how
        )
        try:
            self.head = recognise_head(probe)
            self.preprocessing, notices = choose_preprocessing(backend, self.head, how)
        except HeadError as error:
            what = error.problem, error.fix, backend.inputs, backend.outputs
            raise bad_model(settings.runtime.model, *what) from None
        self.notices = backend.notices + doubts_of(self.head, settings.runtime.model) + notices
        usual_warmup = _TFLITE_WARMUP if from_tensorflow else 0
        self.warmup = usual_warmup if how.warmup is None else how.warmup
        for _ in range(self.warmup):
            self._run_on_noise(self.preprocessing)

    def prepare(self, path: Path) -> Prepared:
        """Read, decode, resize and convert. Raises `InputError` if the image is unreadable."""
        start, how = time.perf_counter_ns(), self.preprocessing
        image = load_image(path, None if how.fit else self._size, exif=how.exif)
        tensor, placement = prepare(image, self._size, self.backend.input, how)
        return Prepared(path, tensor, placement, image.size, microseconds_since(start))

    def detect(self, batch: Sequence[Prepared]) -> list[ImageOutcome]:
        """Run the model on images whose tensors have one shape, and share the time among them."""
        tensor = np.concatenate([one.tensor for one in batch]) if batch[1:] else batch[0].tensor
        height, width = tensor.shape[1:3] if self.backend.input.shape[3] == 3 else tensor.shape[2:]
        fit, filled = self.preprocessing.fit, None
        if fit and fit.pad_to:
            filled = np.stack([one.placement.cover(width, height) for one in batch])
        with self._turn:
            outputs, inference_us = self.backend.invoke(tensor, filled)
        shares = [[one[at : at + 1] for one in outputs] for at in range(len(batch))]
        return [
            self._decode(image, share, (width, height), inference_us // len(batch))
            for image, share in zip(batch, shares if batch[1:] else [outputs], strict=True)
        ]

    def describe(self) -> dict[str, Any]:
        """What decides the detections and their latency, as JSON values."""
        tensor, size = self.backend.input, (-1, -1) if self.preprocessing.fit else self._size
        shape = [1, *size[::-1], 3] if tensor.shape[3] == 3 else [1, 3, *size[::-1]]
        model = self.settings.runtime.model
        named = self.settings.runtime.backend == "transformers" and not model.is_dir()
        return {
            "model": model.as_posix() if named else model.absolute().name,
            "platform": f"{platform.system()} {platform.machine()}",
            **self.backend.describe(),
            "input": f"{tensor.dtype} {shape}",
            "preprocessing": self.preprocessing.describe(),
            "head": self.head.describe(),
        }

    def _decode(
        self, image: Prepared, outputs: Outputs, size: tuple[int, int], inference_us: int
    ) -> ImageOutcome:
        start = time.perf_counter_ns()
        try:
            found = self.head.decode(outputs, size)
        except HeadError as error:
            what = error.problem, error.fix, self.backend.inputs, self.backend.outputs
            (fault,) = bad_model(self.settings.runtime.model, *what).faults
            where = fault.source, f"on {image.path.name}"
            raise InputError(*where, fault.problem, fault.fix, code="bad_output") from None
        corners = image.placement.to_image(found.corners)
        corners = corners if self.head.name in _UNCLIPPED else corners.clip(0, 1)
        masks = None
        if found.masks is not None:  # a YOLO's masks mean nothing outside their boxes
            bounds = corners if self.head.name == "yolo-seg" else [_WHOLE_IMAGE] * len(corners)
            pairs = zip(found.masks, bounds, strict=True)
            masks = [paste(mask, box, image.placement, image.size) for mask, box in pairs]
        rows = pack(corners, found.score, found.index)
        times = image.microseconds, inference_us, microseconds_since(start)
        return ImageOutcome(image.size, rows, *times, masks)

    def _run_on_noise(self, how: Preprocessing) -> Outputs:
        width, height = self._size
        noise = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
        tensor, _ = prepare(Image.fromarray(noise), self._size, self.backend.input, how)
        return self.backend.invoke(tensor)[0]
