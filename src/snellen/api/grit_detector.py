"""A GRIT submission from a detector, or from its COCO results."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from snellen.api.run_detector import is_model, run_detector
from snellen.benchmarks.grit.detections import (
    IOU_TYPES,
    Exam,
    answers,
    find_images,
    warn_of_misreading,
)
from snellen.benchmarks.grit.writer import SubmissionWriter
from snellen.core.context import Context
from snellen.core.errors import InputError, bad_option, counted, some
from snellen.core.source import Source
from snellen.datasets.layouts import read_truth
from snellen.datasets.options import FileOptions
from snellen.datasets.predictions import read_predictions
from snellen.datasets.records import Dataset
from snellen.formats.atomic import check_output
from snellen.formats.json import write_json
from snellen.formats.run_record import read_run_record
from snellen.formats.text import head_text
from snellen.runners.detection.options import DetectorOptions

_KEYS = {"segmentation": '"segmentation"', "keypoint": '"keypoints"'}  # in a results file


def list_images(root: str, subset: str | None, tasks: Sequence[str], output: Path) -> Dataset:
    """Write an exam's images and categories as a COCO file without annotations."""
    exam = Exam(Source.of(root, "samples"), subset, tasks)
    listed = exam.as_dataset(exam.categories())
    rows = enumerate(zip(listed.file_names, listed.sizes.tolist(), strict=True), 1)
    images = [
        {"id": key, "file_name": name} | ({"width": width, "height": height} if width else {})
        for key, (name, (height, width)) in rows
    ]
    categories = [{"id": key, "name": name} for key, name in listed.categories.items()]
    write_json(output, {"images": images, "categories": categories})
    return listed


@dataclass(frozen=True, slots=True)
class GritDetectJob:
    """The arguments of ``snellen grit detect``."""

    root: str
    detector: str  # a model, or its results
    output: Path
    params: float
    keypoints: str | None  # a pose model's results
    listing: str | None  # the COCO file whose ids the results use
    score_threshold: float
    subset: str | None
    tasks: Sequence[str]
    options: DetectorOptions
    restart: bool

    def execute(self, context: Context, tell: Callable[[str], None]) -> dict[str, int]:
        """Write the submission, and say how many samples of each task it answers."""
        if not 0 <= self.score_threshold <= 1:
            raise bad_option("--score-threshold", "is no score", "give a number from 0 to 1")
        check_output(self.output, filter(None, (self.detector, self.keypoints, self.listing)))
        exam = Exam(Source.of(self.root, "samples"), self.subset, self.tasks)
        writer = SubmissionWriter(self.output, params_in_millions=self.params, subset=exam.subset)
        images = exam.as_dataset({})
        listed = self.listing and read_truth(
            Source.of(self.listing, "listing"), FileOptions(), context, "check"
        )
        ran = is_model(self.detector)
        if ran:
            main = self._run(images, context, tell)
        elif idle := [
            name for name in self.options.given if name not in ("labels", "class_offset")
        ]:
            raise bad_option("--" + idle[0].replace("_", "-"), "is for a model", "leave it out")
        else:
            main = Source.of(self.detector, "predictions")
        sizes = {}
        with writer:
            for task, source in self._sources(exam, main, context).items():
                own = ran and source is main  # this job's run names images by their paths
                truth = (None if own else listed) or _with_classes(images, exam, source)
                sizes[task] = self._answer(exam, task, source, truth, own, writer, context)
        return sizes

    def _run(self, images: Dataset, context: Context, tell: Callable[[str], None]) -> Source:
        """Run the model. Its detections are kept, so that another threshold costs no run."""
        kept = self.output.with_suffix(".detections.json")
        run_detector(
            self.detector,
            None,
            kept,
            context,
            truth=images,
            options=self.options,
            restart=self.restart,
            reuse=True,
            need_labels=True,
            tell=tell,
        )
        context.warnings[:] = [one for one in context.warnings if one.code != "images_left_out"]
        return Source.of(kept, "predictions")

    def _sources(self, exam: Exam, main: Source, context: Context) -> dict[str, Source]:
        """The file that answers each task. One that has no such shapes answers only if asked."""
        head = "" if main.is_folder else head_text(main)
        sources = {task: main for task in exam.samples if self.tasks or _KEYS.get(task, "") in head}
        if self.keypoints:
            if "keypoint" not in exam.samples:
                raise bad_option("--keypoints", "has no keypoint task to answer", "leave it out")
            sources["keypoint"] = Source.of(self.keypoints, "predictions")
        if left := [task for task in exam.samples if task not in sources]:
            message = f"{self.detector} has no shapes for {' or '.join(left)}, which was left out."
            context.warn("tasks_left_out", message)
        return sources

    def _answer(
        self,
        exam: Exam,
        task: str,
        source: Source,
        truth: Dataset,
        own: bool,
        writer: SubmissionWriter,
        context: Context,
    ) -> int:
        reading = FileOptions.parse({"iou_type": IOU_TYPES[task]})
        if not own and (task != "keypoint" or not self.keypoints):
            how = self.options
            reading = replace(reading, labels=how.labels, class_offset=how.class_offset)
        context.provenance.clear()
        read = read_predictions([source], truth, reading, context)
        named = read.other_classes is not None or context.provenance.get("categories")
        if not (named or self.listing):
            message = f"{source} does not name its classes, so their ids were read as COCO's."
            context.warn("coco_ids_assumed", f"{message} See --listing and --labels.")
        category = read.reading.categories(read.found.category, truth.categories)
        found = replace(read.found, category=category, box=read.pixel_boxes())
        paths = sorted({sample.image_id for sample in exam.samples[task]})
        places = _places(paths, truth, own)
        seen = set(found.image.tolist())
        if silent := [path for path in paths if places.get(path) not in seen]:
            _warn_of_silence(source, task, silent, paths, len(paths) - len(places), context)
        samples = [sample for sample in exam.samples[task] if sample.image_id in places]
        names = {**truth.categories, **(read.other_classes or {})}
        warn_of_misreading(source, task, found, names, self.score_threshold, context)
        for sample, answer, sure in answers(
            samples, found, places, names, self.score_threshold, context
        ):
            writer.add(task, sample.example_id, answer, sure)
        return len(samples)


def _with_classes(images: Dataset, exam: Exam, results: Source) -> Dataset:
    """The classes are those that the record of the run names, or else the exam's."""
    record = Context()
    read_run_record(results, record)
    names = {int(key): name for key, name in record.provenance.get("categories", {}).items()}
    return replace(images, categories=names or exam.categories())


def _places(paths: Sequence[str], truth: Dataset, own: bool) -> Mapping[str, int]:
    """Where each image is in the truth. One that the model was not shown is left out."""
    found = find_images(paths, truth.file_names)
    places = {path: at for path, at in found.items() if not own or truth.sizes[at, 0]}
    if not places:
        problem = f"has none of the exam's images, such as {paths[0]}"
        fix = "run the detector on the file that `snellen grit images` writes, and give that"
        raise InputError(truth.source, "", problem, fix, code="unknown_image")
    return places


def _warn_of_silence(
    source: Source, task: str, silent: list[str], paths: list[str], absent: int, context: Context
) -> None:
    """A twin that was never run would look like a model that distortion blinds."""
    message = (
        f"{source} has no detection at all in {counted(len(silent), 'image')} of the "
        f"{len(paths):,} for {task} ({some(silent, 3)}). See that the detector was run on them."
    )
    left_out = f" The samples of the {absent:,} that it was not shown were left out."
    context.warn("images_without_detections", message + left_out * bool(absent))
