"""What diagnosis and pictures need beyond the score: each detection's type of error, and shapes.

The types are those of TIDE (Bolya et al., ECCV 2020), at the lowest threshold, which is IoU 0.5
unless the user chose others. Columns added to the tables:

- `detections`: `outcome`, a place in `OUTCOMES`; `target`, the object that it found or was
  aiming at, as a place among its image's objects, or -1; `overlap` with that object.
- `objects`: `id`, the annotation's own id, if the truth has such ids. Older results lack it.
- both: `box` as float32 corners; `keypoints`; `mask` with `mask_size`. Older results kept
  the masks of only ten detections an image, and have "" for the others.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Columns, DeferredColumns, Evidence, text_column
from snellen.datasets.records import Instances
from snellen.engines.detection.per_image import image_scores, outcomes
from snellen.engines.detection.protocol import Protocol
from snellen.engines.detection.similarity import Similarity
from snellen.metrics.arrays import Index
from snellen.metrics.overlap import corners_of

OUTCOMES = ("tp", "ignored", "cls", "loc", "both", "dupe", "bkg")
TP, IGNORED, CLS, LOC, BOTH, DUPE, BKG = range(len(OUTCOMES))

_BACKGROUND = 0.1


def with_detail(
    evidence: Evidence, similarity: Similarity, partner: NDArray[np.int32], *, deferred: bool
) -> Evidence:
    """Add the columns. `similarity` and `partner` are those that the match used and gave."""

    def extended(table: Columns, make: Callable[[], Columns]) -> Columns:
        return DeferredColumns(table, make) if deferred else {**table, **make()}

    objects, detections = evidence.tables["objects"], evidence.tables["detections"]
    tables = {
        "objects": extended(objects, lambda: _of_objects(similarity)),
        "detections": extended(detections, lambda: _of_detections(evidence, similarity, partner)),
    }
    protocol = similarity.protocol
    samples = extended(evidence.samples, lambda: {"score": image_scores(evidence, protocol)})
    return replace(evidence, samples=samples, tables=tables)


def _of_objects(similarity: Similarity) -> Columns:
    objects = similarity.objects
    columns = _shapes(objects, np.arange(len(objects)), similarity.protocol)
    if objects.id is not None:
        # Text even where they are numbers, so that every shard has a column of one type.
        columns["id"] = text_column("" if key is None else str(key) for key in objects.id.tolist())
    return columns


def _of_detections(
    evidence: Evidence, similarity: Similarity, partner: NDArray[np.int32]
) -> Columns:
    objects, detections = evidence.tables["objects"], evidence.tables["detections"]
    outcome, target, overlap = _type_errors(evidence, similarity, partner)
    first_object = np.searchsorted(objects["sample"], detections["sample"])
    return {
        "outcome": outcome,
        "target": np.where(target < 0, -1, target - first_object).astype(np.int32),
        "overlap": overlap,
        **_shapes(similarity.detections, similarity.order, similarity.protocol),
    }


def targets(evidence: Evidence) -> Index:
    """Each detection's target as a row of `objects`, or -1."""
    objects, detections = evidence.tables["objects"], evidence.tables["detections"]
    first_object = np.searchsorted(objects["sample"], detections["sample"])
    return np.where(detections["target"] < 0, -1, first_object + detections["target"])


def unfound(evidence: Evidence, *excuses: int) -> NDArray[np.bool_]:
    """Mark the required objects that no detection found, nor aimed at with such an error."""
    missed: NDArray[np.bool_] = evidence.tables["objects"]["sizes"] & 1 == 1
    aimed = np.isin(evidence.tables["detections"]["outcome"], (TP, *excuses))
    missed[targets(evidence)[aimed]] = False
    return missed


def _type_errors(
    evidence: Evidence, similarity: Similarity, partner: NDArray[np.int32]
) -> tuple[NDArray[np.uint8], Index, NDArray[np.float32]]:
    objects, detections = evidence.tables["objects"], evidence.tables["detections"]
    hit, wrong = outcomes(evidence)
    # For each detection, the closest required object of its own class, and of any other.
    closest, overlap = np.full((2, len(hit)), -1), np.zeros((2, len(hit)))
    foreground = similarity.protocol.floor
    near = replace(similarity, floor=min(_BACKGROUND, foreground))
    for pairs in near.pairs(detections["sample"], objects["sample"]):
        same = detections["label"][pairs.detection] == objects["label"][pairs.object]
        required = objects["sizes"][pairs.object] & 1 == 1
        own = same & (wrong[pairs.detection] | (partner[pairs.detection] == pairs.object))
        for side, rows in enumerate((own, ~same)):
            best = pairs.take(rows & required).best()
            closest[side, best.detection], overlap[side, best.detection] = best.object, best.overlap
    own_overlap, other_overlap = overlap
    conditions = {
        TP: hit,
        IGNORED: ~wrong,
        LOC: (own_overlap >= _BACKGROUND) & (own_overlap < foreground),
        CLS: other_overlap >= foreground,
        DUPE: own_overlap >= foreground,
        BOTH: other_overlap > _BACKGROUND,
    }
    outcome = np.select(list(conditions.values()), list(conditions), BKG).astype(np.uint8)
    aims = [np.isin(outcome, (TP, LOC, DUPE)), np.isin(outcome, (CLS, BOTH))]
    return (
        outcome,
        np.select(aims, list(closest), -1),
        np.select(aims, list(overlap)).astype(np.float32),
    )


def _shapes(instances: Instances, rows: Index, protocol: Protocol) -> dict[str, NDArray[Any]]:
    box = instances.box.take(rows, axis=0)
    corners = box if protocol.single else corners_of(box)
    shapes: dict[str, NDArray[Any]] = {"box": corners.astype(np.float32)}
    if instances.keypoints is not None:
        with np.errstate(over="ignore"):
            shapes["keypoints"] = instances.keypoints[rows].astype(np.float32)
    if instances.mask is not None and instances.mask_size is not None:
        shapes["mask"] = instances.mask[rows]
        shapes["mask_size"] = instances.mask_size[rows].astype(np.int32)
    return shapes
