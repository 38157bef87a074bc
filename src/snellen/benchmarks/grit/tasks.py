"""GRIT's vocabulary: tasks, subsets and concept groups."""

from __future__ import annotations

import difflib
from dataclasses import dataclass

from snellen.core.errors import InputError, shown


@dataclass(frozen=True, slots=True)
class GritTask:
    """One of the seven tasks."""

    name: str  # also the stem of its files
    key: str  # as metric names spell it
    field: str  # where a prediction holds its answer

    @property
    def truth_field(self) -> str:
        """Where a truth holds its answer."""
        return "out_image_name" if self.field == "normal" else self.field


TASKS = {
    task.name: task
    for task in (
        GritTask("categorization", "cat", "words"),
        GritTask("localization", "loc", "bboxes"),
        GritTask("vqa", "vqa", "words"),
        GritTask("refexp", "ref", "bboxes"),
        GritTask("segmentation", "seg", "masks"),
        GritTask("keypoint", "kp", "points"),
        GritTask("normal", "sn", "normal"),
    )
}
SUBSETS = ("ablation", "test")
TWIN_SUFFIX = "_dist"
STUFF_MARK = "(Stuff)"

# Stored results hold these as bits, so the order must not change.
GROUPS = (
    *("people", "body_parts", "birds", "animals", "plants", "furniture", "structure", "clothing"),
    *("clothing_accessories", "vehicles", "transport_infrastructure", "musical_instruments"),
    *("food", "beverages", "technology", "bathroom_objects", "kitchen_objects"),
    *("household_objects", "stationery", "sports_equipment", "places", "tools", "brands"),
    "natural_landscape",
)


def find_task(name: object, source: object = "") -> GritTask:
    """Look a task up by its name or its key."""
    for task in TASKS.values():
        if name in (task.name, task.key):
            return task
    close = likely_task(str(name))
    fix = f"did you mean {shown(close)}?" if close else f"use one of {', '.join(TASKS)}"
    raise InputError(source, "", f"GRIT has no task {shown(name)}", fix, code="unknown_task")


def likely_task(word: str) -> str | None:
    """The task that a misspelt name was probably meant to be."""
    word = word.lower()
    for task in TASKS.values():
        if word == task.key or task.name in word:
            return task.name
    return next(iter(difflib.get_close_matches(word, TASKS, n=1)), None)
