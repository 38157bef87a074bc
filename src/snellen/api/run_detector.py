"""Running a detector on images, to a results file with the record of the run."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, cast

from snellen.api.pipeline import evaluate
from snellen.api.registry import find_benchmark
from snellen.api.result import Result
from snellen.core.context import Context
from snellen.core.errors import InputError, Notice, UnfinishedError, bad_option, counted
from snellen.core.source import Source
from snellen.core.version import __version__
from snellen.datasets.labels import read_labels
from snellen.datasets.options import FileOptions
from snellen.datasets.records import Dataset, TfliteBoxes
from snellen.formats.atomic import check_output
from snellen.formats.files import is_file, read_bytes
from snellen.formats.guard import guarded, note_write, unguarded, will_read
from snellen.formats.journal import journal_path, open_journal
from snellen.formats.run_record import read_run_record, record_path, write_run_record
from snellen.runners.backends.base import Runtime
from snellen.runners.backends.card import configs_beside
from snellen.runners.backends.registry import identify
from snellen.runners.detection.catalogue import ListedImage, only_images
from snellen.runners.detection.classes import no_labels
from snellen.runners.detection.detector import Detector
from snellen.runners.detection.model import Function, LoadedModel, Model, resolve
from snellen.runners.detection.model import is_model as is_model
from snellen.runners.detection.model import options_for as options_for
from snellen.runners.detection.options import DetectorOptions
from snellen.runners.detection.outcome import ImageOutcome
from snellen.runners.detection.results import as_tflite_boxes, review, write_results
from snellen.runners.detection.run import latency_ms, run_images, stamp
from snellen.runners.detection.workload import Workload, open_workload

_FAULTS_SHOWN = 10
_TURNED = ("yolo", "darknet")  # layouts whose labels are of images turned as their EXIF says
_DEFAULTS, _BOXES = DetectorOptions(), FileOptions()


@dataclass(frozen=True, slots=True, eq=False)
class DetectorRun:
    """A finished run."""

    predictions: Path
    folder: Path  # or the zip
    images: Mapping[str, ListedImage]  # by path inside the folder
    truth: Dataset | None  # without the images that the folder lacks
    masks: bool  # whether the detections have them
    reused: bool = False
    fractions: TfliteBoxes | None = None  # the detections as a proto's score needs them


@guarded()
def run_detector(
    model: Model,
    images: Path | None,
    output: Path,
    context: Context,
    *,
    truth: object = None,
    options: DetectorOptions = _DEFAULTS,
    reading: FileOptions = _BOXES,
    restart: bool = False,
    reuse: bool = False,
    need_labels: bool = False,
    base_labels: Sequence[str] = (),
    tell: Callable[[str], None] | None = None,
) -> DetectorRun:
    """Write a model's detections to `output`, and put the run's record in `context.provenance`.

    `reading` says how the truth is read, and by which protocol and shapes it will be scored.
    With `reuse`, a finished run at `output` stands if nothing that decides it has changed.
    `need_labels` refuses a model without class names. `base_labels` are those of the model that
    this one was converted from, for if it has none. `tell` gets lines for a person who waits.
    """
    runtime = resolve(model, options, context.workers)
    path = runtime.model if isinstance(runtime, Runtime) else None
    _check_output(output, [path, options.labels and options.labels.path, truth, images])
    with open_workload(images, truth, reading, context) as work:
        will_read(work.origin)
        _check_scoring(work.truth, reading)
        if options.exif is None:
            options = replace(options, exif=bool(work.truth and work.truth.layout in _TURNED))
        job = _DetectorJob(runtime, options, work, output, tell or (lambda line: None))
        identity = job.identity()
        digest = job.digest(identity, base_labels)
        reused = reuse and not restart and job.is_finished(digest, context)
        fractions = None
        if reused:
            for path in (output, record_path(output)):
                note_write(path)  # they count as this job's own, so that it may read them
        else:
            loaded = LoadedModel.of(runtime, options, base_labels)
            if need_labels and loaded.labels is None:
                raise no_labels(loaded.name)
            _check_shapes(loaded, reading)
            fractions = job.run(loaded, identity | {"inputs_sha256": digest}, restart, context)
    read_run_record(Source.of(output, "predictions"), context)
    masks = context.provenance.get("masks", False)
    context.warnings[:] = [one for one in context.warnings if one.code != "images_not_run"]
    if work.not_run:
        total = work.not_run + len(work.images)
        message = (
            f"{work.origin} has {len(work.images):,} of the truth's {total:,} images, and only "
            "those were scored. `snellen score` counts the others as missed."
        )
        context.warn("images_left_out", message)
    kept = work.truth
    if kept and not kept.is_proto:  # TFLite's rules score only a run's images anyway
        kept = only_images(kept, {str(entry.id) for entry in work.images.values()})
    return DetectorRun(output, work.origin, work.images, kept, masks, reused, fractions)


def reading_options(protocol: str | None, iou_type: str | None, split: str | None) -> FileOptions:
    """How a run's truth is read and scored. Bad values are refused as ``score coco`` does."""
    given = {"protocol": protocol, "iou_type": iou_type, "split": split}
    chosen = {name: value for name, value in given.items() if value is not None}
    return cast(FileOptions, find_benchmark("coco").options.parse(chosen))


def score_run(run: DetectorRun, reading: FileOptions, context: Context) -> Result | None:
    """Score a run by COCO's rules, or by TFLite's for a proto. Without a truth there is none."""
    if run.truth is None:
        return None
    if not len(run.truth.objects):
        context.warn("no_objects", f"Nothing was scored: {run.truth.source} labels no object here.")
        return None
    rules, found = find_benchmark("coco"), Source.of(run.predictions, "predictions")
    if run.fractions:
        found = Source(str(run.predictions), value=run.fractions)
    options = rules.options.parse({"protocol": reading.protocol, "iou_type": reading.iou_type})
    scoring = Context(context.detailed, warnings=context.warnings, provenance=context.provenance)
    result = evaluate(rules, Source(run.truth.source, value=run.truth), [found], options, scoring)
    warnings = tuple(one for one in result.warnings if one.code != "images_not_run")
    return replace(result, warnings=warnings)


def _check_output(output: Path, inputs: list[object]) -> None:
    paths = [Path(one) for one in inputs if isinstance(one, str | os.PathLike)]
    for path in (output, record_path(output)):
        check_output(path, paths, spare_data=True)
    if output.exists() and not output.is_file():
        fix = "name a file: the run's journal and its record go beside it"
        raise InputError(output, "", "is not a regular file", fix, code="unwritable")


def _check_scoring(truth: Dataset | None, reading: FileOptions) -> None:
    """Refuse before the long part what scoring would refuse after it."""
    for flag, given in (("--protocol", reading.protocol), ("--iou-type", reading.iou_type)):
        if given and truth is None:
            raise bad_option(flag, "has nothing to score", "also give --truth")
    if truth and truth.is_proto and reading.protocol == "coco":
        problem = "is a TFLite ground truth, which lacks the sizes and crowds that COCO needs"
        fix = "give the COCO annotation file, or use --protocol tflite"
        raise InputError(truth.source, "", problem, fix, code="wrong_protocol")


def _check_shapes(model: LoadedModel, reading: FileOptions) -> None:
    if isinstance(model.detector, Detector) and reading.iou_type not in (None, "bbox"):
        head = model.detector.head.describe()
        has_masks = head["name"] == "yolo-seg" or "masks" in str(head.get("outputs"))
        if reading.iou_type == "keypoints" or not has_masks:
            problem = f"cannot be {reading.iou_type} for the {head['name']} head of {model.name}"
            raise bad_option("--iou-type", problem, "leave it out, to score boxes")


@dataclass(frozen=True, slots=True, eq=False)
class _DetectorJob:
    model: Runtime | Function
    options: DetectorOptions
    work: Workload
    output: Path
    tell: Callable[[str], None]

    def identity(self) -> dict[str, Any]:
        if not isinstance(self.model, Runtime):
            return {}
        return dict(zip(("model_sha256", "runtime"), identify(self.model), strict=True))

    def digest(self, identity: Mapping[str, str], base_labels: Sequence[str]) -> str | None:
        """A hash of all that decides the results. A function cannot be hashed."""
        if not isinstance(self.model, Runtime):
            return None
        how, work = self.options, self.work
        parts = (
            (__version__, identity, asdict(replace(how, labels=None))),
            read_labels(how.labels).lines if how.labels else list(base_labels),
            [read_bytes(Source.of(path, "")) for path in configs_beside(self.model.model)],
            [(stamp(work.folder, name), entry) for name, entry in work.images.items()],
            (dict(work.categories), work.not_run),
        )
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    @unguarded()  # an earlier run's output is no input
    def is_finished(self, digest: str | None, context: Context) -> bool:
        """Whether the output is this very run's. Its warnings are then given again."""
        stored = Context()
        if digest and is_file(self.output):
            read_run_record(Source.of(self.output, "predictions"), stored)
        unreadable = any(one.code == "unreadable_images" for one in stored.warnings)
        if not digest or unreadable or stored.provenance.get("inputs_sha256") != digest:
            return False
        for notice in stored.provenance.get("run_warnings", ()):
            context.warn(notice["code"], notice["message"])
        return True

    def run(
        self, model: LoadedModel, identity: dict[str, Any], restart: bool, context: Context
    ) -> TfliteBoxes | None:
        """Run the images, and write the results and their record."""
        work, detector, before = self.work, model.detector, len(context.warnings)
        context.warnings += detector.notices
        classes = model.classes_before(work.categories, context)
        described = detector.describe() | identity
        # The hash counts, not the name. Images and labels may change while a run is unfinished.
        settings = {key: value for key, value in described.items() if key != "inputs_sha256"}
        settings["model"] = None
        if "delegates" not in settings:  # other runtimes share the cores among --jobs
            settings["threads"] = self.options.threads
        with open_journal(self.output, settings, ImageOutcome, restart=restart) as journal:
            if resumed := bool(journal.done):
                self.tell(f"Resuming: {counted(len(journal.done), 'image')} done already.")
            check = classes.check if classes else lambda name, found: None
            try:
                outcomes, unreadable = run_images(
                    detector, work.folder, list(work.images), check, journal, context
                )
            except (KeyboardInterrupt, UnfinishedError):
                if journal.done:
                    kept, path = counted(len(journal.done), "image"), journal_path(self.output)
                    self.tell(f"{path} keeps {kept}. Run the same command to resume.")
                raise
            for fault in list(unreadable.values())[:_FAULTS_SHOWN]:
                self.tell(f"warning: {fault}")
            classes = classes or model.classes_after(outcomes, work.categories, context)
            review(work.images, outcomes, context)
            named = bool(work.truth and work.truth.ids_are_names)
            write_results(self.output, work.images, outcomes, classes, with_names=named)
            notices: list[Notice] = context.warnings[before:]
            provenance = described | {
                "images": len(outcomes),
                "warmup": detector.warmup,
                "batch_size": self.options.batch_size or 1,
                "jobs": context.workers.jobs,
                "cluster": context.workers.scheduler is not None,
                "resumed": resumed,
                "latency_ms": latency_ms(outcomes.values()),
                "masks": any(one.masks is not None for one in outcomes.values()),
                "categories": {str(key): name for key, name in classes.names.items()},
                "labels": list(model.labels.lines) if model.labels else [],
                "run_warnings": notices,
            }
            write_run_record(self.output, provenance, list(unreadable), work.not_run)
        if work.truth is None or not work.truth.is_proto:
            return None
        by_name = {entry.name: outcomes.get(file) for file, entry in work.images.items()}
        return as_tflite_boxes(by_name, classes)
