"""Every predicted and true triplet as a mark, with each human box linked to its object's."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.hoi.fixes import FIXES
from snellen.benchmarks.hoi.outcomes import Type, drawn_rows
from snellen.benchmarks.hoi.tracks import HoiClasses
from snellen.core.evidence import Columns, Evidence, take
from snellen.core.inspection import Inspection, MarkType, confusion, join_marks, object_marks
from snellen.core.views import Example, Picture

_DRAWN_AT_FIRST = 5  # in results that do not say how many predictions of an image have boxes
_TITLES = {fix.mends: fix.title for fix in FIXES}
_TYPES = (
    # First come those of predictions, in the order of `Type`.
    MarkType("Hit", "hit", "found a true triplet"),
    MarkType(_TITLES[Type.DUPLICATE], "false", "a better prediction already found this triplet"),
    MarkType(_TITLES[Type.ACTION], "false", "the boxes are right and the verb is wrong"),
    MarkType(_TITLES[Type.ASSOCIATION], "false", "each box is right, but they do not interact"),
    MarkType(_TITLES[Type.OBJECT], "false", "the object's box or class is wrong"),
    MarkType(_TITLES[Type.HUMAN], "false", "the human's box is wrong"),
    MarkType(_TITLES[Type.BOTH], "false", "both boxes are wrong"),
    MarkType("Ignored", "ignored", "the nearest person has no labels"),
    MarkType("Found", "found"),
    MarkType("Nearly found", "miss", "a triplet that mending a wrong prediction would find"),
    MarkType("Missed truth", "miss", "a triplet that no prediction accounts for"),
)


def inspection(evidence: Evidence) -> Inspection:
    """Matching goes by falling score, so a threshold only takes away the predictions below it."""
    predictions, truths = evidence.tables["predictions"], evidence.tables["truths"]
    classes, samples, score = HoiClasses.of(evidence), evidence.samples, predictions["score"]
    boxes = np.full((len(score), 8), np.nan, np.float32)
    most = evidence.constants.get("drawn_per_image", _DRAWN_AT_FIRST)
    kept = drawn_rows(predictions["sample"], predictions["type"], most)
    boxes[kept] = evidence.tables["drawn"]["boxes"]
    predicted = _shapes({**predictions, "boxes": boxes}) | {"type": predictions["type"]}

    confused, tag = truths["mistaken_for"] >= 0, np.full(len(truths["sample"]), -1)
    labels = np.stack([truths["label"][confused], truths["mistaken_for"][confused]], axis=1)
    pairs, tag[confused] = np.unique(classes.verb_of[labels], axis=0, return_inverse=True)
    found = _found_at(predictions, truths)
    near = np.where(truths["candidate"] >= 0, truths["candidate_score"], -np.inf)
    near[~truths["missed"] & (np.maximum(found, near) == -np.inf)] = np.inf  # excused by a quirk
    marks = join_marks(
        predicted | {"score": score, "up_to": score},
        *object_marks(_shapes(truths) | {"tag": tag}, found, near, Type.IGNORED + 1),
    )

    def example(row: int) -> Example:
        file = samples.get("file", samples["id"])[row]
        return Example(samples["id"][row], {}, [Picture(file, predicted=True)])

    tags = [confusion(classes.verbs[one], classes.verbs[other]) for one, other in pairs.tolist()]
    return Inspection(_TYPES, classes.names, marks, example, tags)


def _found_at(predictions: Columns, truths: Columns) -> NDArray[Any]:
    """The score of each true triplet's hit, or -inf."""
    hits = take(predictions, predictions["type"] == Type.TP)
    keys = zip(*(hits[name].tolist() for name in ("sample", "label", "row")), strict=True)
    scores = dict(zip(keys, hits["score"].tolist(), strict=True))
    wanted = zip(*(truths[n].tolist() for n in ("sample", "label", "matched_by")), strict=True)
    return np.array([scores.get(key, -np.inf) for key in wanted], hits["score"].dtype)


def _shapes(table: Columns) -> dict[str, NDArray[Any]]:
    human, thing = table["boxes"][:, :4], table["boxes"][:, 4:]
    has_object = thing[:, 2:3] > thing[:, :1] + 0.5  # not NaN, zeros or UPT's placeholder
    linked = np.where(has_object, thing, np.nan)
    return {"sample": table["sample"], "label": table["label"], "box": human, "linked_box": linked}
