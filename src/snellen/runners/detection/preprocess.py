"""From an image to a model's input tensor."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from snellen.runners.backends.litert import Array, Tensor
from snellen.runners.detection.options import Method, PerChannel
from snellen.runners.detection.resize import resize

_PADDING = 114
_MIDDLE = 127.5


@dataclass(frozen=True, slots=True)
class Preprocessing:
    """The defaults are those of the original `run_eval`, bit for bit.

    With `mean` and `std`, the model gets ``(pixel - mean) / std``, quantised as its input says.
    Without them the input's type alone decides: see `encode`.
    """

    resize: Method = "original"
    letterbox: bool = False  # keep the aspect ratio, centred on grey
    mean: PerChannel | None = None
    std: PerChannel | None = None
    bgr: bool = False


@dataclass(frozen=True, slots=True)
class Placement:
    """Where the image lies in the input, in fractions of the input."""

    left: float = 0.0
    top: float = 0.0
    width: float = 1.0
    height: float = 1.0

    def to_image(self, corners: NDArray[np.float32]) -> NDArray[np.float32]:
        """Turn corners in fractions of the input into fractions of the image."""
        origin = np.array([self.left, self.top] * 2, np.float32)
        return np.asarray((corners - origin) / np.array([self.width, self.height] * 2, np.float32))


def prepare(
    image: Image.Image, size: tuple[int, int], tensor: Tensor, how: Preprocessing
) -> tuple[Array, Placement]:
    """Make the input tensor, with its batch axis, for a model of this width and height."""
    if how.letterbox:
        pixels, placement = _letterbox(image, size, how.resize)
    else:
        pixels, placement = resize(image, size, how.resize), Placement()
    if how.bgr:
        pixels = pixels[..., ::-1]
    channel_axis = 2 if tensor.shape[3] == 3 else 0
    values = np.moveaxis(pixels, 2, channel_axis).astype(np.float32, "C", copy=False)
    return encode(values, channel_axis, tensor, how)[None], placement


def encode(
    values: NDArray[np.float32], channel_axis: int, tensor: Tensor, how: Preprocessing
) -> Array:
    """Convert pixels from 0 to 255 to the input's type, using up `values`.

    By default uint8 is truncated, int8 is the pixel minus 128 truncated toward zero, and
    float32 spans -1 to 1.
    """
    integer = tensor.dtype.kind in "iu"
    if integer and how.mean is None and how.std is None:
        return (values - 128 if tensor.dtype == np.int8 else values).astype(tensor.dtype)
    shape = (-1, 1, 1) if channel_axis == 0 else (-1,)
    values -= np.array(how.mean or _MIDDLE, np.float32).reshape(shape)
    values *= (1 / np.array(how.std or _MIDDLE)).astype(np.float32).reshape(shape)
    if not integer:
        return values
    limits = np.iinfo(tensor.dtype.name)
    stored = np.rint(values / np.float32(tensor.scale or 1)) + tensor.zero_point
    return np.asarray(stored.clip(limits.min, limits.max), tensor.dtype)


def _letterbox(
    image: Image.Image, size: tuple[int, int], method: Method
) -> tuple[Array, Placement]:
    width, height = size
    scale = min(width / image.width, height / image.height)
    across, down = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    left, top = (width - across) // 2, (height - down) // 2
    scaled = resize(image, (across, down), method)
    canvas = np.full_like(scaled, _PADDING, shape=(height, width, 3))
    canvas[top : top + down, left : left + across] = scaled
    return canvas, Placement(left / width, top / height, across / width, down / height)
