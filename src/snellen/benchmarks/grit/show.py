"""Samples opened up as panels: the input, the truth and a prediction."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from PIL import Image

from snellen.benchmarks.grit import answers, matching, normal_maps
from snellen.benchmarks.grit.layout import open_layout
from snellen.benchmarks.grit.options import GritOptions
from snellen.benchmarks.grit.overlays import overlay
from snellen.benchmarks.grit.samples import Sample, require_task, samples_in
from snellen.benchmarks.grit.submission import read_submission
from snellen.benchmarks.grit.tasks import TASKS
from snellen.benchmarks.grit.truth import read_truth
from snellen.core.context import Context
from snellen.core.errors import InputError, shown, some
from snellen.core.source import Source
from snellen.core.views import Role, Shape
from snellen.formats.images import open_image

_Key = tuple[str, str]  # task and id


class SamplePanel(NamedTuple):
    """An image, what to draw on it, and what to write under it."""

    image: Image.Image
    shapes: Sequence[Shape]
    caption: str


@dataclass(frozen=True, slots=True)
class Choice:
    """Which samples to show. Ids, if there are any, take the place of the limit."""

    tasks: Collection[str] = ()
    ids: Collection[str] = ()
    limit: int = 4  # of each task


def panels(
    root: Source, sources: Sequence[Source], choice: Choice, options: GritOptions, context: Context
) -> Iterator[tuple[Sample, list[SamplePanel]]]:
    """Public samples have no truth's panel, and an unanswered sample no prediction's."""
    with open_layout(root, options.subset) as layout:
        tasks = [require_task(layout, task, root) for task in choice.tasks] or layout.files
        samples = [sample for task in tasks for sample in samples_in(layout, task)]
    true = _true_answers(root, options)
    predicted: dict[_Key, tuple[object, float]] = {}
    if sources:
        for name, task in read_submission(sources, layout.subset, None, context).tasks.items():
            rows = zip(task.ids, task.answers, task.confidence.tolist(), strict=True)
            predicted |= {(name, key): (answer, sureness) for key, answer, sureness in rows}
    with normal_maps.loader() as load:
        for sample in _chosen(samples, choice, root):
            key = (sample.task, sample.example_id)
            layers: dict[Role, Any] = {"truth": true[key]} if key in true else {}
            notes = []
            if key in predicted:
                layers["prediction"], confidence = predicted[key]
                notes.append(f"confidence {confidence:.2f}")
            if sample.task == "normal":
                layers = {role: normal_maps.colours(load(one)) for role, one in layers.items()}
            if len(layers) == 2:
                notes.append(_score(sample, layers, options.protocol))
            yield sample, _panels(sample, layers, ", ".join(notes))


def _true_answers(root: Source, options: GritOptions) -> dict[_Key, object]:
    try:
        truth = read_truth(root, options, Context())
    except InputError as error:
        if all(fault.code == "no_labels" for fault in error.faults):
            return {}
        raise
    return {
        (name, key): answer
        for name, task in truth.tasks.items()
        for key, answer in zip(task.ids, task.answers, strict=True)
    }


def _chosen(samples: Sequence[Sample], choice: Choice, root: Source) -> list[Sample]:
    if not choice.ids:
        by_task = ([sample for sample in samples if sample.task == task] for task in TASKS)
        return [sample for own in by_task for sample in own[: choice.limit]]
    spellings = {
        n: one for one in samples for n in (one.example_id, f"{one.task}/{one.example_id}")
    }
    if unknown := [shown(key, 100) for key in choice.ids if key not in spellings]:
        fix = "give an example_id, as in the sample files"
        raise InputError(root, "", f"has no sample {some(unknown)}", fix, code="unknown_id")
    return [spellings[key] for key in choice.ids]


def _score(sample: Sample, layers: Mapping[Role, Any], protocol: str) -> str:
    predicted, true = layers["prediction"], layers["truth"]
    if sample.task == "normal" and predicted.shape != true.shape:
        return "not the size of the truth"
    job = matching.MarkingJob(sample.task, protocol, [predicted], [true], [sample.query])
    return f"score {matching.marks_of(job)[0].score:.2f}"


def _panels(sample: Sample, layers: Mapping[Role, Any], outcome: str) -> list[SamplePanel]:
    task, photo = TASKS[sample.task], open_image(Source.of(sample.image, "image"))
    picture, _ = overlay(task, "", sample.query, sample.box, {})
    found = [
        SamplePanel(photo, picture.shapes, f"Query: {sample.query}" if sample.query else "Input")
    ]
    for role, answer in layers.items():
        title, below = role.capitalize(), f"\n{outcome}" * (role == "prediction")
        if task.name == "normal":
            found.append(SamplePanel(Image.fromarray(answer), (), title + below))
        else:
            picture, facts = overlay(task, "", None, sample.box, {role: answers.as_json(answer)})
            found.append(SamplePanel(photo, picture.shapes, f"{title}: {facts[role]}{below}"))
    return found
