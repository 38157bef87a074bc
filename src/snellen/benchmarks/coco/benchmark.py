"""The `coco` benchmark. What only some commands need is imported when they call it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.coco import notices
from snellen.benchmarks.coco.joining import make_task
from snellen.benchmarks.coco.options import CocoOptions
from snellen.benchmarks.coco.protocols import protocol_of
from snellen.benchmarks.coco.truth import Truth, read_truth
from snellen.core.benchmark import Benchmark, Scorecard
from snellen.core.context import Context
from snellen.core.evidence import Evidence, Summariser
from snellen.core.hooks import DemoFiles
from snellen.core.source import Source
from snellen.core.views import Block, Diagnosis, Gallery
from snellen.datasets import layouts
from snellen.datasets.coco_results import read_ahead
from snellen.datasets.predictions import read_predictions
from snellen.datasets.records import Predictions
from snellen.engines.detection.matching import match_in_shards
from snellen.engines.detection.summary import required_objects, summariser
from snellen.metrics.grouping import is_first


class Coco(Benchmark[CocoOptions, Truth, Predictions]):
    """COCO's AP and AR for boxes, masks and keypoints, and TFLite's mAP."""

    name = "coco"
    title = "COCO"
    usage = (
        "TRUTH is a COCO annotation file, or a TFLite ground-truth proto. PRED is COCO results as "
        "JSON, JSON Lines, CSV or .npy, or the text that run_eval prints with --debug_mode=true. "
        "Several PRED files are the parts of one run."
    )
    options = CocoOptions
    sample_noun = "image"

    def read_truth(self, source: Source, options: CocoOptions, context: Context) -> Truth:
        return read_truth(source, options, context)

    def read_ahead(
        self, truth: Source, sources: Sequence[Source], options: CocoOptions, context: Context
    ) -> AbstractContextManager[Sequence[Source]]:
        return read_ahead(truth, sources, options.iou_type or "bbox", context.workers)

    def read_predictions(
        self, sources: Sequence[Source], truth: Truth, options: CocoOptions, context: Context
    ) -> Predictions:
        protocol = protocol_of(truth.setup)
        predictions = read_predictions(
            sources,
            truth.dataset,
            options,
            context,
            scored=truth.images.scored,
            keypoints=len(protocol.sigmas),
            fractions=protocol.single,
        )
        notices.warn_of_predictions(truth, predictions, context)
        return predictions

    def check(
        self, public: Source, sources: Sequence[Source], options: CocoOptions, context: Context
    ) -> None:
        truth = read_truth(public, options, context, public=True)
        notices.warn_of_boxes(self.read_predictions(sources, truth, options, context), context)

    def match(
        self, truth: Truth, predictions: Predictions, options: CocoOptions, context: Context
    ) -> Evidence:
        evidence = match_in_shards(make_task(truth, predictions), context.detailed, context.workers)
        notices.warn_of_score(truth, predictions, evidence, context)
        return evidence

    def summariser(self, evidence: Evidence, wanted: Collection[str] | None = None) -> Summariser:
        return summariser(evidence, protocol_of(evidence.setup), wanted)

    def headline(self, evidence: Evidence) -> Sequence[str]:
        return protocol_of(evidence.setup).main, "AP50", "AP75"

    def recognise(self, head: str) -> Literal["truth", "predictions"] | None:
        return layouts.role_of(head)

    def split_batch(
        self, batch: object, truth: Truth, options: CocoOptions
    ) -> Iterable[tuple[str, object]]:
        from snellen.benchmarks.coco.batches import split_batch

        return split_batch(batch, options).items()

    def join_batches(self, records: Mapping[str, object]) -> Sequence[Source]:
        from snellen.benchmarks.coco.batches import join_batches

        return [join_batches(records)]

    def groups(self, evidence: Evidence) -> Mapping[str, NDArray[Any]]:
        counts = np.bincount(required_objects(evidence)[1], minlength=len(evidence))
        names = np.array(["0", "1", "2-4", "5-9", "10+"])
        return {"objects": names[np.digitize(counts, [1, 2, 5, 10])]}

    def class_sizes(self, evidence: Evidence) -> Mapping[str, int]:
        names = evidence.constants["class_names"]
        labels, samples = required_objects(evidence)
        sizes = np.bincount(labels[is_first(labels) | is_first(samples)], None, len(names)).tolist()
        return {name: size for name, size in zip(names, sizes, strict=True) if size}

    def support(self, evidence: Evidence) -> Mapping[str, int]:
        return {
            name: len(np.unique(required_objects(evidence, metric.size)[1]))
            for name, metric in protocol_of(evidence.setup).metrics.items()
        }

    def confidences(self, evidence: Evidence) -> tuple[NDArray[Any], NDArray[Any]] | None:
        from snellen.engines.detection.operating_point import judged

        scores, right = judged(evidence)
        return (scores, right) if len(scores) and 0 <= scores.min() <= scores.max() <= 1 else None

    def tie_range(self, evidence: Evidence) -> Mapping[str, tuple[float, float]]:

        return summariser(
            evidence, protocol_of(evidence.setup), self.headline(evidence)
        ).tie_range()

    def diagnose(self, evidence: Evidence, options: CocoOptions) -> Diagnosis:
        from snellen.engines.detection.diagnosis import diagnose

        return diagnose(evidence, protocol_of(evidence.setup), options.score_threshold)

    def describe(self, card: Scorecard, options: CocoOptions) -> list[Block]:
        from snellen.engines.detection.tables import describe

        return describe(card, protocol_of(card.evidence.setup))

    def galleries(self, evidence: Evidence, limit: int) -> Iterable[Gallery]:
        from snellen.engines.detection.galleries import galleries

        return galleries(evidence, protocol_of(evidence.setup), limit)

    def sample_rows(self, evidence: Evidence) -> Iterable[Mapping[str, Any]]:
        from snellen.engines.detection.per_image import sample_rows

        return sample_rows(evidence, protocol_of(evidence.setup))

    def demo(self, folder: Path, seed: int) -> DemoFiles:
        from snellen.benchmarks.coco.demo import write_demo

        return write_demo(folder, seed)
