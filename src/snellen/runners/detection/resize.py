"""Ways to scale an image. The choice alone moves a detector's mAP in the third decimal."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from snellen.runners.detection.options import Method

_PILLOW = {
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "area": Image.Resampling.BOX,
    "nearest": Image.Resampling.NEAREST,
}


class _Axis(NamedTuple):
    """For each output place: the two source places around it, and the weight of each."""

    before: NDArray[np.intp]
    after: NDArray[np.intp]
    before_weight: NDArray[np.float32]
    after_weight: NDArray[np.float32]


def resize(
    image: Image.Image, size: tuple[int, int], method: Method
) -> NDArray[np.float32] | NDArray[np.uint8]:
    """Scale an RGB image to a width and height. Gives (height, width, 3), from 0 to 255.

    `original` and `half-pixel` interpolate between four pixels and are not rounded. They differ
    in where a pixel's centre lies. The others are Pillow's, which antialias and round.
    """
    if image.size == size:
        return np.asarray(image)
    if method in _PILLOW:
        return np.asarray(image.resize(size, _PILLOW[method]))
    width, height = size
    rows = _axis(image.height, height, 1, method == "half-pixel")
    columns = _axis(image.width, width, 3, method == "half-pixel")
    pixels = np.asarray(image).reshape(image.height, -1)
    above = pixels[rows.before], rows.before_weight[:, None]
    below = pixels[rows.after], rows.after_weight[:, None]
    total = np.zeros((height, width * 3), np.float32)
    term = np.empty_like(total)
    # Every product and sum rounds to float32. Only this order gives the original's values.
    for places, across in zip(columns[:2], columns[2:], strict=True):
        for lines, down in (above, below):
            np.copyto(term, lines.take(places, axis=1, mode="clip"))
            term *= down
            term *= across
            total += term
    return total.reshape(height, width, 3)


@lru_cache(maxsize=256)
def _axis(source: int, target: int, channels: int, half_pixel: bool) -> _Axis:
    step, places = np.float32(source) / np.float32(target), np.arange(target, dtype=np.float32)
    at = np.maximum((places + 0.5) * step - 0.5, 0) if half_pixel else places * step
    before, after = (np.minimum(whole(at), source - 1) for whole in (np.floor, np.ceil))
    past = (at - before).repeat(channels)

    def flat(pixels: NDArray[np.float32]) -> NDArray[np.intp]:
        return (pixels.astype(np.intp)[:, None] * channels + np.arange(channels)).ravel()

    return _Axis(flat(before), flat(after), 1 - past, past)
