"""The base of `coco`, `voc` and `lvis`. What only some commands need is imported late."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.detection import notices
from snellen.benchmarks.detection.options import DetectionOptions, narrowed
from snellen.core.batches import Joined
from snellen.core.benchmark import Benchmark, Scorecard
from snellen.core.context import Context
from snellen.core.errors import InputError, bad_option
from snellen.core.evidence import Evidence, Summariser
from snellen.core.hooks import DemoFiles, MetricKind
from snellen.core.signature import Setup
from snellen.core.source import Source
from snellen.datasets import layouts
from snellen.datasets.audit import audit, moving_findings
from snellen.datasets.coco_results import read_ahead
from snellen.datasets.options import Purpose
from snellen.datasets.predictions import read_predictions
from snellen.datasets.records import Dataset, Images, Instances, Predictions
from snellen.engines.detection.matching import match_in_shards
from snellen.engines.detection.protocol import Protocol
from snellen.engines.detection.summary import classes_of, required_objects, summariser
from snellen.engines.detection.task import Truth, fingerprint_of, make_task
from snellen.formats.atomic import check_output, write_text
from snellen.metrics.grouping import is_first

if TYPE_CHECKING:
    from snellen.core.inspection import Inspection
    from snellen.core.views import Block, Diagnosis
    from snellen.engines.detection.operating_point import ThresholdSummariser

OptionsT = TypeVar("OptionsT", bound=DetectionOptions)


class DetectionBenchmark(Benchmark[OptionsT, Truth, Predictions]):
    """A subclass says what its protocols are, and which labels they score."""

    usage = (
        "TRUTH is COCO annotations, a YOLO data.yaml, a Darknet or Pascal VOC folder, CVAT's XML "
        "or a TFLite proto. PRED is COCO results as JSON, CSV or .npy, a folder of text files, or "
        "the text that run_eval prints with --debug_mode=true. A folder may be a zip. Several "
        "PRED files are the parts of one run."
    )
    sample_noun = "image"
    takes_targets = True
    threshold_metrics = ("precision", "recall", "f1")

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
        protocol = self._as_signed(name, signed)
        if dataset.is_proto and not protocol.single:
            problem = (
                "is a TFLite ground truth, which lacks the sizes and crowds that these rules use"
            )
            fix = "give the annotation file, or score it as coco with --protocol tflite"
            raise InputError(dataset.source, "", problem, fix, code="wrong_protocol")
        setup = Setup(self.name, name, signed, fingerprint_of(images, objects, protocol))
        return Truth(dataset, setup, protocol, images, objects)

    def protocol_of(self, evidence: Evidence) -> Protocol:
        """The rules under which evidence was matched."""
        return self._as_signed(evidence.setup.protocol, evidence.setup.options)

    def _as_signed(self, name: str, signed: Mapping[str, str]) -> Protocol:
        protocol = replace(self.protocol(name, signed), class_agnostic="class_agnostic" in signed)
        thresholds = signed.get("iou_thresholds")
        return protocol.at(list(map(float, thresholds.split(",")))) if thresholds else protocol

    def read_truth(
        self, source: Source, options: OptionsT, context: Context, purpose: Purpose = "score"
    ) -> Truth:
        if options.suspects is not None:
            check_output(options.suspects)
        dataset = layouts.read_truth(source, options, context, purpose)
        truth = self.prepare(dataset, options, context)
        if purpose == "score" and not truth.protocol.single:  # TFLite has warnings of its own
            context.warnings.extend(moving_findings(dataset, truth.protocol.size_flags))
        if dataset.federation and not truth.protocol.federated:
            context.warn(
                "lvis_truth",
                f"{dataset.source} labels each image for only some classes, as LVIS does. These "
                "rules count a detection of any other class as false, so this is not LVIS's AP. "
                "For that, use `snellen score lvis`.",
            )
        return narrowed(truth, options)

    def audit(self, truth: Source, options: OptionsT, context: Context) -> None:
        try:
            dataset = self.read_truth(truth, options, context, "audit").dataset
        except InputError as error:
            if error.code not in ("bad_mask", "wrong_mask_size"):
                raise
            dataset = layouts.read_truth(truth, options, context)  # this reads only the boxes
            context.warn(error.code, f"Boxes can be scored, but masks cannot. {error}")
        context.warnings.extend(audit(dataset))

    def read_ahead(
        self, truth: Source, sources: Sequence[Source], options: OptionsT, context: Context
    ) -> AbstractContextManager[Sequence[Source]]:
        return read_ahead(sources, options.iou_type or "bbox", context.workers)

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
            any_class=truth.protocol.class_agnostic and not truth.classes,
        )
        if options.seen_only:
            predictions = notices.keep_seen(predictions, context)
        notices.warn_of_predictions(truth, predictions, sources[0].is_loaded, context)
        return predictions

    def check(
        self, public: Source, sources: Sequence[Source], options: OptionsT, context: Context
    ) -> None:
        truth = self.read_truth(public, options, context, "check")
        notices.warn_of_boxes(self.read_predictions(sources, truth, options, context), context)

    def match(
        self, truth: Truth, predictions: Predictions, options: OptionsT, context: Context
    ) -> Evidence:
        if options.seen_only:  # an evaluator may ask for it after the truth was read
            signed = {**truth.setup.options, "seen_only": "yes"}
            truth = replace(truth, setup=replace(truth.setup, options=signed))
        evidence = match_in_shards(make_task(truth, predictions), context.detailed, context.workers)
        notices.warn_of_score(truth, predictions, evidence, context)
        return self.at_threshold(evidence, options.score_threshold)

    def at_threshold(self, evidence: Evidence, threshold: float | None) -> Evidence:
        signed, constants = dict(evidence.setup.options), dict(evidence.constants)
        if threshold is None:
            signed.pop("score_threshold", None)
            constants.pop("score_threshold", None)
        else:
            signed["score_threshold"], constants["score_threshold"] = str(threshold), threshold
        return replace(evidence, setup=replace(evidence.setup, options=signed), constants=constants)

    def summariser(self, evidence: Evidence, wanted: Collection[str] | None = None) -> Summariser:
        ranked = summariser(evidence, self.protocol_of(evidence), wanted)
        cut = _at_threshold(evidence, wanted)
        return ranked if cut is None else Joined(ranked, cut)

    def headline(self, evidence: Evidence) -> Sequence[str]:
        is_cut = "score_threshold" in evidence.constants
        return self.protocol_of(evidence).headline + self.threshold_metrics * is_cut

    def coverage(self, truth: Truth, predictions: Predictions) -> float:
        images = predictions.images
        answered = np.bincount(predictions.found.image, minlength=len(images.ids)) > 0
        if predictions.seen is not None:
            answered |= predictions.seen
        # TFLite's protocol scores only the images with objects, and those are a secret.
        asked = truth.images.scored | truth.protocol.single
        return float(answered[: len(asked)][asked].mean())

    def labels_fingerprint(self, truth: Source, options: OptionsT) -> str | None:
        if layouts.LAYOUTS[layouts.locate(truth, "truth", options.split).layout].form == "file":
            return None
        return self.read_truth(truth, options, Context()).setup.truth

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

    def split_pairs(
        self, outputs: object, targets: object, truth: Truth | None, options: OptionsT
    ) -> Iterable[tuple[str | None, object, object]]:
        from snellen.benchmarks.detection.targets import split_pairs

        return split_pairs(outputs, targets, options, labelled=truth is None)

    def join_targets(
        self, targets: Mapping[str, object], sources: Sequence[Source], options: OptionsT
    ) -> tuple[Source, OptionsT]:
        from snellen.benchmarks.detection.targets import join_targets

        # The label file has named the classes of both sides, which then join by number.
        return join_targets(targets, sources[0].value, options), replace(options, labels=None)

    def groups(self, evidence: Evidence) -> Mapping[str, NDArray[Any]]:
        counts = np.bincount(required_objects(evidence)[1], minlength=len(evidence))
        names = np.array(["0", "1", "2-4", "5-9", "10+"])
        return {"objects": names[np.digitize(counts, [1, 2, 5, 10])]}

    def metric_kind(self, evidence: Evidence, metric: str) -> MetricKind:
        return "ranked" if metric in self.protocol_of(evidence).metrics else "mean"

    def unanswered(self, evidence: Evidence) -> NDArray[np.bool_]:
        return evidence.has_rows("objects") & ~evidence.has_rows("detections")

    def class_sizes(self, evidence: Evidence) -> Mapping[str, int]:
        names = evidence.constants["class_names"]
        labels, samples = required_objects(evidence)
        sizes = np.bincount(labels[is_first(labels) | is_first(samples)], None, len(names)).tolist()
        return {name: size for name, size in zip(names, sizes, strict=True) if size}

    def support(self, evidence: Evidence) -> Mapping[str, int]:
        sizes = {}
        for name, metric in self.protocol_of(evidence).metrics.items():
            labels, samples = required_objects(evidence, metric.size)
            if (classes := classes_of(evidence, metric)) is not None:
                samples = samples[np.isin(labels, classes)]
            sizes[name] = len(np.unique(samples))
        return sizes | (cut.sizes() if (cut := _at_threshold(evidence)) else {})

    def metric_trials(self, evidence: Evidence) -> Mapping[str, int]:
        return cut.trials() if (cut := _at_threshold(evidence)) else {}

    def confidences(self, evidence: Evidence) -> tuple[NDArray[Any], NDArray[Any]] | None:
        from snellen.engines.detection.operating_point import judged

        scores, right = map(judged(evidence).__getitem__, ("score", "right"))
        return (scores, right) if len(scores) and 0 <= scores.min() <= scores.max() <= 1 else None

    def tie_range(self, evidence: Evidence) -> Mapping[str, tuple[float, float]]:
        return summariser(evidence, self.protocol_of(evidence), self.headline(evidence)).tie_range()

    def diagnose(self, evidence: Evidence, options: OptionsT) -> Diagnosis:
        from snellen.engines.detection.diagnosis import diagnose

        threshold = 0.5 if options.score_threshold is None else options.score_threshold
        found = diagnose(evidence, self.protocol_of(evidence), threshold)
        if options.min_precision is None and options.min_recall is None:
            return found
        from snellen.engines.detection.safe_threshold import Floors, choose_thresholds

        floors = Floors(options.min_precision, options.min_recall)
        metrics, blocks = choose_thresholds(evidence, floors)
        return replace(found, metrics=found.metrics | metrics, blocks=[*blocks, *found.blocks])

    def review(self, card: Scorecard, options: OptionsT, context: Context) -> None:
        if options.suspects is not None:
            from snellen.engines.detection.suspects import COLUMNS, suspect_rows
            from snellen.formats.csv import encode_csv

            if not card.detailed:
                raise bad_option("suspects", "needs detailed evidence", "drop detailed=False")
            rows = suspect_rows(card.evidence)
            write_text(options.suspects, encode_csv([COLUMNS, *rows]))

    def describe(self, card: Scorecard, options: OptionsT) -> list[Block]:
        from snellen.engines.detection.tables import describe

        return describe(card, self.protocol_of(card.evidence))

    def inspection(self, evidence: Evidence) -> Inspection:
        from snellen.engines.detection.inspection import inspection

        return inspection(evidence, self.protocol_of(evidence))

    def sample_rows(self, evidence: Evidence) -> Iterable[Mapping[str, Any]]:
        from snellen.engines.detection.per_image import sample_rows

        return sample_rows(evidence, self.protocol_of(evidence))

    def demo(self, folder: Path, seed: int) -> DemoFiles:
        from snellen.benchmarks.detection.demo import synthesise

        return synthesise(seed).write(folder)


def _at_threshold(
    evidence: Evidence, wanted: Collection[str] | None = None
) -> ThresholdSummariser | None:
    if "score_threshold" not in evidence.constants:
        return None
    from snellen.engines.detection.operating_point import ThresholdSummariser

    return ThresholdSummariser(evidence, wanted)
