"""A detector that is a Python function, from a PIL image to torchvision's dict."""

from __future__ import annotations

import platform
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from snellen.core.errors import InputError, Notice, shown, some
from snellen.formats.values import as_array, as_floats
from snellen.runners.detection.heads import chosen_rows
from snellen.runners.detection.images import load_image
from snellen.runners.detection.masks import encode
from snellen.runners.detection.options import DetectorOptions
from snellen.runners.detection.outcome import ImageOutcome, Prepared, microseconds_since, pack
from snellen.runners.detection.preprocess import Placement

HEAD = "python"
OPTIONS = ("labels", "class_offset", "min_score", "max_detections", "warmup", "exif")  # it takes
_FORM = (
    "return {'boxes': (n, 4) corners in pixels of the image, 'scores': (n,), 'labels': (n,)}, "
    "and if you like 'masks': (n, height, width) or 'keypoints': (n, points, 3)"
)


class FunctionDetector:
    """The function is called in the caller's thread, and its own exceptions pass through."""

    def __init__(self, function: Callable[[Image.Image], object], options: DetectorOptions) -> None:
        self._function, self._options = function, options
        self.warmup = self._cold_runs = options.warmup or 0
        self.notices: list[Notice] = []
        self.name: str = getattr(function, "__qualname__", type(function).__qualname__)

    def prepare(self, path: Path) -> Prepared:
        """Read and decode an image."""
        start = time.perf_counter_ns()
        image = load_image(path, None, exif=bool(self._options.exif))
        return Prepared(path, image, Placement(), image.size, microseconds_since(start))

    def detect(self, batch: Sequence[Prepared]) -> list[ImageOutcome]:
        """Call the function on each image."""
        return list(map(self._detect, batch))

    def describe(self) -> dict[str, Any]:
        """What is known of the function, as JSON values."""
        how = self._options
        return {
            "model": self.name,
            "runtime": f"Python {platform.python_version()}",
            "platform": f"{platform.system()} {platform.machine()}",
            "preprocessing": {"exif": bool(how.exif)},
            "head": {
                "name": HEAD,
                "min_score": how.min_score,
                "max_detections": how.max_detections,
            },
        }

    def _detect(self, image: Prepared) -> ImageOutcome:
        while self._cold_runs:
            self._cold_runs -= 1
            self._function(image.tensor.copy())
        start = time.perf_counter_ns()
        given = self._function(image.tensor)
        inference_us, start = microseconds_since(start), time.perf_counter_ns()
        try:
            boxes, scores, labels, masks, keypoints = _columns(given, image.size)
        except ValueError as error:
            where = self.name, f"on {image.path.name}"
            raise InputError(*where, str(error), _FORM, code="bad_output") from None
        rows = chosen_rows(scores, self._options.min_score, self._options.max_detections)
        packed = pack(boxes[rows] / (image.size * 2), scores[rows], labels[rows])
        encoded = None if masks is None else [encode(masks[row] > 0.5) for row in rows]
        points = None if keypoints is None else [keypoints[row].ravel().tolist() for row in rows]
        times = image.microseconds, inference_us, microseconds_since(start)
        return ImageOutcome(image.size, packed, *times, encoded, points)


def _columns(
    given: object, size: tuple[int, int]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any] | None, NDArray[Any] | None]:
    """Check what the function returned. A batch of one image, as torchvision gives, will do."""
    output = given[0] if isinstance(given, list | tuple) and len(given) == 1 else given
    if not isinstance(output, Mapping):
        raise ValueError(f"returned {shown(output)}, not a dict")
    if missing := [key for key in ("boxes", "scores", "labels") if key not in output]:
        raise ValueError(f"returned no {' or '.join(missing)}, only {some(output, 8) or 'nothing'}")
    scores = _numbers(output, "scores", (-1,))
    count = len(scores)
    boxes, labels = _numbers(output, "boxes", (count, 4)), _numbers(output, "labels", (count,))
    if ((labels != np.floor(labels)) | (labels < 0) | (labels >= 2**31)).any():
        raise ValueError("returned labels that are not whole numbers from 0")
    if (boxes[:, 2:] < boxes[:, :2]).any():
        raise ValueError("returned a box that ends before it starts")
    masks = keypoints = None
    if output.get("masks") is not None:
        masks = as_array(output["masks"])
        masks = masks[:, 0] if masks.ndim == 4 and masks.shape[1] == 1 else masks
        if count and masks.shape != (count, *size[::-1]):
            raise ValueError(f"returned masks of shape {masks.shape}, not {(count, *size[::-1])}")
    if output.get("keypoints") is not None:
        keypoints = _numbers(output, "keypoints", (count, -1, 3))
    return boxes, scores, labels, masks, keypoints


def _numbers(output: Mapping[str, Any], key: str, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """One column, whose sides are those of `shape`; -1 fits any."""
    numbers = as_floats(output[key])
    if numbers is None or not np.isfinite(numbers).all():
        raise ValueError(f"returned {key} that are not finite numbers")
    if numbers.size == 0 and shape[0] <= 0:
        return numbers.reshape([max(side, 0) for side in shape])
    if numbers.ndim != len(shape) or any(
        wanted not in (-1, side) for wanted, side in zip(shape, numbers.shape, strict=True)
    ):
        raise ValueError(f"returned {key} of shape {numbers.shape}")
    return numbers
