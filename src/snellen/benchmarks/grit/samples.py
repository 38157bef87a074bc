"""The public samples: what a model is shown."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from snellen.benchmarks.grit.answers import malformed, parse_boxes
from snellen.benchmarks.grit.layout import ExamLayout, open_layout, subsets_in
from snellen.benchmarks.grit.tasks import find_task
from snellen.core.errors import Faults, InputError, shown, some
from snellen.core.source import Source
from snellen.formats.json import read_json, read_records
from snellen.formats.tree import is_confined
from snellen.formats.values import as_id


@dataclass(frozen=True, slots=True)
class Sample:
    """One question to a model."""

    task: str
    example_id: str  # unique in its task; it may hold spaces and slashes
    image_id: str  # the image's path under `images/`
    image: Path  # where that is; the file need not be there yet
    query: str | None  # the category, question or phrase
    box: tuple[float, ...] | None  # to categorize: x1, y1, x2, y2
    options: tuple[str, ...] | None  # to categorize: the names to choose from


class Prompt(NamedTuple):
    """A sample as its file states it."""

    example_id: str
    image_id: str
    query: str | None
    box: tuple[float, ...] | None
    options: str | None  # the stem of a file in `output_options/`


def read_samples(
    root: str | os.PathLike[str], task: str | None = None, *, subset: str | None = None
) -> Iterator[Sample]:
    """Yield the samples of one task, or of all, in the order of their files.

    `root` holds ``samples/``, ``images/`` and ``output_options/``. `subset` is needed only if it
    holds both "ablation" and "test". A truth's labels are passed over.
    """
    with open_layout(Source.of(root, "samples"), subset) as layout:
        for name in layout.files if task is None else [require_task(layout, task, root)]:
            yield from samples_in(layout, name)


def samples_in(layout: ExamLayout, task: str) -> Iterator[Sample]:
    """The samples of a task that the layout has."""
    images, prompts = layout.images, read_prompts(layout.files[task])
    lists = {stem: read_options(layout, stem) for stem in {prompt.options for prompt in prompts}}
    for key, image_id, query, box, stem in prompts:
        yield Sample(task, key, image_id, images / image_id, query, box, lists[stem])


def samples_of_subsets(
    root: Path, subsets: Collection[str], tasks: Collection[str]
) -> Iterator[tuple[str, Sample]]:
    """Each sample after its subset. No subsets, or no tasks, means all that are there."""
    source = Source.of(root, "samples")
    for subset in subsets or subsets_in(source):
        with open_layout(source, subset) as layout:
            for task in (task for task in layout.files if not tasks or task in tasks):
                yield from ((subset, sample) for sample in samples_in(layout, task))


def require_task(layout: ExamLayout, task: str, source: object) -> str:
    """The name of a task that the layout must have."""
    name = find_task(task).name
    if name not in layout.files:
        fix = f"use one of {some(layout.files, 7)}"
        raise InputError(source, "", f"has no {name} samples", fix, code="missing_file")
    return name


def read_prompts(file: Source) -> list[Prompt]:
    """Read a public task file, or the public part of a truth's."""
    prompts: dict[str, Prompt] = {}
    with Faults() as faults:
        for label, row in read_records(file).labelled():
            try:
                prompt = parse_prompt(row.get("input", row))
                if "confidence" in row or not (prompt.image_id or "input" in row):
                    fix = "give the public samples here, and the submission after them"
                    raise malformed("has no image_id, or is a prediction", fix, "bad_record")
                if prompts.setdefault(prompt.example_id, prompt) is not prompt:
                    raise repeated(prompt.example_id)
            except InputError as error:
                faults.absorb_at(error, file, label)
    return list(prompts.values())


def parse_prompt(record: object) -> Prompt:
    """Read the public keys of one sample."""
    fields: Mapping[str, Any] = record if isinstance(record, Mapping) else {}
    key, image_id = as_id(fields.get("example_id")), fields.get("image_id") or ""
    if key is None:
        raise malformed("has no example_id", "give every sample an id", "bad_record")
    if not isinstance(image_id, str) or (image_id and not is_confined(image_id)):
        fix = "give a path relative to the images folder"
        raise malformed(f"has image_id {shown(image_id)}", fix, "bad_path")
    query, box, options = (fields.get(n) for n in ("task_query", "task_bbox", "output_options"))
    corners = None if box is None else tuple(parse_boxes([box])[0].tolist())
    return Prompt(key, image_id, _text(query), corners, _text(options))


def repeated(key: str) -> InputError:
    """The fault of a sample whose id is taken."""
    return malformed(f"repeats the id {shown(key)}", "give each sample its own id", "duplicate_id")


def read_options(layout: ExamLayout, stem: str | None) -> tuple[str, ...] | None:
    """The names in an option file, or None if there is no such file."""
    file = layout.beside(f"output_options/{stem}.json") if stem else None
    if file is None:
        return None
    names = read_json(file)
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(file, "", "is not a list of names", "copy it again", code="bad_record")
    return tuple(names)


def _text(value: object) -> str | None:
    return None if value is None else str(value)
