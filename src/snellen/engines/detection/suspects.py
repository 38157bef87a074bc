"""The labels that a model contradicts, from detailed evidence.

A detection that disagrees with the truth is evidence against the truth in so far as such
detections are usually right. So each starts from its `_trust`, which is then lowered by whatever
else could explain the disagreement:

- `missing`: a false detection, the more so the less it overlaps any object or better detection.
- `wrong_class`: an object under a detection of another class, unless its own class is seen too.
- `loose_box`: an object whose best detection has its class but another outline.

The scores rank the suspects. They lie between 0 and 1, but are not probabilities.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from snellen.core.evidence import Columns, Evidence, take
from snellen.core.views import Cell
from snellen.engines.detection.detail import IGNORED, LOC, TP, targets, unfound
from snellen.metrics import overlap
from snellen.metrics.arrays import Floats, Index
from snellen.metrics.grouping import pairs_with_equal_keys

KINDS = ("missing", "wrong_class", "loose_box")
MISSING, WRONG_CLASS, LOOSE_BOX = range(len(KINDS))
COLUMNS = (
    *("kind", "image_id", "file_name", "annotation_id", "score"),
    *("labelled_as", "detected_as", "x1", "y1", "x2", "y2"),
)

_LEAST_SCORE = 0.05
_FITTED = 50_000  # detections; more would not change four weights
_FITS = 0.5  # the overlap from which a detection may be of an object
_INSIDE = 0.5  # what lying wholly inside counts for, beside an IoU of 1
_SNUG = 0.75  # the overlap from which a box is not loose


def find_suspects(evidence: Evidence) -> Columns:
    """A row for each suspect, likeliest first: `sample`, `kind` (a place in `KINDS`) and `score`.

    `object` and `detection` are rows of those tables. A missing label's `object` is -1.
    """
    objects, detections = evidence.tables["objects"], evidence.tables["detections"]
    outcome, target, trust = detections["outcome"], targets(evidence), _trust(evidence)
    vouched = np.zeros(len(objects["sample"]))  # the trust in the hit on each object
    vouched[target[outcome == TP]] = trust[outcome == TP]
    trusted = trust >= _LEAST_SCORE

    near_miss = (outcome == LOC) & np.append(unfound(evidence), False)[target]
    false = np.flatnonzero(trusted & ~np.isin(outcome, (TP, IGNORED)) & ~near_miss)
    confused, taken_for, fit = _on_other_classes(
        evidence, np.flatnonzero(trusted & (outcome != TP))
    )
    loose = np.flatnonzero((outcome == TP) | near_miss)
    # A label that is a little off overlaps its detection by about a half. With far less, the
    # detection is more likely of something else.
    looseness = np.interp(detections["overlap"][loose], [0.1, 0.4, _SNUG], [0.2, 0.5, 0])
    rows = np.concatenate([false, confused, loose])
    weights = [_apart(evidence, false), (1 - vouched[taken_for]) * np.sqrt(fit), looseness]
    found = {
        "sample": detections["sample"][rows],
        "kind": np.repeat([MISSING, WRONG_CLASS, LOOSE_BOX], list(map(len, weights))),
        "object": np.concatenate([np.full(len(false), -1), taken_for, target[loose]]),
        "detection": rows,
        "score": trust[rows] * np.concatenate(weights),
    }
    found = take(found, found["score"] >= _LEAST_SCORE)
    found = take(found, np.argsort(-found["score"], kind="stable"))
    for name in ("detection", "object"):  # each is named once, under its likeliest kind
        first = found[name] < 0
        first[np.unique(found[name], return_index=True)[1]] = True
        found = take(found, first)
    return found


def _on_other_classes(evidence: Evidence, rows: Index) -> tuple[Index, Index, Floats]:
    """Pair these detections with the objects of other classes that their boxes fit, with the IoU.

    TIDE's types will not do: they put a near miss of the detection's own class first.
    """
    objects, detections = evidence.tables["objects"], evidence.tables["detections"]
    parts = []
    for places, theirs in pairs_with_equal_keys(detections["sample"][rows], objects["sample"]):
        ours = rows[places]
        fit = overlap.iou(detections["box"][ours].astype(np.float64), objects["box"][theirs])
        kept = (fit >= _FITS) & (detections["label"][ours] != objects["label"][theirs])
        kept &= objects["sizes"][theirs] & 1 == 1
        parts.append((ours[kept], theirs[kept], fit[kept]))
    ours, theirs, fit = map(np.concatenate, zip(*parts, strict=True))
    return ours, theirs, fit


def _trust(evidence: Evidence) -> Floats:
    """How often this model's detections of such a score and size are hits, by logistic regression.

    Scores enter standardised and by their rank, so they may be on any scale. Size matters because
    models and annotators alike are least sure of small things.
    """
    table = evidence.tables["detections"]
    judged, hit = table["outcome"] != IGNORED, table["outcome"] == TP
    if not hit.any():
        return np.zeros(len(hit))
    ranked = np.sort(table["score"])
    place = len(ranked) - np.searchsorted(ranked, table["score"])  # the best is 1
    area = np.nan_to_num(overlap.area(table["box"].astype(np.float64)))
    scaled = table["score"] / max(np.abs(ranked[[0, -1]]).max(), 1e-30)
    features = np.vstack([scaled, np.log(place + hit.sum() / 10), np.log(area + 1e-9)])
    features -= features.mean(axis=1, keepdims=True)
    features /= features.std(axis=1, keepdims=True) + 1e-9
    inputs = np.vstack([features, np.ones(len(hit))]).T
    rows = np.flatnonzero(judged)[:: len(hit) // _FITTED + 1]
    known, weights = inputs[rows], np.zeros(4)
    for _ in range(12):  # Newton's method. The unit penalty keeps a perfect model's weights finite.
        chance = _sigmoid(known @ weights)
        slope = known.T @ (hit[rows] - chance) - weights
        weights += np.linalg.solve(known.T * (chance * (1 - chance)) @ known + np.eye(4), slope)
    return _sigmoid(inputs @ weights)


def _sigmoid(values: Floats) -> Floats:
    return np.asarray((1 + np.tanh(values / 2)) / 2)


def _apart(evidence: Evidence, rows: Index) -> Floats:
    """1 for a detection that stands alone, and 0 for one that an object or a better one covers."""
    objects, detections = evidence.tables["objects"], evidence.tables["detections"]
    own = take({key: detections[key] for key in ("sample", "label", "box", "score")}, rows)
    covered = np.zeros(len(rows))
    for others in (objects, own):
        for left, right in pairs_with_equal_keys(own["sample"], others["sample"]):
            if others is own:
                better = own["score"][right] > own["score"][left]
                better |= (own["score"][right] == own["score"][left]) & (right < left)
                left, right = left[better], right[better]
            ours, theirs = own["box"][left].astype(np.float64), others["box"][right]
            # Within its class, a part of an object or a box around several is covered, too.
            smaller = np.minimum(overlap.area(ours), overlap.area(theirs))
            inside = overlap.intersection(ours, theirs) / np.maximum(smaller, 1e-12)
            alike = own["label"][left] == others["label"][right]
            np.maximum.at(
                covered, left, np.maximum(overlap.iou(ours, theirs), _INSIDE * inside * alike)
            )
    return 1 - covered


def suspect_rows(evidence: Evidence) -> Iterator[list[Cell]]:
    """The suspects under `COLUMNS`. The box is the detection's: what the model proposes."""
    objects, detections = evidence.tables["objects"], evidence.tables["detections"]
    names, found = evidence.constants["class_names"], find_suspects(evidence)
    columns = (found[name].tolist() for name in ("sample", "kind", "object", "detection", "score"))
    for sample, kind, row, detection, score in zip(*columns, strict=True):
        yield [
            KINDS[kind],
            *(str(evidence.samples[name][sample]) for name in ("id", "file")),
            str(objects["id"][row]) if row >= 0 and "id" in objects else "",
            round(score, 4),
            names[objects["label"][row]] if row >= 0 else "",
            names[detections["label"][detection]],
            *(float(f"{side:.6g}") for side in detections["box"][detection].tolist()),
        ]
