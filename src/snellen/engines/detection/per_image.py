"""What each image contributed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Columns, Evidence, defined, rows_of, take
from snellen.engines.detection.protocol import Protocol
from snellen.engines.detection.summary import required_objects, track_of
from snellen.engines.ranked.tracks import Ranking, Tally

_GROUPS_A_BATCH = 400


def image_scores(evidence: Evidence, protocol: Protocol) -> NDArray[np.float64]:
    """Each image's AP over the classes that it has objects of; NaN if it has none.

    Under COCO's rules, that is the AP which the image would get if it were scored alone.
    """
    table = class_scores(evidence, protocol)
    counts = np.bincount(table["sample"], minlength=len(evidence))
    totals = np.bincount(table["sample"], table["score"], len(evidence))
    return np.where(counts > 0, totals / np.maximum(counts, 1), np.nan)


def class_scores(evidence: Evidence, protocol: Protocol) -> Columns:
    """A row for each image and each class that it has objects of: `sample`, `label` and AP."""
    classes, table = len(evidence.constants["class_ids"]), evidence.tables["detections"]
    labels, samples = required_objects(evidence)
    groups, positives = np.unique(samples.astype(np.int64) * classes + labels, return_counts=True)
    keys = table["sample"].astype(np.int64) * classes + table["label"]
    rows = np.flatnonzero(np.isin(keys, groups))
    group = np.searchsorted(groups, keys[rows])
    columns = ("sample", "sizes", "hit", "absorbed")
    precision = np.zeros(len(groups))
    for start in range(0, len(groups), _GROUPS_A_BATCH):
        batch = slice(start, start + _GROUPS_A_BATCH)
        inside = slice(*np.searchsorted(group, [batch.start, batch.stop]))
        part = take({name: table[name] for name in columns}, rows[inside])
        part["label"] = group[inside] - start  # each image and class is a class of its own
        ranking = Ranking(part, len(groups[batch]), np.arange(len(part["label"])))
        own = np.arange(ranking.classes)
        objects = Tally({"label": own, "sample": own}, len(own), positives[batch])
        found = track_of(ranking, objects, protocol)()
        precision[batch] = found.sum(axis=0) / len(protocol.thresholds)
    owner, label = np.divmod(groups, max(classes, 1))
    return {"sample": owner, "label": label, "score": precision}


def outcomes(evidence: Evidence) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Mark the detections that are right at IoU 0.5, and those that are wrong. Some are neither."""
    table = evidence.tables["detections"]
    hit, absorbed = (table[name] & np.uint64(1) != 0 for name in ("hit", "absorbed"))
    return hit, ~hit & ~absorbed & (table["sizes"] & 1 == 1)


def sample_rows(evidence: Evidence, protocol: Protocol) -> Iterator[dict[str, Any]]:
    """The rows of ``--samples``. The counts are those at the lowest threshold."""
    scores = evidence.samples.get("score")
    table, (hit, wrong) = evidence.tables["detections"], outcomes(evidence)
    owners = (required_objects(evidence)[1], table["sample"][hit], table["sample"][wrong])
    objects, found, false = (np.bincount(one, minlength=len(evidence)) for one in owners)
    columns = {
        "id": evidence.ids,
        "score": list(map(defined, image_scores(evidence, protocol) if scores is None else scores)),
        "file_name": evidence.samples["file"].tolist(),
        "objects": objects.tolist(),
        "found": found.tolist(),
        "missed": (objects - found).tolist(),
        "false_positives": false.tolist(),
    }
    return rows_of(columns)
