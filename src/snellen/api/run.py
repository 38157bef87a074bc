"""`run` for Python."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, cast

from snellen.api.result import Result
from snellen.api.run_detector import reading_options, run_detector, score_run
from snellen.api.scoring import issue
from snellen.core.context import Context
from snellen.core.errors import Notice
from snellen.core.source import Source
from snellen.core.workers import Workers
from snellen.formats.guard import guarded
from snellen.formats.json import read_json
from snellen.runners.detection.model import Model
from snellen.runners.detection.options import DetectorOptions


@dataclass(frozen=True, eq=False)
class Run:
    """What a detector found, how it ran, and its score if there was a truth."""

    predictions: list[dict[str, Any]] = field(repr=False)  # a COCO results list
    provenance: Mapping[str, Any] = field(repr=False)  # the record of the run, with the latencies
    warnings: tuple[Notice, ...]
    result: Result | None

    @property
    def metrics(self) -> Mapping[str, float | None]:
        """The result's metrics. There are none without a truth."""
        return self.result.metrics if self.result else {}


def run(
    model: Model,
    images: str | os.PathLike[str] | None = None,
    truth: object = None,
    *,
    output: str | os.PathLike[str] | None = None,
    name: str | None = None,
    protocol: Literal["coco", "tflite"] | None = None,
    iou_type: Literal["bbox", "segm", "keypoints"] | None = None,
    split: str | None = None,
    restart: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: object,
) -> Run:
    """Run a detector on a folder of images, and score it if there is a truth.

    `model` is a .tflite or .onnx file, a Transformers folder or name, or a function from a PIL
    image to torchvision's dict of `boxes`, `scores` and `labels`. A data set that knows its
    images, as a YOLO one does, may be given as `images` or as `truth` alone.

    With `output` the results and their record are kept in that file, and a run that was
    interrupted resumes. `name` labels the result. The other arguments and `options` are those of
    ``snellen run detector``, with underscores.

    Raises `InputError` for bad input. Each warning is also issued as a `SnellenWarning`.
    """
    parsed, reading = DetectorOptions.parse(options), reading_options(protocol, iou_type, split)
    context = Context(detailed=True, workers=Workers(jobs, scheduler))
    with guarded(), ExitStack() as stack:
        if output is None:
            output = Path(stack.enter_context(tempfile.TemporaryDirectory()), "predictions.json")
        done = run_detector(
            model,
            None if images is None else Path(images),
            Path(output),
            context,
            truth=truth,
            options=parsed,
            reading=reading,
            restart=restart,
        )
        result = score_run(done, reading, context)
        rows = cast(list[dict[str, Any]], read_json(Source.of(output, "predictions")))
    result = result and replace(result, name=name or context.provenance["model"])
    warnings = result.warnings if result else tuple(context.warnings)
    issue(warnings)
    return Run(rows, context.provenance, warnings, result)
