"""Every detection and every object as a mark, for a report's explorer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Columns, Evidence, take
from snellen.core.inspection import Inspection, MarkType, confusion, join_marks, object_marks
from snellen.core.views import Example, Picture
from snellen.engines.detection.detail import CLS, LOC, OUTCOMES, TP, targets
from snellen.engines.detection.diagnosis import ERROR_TYPES, SUSPECT
from snellen.engines.detection.per_image import class_scores
from snellen.engines.detection.protocol import Protocol
from snellen.engines.detection.suspects import MISSING, WRONG_CLASS, find_suspects

_USUAL_THRESHOLD = 0.5  # as `diagnose` has it
_TYPES = (
    # First come those of detections, in the order of `OUTCOMES`.
    MarkType("Hit", "hit", "found an object of its class"),
    MarkType("Ignored", "ignored", "neither right nor wrong, as on a crowd"),
    *(MarkType(ERROR_TYPES[name][0], "false", ERROR_TYPES[name][1]) for name in OUTCOMES[2:]),
    MarkType("Found", "found"),
    MarkType("Nearly found", "miss", "an object with only a wrong class or a poor location on it"),
    MarkType(ERROR_TYPES["miss"][0], "miss", "an object that no detection accounts for"),
    MarkType("Ignored object", "ignored", "a crowd, or another object that need not be found"),
    MarkType(SUSPECT, "suspect", "the model contradicts the truth, and may well be right"),
)


def inspection(evidence: Evidence, protocol: Protocol) -> Inspection:
    """Matching goes by falling score, so a threshold only takes away the detections below it."""
    objects, detections = evidence.tables["objects"], evidence.tables["detections"]
    names, target = evidence.constants["class_names"], targets(evidence)
    outcome, score = detections["outcome"], detections["score"]

    def best_score(*outcomes: int) -> NDArray[Any]:
        rows = np.isin(outcome, outcomes) & (target >= 0)
        best = np.full(len(objects["sample"]), -np.inf, score.dtype)
        np.maximum.at(best, target[rows], score[rows])
        return best

    confused, tag = outcome == CLS, np.full(len(outcome), -1)
    pairs = np.stack([objects["label"][target[confused]], detections["label"][confused]], axis=1)
    pairs, tag[confused] = np.unique(pairs, axis=0, return_inverse=True)
    facts = {"type": outcome, "tag": tag, "overlap": detections["overlap"]}
    required = objects["sizes"] & 1 == 1
    true = shapes_of(objects, predicted=False)
    found, near = best_score(TP)[required], best_score(CLS, LOC)[required]
    predicted = shapes_of(detections, predicted=True) | {"score": score}
    tags = [confusion(names[one], names[other]) for one, other in pairs.tolist()]
    suspects, suspicion = find_suspects(evidence), np.zeros(len(evidence))
    np.maximum.at(suspicion, suspects["sample"], suspects["score"])
    doubts, doubt = np.unique(_doubts(evidence, suspects), return_inverse=True)
    marks = join_marks(
        predicted | facts | {"up_to": score},
        *object_marks(take(true, required), found, near, len(OUTCOMES)),
        take(true, ~required) | {"type": len(_TYPES) - 2},
        take(predicted, suspects["detection"])
        | {
            "type": len(_TYPES) - 1,
            "tag": len(tags) + doubt,
            "up_to": score[suspects["detection"]],
        },
    )
    return Inspection(
        _TYPES,
        names,
        marks,
        image_examples(evidence.samples, [objects]),
        [*tags, *doubts.tolist()],
        _USUAL_THRESHOLD,
        normalised=protocol.single,
        score_name=protocol.headline[0],
        overlap_name="OKS" if "keypoints" in objects else "IoU",
        suspicion=suspicion,
        class_scores=class_scores(evidence, protocol),
    )


def _doubts(evidence: Evidence, suspects: Columns) -> list[str]:
    """What may be wrong with each suspect label."""
    names, labels = evidence.constants["class_names"], evidence.tables["objects"]["label"]
    return [
        f"labelled {names[labels[row]]}"
        if kind == WRONG_CLASS
        else ("not labelled" if kind == MISSING else "labelled loosely")
        for kind, row in zip(suspects["kind"].tolist(), suspects["object"].tolist(), strict=True)
    ]


def shapes_of(table: Columns, *, predicted: bool) -> dict[str, NDArray[Any]]:
    """The columns that place a mark and draw it."""
    names = ("sample", "label", "box", "mask", "mask_size", "keypoints")
    shapes = {name: table[name] for name in names if name in table}
    if predicted and "keypoints" in shapes:  # OKS uses every predicted point, whatever its flag
        shapes["keypoints"] = np.where([False, False, True], 1, shapes["keypoints"])
    return shapes


def image_examples(samples: Columns, tables: list[Columns]) -> Callable[[int], Example]:
    """Each image at the size that its labels assume. Older results have that only in masks."""
    sizes = np.zeros((len(samples["id"]), 2), int)
    for table in (table for table in tables if "mask_size" in table):
        sizes[table["sample"]] = table["mask_size"]
    sizes = np.where(samples.get("size", sizes) > 0, samples.get("size", sizes), sizes)

    def example(row: int) -> Example:
        key, (height, width) = samples["id"][row], sizes[row].tolist()
        file, size = samples.get("file", samples["id"])[row], (width, height)
        picture = Picture(file or key, size=size if all(size) else None, predicted=True)
        return Example(key, {}, [picture])

    return example
