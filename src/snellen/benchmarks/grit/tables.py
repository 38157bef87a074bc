"""A score laid out as tables."""

from __future__ import annotations

import re
from collections.abc import Sequence

from snellen.benchmarks.grit import aggregate
from snellen.benchmarks.grit.tasks import GROUPS, TASKS
from snellen.core.benchmark import Scorecard
from snellen.core.errors import counted
from snellen.core.evidence import Evidence
from snellen.core.views import Block, Cell, Column, Table

_ROWS = {**{name: task.key for name, task in TASKS.items()}, "all": "all"}
_GENERALISATION = (
    ("Both sources", "acc.any.agg"),
    ("Same source", "acc.any.sameSrc"),
    ("New source", "acc.any.newSrc"),
    ("Same concept", "acc.any.sameCpt"),
    ("New concept", "acc.any.newCpt"),
)
_ROBUSTNESS = (
    ("Undistorted", "acc.any.undist"),
    ("Distorted", "acc.any.dist"),
    ("Drop", "acc.any.deldist"),
)
_CALIBRATION = (
    ("Confidence", "conf.any.agg"),
    ("Information", "inf.any.agg"),
    ("Misinformation", "misinf.any.agg"),
    ("Self-awareness", "sa.any.agg"),
    ("RMSE", "rmse.any.agg"),
)
_TITLES = {
    "overall.mean": "Overall",
    **{aggregate.task_metric(task): "VQA" if task == "vqa" else task.title() for task in TASKS},
}


def metric_title(metric: str) -> str:
    """A headline metric's name in words. Any other keeps the official key."""
    return _TITLES.get(metric, metric)


def describe(card: Scorecard, pattern: str | None) -> list[Block]:
    """The usual tables, or one of the metrics whose names match `pattern`."""
    if pattern is not None:
        return [_selection(card, pattern)]
    drop = "The same samples before and after distortion."
    lower = "Lower is better for misinformation and RMSE."
    tables = (
        _by_task(card, "GRIT accuracy", _GENERALISATION, coverage(card.evidence)),
        _by_task(card, "Robustness", _ROBUSTNESS, drop),
        _by_task(card, "Confidence measures", _CALIBRATION, lower),
        _concept_groups(card),
    )
    return [table for table in tables if table.rows] or [coverage(card.evidence)]


def coverage(evidence: Evidence) -> str:
    """Say which tasks and sources `overall` is the mean of."""
    covered = []
    for task, sizes in aggregate.source_sizes(evidence).items():
        same, new = (size >= aggregate.MIN_CELL for size in sizes)
        notes = [f"{'same' if same else 'new'} source only"] * (same != new)
        notes += ["not submitted, so 0"] * (task in evidence.constants["missing_tasks"])
        if same or new:
            covered.append((task, notes))
    if not covered:
        return (
            "No task has two undistorted samples from one kind of source, so overall is undefined."
        )
    if len(covered) == len(TASKS) and not any(notes for _, notes in covered):
        return "Overall (all, both sources) is the mean of the 7 tasks' same and new sources."
    shared = [n for n in covered[0][1] if len(covered) > 1 and all(n in own for _, own in covered)]
    listed = (_noted(task, [n for n in notes if n not in shared]) for task, notes in covered)
    return f"Overall covers {_noted(counted(len(covered), 'task'), shared)}: {', '.join(listed)}."


def _noted(text: str, notes: Sequence[str]) -> str:
    return f"{text} ({'; '.join(notes)})" if notes else text


def _by_task(card: Scorecard, title: str, columns: Sequence[tuple[str, str]], note: str) -> Table:
    """Columns and rows that would be empty are left out."""
    cells = {
        heading: {name: card.cell(f"{family}.{key}.mean") for name, key in _ROWS.items()}
        for heading, family in columns
    }
    kept = {head: c for head, c in cells.items() if any(v is not None for v in c.values())}
    rows: list[list[Cell]] = [[name, *(column[name] for column in kept.values())] for name in _ROWS]
    filled = [row for row in rows if any(cell is not None for cell in row[1:])]
    return Table(title, [Column("Task"), *map(Column, kept)], filled, note)


def _concept_groups(card: Scorecard) -> Table:
    def name(group: str, task: str) -> str:
        return f"acc.{group}.agg.{TASKS[task].key}.mean"

    tasks = [task for task in TASKS if any(name(group, task) in card.metrics for group in GROUPS)]
    rows: list[list[Cell]] = [
        [group, *(card.cell(name(group, task)) for task in tasks)]
        for group in GROUPS
        if any(name(group, task) in card.metrics for task in tasks)
    ]
    columns = [Column("Concept group"), *map(Column, tasks)]
    return Table("Accuracy by concept group", columns, rows, long=True)


def _selection(card: Scorecard, pattern: str) -> Block:
    names = sorted(filter(re.compile(pattern).search, card.metrics))
    if not names:
        return f"No metric matches {pattern}. Names are measure.group.partition.task.stat."
    rows: list[list[Cell]] = [[name, card.cell(name)] for name in names]
    return Table(f"GRIT metrics that match {pattern}", [Column("Metric"), Column("Value", 4)], rows)
