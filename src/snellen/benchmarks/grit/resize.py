"""Resizing a binary mask exactly as OpenCV's 8-bit bilinear resize does."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

_ONE = 2048  # OpenCV's weights have 11 bits


def resize_mask(mask: NDArray[np.bool_], height: int, width: int) -> NDArray[np.bool_]:
    """Resize a mask of zeros and ones in OpenCV's fixed-point arithmetic.

    That arithmetic truncates each row's share before it rounds their sum, so a floating-point
    resize with a cut at one half gives other pixels along the edge.
    """
    top, bottom, down = _taps(mask.shape[0], height)
    left, right, across = _taps(mask.shape[1], width)
    across[left == right] = 0
    total = np.full((height, width), 2, np.int32)
    for rows, share in ((top, 1 - down), (bottom, down)):
        lines = mask[rows]
        blended = lines[:, left] * _fixed(1 - across) + lines[:, right] * _fixed(across)
        total += (_fixed(share)[:, None] * (blended >> 4)) >> 16
    return total >= 4


def _taps(
    source: int, target: int
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float32]]:
    """For each output pixel: the source pixels on either side, and the second one's share."""
    position = ((np.arange(target) + 0.5) * (source / target) - 0.5).astype(np.float32)
    whole = np.floor(position)
    before = whole.astype(np.intp)
    return before.clip(0, source - 1), (before + 1).clip(0, source - 1), position - whole


def _fixed(share: NDArray[np.float32]) -> NDArray[np.int32]:
    return np.rint(share * _ONE).astype(np.int32)
