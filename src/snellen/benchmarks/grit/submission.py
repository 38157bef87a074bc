"""A submission's predictions, checked against the samples' ids and put in their order."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.grit import answers, normal_maps
from snellen.benchmarks.grit.answers import Boxes, malformed
from snellen.benchmarks.grit.entry import Audit, TaskFile, open_entry
from snellen.benchmarks.grit.tasks import TASKS, GritTask
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, shown, some
from snellen.core.source import Source
from snellen.formats.json import paused_gc, read_records
from snellen.formats.values import as_id

Record = Mapping[str, Any]


@dataclass(frozen=True, slots=True, eq=False)
class Expected:
    """What one task's file is checked against. All of it is public."""

    ids: Sequence[str]
    sizes: Mapping[str, tuple[int, int]]  # of a normal sample's image, where known
    options: Mapping[str, Collection[str]]  # a categorization sample's names, where known


@dataclass(frozen=True, slots=True, eq=False)
class TaskPredictions:
    """One row per sample."""

    ids: Sequence[str]
    confidence: NDArray[np.float64]
    answers: Sequence[Any]  # of the type that `answers.predicted_answer` gives for the task


@dataclass(frozen=True, slots=True, eq=False)
class GritSubmission:
    """The tasks that were answered, in the order of TASKS."""

    params: float | None  # in millions; loose files and loaded objects need not say
    tasks: Mapping[str, TaskPredictions]


def read_submission(
    sources: Sequence[Source],
    subset: str | None,
    expected: Mapping[str, Expected] | None,
    context: Context,
    *,
    strict: bool = False,
    repacking: bool = False,
    seen_only: bool = False,
) -> GritSubmission:
    """Read a submission and raise all its faults. Without `expected`, any ids are taken.

    `strict` also decodes every normal map, and refuses what scoring would only warn of.
    With `seen_only`, samples and tasks may go without predictions.
    """
    tasks = {}
    with Faults() as faults, paused_gc():
        audit = Audit(faults, context, strict, repacking)
        with open_entry(sources, subset, audit) as entry:
            for name in [name for name in TASKS if name in entry.files]:
                if expected is not None and name not in expected:
                    message = f"There are no {name} samples, so those predictions are not used."
                    context.warn("unknown_task", message)
                    continue
                with faults.catching():
                    wanted = None if expected is None else expected[name]
                    tasks[name] = _read_task(
                        TASKS[name], entry.files[name], wanted, audit, seen_only
                    )
        if not tasks and not faults:
            fix = f"give predictions for at least one of {', '.join(expected or TASKS)}"
            raise InputError(sources[-1], "", "answers no task", fix, code="no_tasks")
    if missing := [name for name in expected or () if name not in tasks and not seen_only]:
        message = (
            f"No predictions for {', '.join(missing)}. A missing task counts as 0 in `overall` "
            "and in every `all` metric, also in misinf and rmse, where 0 is the best value."
        )
        context.warn("missing_tasks", message)
    return GritSubmission(entry.params, tasks)


def _read_task(
    task: GritTask, file: TaskFile, expected: Expected | None, audit: Audit, seen_only: bool
) -> TaskPredictions:
    records = _by_id(file.source, audit)
    expected = expected or Expected(list(records), {}, {})
    if seen_only and (seen := [key for key in expected.ids if key in records]):
        expected = replace(expected, ids=seen)
    _review_ids(file.source, records, expected.ids, audit)
    confidence, parsed = np.zeros(len(expected.ids)), {}
    for place, key in enumerate(expected.ids):
        if (record := records.get(key)) is None:
            continue
        try:
            confidence[place] = answers.parse_confidence(record.get("confidence"))
        except InputError as error:
            audit.faults.absorb_at(error, file.source, _label(key))
        try:
            parsed[key] = answers.predicted_answer(task, record)
            if task.name == "normal":
                parsed[key] = _normal_map(parsed[key], file, expected.sizes.get(key), audit.strict)
        except InputError as error:
            audit.faults.absorb_at(error, file.source, _label(key))
    _review_answers(task, file.source, parsed, expected, audit)
    return TaskPredictions(expected.ids, confidence, list(parsed.values()))


def _label(key: str) -> str:
    return f"sample {shown(key, 100)}"


def _by_id(file: Source, audit: Audit) -> dict[str, Record]:
    """Of records with one id, the last counts."""
    records = read_records(file)
    found: dict[str, Record] = {}
    repeats = []
    for place, record in enumerate(records.rows):
        key = as_id(record.get("example_id"))
        if key is None:
            fix = "give a list of objects, each with the example_id of its sample"
            audit.faults.add(file, records.label(place), "has no example_id", fix, code="bad_id")
            continue
        if key in found:
            repeats.append(key)
        found[key] = record
    if repeats:
        problem = f"repeats {counted(len(repeats), 'id')} ({_listed(repeats)}); the last counts"
        audit.doubt(file, "", problem, "give one prediction a sample", code="duplicate_id")
    return found


def _review_ids(
    file: Source, records: Mapping[str, Record], ids: Sequence[str], audit: Audit
) -> None:
    if missing := [key for key in ids if key not in records]:
        problem = f"has no prediction for {len(missing):,} of {len(ids):,} ({_listed(missing)})"
        fix = "answer every sample, the distorted ones too; see that the subset is the right one"
        fix += "" if file.upload or audit.strict else "; or score a trial with --seen-only"
        audit.faults.add(file, "", problem, fix, code="missing_id")
    known = set(ids)
    unknown = [key for key in records if key not in known]
    gone = audit.context.withdrawn_among(unknown, len(records))
    if unknown := [key for key in unknown if key not in gone]:
        problem = f"has {counted(len(unknown), 'id')} that no sample has ({_listed(unknown)})"
        audit.doubt(file, "", problem, "remove them, or correct them", code="unknown_id")


def _listed(keys: Sequence[str]) -> str:
    return some((shown(key, 100) for key in keys[:5]), total=len(keys))


def _normal_map(
    given: Any, file: TaskFile, size: tuple[int, int] | None, decode: bool
) -> normal_maps.NormalMap:
    normal: normal_maps.NormalMap = given
    if isinstance(given, str):
        if file.tree is None or file.normals + given not in file.tree:
            problem = f"names the normal map {shown(given)}, which is not in normals/"
            fix = "give a path relative to normals/ beside the file; in Python, give an array"
            raise malformed(problem, fix, "missing_file")
        normal = normal_maps.find_map(file.tree, file.normals + given)
    if size is not None and (found := normal_maps.size_of(normal)) != size:
        problem = "the normal map is {} × {} (height × width), not {} × {}".format(*found, *size)
        raise malformed(problem, "resize it to the size of the image", "wrong_size")
    if decode and file.tree is not None and isinstance(given, str):
        normal_maps.colours(file.tree.file(file.normals + given))
    return normal


def _review_answers(
    task: GritTask, file: Source, parsed: Mapping[str, Any], expected: Expected, audit: Audit
) -> None:
    if task.field == "masks":
        keys = list(parsed)
        for place, fault in answers.check_runs(list(parsed.values())):
            audit.faults.absorb_at(fault, file, _label(keys[place]))
    elif task.field == "bboxes" and parsed:
        boxes = np.concatenate(list(parsed.values()))
        _warn_of_inverted_boxes(file, boxes, audit.context)
        _warn_of_fractions(file, boxes, "boxes", audit.context)
    elif task.field == "points" and parsed:
        people = np.concatenate(list(parsed.values()))
        _warn_of_fractions(file, people[..., :2], "points", audit.context)
    elif odd := [
        w for key, w in parsed.items() if key in expected.options and w not in expected.options[key]
    ]:
        message = (
            f"{file}: {counted(len(odd), 'answer')} not among the options "
            f"({_listed(list(dict.fromkeys(odd)))}). Letter case and spaces count."
        )
        audit.context.warn("not_an_option", message)


def _warn_of_inverted_boxes(file: Source, boxes: Boxes, context: Context) -> None:
    inside_out = int(np.count_nonzero((boxes[:, 2:] < boxes[:, :2]).any(axis=1)))
    if inside_out:
        message = (
            f"{file}: {inside_out:,} of {len(boxes):,} boxes end before they start, and so match "
            "nothing. A box is x1, y1, x2, y2, not x, y, width, height."
        )
        context.warn("inverted_boxes", message)


def _warn_of_fractions(
    file: Source, coordinates: NDArray[np.float64], noun: str, context: Context
) -> None:
    if 0 < coordinates.max(initial=0) <= 1:
        message = f"{file}: no coordinate is above 1. Give {noun} in pixels, not in fractions."
        context.warn(f"normalised_{noun}", message)
