"""What ``snellen run tflite`` does: it joins the runner to the COCO scorer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snellen.api.pipeline import evaluate
from snellen.api.registry import find_benchmark
from snellen.api.result import Result
from snellen.cli.output import note, print_blocks, print_json, print_warnings, progress
from snellen.core.context import Context
from snellen.core.errors import InputError, UnfinishedError, bad_option, counted
from snellen.core.source import Source
from snellen.core.views import Block, Column, Table
from snellen.core.workers import Workers
from snellen.datasets.coco import Dataset, read_dataset
from snellen.datasets.tflite_boxes import TfliteBoxes
from snellen.datasets.tflite_proto import looks_like_ground_truth, read_ground_truth
from snellen.formats.atomic import check_output
from snellen.formats.files import head_text
from snellen.formats.journal import journal_path, open_journal
from snellen.formats.run_record import read_run_record, record_path, write_run_record
from snellen.runners.backends.delegates import parse_delegates
from snellen.runners.backends.litert import Model, Runtime
from snellen.runners.detection.catalogue import Entry, catalogue, entries_of, only_images
from snellen.runners.detection.classes import Classes, by_labels, count_classes
from snellen.runners.detection.detector import Detector, Outcome, Settings
from snellen.runners.detection.heads import Decoding, HeadName
from snellen.runners.detection.labels import Labels, embedded_labels, read_labels
from snellen.runners.detection.preprocess import PerChannel
from snellen.runners.detection.resize import Method
from snellen.runners.detection.results import as_tflite_boxes, review, write_results
from snellen.runners.detection.run import Run, latency_ms, run_images

_FAULTS_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Job:
    """The command's arguments, by their names in `run_tflite`."""

    model: Path
    images: Path
    labels: str | None
    truth: str | None
    output: Path
    protocol: str | None
    threads: int
    delegates: tuple[str, ...]
    delegate_options: str
    warmup: int
    resize: Method | None
    letterbox: bool | None
    mean: PerChannel | None
    std: PerChannel | None
    bgr: bool
    input_size: tuple[int, int] | None
    head: HeadName | None
    outputs: tuple[str, ...] | None
    pixel_boxes: bool
    class_offset: int | None
    min_score: float | None
    nms_iou: float | None
    max_detections: int | None
    restart: bool
    jobs: int | None
    scheduler: str | None
    as_json: bool

    def execute(self) -> None:
        """Check every input before the long part, then run, write, score and print."""
        context = Context(workers=Workers(self.jobs, self.scheduler), progress=progress)
        for path in (self.output, record_path(self.output)):
            check_output(path, filter(None, (self.model, self.labels, self.truth)))
        if self.output.exists() and not self.output.is_file():
            fix = "name a file: the run's journal and its record go beside it"
            raise InputError(self.output, "", "is not a regular file", fix, code="unwritable")
        detector, labels = self._load()
        context.warnings += detector.model.notices
        truth = self._read_truth()
        listed = None if truth is None else entries_of(truth)
        entries = catalogue(self.images, listed, context)
        categories = truth.categories if isinstance(truth, Dataset) else {}
        count = count_classes(detector.head, labels, self.class_offset)
        classes = by_labels(labels, count, self.class_offset, categories, context)
        not_run = len(listed or entries) - len(entries)
        run = self._run(detector, entries, classes, not_run, context)
        read_run_record(Source.of(self.output, "predictions"), context)
        if not_run:
            message = (
                f"{self.images} has {len(entries):,} of the truth's {not_run + len(entries):,} "
                "images, and only those were scored. `snellen score` counts the others as missed."
            )
            context.warn("images_left_out", message)
        results = [] if truth is None else self._score(truth, entries, run, classes, context)
        self._print(results, run, context)

    def _load(self) -> tuple[Detector, Labels]:
        delegates = parse_delegates(self.delegates, self.delegate_options)
        model = Model(Runtime(self.model, self.threads, delegates, self.input_size))
        if self.labels is None:
            labels = embedded_labels(self.model, model.content)
        else:
            labels = read_labels(Source.of(self.labels, "labels"))
        decoding = Decoding(
            self.head,
            self.outputs,
            self.pixel_boxes,
            self.min_score,
            self.nms_iou,
            self.max_detections,
        )
        pixels = self.resize, self.letterbox, self.mean, self.std, self.bgr
        settings = Settings(model.runtime, labels.class_counts, decoding, *pixels, self.warmup)
        return Detector(settings, model), labels

    def _read_truth(self) -> Dataset | TfliteBoxes | None:
        if self.truth is None:
            if self.protocol:
                fix = "also give --truth"
                raise bad_option("--protocol", "has nothing to score", fix)
            return None
        source = Source.of(self.truth, "truth")
        if not looks_like_ground_truth(head_text(source)):
            return read_dataset(source)
        if self.protocol == "coco":
            problem = "is a TFLite ground truth, which lacks the sizes and crowds that COCO needs"
            fix = "give the COCO annotation file, or use --protocol tflite"
            raise InputError(source, "", problem, fix, code="wrong_protocol")
        return read_ground_truth(source)

    def _run(
        self,
        detector: Detector,
        entries: Mapping[str, Entry],
        classes: Classes,
        not_run: int,
        context: Context,
    ) -> Run:
        """Run the images, and write the results and their record."""
        described = detector.describe()
        settings = described | {"model": None}  # the hash counts, not the name
        with open_journal(self.output, settings, Outcome, restart=self.restart) as journal:
            if resumed := bool(journal.done):
                note(f"Resuming: {counted(len(journal.done), 'image')} done already.")
            try:
                run = run_images(detector, self.images, list(entries), classes, journal, context)
            except (KeyboardInterrupt, UnfinishedError):
                if journal.done:
                    kept = (
                        f"{journal_path(self.output)} keeps {counted(len(journal.done), 'image')}"
                    )
                    note(f"{kept}. Run the same command to resume.")
                raise
            for fault in list(run.unreadable.values())[:_FAULTS_SHOWN]:
                note(str(fault), "warning", "yellow")
            review(entries, run.outcomes, context)
            write_results(self.output, entries, run.outcomes, classes)
            provenance = described | {
                "images": len(run.outcomes),
                "warmup": self.warmup,
                "jobs": self.jobs,
                "cluster": self.scheduler is not None,
                "resumed": resumed,
                "latency_ms": latency_ms(run.outcomes.values()),
            }
            write_run_record(self.output, provenance, list(run.unreadable), not_run)
        return run

    def _score(
        self,
        truth: Dataset | TfliteBoxes,
        entries: Mapping[str, Entry],
        run: Run,
        classes: Classes,
        context: Context,
    ) -> list[Result]:
        if isinstance(truth, TfliteBoxes):
            by_name = {entry.name: run.outcomes.get(file) for file, entry in entries.items()}
            found = Source(str(self.output), value=as_tflite_boxes(by_name, classes))
            protocols = ["tflite"]
        else:
            truth = only_images(truth, {str(entry.id) for entry in entries.values()})
            found = Source.of(self.output, "predictions")
            both = not self.as_json and truth.sizes.all()  # TFLite's boxes need the images' sizes
            protocols = ["coco", "tflite"] if both else ["coco"]
        rules, labels = find_benchmark("coco"), Source(str(self.truth), value=truth)
        context.workers = Workers()
        return [
            evaluate(rules, labels, [found], rules.options.parse({"protocol": protocol}), context)
            for protocol in ([self.protocol] if self.protocol else protocols)
        ]

    def _print(self, results: Sequence[Result], run: Run, context: Context) -> None:
        warnings = [one for one in context.warnings if one.code != "images_not_run"]
        if self.as_json:
            summary = results[0].to_dict() if results else {"provenance": context.provenance}
            print_json(summary | {"warnings": warnings})
        else:
            blocks: list[Block] = []
            for result in results:
                options = result.rules.options.parse({"protocol": result.protocol})
                blocks += [*result.rules.describe(result, options), result.signature, ""]
            print_blocks([*blocks, _latency_table(context.provenance)])
        note(f"Wrote {self.output} ({counted(len(run.outcomes), 'image')}) and its record.")
        print_warnings(warnings)


def _latency_table(provenance: Mapping[str, Any]) -> Table:
    shown = ("mean", "std", "p50", "p90", "p95", "p99", "max")
    rows = [
        [stage, *(statistics[name] for name in shown)]
        for stage, statistics in provenance["latency_ms"].items()
    ]
    setting = (
        f"{provenance['head']['name']} head, {provenance['runtime']}, "
        f"{' then '.join(provenance['delegates']) or 'no delegate'}, "
        f"{counted(provenance['threads'], 'thread')}"
    )
    return Table("Latency in ms", [Column("Stage"), *map(Column, shown)], rows, setting)
