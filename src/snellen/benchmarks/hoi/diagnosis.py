"""The diagnosis that both data sets share, from detailed evidence alone."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from snellen.benchmarks.hoi.fixes import FIXES, ClassScores, action_scores, after_each_fix
from snellen.benchmarks.hoi.outcomes import Type
from snellen.benchmarks.hoi.tracks import HoiClasses
from snellen.core.evidence import Evidence, Metrics, take
from snellen.core.inspection import confusion
from snellen.core.views import Bars, Block, Column, Curves, Diagnosis, Focus, Table
from snellen.engines.ranked.fixes import Fix
from snellen.metrics.average_precision import Grid

_LEVELS = Grid(np.arange(51) / 50)
_LISTED = 10
_ROWS_AT_ONCE = 50_000
_GAINS_OVERLAP = (
    "Gains don't add up: each fix starts from the same predictions, and a mended box also gets "
    "the right verb."
)


@dataclass(frozen=True, slots=True)
class Conventions:
    """Where the two data sets' diagnoses differ, once errors are typed."""

    means: Callable[[ClassScores], Metrics]  # "" is mAP; other keys are further means
    columns: Mapping[str, str]  # the further means that tables show, to their headings
    action_means: Callable[[ClassScores], Metrics]
    types: Sequence[Type]
    pair_metrics: Callable[[], Metrics]
    notes: Sequence[str]


def diagnose(evidence: Evidence, rules: Conventions) -> Diagnosis:
    """Count each type of error, and measure what mending it would gain."""
    classes = HoiClasses.of(evidence)
    scores = after_each_fix(evidence, classes)
    means = {fix: rules.means(one) for fix, one in scores.items()}
    counts = _error_counts(evidence, rules.types)
    verbs = action_scores(evidence, classes)
    tasks = _named("action_map", rules.action_means(verbs) if verbs else {"": None})
    if "pairs" in evidence.tables:
        tasks |= rules.pair_metrics()
    metrics: Metrics = {
        f"{name}.{fix.name}": value
        for fix in FIXES
        for name, value in _named("fix", means[fix]).items()
    }
    metrics |= {f"errors.{name}": count for name, count in counts.items()} | tasks
    blocks = [
        *_gain_bars(means),
        _fix_table(means, counts, rules.columns),
        _task_table(tasks),
        *_class_tables(evidence, classes, scores),
        _confusion_table(evidence, classes),
        _curves(scores),
        *rules.notes,
    ]
    return Diagnosis(metrics, blocks, lambda: _prediction_rows(evidence, classes))


def _named(stem: str, means: Metrics) -> Metrics:
    return {f"{stem}_{name}" if name else stem: value for name, value in means.items()}


def _error_counts(evidence: Evidence, types: Sequence[Type]) -> dict[str, int]:
    counts = np.bincount(evidence.tables["predictions"]["type"], minlength=len(Type))
    missed = int(evidence.tables["truths"]["missed"].sum())
    return {kind.name.lower(): int(counts[kind]) for kind in types} | {"missed_truth": missed}


def _gain(means: Mapping[Fix, Metrics], fix: Fix, name: str = "") -> float | None:
    before, after = means[FIXES[0]][name], means[fix][name]
    return None if before is None or after is None else after - before


def _gain_bars(means: Mapping[Fix, Metrics]) -> list[Block]:
    gains = {fix.title: _gain(means, fix) for fix in FIXES[1:]}
    known = {title: gain for title, gain in gains.items() if gain is not None}
    return [Bars("mAP gained by each fix", known, digits=4, note=_GAINS_OVERLAP)] if known else []


def _fix_table(
    means: Mapping[Fix, Metrics], counts: Mapping[str, int], further: Mapping[str, str]
) -> Table:
    wrong = sum(counts[Type(fix.mends).name.lower()] for fix in FIXES if fix.mends)
    errors = {"none": None, "missing": counts["missed_truth"], "fp": wrong, "fn": None}
    columns = [
        Column("Fix"),
        Column("Errors", opens=Focus(any_score=True)),
        Column("mAP", 4),
        Column("Gain", 4, signed=True),
    ]
    for title in further.values():
        columns += [Column(title, 4), Column("Gain", 4, signed=True)]
    rows = [
        [
            fix.title,
            counts[Type(fix.mends).name.lower()] if fix.mends else errors[fix.name],
            *(x for name in ("", *further) for x in (means[fix][name], _gain(means, fix, name))),
        ]
        for fix in FIXES
    ]
    ignored = f", and {counts['ignored']:,} are ignored" if "ignored" in counts else ""
    return Table(
        "After each fix", columns, rows, f"{counts['tp']:,} predictions are right{ignored}."
    )


def _task_table(tasks: Metrics) -> Table:
    rows = [[name, value] for name, value in tasks.items()]
    return Table("Verbs and pairs on their own", [Column("Metric"), Column("Value", 4)], rows)


def _class_tables(
    evidence: Evidence, classes: HoiClasses, scores: Mapping[Fix, ClassScores]
) -> list[Table]:
    plain = scores[FIXES[0]]
    sizes = plain.track.positives().astype(int)
    single = FIXES[1:-2]
    gains = np.nan_to_num(np.array([scores[fix].ap - plain.ap for fix in single]))
    columns = [Column("Class"), Column("AP", 4), Column("Recall", 4), Column("True")]
    columns += [Column("Best fix"), Column("Gain", 4, signed=True)]
    rows = [
        [
            classes.names[label],
            float(plain.ap[label]),
            float(plain.recall[label]),
            int(sizes[label]),
            single[gains[:, label].argmax()].title if gains[:, label].max() > 0 else None,
            float(gains[:, label].max()),
        ]
        for label in np.lexsort((-sizes, plain.ap)).tolist()
        if sizes[label]
    ]
    return [
        Table("Worst classes", columns, rows[:_LISTED]),
        Table("Every class and its best fix", columns, rows, long=True),
    ]


def _confusion_table(evidence: Evidence, classes: HoiClasses) -> Table:
    truths = evidence.tables["truths"]
    confused = take(truths, truths["mistaken_for"] >= 0)
    verbs = len(classes.verbs)
    true, taken = classes.verb_of[confused["label"]], classes.verb_of[confused["mistaken_for"]]
    counts = np.bincount(true * verbs + taken, minlength=1)
    totals = np.bincount(classes.verb_of[truths["label"]], minlength=verbs)
    rows = [
        [
            classes.verbs[cell // verbs],
            classes.verbs[cell % verbs],
            int(counts[cell]),
            float(counts[cell] / totals[cell // verbs]),
        ]
        for cell in np.argsort(-counts, kind="stable")[:_LISTED].tolist()
        if counts[cell]
    ]
    columns = [Column("True verb"), Column("Taken for"), Column("Triplets"), Column("Share", 3)]
    opens = [Focus(tag=confusion(str(row[0]), str(row[1]))) for row in rows]
    note = "True triplets on whose boxes a wrong verb outscores the right one."
    return Table("Most confused verbs", columns, rows, note, opens=opens)


def _curves(scores: Mapping[Fix, ClassScores]) -> Curves:
    lines = {}
    for fix, one in scores.items():
        positives = one.track.positives()
        if positives.any():
            precision = one.track.curves.precision_at(_LEVELS, positives)[0, positives > 0]
            title = "As predicted" if fix is FIXES[0] else fix.title
            lines[title] = (_LEVELS.levels.tolist(), precision.mean(axis=0).tolist())
    note = "The mean over classes, as predicted and after each fix."
    return Curves("Precision and recall", "Recall", "Precision", lines, note=note)


def _prediction_rows(evidence: Evidence, classes: HoiClasses) -> Iterator[Mapping[str, Any]]:
    predictions, images = evidence.tables["predictions"], evidence.ids
    types = [kind.name.lower() for kind in Type]
    for start in range(0, len(predictions["row"]), _ROWS_AT_ONCE):
        part = take(predictions, slice(start, start + _ROWS_AT_ONCE))
        columns = (part[name].tolist() for name in ("sample", "row", "label", "score", "type"))
        for sample, row, label, score, kind in zip(*columns, strict=True):
            yield {
                "image": images[sample],
                "index": row,
                "class": classes.names[label],
                "score": score,
                "type": types[kind],
            }
