"""Small copies of images, as many and as large as a budget of bytes allows."""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from snellen.core.context import Context
from snellen.core.errors import InputError, counted
from snellen.core.source import Source
from snellen.formats.images import open_image

_SIDES = (256, 720)  # the least and the most that a picture's longer side is cut to
_BYTES_PER_PIXEL = 0.16  # of a photograph at `_QUALITY`, once in base64
_QUALITY, _AMPLE_QUALITY = 55, 82  # the latter, where there is room to spare
_OVERSHOOT = 1.5  # of its allowance, past which an image is shrunk again
_MARKUP_BYTES = 64  # around each picture in the page


@dataclass(frozen=True, slots=True)
class Thumbnail:
    """A WebP image in base64, and the size of the original, in which shapes are given."""

    webp: str
    width: int
    height: int


def make_thumbnails(
    shares: Mapping[Path, float], budget: int, context: Context
) -> dict[Path, Thumbnail]:
    """Shrink images until the budget is spent, in order. Each gets bytes by its share."""
    per_share = max(budget, 0) / (sum(shares.values()) or 1)
    jobs = [(path, share * per_share) for path, share in shares.items()]
    made, damaged = {}, []
    with context.progress("Shrinking images", len(jobs)) as advance:
        for path, outcome in zip(shares, context.workers.map(_shrink, jobs), strict=True):
            advance(1)
            if isinstance(outcome, InputError):
                damaged.append(outcome.faults[0])
                continue
            budget -= len(outcome.webp) + _MARKUP_BYTES
            if budget < 0:
                break
            made[path] = outcome
    if damaged:
        example = f"{Path(damaged[0].source).name} {damaged[0].problem}"
        context.warn("bad_image", f"{counted(len(damaged), 'image')} could not be read: {example}")
    return made


def _shrink(job: tuple[Path, float]) -> Thumbnail | InputError:
    """Aim at an allowance of bytes, and try once more if the image is unusually detailed."""
    path, allowance = job
    try:
        image = _in_colour(open_image(Source.of(path, "image")))
    except InputError as error:
        return error
    side = math.sqrt(allowance / _BYTES_PER_PIXEL * 4 / 3)
    webp = _encode(image, side, _AMPLE_QUALITY if side > 1.2 * _SIDES[1] else _QUALITY)
    if len(webp) > _OVERSHOOT * allowance and side > _SIDES[0]:
        side = min(side, _SIDES[1], max(image.size)) * math.sqrt(allowance / len(webp))
        webp = _encode(image, side, _QUALITY)
    return Thumbnail(webp, *image.size)


def _encode(image: Image.Image, side: float, quality: int) -> str:
    longer = round(min(max(side, _SIDES[0]), _SIDES[1]))
    small = image.copy()
    small.thumbnail((longer, longer), Image.Resampling.HAMMING)
    data = io.BytesIO()
    small.save(data, "WEBP", quality=quality, method=2)
    return base64.b64encode(data.getvalue()).decode()


def _in_colour(image: Image.Image) -> Image.Image:
    """Make an RGB copy. Deep grey is scaled to its peak, and transparency shows white."""
    if image.mode.startswith(("I", "F")):
        grey = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        return Image.fromarray((grey * (255 / (grey.max() or 1))).astype(np.uint8)).convert("RGB")
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    return image.convert("RGB")
