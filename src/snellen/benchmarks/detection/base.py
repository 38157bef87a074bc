"""The base of `coco`, `voc` and `lvis`. What only some commands need is imported late."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.detection import notices
from snellen.core.benchmark import Benchmark, Scorecard
from snellen.core.context import Context
from snellen.core.evidence import Evidence, Summariser
from snellen.core.hooks import DemoFiles, MetricKind
from snellen.core.options import option
from snellen.core.signature import Setup
from snellen.core.source import Source
from snellen.core.views import Block, Diagnosis, Gallery
from snellen.datasets import layouts
from snellen.datasets.coco_results import read_ahead
from snellen.datasets.options import FileOptions, Purpose
from snellen.datasets.predictions import read_predictions
from snellen.datasets.records import Dataset, Images, Instances, Predictions
from snellen.engines.detection.matching import match_in_shards
from snellen.engines.detection.protocol import Protocol
from snellen.engines.detection.summary import required_objects, summariser
from snellen.engines.detection.task import Truth, fingerprint_of, make_task
from snellen.metrics.grouping import is_first


@dataclass(frozen=True)
class DetectionOptions(FileOptions):
    """The options that every detection benchmark has."""

    score_threshold: float = option(
        0.5, "Give precision and recall at this score.", signed="never", commands=("diagnose",)
    )


OptionsT = TypeVar("OptionsT", bound=DetectionOptions)


class DetectionBenchmark(Benchmark[OptionsT, Truth, Predictions]):
    """A subclass says what its protocols are, and which labels they score."""

    usage = (
        "TRUTH is a COCO annotation file, or a TFLite ground-truth proto. PRED is COCO results as "
        "JSON, JSON Lines, CSV or .npy, or the text that run_eval prints with --debug_mode=true. "
        "Several PRED files are the parts of one run."
    )
    sample_noun = "image"

    @abstractmethod
    def protocol(self, name: str, signed: Mapping[str, str]) -> Protocol:
        """Build the rules from a signature's parts, so that a saved result needs nothing else."""

    @abstractmethod
    def prepare(self, dataset: Dataset, options: OptionsT, context: Context) -> Truth:
        """Choose the protocol and the labels that it scores, and hand them to `truth`."""

    def truth(
        self,
        name: str,
        signed: Mapping[str, str],
        dataset: Dataset,
        objects: Instances,
        images: Images,
    ) -> Truth:
        """Sign the labels under the protocol `name`."""
        protocol = self.protocol(name, signed)
        setup = Setup(self.name, name, signed, fingerprint_of(images, objects, protocol))
        return Truth(dataset, setup, protocol, images, objects)

    def protocol_of(self, evidence: Evidence) -> Protocol:
        """The rules under which evidence was matched."""
        return self.protocol(evidence.setup.protocol, evidence.setup.options)

    def read_truth(
        self, source: Source, options: OptionsT, context: Context, purpose: Purpose = "score"
    ) -> Truth:
        dataset = layouts.read_truth(source, options, context, purpose)
        return self.prepare(dataset, options, context)

    def read_ahead(
        self, truth: Source, sources: Sequence[Source], options: OptionsT, context: Context
    ) -> AbstractContextManager[Sequence[Source]]:
        return read_ahead(truth, sources, options.iou_type or "bbox", context.workers)

    def read_predictions(
        self, sources: Sequence[Source], truth: Truth, options: OptionsT, context: Context
    ) -> Predictions:
        predictions = read_predictions(
            sources,
            truth.dataset,
            options,
            context,
            scored=truth.images.scored,
            keypoints=len(truth.protocol.sigmas),
            fractions=truth.protocol.single,
        )
        notices.warn_of_predictions(truth, predictions, context)
        return predictions

    def check(
        self, public: Source, sources: Sequence[Source], options: OptionsT, context: Context
    ) -> None:
        truth = self.read_truth(public, options, context, "check")
        notices.warn_of_boxes(self.read_predictions(sources, truth, options, context), context)

    def match(
        self, truth: Truth, predictions: Predictions, options: OptionsT, context: Context
    ) -> Evidence:
        evidence = match_in_shards(make_task(truth, predictions), context.detailed, context.workers)
        notices.warn_of_score(truth, predictions, evidence, context)
        return evidence

    def summariser(self, evidence: Evidence, wanted: Collection[str] | None = None) -> Summariser:
        return summariser(evidence, self.protocol_of(evidence), wanted)

    def headline(self, evidence: Evidence) -> Sequence[str]:
        return self.protocol_of(evidence).headline

    def coverage(self, truth: Truth, predictions: Predictions) -> float:
        images = predictions.images
        answered = np.bincount(predictions.found.image, minlength=len(images.ids)) > 0
        if predictions.seen is not None:
            answered |= predictions.seen
        return float(answered[: len(truth.images.ids)].mean())

    def recognise(self, head: str) -> Literal["truth", "predictions"] | None:
        return layouts.role_of(head)

    def split_batch(
        self, batch: object, truth: Truth, options: OptionsT
    ) -> Iterable[tuple[str, object]]:
        from snellen.benchmarks.detection.batches import split_batch

        return split_batch(batch, options).items()

    def join_batches(self, records: Mapping[str, object]) -> Sequence[Source]:
        from snellen.benchmarks.detection.batches import join_batches

        return [join_batches(records)]

    def groups(self, evidence: Evidence) -> Mapping[str, NDArray[Any]]:
        counts = np.bincount(required_objects(evidence)[1], minlength=len(evidence))
        names = np.array(["0", "1", "2-4", "5-9", "10+"])
        return {"objects": names[np.digitize(counts, [1, 2, 5, 10])]}

    def metric_kind(self, evidence: Evidence, metric: str) -> MetricKind:
        return "ranked" if metric in self.protocol_of(evidence).metrics else "mean"

    def class_sizes(self, evidence: Evidence) -> Mapping[str, int]:
        names = evidence.constants["class_names"]
        labels, samples = required_objects(evidence)
        sizes = np.bincount(labels[is_first(labels) | is_first(samples)], None, len(names)).tolist()
        return {name: size for name, size in zip(names, sizes, strict=True) if size}

    def support(self, evidence: Evidence) -> Mapping[str, int]:
        return {
            name: len(np.unique(required_objects(evidence, metric.size)[1]))
            for name, metric in self.protocol_of(evidence).metrics.items()
        }

    def confidences(self, evidence: Evidence) -> tuple[NDArray[Any], NDArray[Any]] | None:
        from snellen.engines.detection.operating_point import judged

        scores, right = judged(evidence)
        return (scores, right) if len(scores) and 0 <= scores.min() <= scores.max() <= 1 else None

    def tie_range(self, evidence: Evidence) -> Mapping[str, tuple[float, float]]:
        return summariser(evidence, self.protocol_of(evidence), self.headline(evidence)).tie_range()

    def diagnose(self, evidence: Evidence, options: OptionsT) -> Diagnosis:
        from snellen.engines.detection.diagnosis import diagnose

        return diagnose(evidence, self.protocol_of(evidence), options.score_threshold)

    def describe(self, card: Scorecard, options: OptionsT) -> list[Block]:
        from snellen.engines.detection.tables import describe

        return describe(card, self.protocol_of(card.evidence))

    def galleries(self, evidence: Evidence, limit: int) -> Iterable[Gallery]:
        from snellen.engines.detection.galleries import galleries

        return galleries(evidence, self.protocol_of(evidence), limit)

    def sample_rows(self, evidence: Evidence) -> Iterable[Mapping[str, Any]]:
        from snellen.engines.detection.per_image import sample_rows

        return sample_rows(evidence, self.protocol_of(evidence))

    def demo(self, folder: Path, seed: int) -> DemoFiles:
        from snellen.benchmarks.detection.demo import write_demo

        return write_demo(folder, seed)
