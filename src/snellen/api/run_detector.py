"""The job of ``snellen run tflite``: it joins the runner to the COCO scorer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from snellen.api.pipeline import evaluate
from snellen.api.registry import find_benchmark
from snellen.api.result import Result
from snellen.core.context import Context
from snellen.core.errors import InputError, UnfinishedError, bad_option, counted
from snellen.core.source import Source
from snellen.core.workers import Workers
from snellen.datasets.coco import read_dataset
from snellen.datasets.labels import LabelFile, embedded_labels, read_labels
from snellen.datasets.records import Dataset, TfliteBoxes
from snellen.datasets.tflite_proto import read_ground_truth
from snellen.datasets.tflite_proto import recognise as looks_like_ground_truth
from snellen.formats.atomic import check_output
from snellen.formats.journal import journal_path, open_journal
from snellen.formats.run_record import read_run_record, record_path, write_run_record
from snellen.formats.text import head_text
from snellen.runners.backends.delegates import parse_delegates
from snellen.runners.backends.litert import Model, Runtime
from snellen.runners.detection.catalogue import ListedImage, catalogue, entries_of, only_images
from snellen.runners.detection.classes import CategoryMap, by_labels, count_classes
from snellen.runners.detection.detector import Detector, ImageOutcome, Settings
from snellen.runners.detection.options import DetectorOptions
from snellen.runners.detection.results import as_tflite_boxes, review, write_results
from snellen.runners.detection.run import latency_ms, run_images

_FAULTS_SHOWN = 10


@dataclass(frozen=True, slots=True)
class DetectorJob:
    """A model to run on a folder of images. `tell` gets lines for a person who is waiting."""

    model: Path
    images: Path
    truth: str | None
    output: Path
    options: DetectorOptions
    restart: bool
    tell: Callable[[str], None]

    def execute(self, context: Context, *, both_scores: bool) -> list[Result]:
        """Check every input before the long part, then run, write and score."""
        label_file = self.options.labels.path if self.options.labels else None
        for path in (self.output, record_path(self.output)):
            check_output(path, filter(None, (self.model, label_file, self.truth)))
        if self.output.exists() and not self.output.is_file():
            fix = "name a file: the run's journal and its record go beside it"
            raise InputError(self.output, "", "is not a regular file", fix, code="unwritable")
        detector, labels = self._load()
        context.warnings += detector.model.notices
        truth = self._read_truth()
        listed = None if truth is None else entries_of(truth)
        entries = catalogue(self.images, listed, context)
        categories = truth.categories if isinstance(truth, Dataset) else {}
        count = count_classes(detector.head, labels, self.options.class_offset)
        classes = by_labels(labels, count, self.options.class_offset, categories, context)
        not_run = len(listed or entries) - len(entries)
        outcomes = self._run(detector, entries, classes, not_run, context)
        read_run_record(Source.of(self.output, "predictions"), context)
        if not_run:
            message = (
                f"{self.images} has {len(entries):,} of the truth's {not_run + len(entries):,} "
                "images, and only those were scored. `snellen score` counts the others as missed."
            )
            context.warn("images_left_out", message)
        if truth is None:
            return []
        return self._score(truth, entries, outcomes, classes, both_scores, context)

    def _load(self) -> tuple[Detector, LabelFile]:
        how = self.options
        delegates = parse_delegates(how.delegate, how.delegate_options)
        model = Model(Runtime(self.model, how.threads, delegates, how.size))
        labels = (
            read_labels(how.labels) if how.labels else embedded_labels(self.model, model.content)
        )
        settings = Settings(model.runtime, replace(how, labels=None), labels.class_counts)
        return Detector(settings, model), labels

    def _read_truth(self) -> Dataset | TfliteBoxes | None:
        if self.truth is None:
            if self.options.protocol:
                fix = "also give --truth"
                raise bad_option("--protocol", "has nothing to score", fix)
            return None
        source = Source.of(self.truth, "truth")
        if not looks_like_ground_truth(head_text(source)):
            return read_dataset(source)
        if self.options.protocol == "coco":
            problem = "is a TFLite ground truth, which lacks the sizes and crowds that COCO needs"
            fix = "give the COCO annotation file, or use --protocol tflite"
            raise InputError(source, "", problem, fix, code="wrong_protocol")
        return read_ground_truth(source)

    def _run(
        self,
        detector: Detector,
        entries: Mapping[str, ListedImage],
        classes: CategoryMap,
        not_run: int,
        context: Context,
    ) -> dict[str, ImageOutcome]:
        """Run the images, and write the results and their record."""
        described = detector.describe()
        settings = described | {"model": None}  # the hash counts, not the name
        with open_journal(self.output, settings, ImageOutcome, restart=self.restart) as journal:
            if resumed := bool(journal.done):
                self.tell(f"Resuming: {counted(len(journal.done), 'image')} done already.")
            try:
                outcomes, unreadable = run_images(
                    detector, self.images, list(entries), classes, journal, context
                )
            except (KeyboardInterrupt, UnfinishedError):
                if journal.done:
                    kept = counted(len(journal.done), "image")
                    path = journal_path(self.output)
                    self.tell(f"{path} keeps {kept}. Run the same command to resume.")
                raise
            for fault in list(unreadable.values())[:_FAULTS_SHOWN]:
                self.tell(f"warning: {fault}")
            review(entries, outcomes, context)
            write_results(self.output, entries, outcomes, classes)
            provenance = described | {
                "images": len(outcomes),
                "warmup": self.options.warmup,
                "jobs": context.workers.jobs,
                "cluster": context.workers.scheduler is not None,
                "resumed": resumed,
                "latency_ms": latency_ms(outcomes.values()),
            }
            write_run_record(self.output, provenance, list(unreadable), not_run)
        return outcomes

    def _score(
        self,
        truth: Dataset | TfliteBoxes,
        entries: Mapping[str, ListedImage],
        outcomes: Mapping[str, ImageOutcome],
        classes: CategoryMap,
        both: bool,
        context: Context,
    ) -> list[Result]:
        if isinstance(truth, TfliteBoxes):
            by_name = {entry.name: outcomes.get(file) for file, entry in entries.items()}
            found = Source(str(self.output), value=as_tflite_boxes(by_name, classes))
            protocols = ["tflite"]
        else:
            truth = only_images(truth, {str(entry.id) for entry in entries.values()})
            found = Source.of(self.output, "predictions")
            both = both and bool(truth.sizes.all())  # TFLite's boxes need the images' sizes
            protocols = ["coco", "tflite"] if both else ["coco"]
        rules, labels = find_benchmark("coco"), Source(str(self.truth), value=truth)
        context.workers = Workers()
        return [
            evaluate(rules, labels, [found], rules.options.parse({"protocol": protocol}), context)
            for protocol in ([self.options.protocol] if self.options.protocol else protocols)
        ]
