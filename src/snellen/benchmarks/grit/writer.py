"""Writing a submission zip, from arrays or from prediction files."""

from __future__ import annotations

import io
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

from snellen.benchmarks.grit import answers, normal_maps
from snellen.benchmarks.grit.entry import PARAMS_FILE, PARAMS_KEY, named_subset, parse_params
from snellen.benchmarks.grit.expectations import of_samples
from snellen.benchmarks.grit.layout import open_layout
from snellen.benchmarks.grit.submission import GritSubmission, read_submission
from snellen.benchmarks.grit.tasks import SUBSETS, TASKS, GritTask, find_task
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, bad_option, shown
from snellen.core.source import Source
from snellen.formats.atomic import atomic_writer
from snellen.formats.json import encode_json
from snellen.formats.values import as_id


class _Archive:
    """Takes checked answers. Normal maps are written at once, and the task files at the end."""

    def __init__(self, archive: zipfile.ZipFile, subset: str) -> None:
        self._archive, self._subset = archive, subset
        self.records: dict[str, dict[str, object]] = {}

    def add(self, task: GritTask, key: str, confidence: float, answer: object) -> None:
        records = self.records.setdefault(task.name, {})
        if isinstance(answer, bytes):
            name = f"{len(records)}.png"  # ids cannot be file names
            self.write(f"normals/{name}", answer, zipfile.ZIP_STORED)
            answer = name
        records[key] = {
            "example_id": key,
            "confidence": confidence,
            task.field: answers.as_json(answer),
        }

    def write(self, name: str, data: bytes, method: int = zipfile.ZIP_DEFLATED) -> None:
        member = zipfile.ZipInfo(f"{self._subset}/{name}")  # undated: equal input, equal bytes
        member.external_attr = 0o644 << 16
        self._archive.writestr(member, data, method)


@contextmanager
def _writing(stream: BinaryIO, subset: str, params: float) -> Iterator[_Archive]:
    with zipfile.ZipFile(stream, "w") as file:
        archive = _Archive(file, subset)
        yield archive
        if not archive.records:
            raise InputError("", "", "the submission is empty", "add predictions", code="no_tasks")
        archive.write(PARAMS_FILE, encode_json({PARAMS_KEY: params}))
        for task, records in archive.records.items():
            archive.write(f"{task}.json", encode_json(list(records.values())))


class SubmissionWriter:
    """Writes a submission zip inside a `with` block. The file appears whole, or not at all.

    `subset` is "ablation" or "test"; by default, the one that the file is named after.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, params_in_millions: float, subset: str | None = None
    ) -> None:
        self._path = Path(path)
        self._subset = require_subset(subset or self._path.stem)
        self._params = parse_params(params_in_millions, self._path)
        self._stack = ExitStack()
        self._archive: _Archive | None = None

    def __enter__(self) -> Self:
        stream = self._stack.enter_context(atomic_writer(self._path))
        self._archive = self._stack.enter_context(_writing(stream, self._subset, self._params))
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._archive = None
        self._stack.__exit__(kind, error, traceback)

    def add(self, task: str, example_id: str, answer: object, confidence: float) -> None:
        """Add one prediction. A bad one raises `InputError` and leaves the others as they are.

        `answer` is a string; boxes as (n, 4); masks as (n, height, width) booleans or as RLE
        objects; people as (n, 17, 3) or (n, 51); or a normal map as (height, width, 3), of
        float vectors or uint8 colours. Arrays may be anything that converts to NumPy's.
        """
        if self._archive is None:
            raise RuntimeError("use SubmissionWriter in a `with` block")
        found, key = find_task(task), as_id(example_id)
        with Faults() as faults:
            try:
                if key is None or key in self._archive.records.get(found.name, ()):
                    fix = "add each sample once, under its example_id"
                    raise answers.malformed("is no id, or is there already", fix, "duplicate_id")
                parsed = _checked(found, answer)
                self._archive.add(found, key, answers.parse_confidence(confidence), parsed)
            except InputError as error:
                faults.absorb_at(error, self._path, f"{task} sample {shown(example_id)}")


def _checked(task: GritTask, value: object) -> object:
    if task.name == "normal":
        normal = answers.parse_normal(value)
        if isinstance(normal, str):
            raise answers.malformed("the normal map is text", "give its pixels", "bad_type")
        return normal_maps.as_png(normal)
    if task.field == "masks":
        return answers.checked_masks(value)
    return answers.predicted_answer(task, {task.field: value})


def require_subset(subset: str | None) -> str:
    """The name of a submission's folder."""
    if subset is None or subset not in SUBSETS:
        problem = "cannot tell which subset the submission is for"
        fix = "name the zip ablation.zip or test.zip, or give --subset"
        raise bad_option("", problem, fix)
    return subset


def _write_submission(stream: BinaryIO, submission: GritSubmission, subset: str) -> None:
    """Write what `read_submission` read, in the one form that every scorer takes."""
    if submission.params is None:
        problem = "the submission does not say how many parameters the model has"
        fix = f"add {PARAMS_FILE}, or run `snellen grit pack --params MILLIONS`"
        raise InputError("", "", problem, fix, code="missing_params")
    with _writing(stream, subset, submission.params) as archive, normal_maps.loader() as load:
        for name, task in submission.tasks.items():
            rows = zip(task.ids, task.confidence.tolist(), task.answers, strict=True)
            for key, confidence, answer in rows:
                stored = normal_maps.as_png(load(answer)) if name == "normal" else answer
                archive.add(TASKS[name], key, confidence, stored)


def pack(
    path: Path,
    sources: Sequence[Source],
    public: Source | None,
    subset: str | None,
    params: float | None,
    context: Context,
) -> GritSubmission:
    """Check predictions, against the public samples if they are given, and write their zip."""
    subset = subset or (path.stem if path.stem in SUBSETS else named_subset(sources))
    expected = None
    if public is not None:
        with open_layout(public, subset) as layout:
            subset, expected = layout.subset, of_samples(layout)
    subset = require_subset(subset)
    stated = [] if params is None else [Source("--params", value={PARAMS_KEY: params})]
    submission = read_submission(
        [*stated, *sources], subset, expected, context, strict=True, repacking=True
    )
    with atomic_writer(path) as stream:
        _write_submission(stream, submission, subset)
    return submission


def zipped(sources: Sequence[Source], subset: str | None) -> tuple[str, bytes]:
    """Pack a folder or loose files in memory, and give the zip's name and content."""
    subset = require_subset(subset or named_subset(sources))
    stream = io.BytesIO()
    _write_submission(stream, read_submission(sources, subset, None, Context()), subset)
    return f"{subset}.zip", stream.getvalue()
