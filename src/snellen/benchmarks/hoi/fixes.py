"""The fixes of Diag-HOI, and each class's AP after each of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from snellen.benchmarks.hoi.outcomes import Type
from snellen.benchmarks.hoi.tracks import HoiClasses
from snellen.core.evidence import Evidence, take
from snellen.engines.ranked.fixes import (
    ALL_FALSE_NEGATIVES,
    ALL_FALSE_POSITIVES,
    NO_FIX,
    Fix,
    apply_fixes,
)
from snellen.engines.ranked.tracks import Track
from snellen.metrics.arrays import Flags, Floats

_MISSING = Fix("missing", "Missed truth")
FIXES = (
    NO_FIX,
    Fix("dup", "Duplicate", Type.DUPLICATE),
    Fix("both", "Both boxes", Type.BOTH),
    Fix("hum", "Human box", Type.HUMAN),
    Fix("obj", "Object box", Type.OBJECT),
    Fix("assoc", "Association", Type.ASSOCIATION),
    Fix("action", "Action", Type.ACTION),
    _MISSING,
    ALL_FALSE_POSITIVES,
    ALL_FALSE_NEGATIVES,
)
_RESCUED = (Type.HUMAN, Type.OBJECT, Type.ASSOCIATION, Type.ACTION)  # the rest are only deleted


@dataclass(frozen=True, slots=True, eq=False)
class ClassScores:
    """How each class does. AP and recall are NaN for a class without true instances."""

    track: Track
    ap: Floats
    recall: Floats
    predicted: Flags  # whether the class has any prediction

    @classmethod
    def of(cls, track: Track) -> Self:
        """Score a track."""
        return cls(track, track()[0].astype(np.float64), track.recall()[0], track.predicted() > 0)


def after_each_fix(evidence: Evidence, classes: HoiClasses) -> dict[Fix, ClassScores]:
    """A fix makes a true triplet's candidate its true positive, in place of any that it had."""
    predictions, truths = evidence.tables["predictions"], evidence.tables["truths"]
    mended = take(truths, np.isin(truths["candidate_type"], _RESCUED))
    rescues = {name: mended[name] for name in ("sample", "label")}
    rescues |= {"row": mended["candidate"], "score": mended["candidate_score"]}
    rescues |= {"type": mended["candidate_type"]}
    replaced = np.where(np.isin(predictions["replaced"], _RESCUED), predictions["replaced"], -1)
    plain = classes.track({**predictions, "replaced": replaced}, truths)
    required = {_MISSING: ~truths["missed"], ALL_FALSE_NEGATIVES: truths["matched_by"] >= 0}
    return {fix: ClassScores.of(one) for fix, one in apply_fixes(plain, FIXES, rescues, required)}


def action_scores(evidence: Evidence, classes: HoiClasses) -> ClassScores | None:
    """Each verb's AP over the predictions on true pairs; None without verb scores."""
    verbs, truths = evidence.tables.get("verbs"), evidence.tables["truths"]
    if verbs is None:
        return None
    counted = take({"sample": truths["sample"], "label": truths["verb"]}, truths["verb"] >= 0)
    return ClassScores.of(classes.track(verbs, counted, len(classes.verbs)))
