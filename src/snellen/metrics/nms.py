"""Non-maximum suppression."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from snellen.metrics import overlap

_BLOCK = 256


def suppress(
    corners: NDArray[np.float32],
    scores: NDArray[np.float32],
    classes: NDArray[np.int64],
    *,
    iou: float,
    limit: int,
) -> NDArray[np.intp]:
    """Give the rows that greedy suppression keeps, best first, and at most `limit` of them.

    A box goes if a better box of its class, itself kept, overlaps it by more than `iou`.
    Of equal scores, the earlier row is the better. `corners` are x1, y1, x2, y2.
    """

    def covers(better: NDArray[np.intp], worse: NDArray[np.intp]) -> NDArray[np.bool_]:
        same_class = classes[better, None] == classes[worse]
        return np.asarray(same_class & (overlap.iou(corners[better, None], corners[worse]) > iou))

    order = np.argsort(-scores, kind="stable")
    kept = order[:0]
    for start in range(0, len(order), _BLOCK):
        if len(kept) >= limit:
            break
        block = order[start : start + _BLOCK]
        block = block[~covers(kept, block).any(axis=0)]
        kept = np.concatenate([kept, block[_survivors(np.triu(covers(block, block), 1))]])
    return kept[:limit]


def _survivors(covers: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Settle all boxes at once. Each pass makes one more link of every chain of overlaps final."""
    alive = np.ones(len(covers), np.bool_)
    while not np.array_equal(alive, uncovered := ~covers[alive].any(axis=0)):
        alive = np.asarray(uncovered)
    return alive
