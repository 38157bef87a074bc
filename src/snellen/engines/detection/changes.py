"""What became of each of two runs' detections, as marks, where there are no labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Columns, take
from snellen.core.inspection import Inspection, MarkType, confusion, join_marks, rescaled
from snellen.datasets.records import Instances
from snellen.engines.detection.inspection import image_examples, shapes_of
from snellen.engines.detection.pairs import RunPairs, has_extent, scores_of
from snellen.metrics.arrays import Index
from snellen.metrics.overlap import corners_of

_KEPT, _RELABELLED, _LOST, _GAINED = range(4)
_TYPES = (
    MarkType("Kept", "hit", "both runs have it, under one class"),
    MarkType("Relabelled", "false", "both runs have it, under different classes"),
    MarkType("Lost", "miss", "only the base has it at the threshold"),
    MarkType("Gained", "false", "only the new run has it at the threshold"),
)


def inspect_changes(
    pairs: RunPairs, samples: Columns, classes: Sequence[str], thresholds: tuple[float, float]
) -> list[Inspection]:
    """The base's marks and the new run's. At `thresholds` their counts are those of `Fates`.

    `samples` has `id`, and may have `file` and `size` (height, width).
    """
    scores = scores_of(pairs.base), rescaled(scores_of(pairs.new), thresholds[1], thresholds[0])
    both = np.minimum(scores[0][pairs.old_rows], scores[1][pairs.new_rows])
    labels = np.stack([pairs.base.category[pairs.old_rows], pairs.new.category[pairs.new_rows]], 1)
    swaps, tag = np.unique(labels, axis=0, return_inverse=True)
    shared = {
        "type": np.where(pairs.same_class, _KEPT, _RELABELLED),
        "tag": np.where(pairs.same_class, -1, tag),
        "up_to": both,
        "overlap": pairs.overlap,
    }
    tags = [confusion(classes[old], classes[new]) for old, new in swaps.tolist()]

    def side(run: Instances, score: NDArray[Any], rows: Index, alone: int) -> Inspection:
        table, above = _table(run), np.full(len(run.image), -np.inf)
        above[rows] = both
        single = table | {"type": np.full(len(above), alone), "above": above, "up_to": score}
        marks = join_marks(take(table, rows) | shared, take(single, has_extent(run)))
        examples, overlap = (
            image_examples(samples, [table]),
            "OKS" if "keypoints" in table else "IoU",
        )
        return Inspection(_TYPES, classes, marks, examples, tags, overlap_name=overlap)

    return [
        side(pairs.base, scores[0], pairs.old_rows, _LOST),
        side(pairs.new, scores[1], pairs.new_rows, _GAINED),
    ]


def _table(run: Instances) -> dict[str, NDArray[Any]]:
    shapes = {"keypoints": run.keypoints, "mask": run.mask, "mask_size": run.mask_size}
    table = {"sample": run.image, "label": run.category, "box": corners_of(run.box)}
    table |= {name: np.asarray(column) for name, column in shapes.items() if column is not None}
    return shapes_of(table, predicted=True) | {"score": scores_of(run)}
