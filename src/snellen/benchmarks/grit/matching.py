"""From a truth and a submission to evidence, with the marking shared among workers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.grit import answers, normal_maps, normals, rules, vqa
from snellen.benchmarks.grit.masks import is_turned
from snellen.benchmarks.grit.options import GritOptions
from snellen.benchmarks.grit.rules import LOSSES, Mark, Region
from snellen.benchmarks.grit.submission import GritSubmission, TaskPredictions
from snellen.benchmarks.grit.tasks import STUFF_MARK
from snellen.benchmarks.grit.truth import GritTruth, TaskTruth
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, some
from snellen.core.evidence import Columns, Evidence, concatenate, text_column
from snellen.core.signature import Setup
from snellen.formats.json import encode_json
from snellen.formats.replies import final_answer

NORMAL_RULES = {"official": normals.OFFICIAL, "corrected": normals.CORRECTED}
_MARKERS: Mapping[str, Callable[[Sequence[Any], Sequence[Any]], list[Mark]]] = {
    "categorization": rules.mark_categories,
    "localization": rules.mark_boxes,
    "vqa": rules.mark_answers,
    "refexp": rules.mark_referred,
    "keypoint": rules.mark_people,
}
Previews: TypeAlias = list[tuple[str, str]]  # of each true normal map and of its prediction
_SAMPLES_A_JOB = 1000
_MAPS_A_JOB = 2
_MIRRORED_SHARE = 0.02  # fewer are chance; more can be all the maps of one small source


@dataclass(frozen=True, slots=True)
class MarkingJob:
    """Some samples of one task, with all that a worker on another machine needs."""

    task: str
    protocol: str
    predicted: Sequence[Any]
    true: Sequence[Any]
    queries: Sequence[str | None]
    previews: bool = False  # also return a small copy of each normal map


def match(
    truth: GritTruth, submission: GritSubmission, options: GritOptions, context: Context
) -> Evidence:
    """Mark every sample. Those of a task that was not submitted stay, without a score."""
    if options.seen_only:
        truth = _seen(truth, submission, context)
    marks, previews = _mark_all(truth, submission, options.protocol, context)
    parts, start = [], 0
    for name, task in truth.tasks.items():
        predictions = submission.tasks.get(name)
        part = _facts(name, task, start) | _outcomes(len(task.ids), predictions, marks.get(name))
        parts.append(
            part | _details(name, task, predictions, previews) if context.detailed else part
        )
        start += len(task.ids)
    samples = concatenate(parts)
    if "normal" in marks:
        _warn_about_normals(samples, context)
        _warn_about_mirrors(truth.tasks["normal"], marks["normal"], context)
    if words := submission.tasks.get("vqa"):
        _warn_about_words(truth.tasks["vqa"], words, context)
    if masks := submission.tasks.get("segmentation"):
        _warn_about_axes(truth.tasks["segmentation"], masks, context)
    constants = {
        "subset": truth.subset,
        "params_in_millions": submission.params,
        "missing_tasks": [name for name in truth.tasks if name not in marks],
    }
    setup = Setup("grit", options.protocol, options.signed(), truth.fingerprint)
    return Evidence(setup, samples, constants=constants)


def _seen(truth: GritTruth, submission: GritSubmission, context: Context) -> GritTruth:
    tasks = {name: truth.tasks[name].only({*one.ids}) for name, one in submission.tasks.items()}
    seen, total = (sum(len(one.ids) for one in part.values()) for part in (tasks, truth.tasks))
    if seen < total:
        message = f"Scored only the {seen:,} of {total:,} samples that have a prediction."
        context.warn("seen_only", f"{message} This is not the benchmark's number.")
    return replace(truth, tasks=tasks)


def _mark_all(
    truth: GritTruth, submission: GritSubmission, protocol: str, context: Context
) -> tuple[dict[str, NDArray[np.float64]], Previews]:
    previews: Previews = []
    jobs = _jobs(truth, submission, protocol, context.detailed)
    marks: dict[str, list[NDArray[np.float64]]] = {name: [] for name in submission.tasks}
    total = sum(len(task.ids) for task in submission.tasks.values())
    with Faults() as faults, context.progress("Scoring", total) as advance:
        for name, outcome, small in context.workers.map(_mark, jobs):
            previews += small
            if isinstance(outcome, InputError):
                faults.absorb(outcome)
            else:
                marks[name].append(outcome)
                advance(len(outcome))
    return {name: np.concatenate(parts) for name, parts in marks.items()}, previews


def _jobs(
    truth: GritTruth, submission: GritSubmission, protocol: str, detailed: bool
) -> Iterator[MarkingJob]:
    with normal_maps.loader() as load:
        for name, predictions in submission.tasks.items():
            task = truth.tasks[name]
            step = _MAPS_A_JOB if name == "normal" else _SAMPLES_A_JOB
            for start in range(0, len(task.ids), step):
                rows = slice(start, start + step)
                predicted, true = predictions.answers[rows], task.answers[rows]
                if name == "normal":
                    predicted, true = list(map(load, predicted)), list(map(load, true))
                queries = [prompt.query for prompt in task.prompts[rows]]
                previews = detailed and name == "normal"
                yield MarkingJob(name, protocol, predicted, true, queries, previews)


def marks_of(job: MarkingJob) -> list[Mark]:
    """Apply the task's rule to each sample."""
    if job.task == "normal":
        pairs = zip(*map(normal_maps.each_in_colours, (job.predicted, job.true)), strict=True)
        return [rules.mark_normals(ours, true, NORMAL_RULES[job.protocol]) for ours, true in pairs]
    if job.task == "segmentation":
        stuff = (STUFF_MARK in (query or "") for query in job.queries)
        return rules.mark_masks(job.predicted, list(map(Region, job.true, stuff)))
    return _MARKERS[job.task](job.predicted, job.true)


def _mark(job: MarkingJob) -> tuple[str, NDArray[np.float64] | InputError, Previews]:
    """What a worker runs. The fault of a damaged image is returned, so that all are reported."""
    try:
        previews: Previews = []
        if job.previews:
            true, ours = map(normal_maps.each_in_colours, (job.true, job.predicted))
            job, preview = replace(job, true=true, predicted=ours), normal_maps.preview
            previews = [(preview(a), preview(b)) for a, b in zip(true, ours, strict=True)]
        return job.task, np.array(marks_of(job), np.float64), previews
    except InputError as error:
        return job.task, error, []


def _facts(name: str, task: TaskTruth, start: int) -> dict[str, NDArray[Any]]:
    """The columns that depend on the truth alone."""
    rows = np.arange(len(task.ids))
    cluster = np.where(task.original < 0, rows, task.original)
    # The official means fix the size of each task's two sources, so a resample does too.
    strata = text_column([f"{name}/same", f"{name}/new"])
    return {
        "id": text_column([f"{name}/{key}" for key in task.ids]),
        "position": start + rows,
        "cluster": start + cluster,
        "stratum": strata[task.new_source[cluster].astype(np.intp)],
        "task": text_column([name] * len(rows)),
        "source": text_column(task.sources),
        "new_source": task.new_source,
        "new_concept": task.new_concept,
        "distorted": task.distorted,
        "distortion": text_column(task.distortions),
        "groups": task.groups,
    }


def _outcomes(
    count: int, predictions: TaskPredictions | None, marks: NDArray[np.float64] | None
) -> dict[str, NDArray[Any]]:
    if predictions is None or marks is None:
        confidence, marks = np.full(count, np.nan), np.tile(Mark(np.nan), (count, 1))
    else:
        confidence = predictions.confidence
    column = dict(zip(Mark._fields, marks.T, strict=True))
    return {
        "score": column["score"],
        "confidence": confidence,
        "unstable": column["unstable"] > 0,
        **{f"lost_{kind}": column[kind].astype(np.float32) for kind in LOSSES},
    }


def _details(
    name: str, task: TaskTruth, predictions: TaskPredictions | None, previews: Previews
) -> dict[str, NDArray[Any]]:
    """What a picture needs. Boxes and answers are JSON, as GRIT's files spell them."""

    def encoded(values: Sequence[object]) -> NDArray[np.object_]:
        return text_column([encode_json(answers.as_json(value)).decode() for value in values])

    if predictions is None:
        true = predicted = text_column(["null"] * len(task.ids))
    elif name == "normal":
        true, predicted = (text_column(pair[side] for pair in previews) for side in (0, 1))
    else:
        true, predicted = encoded(task.answers), encoded(predictions.answers)
    return {
        "image": text_column([prompt.image_id for prompt in task.prompts]),
        "query": text_column([prompt.query or "" for prompt in task.prompts]),
        "box": encoded([prompt.box for prompt in task.prompts]),
        "truth": true,
        "prediction": predicted,
    }


def _warn_about_axes(task: TaskTruth, predictions: TaskPredictions, context: Context) -> None:
    """Masks of any size are resized, so nothing else would show that their axes are mixed up."""
    rows = zip(task.ids, predictions.answers, task.answers, strict=True)
    if turned := [key for key, ours, true in rows if ours and true and is_turned(ours, true[0])]:
        message = (
            f"The masks of {counted(len(turned), 'sample')} ({some(turned, 3)}) have their "
            "image's sides in another order, and were stretched to fit. Give a size as "
            "[height, width], and an array as (masks, height, width)."
        )
        context.warn("turned_masks", message)


def _warn_about_words(task: TaskTruth, predictions: TaskPredictions, context: Context) -> None:
    """The official rule compares whole texts, less their articles and punctuation."""
    rows = list(zip(task.ids, predictions.answers, task.answers, strict=True))
    if blank := [key for key, ours, true in rows if vqa.earns_by_being_empty(ours, true)]:
        message = (
            f"In VQA, {counted(len(blank), 'answer')} ({some(blank, 3)}) earned marks for being "
            "empty: the official rule drops articles and punctuation, so a blank equals a true "
            'answer such as "a".'
        )
        context.warn("empty_answer_matches", message)
    if wrapped := [key for key, ours, _ in rows if final_answer(ours) != ours.strip()]:
        message = (
            f"In VQA, {counted(len(wrapped), 'answer')} ({some(wrapped, 3)}) came with reasoning, "
            "JSON or tags, and the official rule compares the whole text. Submit the answer alone."
        )
        context.warn("structured_answers", message)


def _warn_about_mirrors(task: TaskTruth, marks: NDArray[np.float64], context: Context) -> None:
    rows = np.flatnonzero(marks[:, Mark._fields.index("mirrored")]).tolist()
    if len(rows) >= _MIRRORED_SHARE * len(marks):
        message = (
            f"In {len(rows):,} of {counted(len(marks), 'normal map')} "
            f"({some((task.ids[row] for row in rows), 3)}), the normals are mirrored, which the "
            "fitted rotation cannot undo. Look for swapped channels (OpenCV writes BGR) or a "
            "flipped axis, such as y down for y up."
        )
        context.warn("mirrored_normals", message)


def _warn_about_normals(samples: Columns, context: Context) -> None:
    unstable = samples["id"][samples["unstable"]]
    if len(unstable):
        message = (
            f"For {counted(len(unstable), 'normal map')} ({some(unstable, 3)}), two parallel "
            "normals gave the winning rotation, so another machine may score them differently."
        )
        context.warn("unstable_normals", message)
    if not normals.draws_as_published():
        message = (
            f"NumPy {np.__version__} draws other random numbers than the official scorer's, so "
            "normal scores differ a little from published ones. NumPy 2.4 draws the same."
        )
        context.warn("random_stream_changed", message)
