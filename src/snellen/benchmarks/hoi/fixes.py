"""The oracle fixes: mend one kind of error, and compute each class's AP again."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from snellen.benchmarks.hoi.outcomes import Type
from snellen.benchmarks.hoi.ranking import Classes, Ranking, Track
from snellen.core.evidence import Columns, Evidence, take
from snellen.metrics.arrays import Flags, Floats, Integers
from snellen.metrics.grouping import stable_order


@dataclass(frozen=True, slots=True)
class Fix:
    """One fix: its name in metrics, its title, and the error type that it mends."""

    name: str
    title: str
    mends: Type | None = None


FIXES = (
    Fix("none", "None"),
    Fix("dup", "Duplicate", Type.DUPLICATE),
    Fix("both", "Both boxes", Type.BOTH),
    Fix("hum", "Human box", Type.HUMAN),
    Fix("obj", "Object box", Type.OBJECT),
    Fix("assoc", "Association", Type.ASSOCIATION),
    Fix("action", "Action", Type.ACTION),
    Fix("missing", "Missed truth"),
    Fix("fp", "All false positives"),
    Fix("fn", "All false negatives"),
)
_DELETED_ONLY = (Type.DUPLICATE, Type.BOTH)


@dataclass(frozen=True, slots=True, eq=False)
class ClassScores:
    """How each class does. AP and recall are NaN for a class without true instances."""

    track: Track
    ap: Floats
    recall: Floats
    predicted: Flags  # whether the class has any prediction

    @classmethod
    def of(cls, track: Track, labels: Integers) -> Self:
        """Score a track, whose counted predictions have these labels."""
        predicted = np.bincount(labels, minlength=track.classes) > 0
        return cls(track, track.average_precision(), track.recall(), predicted)


def apply_fixes(evidence: Evidence, classes: Classes) -> Iterator[tuple[Fix, ClassScores]]:
    """Yield each fix with the scores after it. Every fix starts from the same types."""
    truths = evidence.tables["truths"]
    rows = _with_mended_candidates(evidence.tables["predictions"], truths)
    ranking = Ranking(rows, len(classes))
    hit = rows["type"] == Type.TP
    counted_truths = {"missing": ~truths["missed"], "fn": truths["matched_by"] >= 0}
    for fix in FIXES:
        counted = _counted(rows, fix)
        kept = take(truths, counted_truths[fix.name]) if fix.name in counted_truths else truths
        track = Track(ranking.curves(hit, counted), kept, len(classes), classes.grid)
        yield fix, ClassScores.of(track, rows["label"][counted])


def action_scores(evidence: Evidence, classes: Classes) -> ClassScores | None:
    """Each verb's AP over the predictions on true pairs; None without verb scores."""
    verbs, truths = evidence.tables.get("verbs"), evidence.tables["truths"]
    if verbs is None:
        return None
    counted = take({"sample": truths["sample"], "label": truths["verb"]}, truths["verb"] >= 0)
    return ClassScores.of(
        Track.of(verbs, counted, len(classes.verbs), classes.grid), verbs["label"]
    )


def _with_mended_candidates(predictions: Columns, truths: Columns) -> Columns:
    """The predictions, and a true positive for each candidate, which only its own fix counts.

    Rows go by image and then in the file's order, so that it ties as its candidate does.
    """
    mended = take(truths, truths["candidate_type"] >= 0)
    count = len(mended["label"])
    added = {
        "sample": mended["sample"],
        "label": mended["label"],
        "row": mended["candidate"],
        "score": mended["candidate_score"],
        "type": np.full(count, Type.TP, np.int8),
        "replaced": np.full(count, -1, np.int8),
    }
    rows = {name: np.concatenate([predictions[name], added[name]]) for name in added}
    original = np.full(len(predictions["label"]), -1, np.int8)
    rows["added_by"] = np.concatenate([original, mended["candidate_type"]])
    order = stable_order(rows["sample"], rows.pop("row"))
    return take(rows, order)


def _counted(rows: Columns, fix: Fix) -> Flags:
    counted: Flags = (rows["added_by"] < 0) & (rows["type"] != Type.IGNORED)
    if fix.name == "fp":
        counted &= rows["type"] == Type.TP
    if fix.mends is not None:
        counted &= rows["type"] != fix.mends
    if fix.mends is not None and fix.mends not in _DELETED_ONLY:
        counted &= rows["replaced"] != fix.mends
        counted |= rows["added_by"] == fix.mends
    return counted
