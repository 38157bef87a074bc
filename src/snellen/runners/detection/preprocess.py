"""From an image to a model's input tensor."""

from __future__ import annotations

from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from snellen.runners.backends.base import Array, Tensor
from snellen.runners.backends.card import Fit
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
    fit: Fit | None = None  # the input's size follows each image's
    exif: bool = False  # images are turned as their EXIF says

    def describe(self) -> dict[str, object]:
        """The settings as JSON values. The last two appear only when they are set."""
        return {k: v for k, v in asdict(self).items() if v or k not in ("fit", "exif")}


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

    def to_input(self, corners: NDArray[np.float64]) -> NDArray[np.float64]:
        """Undo `to_image`."""
        return corners * ([self.width, self.height] * 2) + [self.left, self.top] * 2

    def cover(self, width: int, height: int) -> NDArray[np.bool_]:
        """Mark the pixels of an input of this size that the image covers."""
        corners = self.to_input(np.array([0.0, 0, 1, 1])) * ([width, height] * 2)
        left, top, right, bottom = corners.round().astype(int)
        covered = np.zeros((height, width), np.bool_)
        covered[top:bottom, left:right] = True
        return covered


def prepare(
    image: Image.Image, size: tuple[int, int], tensor: Tensor, how: Preprocessing
) -> tuple[Array, Placement]:
    """Make the input tensor, with its batch axis. `size` holds unless `how` has a `fit`."""
    size = how.fit.size(*image.size) if how.fit else size
    if how.letterbox:
        pixels, placement = _letterbox(image, size, how.resize)
    else:
        pixels, placement = resize(image, size, how.resize), Placement()
    if how.bgr:
        pixels = pixels[..., ::-1]
    channel_axis = 2 if tensor.shape[3] == 3 else 0
    values = np.moveaxis(pixels, 2, channel_axis).astype(np.float32, "C", copy=False)
    encoded = encode(values, channel_axis, tensor, how)
    if how.fit and how.fit.pad_to:  # with zeros, after normalising, as Transformers does
        width, height = np.maximum(size, how.fit.pad_to).tolist()
        padding = [(0, height - size[1]), (0, width - size[0])]
        padding.insert(channel_axis, (0, 0))
        encoded = np.pad(encoded, padding, constant_values=tensor.zero_point)
        placement = Placement(0, 0, size[0] / width, size[1] / height)
    return encoded[None], placement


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
