"""A sample's input and answers as things to draw, and as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from snellen.benchmarks.grit.tasks import GritTask
from snellen.core.errors import counted
from snellen.core.views import Picture, Role, Shape

_NOUNS = {"bboxes": ("box", "boxes"), "masks": ("mask", ""), "points": ("person", "people")}


def overlay(
    task: GritTask,
    image: str,
    query: str | None,
    box: Sequence[float] | None,
    answers: Mapping[Role, Any],
) -> tuple[Picture, dict[str, str]]:
    """Describe a sample. `answers` holds the truth, the prediction or both, as JSON values."""
    shapes = [Shape("input", box=box)] if box else []
    facts = {"task": task.name} | ({"query": query} if query else {})
    for role, answer in answers.items():
        if task.field == "words":
            facts[role] = answer if isinstance(answer, str) else _tally(answer)
        elif task.field in _NOUNS:
            facts[role] = counted(len(answer), *_NOUNS[task.field])
            shapes += [_shape(task.field, role, instance) for instance in answer]
    drawn = "prediction" in answers and task.field in _NOUNS
    return Picture(image, shapes, predicted=drawn), facts


def _shape(field: str, role: Role, instance: Any) -> Shape:
    if field == "bboxes":
        return Shape(role, box=instance)
    if field == "masks":
        return Shape(role, mask=instance)
    points = list(instance)
    if role == "prediction" and not any(points[2::3]):  # the metric ignores a predicted v
        points[2::3] = [float(bool(x or y)) for x, y in zip(points[::3], points[1::3], strict=True)]
    return Shape(role, keypoints=points)


def _tally(words: Sequence[str]) -> str:
    tally = Counter(words).most_common()
    return ", ".join(word if count == 1 else f"{word} ({count})" for word, count in tally)
