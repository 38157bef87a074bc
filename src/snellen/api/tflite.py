"""The jobs of TFLite's own two tools, `preprocess_coco_minival` and `run_eval`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from snellen.api.pipeline import evaluate
from snellen.api.registry import find_benchmark
from snellen.benchmarks.coco.tflite import prepare
from snellen.core.context import Context
from snellen.core.errors import InputError, counted
from snellen.core.source import Source
from snellen.datasets.coco import read_dataset
from snellen.datasets.labels import count_lines, read_labels
from snellen.datasets.records import TfliteBoxes
from snellen.datasets.tflite_proto import encode_metrics, read_ground_truth
from snellen.formats.atomic import check_output, write_bytes
from snellen.runners.backends.base import Runtime
from snellen.runners.detection.catalogue import unmatched
from snellen.runners.detection.classes import CategoryMap, by_labels, by_offset
from snellen.runners.detection.detector import Detector, Settings
from snellen.runners.detection.export import choose_images, export, read_allowlist
from snellen.runners.detection.heads import ImageDetections
from snellen.runners.detection.images import list_images
from snellen.runners.detection.options import DetectorOptions
from snellen.runners.detection.outcome import ImageOutcome
from snellen.runners.detection.results import as_tflite_boxes


def preprocess(
    context: Context,
    images_folder: Path,
    instances_file: str,
    output_folder: Path,
    allowlist_file: str | None,
    num_images: int,
    keep_empty_images: bool,
) -> tuple[TfliteBoxes, Path]:
    """Write the images and the ground truth that `run_eval` reads. Give that truth and its path."""
    allowed = read_allowlist(Source.of(allowlist_file, "allowlist")) if allowlist_file else None
    dataset = read_dataset(Source.of(instances_file, "instances"))
    context.warnings += dataset.notices
    chosen = choose_images(dataset, allowed, num_images, keep_empty_images, context)
    truth = prepare(chosen, keep_empty=True)
    if dropped := len(chosen.objects) - len(truth.class_id):
        boxes = counted(dropped, "box", "boxes")
        context.warn("objects_past_edge", f"Left out {boxes} past an image's right or bottom edge.")
    return truth, export(truth, chosen.file_names, images_folder, output_folder, context)


@dataclass(frozen=True, slots=True)
class RunEvalJob:
    """`run_eval`'s inputs. A path that was not given is empty."""

    runtime: Runtime
    options: DetectorOptions
    labels: str
    images: Path
    proto: str
    truth_labels: str
    output: str

    def execute(
        self, context: Context, watch: Callable[[str, int, int, ImageDetections], None]
    ) -> tuple[list[int], list[int], dict[float, float] | None, float | None]:
        """Give each image's two times in microseconds, the AP at each IoU threshold, and the mAP.

        `watch` gets each image's name, its place, the number of images and its detections.
        """
        if self.output:
            inputs = self.runtime.model, self.labels, self.proto, self.truth_labels, self.images
            check_output(Path(self.output), filter(None, inputs))
        detector = Detector(Settings(self.runtime, self.options))
        context.warnings += detector.notices
        names = list_images(self.images, context)
        truth = read_ground_truth(Source.of(self.proto, "truth")) if self.proto else None
        if not names or (truth and set(names).isdisjoint(truth.names)):
            raise unmatched(self.images, names, truth.names if truth else ())
        classes, outcomes = self._classes(truth, context), {}
        for place, name in enumerate(names):
            outcomes[name] = outcome = detector.detect([detector.prepare(self.images / name)])[0]
            classes.check(name, outcome.detections)
            watch(name, place, len(names), classes.apply(outcome.detections))
        preprocessing = [one.preprocessing_us for one in outcomes.values()]
        inference = [one.inference_us for one in outcomes.values()]
        ap, mean_ap = self._score(truth, outcomes, classes, context) if truth else (None, None)
        if self.output:
            write_bytes(Path(self.output), encode_metrics(preprocessing, inference, ap, mean_ap))
        return preprocessing, inference, ap, mean_ap

    def _classes(self, truth: TfliteBoxes | None, context: Context) -> CategoryMap:
        source, offset = Source.of(self.labels, "labels"), self.options.class_offset or 0
        if self.truth_labels:
            own, source = read_labels(source), Source.of(self.truth_labels, "labels")
            theirs = read_labels(source)
            categories = {line: theirs.lines[line] for line in theirs.named}
            classes, lines = by_labels(own, None, offset, categories, context), len(theirs.lines)
        else:
            lines = count_lines(source)
            classes = by_offset(source.name, lines, offset)
        if truth and len(ids := truth.class_id[(truth.class_id < 0) | (truth.class_id >= lines)]):
            problem = f"covers class ids 0 to {lines - 1}, but the ground truth has {ids[0]}"
            fix = "give a line for every id, from 0 (COCO's file has 91, with ??? for unused ones)"
            raise InputError(source, "", problem, fix, code="bad_labels")
        return classes

    def _score(
        self,
        truth: TfliteBoxes,
        outcomes: Mapping[str, ImageOutcome],
        classes: CategoryMap,
        context: Context,
    ) -> tuple[dict[float, float], float | None]:
        """The AP at each IoU threshold, and the mAP. Neither is defined if no class counts."""
        rules = find_benchmark("coco")
        found = Source("the model's detections", value=as_tflite_boxes(outcomes, classes))
        given = rules.options.parse({"protocol": "tflite"})
        metrics = evaluate(rules, Source(self.proto, value=truth), [found], given, context).metrics
        thresholds = 0.5 + np.arange(10, dtype=np.float32) * np.float32(0.05)
        by_threshold = {one: metrics[f"AP{100 * one:.0f}"] for one in thresholds.tolist()}
        return {one: ap for one, ap in by_threshold.items() if ap is not None}, metrics["mAP"]
