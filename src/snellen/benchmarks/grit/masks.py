"""One run-length mask, and the ways to make one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.grit.resize import resize_mask
from snellen.metrics import rle


class Mask(NamedTuple):
    """COCO's compressed run lengths."""

    counts: str
    height: int
    width: int

    def as_json(self) -> dict[str, Any]:
        """The form that GRIT's files hold."""
        return {"counts": self.counts, "size": [self.height, self.width]}


Masks: TypeAlias = Sequence[Mask]


def from_runs(runs: NDArray[np.int64], height: int, width: int) -> Mask:
    """Compress run lengths that sum to the number of pixels."""
    numbers = runs.copy()
    numbers[3:] -= runs[1:-2]
    shifted = numbers[:, None] >> np.arange(0, 35, 5)
    groups = shifted & 31
    more = shifted >> 5 != -(groups >> 4)  # whether what is left is more than this group's sign
    written = np.ones_like(more)
    written[:, 1:] = more[:, :-1]
    characters = (48 + groups + 32 * more)[written].astype(np.uint8)
    return Mask(characters.tobytes().decode(), height, width)


def from_pixels(pixels: NDArray[np.bool_]) -> Mask:
    """Encode a (height, width) array."""
    changes = np.flatnonzero(np.diff(pixels.ravel(order="F"), prepend=False))
    return from_runs(np.diff(changes, prepend=0, append=pixels.size), *pixels.shape)


def resized(mask: Mask, height: int, width: int) -> Mask:
    """Bring a mask to another size, as the official scorer does."""
    if (mask.height, mask.width) == (height, width):
        return mask
    return from_pixels(resize_mask(rle.to_array(*mask), height, width))


def is_turned(masks: Masks, true: Mask) -> bool:
    """Whether masks have the true one's sides as (width, height) or (height, width, masks)."""
    _, height, width = masks[0]
    sides = true.height, true.width
    return sides != (height, width) and sides in ((width, height), (len(masks), height))


def union(masks: Masks) -> Mask:
    """Merge masks of one size, without drawing them."""
    if len(masks) == 1:
        return masks[0]
    _, height, width = masks[0]
    runs = rle.decode([mask.counts for mask in masks])
    edges = [np.cumsum(part) for part in np.split(runs.lengths, runs.bounds[1:-1])]
    starts = np.sort(np.concatenate([part[:-1:2] for part in edges]))
    stops = np.sort(np.concatenate([part[1::2] for part in edges]))
    bounds = np.stack([starts, stops], axis=1).ravel()
    # Sorted apart, a stop ends a merged run only if the next start lies beyond it.
    keep = np.ones(len(bounds), np.bool_)
    keep[1:-1] = np.repeat(starts[1:] > stops[:-1], 2)
    return from_runs(np.diff(bounds[keep], prepend=0, append=height * width), height, width)


def measure(masks: Masks) -> rle.Measures:
    """Check the masks' runs, and find their areas."""
    pixels = np.array([mask.height * mask.width for mask in masks], np.int64)
    return rle.measure([mask.counts for mask in masks], pixels)
