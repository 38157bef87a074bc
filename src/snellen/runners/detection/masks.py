"""Masks, from a head's probabilities to COCO's run-length strings."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from snellen.metrics import rle
from snellen.runners.detection.preprocess import Placement


def encode(mask: NDArray[np.bool_]) -> str:
    """Encode one (height, width) mask."""
    from pycocotools import mask as codec

    counts: bytes = codec.encode(np.asfortranarray(mask).view(np.uint8))["counts"]
    return counts.decode()


def paste(
    chances: NDArray[np.float32],
    corners: NDArray[np.float32],
    placement: Placement,
    size: tuple[int, int],
) -> str:
    """Scale probabilities that cover the model's input to the image, and keep those above 0.5.

    Only the pixels whose centres lie within `corners`, in fractions of the image, are computed.
    """
    mask = np.zeros(size[::-1], np.bool_, order="F")
    pixels = np.ceil(corners.clip(0, 1).astype(np.float64) * (size * 2) - 0.5)
    left, top, right, bottom = pixels.astype(int).tolist()
    if right > left and bottom > top:
        region = placement.to_input(pixels / (size * 2)).clip(0, 1) * (chances.shape[::-1] * 2)
        scaled = Image.fromarray(chances).resize(
            (right - left, bottom - top), Image.Resampling.BILINEAR, tuple(region.tolist())
        )
        mask[top:bottom, left:right] = np.asarray(scaled) > 0.5
    return encode(mask)


def rescale(counts: str, size: tuple[int, int], wanted: tuple[int, int]) -> str:
    """Take a mask from one width and height to another."""
    if size == wanted:
        return counts
    mask = Image.fromarray(rle.to_array(counts, size[1], size[0]))
    return encode(np.asarray(mask.resize(wanted, Image.Resampling.NEAREST)) > 0)
