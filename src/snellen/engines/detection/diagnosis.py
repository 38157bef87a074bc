"""What each type of error costs, and where to set the threshold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from snellen.core.evidence import Evidence, Metrics, take
from snellen.core.inspection import FALSE_NEGATIVES, FALSE_POSITIVES, confusion
from snellen.core.views import Bars, Block, Cell, Column, Diagnosis, Focus, Table
from snellen.engines.detection.detail import CLS, IGNORED, LOC, OUTCOMES, TP, targets, unfound
from snellen.engines.detection.operating_point import (
    OperatingPoint,
    at_threshold,
    best_threshold,
    judged,
)
from snellen.engines.detection.protocol import Protocol
from snellen.engines.detection.summary import average_of, objects_of, required_objects, summariser
from snellen.engines.detection.suspects import suspect_rows
from snellen.engines.ranked.fixes import (
    ALL_FALSE_NEGATIVES,
    ALL_FALSE_POSITIVES,
    NO_FIX,
    Fix,
    apply_fixes,
)
from snellen.engines.ranked.tracks import Ranking, Track
from snellen.metrics.average_precision import rank
from snellen.metrics.grouping import is_first

ERROR_TYPES = {
    "cls": ("Wrong class", "on an object, under another class"),
    "loc": ("Poor location", "the right class, with too little overlap"),
    "both": ("Class and location", "another class, with too little overlap"),
    "dupe": ("Duplicate", "on an object that a higher score has found"),
    "bkg": ("Background", "on no object"),
    "miss": ("Missed", "an object that nothing above accounts for"),
}
_TOTALS = {"fp": FALSE_POSITIVES, "fn": FALSE_NEGATIVES}
SUSPECT = "Suspect label"
_ROWS_SHOWN = 10
_ANY = Focus(any_score=True)
_MISSED = Fix("miss", "Missed")
_FIXES = (
    NO_FIX,
    *(Fix(name, name, kind) for kind, name in enumerate(OUTCOMES) if kind not in (TP, IGNORED)),
    _MISSED,
    ALL_FALSE_POSITIVES,
    ALL_FALSE_NEGATIVES,
)


def diagnose(evidence: Evidence, protocol: Protocol, score_threshold: float) -> Diagnosis:
    """Type the errors at the lowest threshold, and price each type."""
    after = _after_each_fix(evidence, protocol)
    tally = np.bincount(evidence.tables["detections"]["outcome"], minlength=len(OUTCOMES)).tolist()
    counts = dict(zip(OUTCOMES, tally, strict=True))
    counts["miss"] = int(unfound(evidence, CLS, LOC).sum())
    found, objects = judged(evidence), len(required_objects(evidence)[0])
    chosen, best = at_threshold(found, objects, score_threshold), best_threshold(found, objects)
    metrics: Metrics = {
        **{f"fix.{name}": value for name, value in after.items()},
        **{f"errors.{name}": count for name, count in counts.items()},
        **chosen.metrics,
        "best_threshold": best.threshold if best else None,
        "best_f1": best.metrics["f1"] if best else None,
    }
    blocks = [
        *_costs(after, counts, protocol),
        _thresholds(chosen, best, protocol),
        *_confusions(evidence),
        _weakest_classes(evidence, protocol),
        *_suspects(evidence),
    ]
    return Diagnosis(metrics, blocks, partial(_rows, evidence))


def _after_each_fix(evidence: Evidence, protocol: Protocol) -> Metrics:
    """AP50 as it is (`none`), and after an oracle mends one type alone, without matching again.

    - `cls`, `loc`: of such errors that aim at an object which nothing found, the best-scoring
      becomes its hit if it is of the type being fixed. The type's other errors are deleted.
    - `both`, `dupe`, `bkg`: those errors are deleted; `fp` deletes errors of every type.
    - `miss`: the objects that no `cls` or `loc` error aims at stop counting; `fn`: all unfound.
    """
    objects, detections = evidence.tables["objects"], evidence.tables["detections"]
    outcome, target, positives = detections["outcome"], targets(evidence), objects_of(evidence)
    table = {name: detections[name] for name in ("sample", "label", "score")}
    table |= {"type": outcome, "row": np.arange(len(outcome))}
    ranking, spurious = Ranking(table, positives.classes), protocol.counts_classes_without_objects
    plain = Track(ranking, positives, protocol.grid, outcome == TP, outcome != IGNORED)
    rows = np.flatnonzero(np.isin(outcome, (CLS, LOC)))
    rows = rows[unfound(evidence)[target[rows]]]
    rows = rows[rank(target[rows], detections["score"][rows])]
    rows = rows[is_first(target[rows])]
    rescues = take(table, rows) | {"label": objects["label"][target[rows]]}
    required = objects["sizes"] & 1 == 1
    kept = {
        _MISSED: required & ~unfound(evidence, CLS, LOC),
        ALL_FALSE_NEGATIVES: required & ~unfound(evidence),
    }
    fixed = apply_fixes(replace(plain, counts_spurious=spurious), _FIXES, rescues, kept)
    return {fix.name: average_of(protocol)(track()) for fix, track in fixed}


def _costs(after: Metrics, counts: Mapping[str, int], protocol: Protocol) -> Iterator[Block]:
    base = after["none"] or 0
    gains = {name: None if value is None else value - base for name, value in after.items()}
    yield Bars(
        f"AP{protocol.percent(0)} gained by mending each type of error",
        {title: gains[name] or 0.0 for name, (title, _) in ERROR_TYPES.items()},
        digits=4,
        note=f"From {base:.4f}. Each fix is tried alone, so the gains do not add up.",
    )
    rows: list[list[Cell]] = [
        [title, meaning, counts[name], gains[name]]
        for name, (title, meaning) in ERROR_TYPES.items()
    ]
    rows += [[title, "", None, gains[name]] for name, title in _TOTALS.items()]
    columns = [
        Column("Error"),
        Column("Meaning"),
        Column("Count", opens=_ANY),
        Column("Gain", 4, signed=True),
    ]
    yield Table(f"Errors at {protocol.loosest}", columns, rows)


def _thresholds(chosen: OperatingPoint, best: OperatingPoint | None, protocol: Protocol) -> Table:
    titles = ("Threshold", "Score from", "Kept", "Precision", "Recall", "F1")
    rows: list[list[Cell]] = [
        [name, float(point.threshold), point.kept, *point.metrics.values()]
        for name, point in (("Given", chosen), ("Best F1", best))
        if point is not None
    ]
    note = f"Over all classes, at {protocol.loosest}. The best threshold is fitted to these images."
    return Table("Score threshold", [Column(title, 4) for title in titles], rows, note)


def _confusions(evidence: Evidence) -> Iterator[Table]:
    objects, detections = evidence.tables["objects"], evidence.tables["detections"]
    rows = np.flatnonzero(detections["outcome"] == CLS)
    if not len(rows):
        return
    names, target = evidence.constants["class_names"], targets(evidence)[rows]
    codes = objects["label"][target].astype(np.int64) * len(names) + detections["label"][rows]
    pairs, pair, totals = np.unique(codes, return_inverse=True, return_counts=True)
    # Many such errors sit beside a right detection and cost little; those on lost objects do.
    lost = np.unique(np.stack([pair, target], axis=1)[unfound(evidence)[target]], axis=0)[:, 0]
    losses = np.bincount(lost, minlength=len(pairs))
    worst = np.lexsort((-totals, -losses))[:_ROWS_SHOWN]
    true, predicted = np.divmod(pairs[worst], len(names))
    yield Table(
        "Confused classes",
        [Column(title) for title in ("Object", "Taken for", "Detections", "Objects not found")],
        [
            [names[a], names[b], int(totals[place]), int(losses[place])]
            for a, b, place in zip(true, predicted, worst, strict=True)
        ],
        opens=[
            Focus(tag=confusion(names[a], names[b]), any_score=True)
            for a, b in zip(true, predicted, strict=True)
        ],
    )


def _weakest_classes(evidence: Evidence, protocol: Protocol) -> Table:
    names, detections = evidence.constants["class_names"], evidence.tables["detections"]
    precision = summariser(evidence, protocol, [])(evidence.ones()).classes
    objects = np.bincount(required_objects(evidence)[0], minlength=len(names))
    lost = np.bincount(evidence.tables["objects"]["label"][unfound(evidence)], minlength=len(names))
    made = np.bincount(detections["label"], minlength=len(names))
    rows: list[list[Cell]] = [
        [name, precision[name], int(objects[label]), int(lost[label]), int(made[label])]
        for label, name in enumerate(names)
        if precision[name] is not None
    ]
    rows.sort(key=lambda row: precision[str(row[0])] or 0)
    columns = [Column("Class"), Column("AP", 4), Column("Objects")]
    columns.append(Column("Not found", opens=Focus(type=FALSE_NEGATIVES, any_score=True)))
    columns.append(Column("Detections", opens=_ANY))
    return Table("Weakest classes", columns, rows[:_ROWS_SHOWN])


def _suspects(evidence: Evidence) -> Iterator[Table]:
    first = list(islice(suspect_rows(evidence), _ROWS_SHOWN))
    rows: list[list[Cell]] = [
        [kind, file or image, labelled_as, detected_as, score]
        for kind, image, file, _, score, labelled_as, detected_as, *_ in first
    ]
    if rows:
        titles = ("Kind", "Image", "Labelled as", "Detected as", "Score")
        note = "Where the model contradicts the truth; either may be wrong. --suspects writes all."
        opens = [Focus(type=SUSPECT, sample=str(image), any_score=True) for _, image, *_ in first]
        yield Table("Suspect labels", list(map(Column, titles)), rows, note, opens=opens)


def _rows(evidence: Evidence) -> Iterator[dict[str, Any]]:
    """Every detection, and then every missed object."""
    objects, detections = evidence.tables["objects"], evidence.tables["detections"]
    names, ids = evidence.constants["class_names"], evidence.ids
    aimed_at = [*(names[label] for label in objects["label"].tolist()), None]  # -1 is the last

    def row(sample: int, label: int, kind: str, box: list[float], *rest: Any) -> dict[str, Any]:
        score, target, overlap = rest or (None, -1, None)
        facts = {"image_id": ids[sample], "class": names[label], "type": kind, "score": score}
        sides = dict(zip(("x1", "y1", "x2", "y2"), (float(f"{x:.6g}") for x in box), strict=True))
        iou = None if target < 0 else round(overlap, 4)
        return facts | sides | {"object_class": aimed_at[target], "iou": iou}

    kinds = np.array(OUTCOMES)[detections["outcome"]]
    columns = [detections["sample"], detections["label"], kinds, detections["box"]]
    columns += [detections["score"], targets(evidence), detections["overlap"]]
    yield from map(row, *(column.tolist() for column in columns))
    missed = unfound(evidence, CLS, LOC)
    columns = [objects["sample"], objects["label"], np.full(len(missed), "miss"), objects["box"]]
    yield from map(row, *(column[missed].tolist() for column in columns))
