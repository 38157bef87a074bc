"""The best one-to-one pairing of two sets."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


def assigned_similarities(
    similarity: NDArray[np.float64], *, offset: float = 0.0
) -> NDArray[np.float64]:
    """Pair rows with columns for the greatest sum, and give the paired values that exceed 0.

    The solver minimises ``offset - similarity``. The offset cannot change the greatest sum, but
    its rounding decides between pairings that tie, so a protocol must say which it uses.
    """
    if similarity.size <= 1:
        paired = similarity.ravel()
    else:
        from scipy.optimize import linear_sum_assignment

        paired = similarity[linear_sum_assignment(offset - similarity)]
    return paired[paired > 0]
