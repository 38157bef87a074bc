"""V-COCO behind the `Benchmark` contract."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from snellen.benchmarks.hoi.base import Interactions
from snellen.benchmarks.hoi.images import warn_of_absent
from snellen.benchmarks.hoi.loading import detached, records_of
from snellen.benchmarks.hoi.near_zero import warn_if_near_zero
from snellen.benchmarks.hoi.pair_file import PairFile, read_pairs
from snellen.benchmarks.hoi.tracks import HoiClasses
from snellen.benchmarks.hoi.vcoco import summary
from snellen.benchmarks.hoi.vcoco.detections import (
    PersonDetections,
    holds_arrays,
    looks_like_detections,
    read_detections,
    to_upload,
)
from snellen.benchmarks.hoi.vcoco.matching import VCocoJob
from snellen.benchmarks.hoi.vcoco.options import VCocoOptions
from snellen.benchmarks.hoi.vcoco.truth import VCocoTruth, looks_like_truth, read_truth
from snellen.core.benchmark import Scorecard
from snellen.core.context import Context
from snellen.core.errors import Faults
from snellen.core.evidence import Evidence, text_column
from snellen.core.hooks import DemoFiles
from snellen.core.signature import Setup
from snellen.core.source import Source
from snellen.core.views import Block


@dataclass(frozen=True, slots=True, eq=False)
class VCocoPredictions:
    """One model's detections, and the files that its diagnosis may use."""

    detections: PersonDetections
    verb_scored: PersonDetections | None
    pairs: PairFile | None


class VCoco(Interactions[VCocoOptions, VCocoTruth, VCocoPredictions]):
    """Agent AP, and role AP in two scenarios."""

    name = "vcoco"
    title = "V-COCO"
    usage = (
        "TRUTH is vcoco_test.json, with instances_vcoco_all_2014.json near it, or V-COCO's data "
        "folder. PRED is a detections pickle, as CDN, QPIC, UPT and SCG write it."
    )
    options = VCocoOptions
    summariser = staticmethod(summary.summariser)
    conventions = staticmethod(summary.conventions)

    def read_truth(self, source: Source, options: VCocoOptions, context: Context) -> VCocoTruth:
        return read_truth(source, options, context)

    def read_predictions(
        self, sources: Sequence[Source], truth: VCocoTruth, options: VCocoOptions, context: Context
    ) -> VCocoPredictions:
        images, words = truth.images, truth.vocabulary
        detections = read_detections(sources, images, words, context)
        absent = np.bincount(detections.image, minlength=len(images)) == 0
        warn_of_absent(absent, images, context, "images_without_predictions", "predictions")
        verb_scored = pairs = None
        if options.action_scores is not None:
            verb_scored = read_detections([options.action_scores], images, words, context)
            unscored = ~absent & (np.bincount(verb_scored.image, minlength=len(images)) == 0)
            warn_of_absent(unscored, images, context, "images_without_verb_scores", "verb scores")
        if options.pairs is not None:
            file = read_pairs(options.pairs, images, np.ones_like(absent), context, labelled=False)
            human, thing = file.pairs.human.astype(np.float32), file.pairs.thing.astype(np.float32)
            pairs = replace(file, pairs=replace(file.pairs, human=human, thing=thing))
        return VCocoPredictions(detections, verb_scored, pairs)

    def match(
        self,
        truth: VCocoTruth,
        predictions: VCocoPredictions,
        options: VCocoOptions,
        context: Context,
    ) -> Evidence:
        words, people, pairs = truth.vocabulary, truth.people, predictions.pairs
        samples = {"id": text_column(truth.images), "file": text_column(truth.files)}
        positions = np.arange(len(truth.images), dtype=np.int32)
        job = VCocoJob(
            Setup(self.name, options.protocol, options.signed(), truth.fingerprint()),
            {**samples, **(pairs.columns if pairs else {}), "position": positions},
            _constants(truth, options),
            people,
            truth.boxes,
            words.action_of,
            predictions.detections,
            predictions.verb_scored,
            None if pairs is None else pairs.pairs,
            context.detailed,
            options.as_published,
            options.candidate_limit,
        )
        evidence = job.run(len(predictions.detections) * len(words.roles) // 2, context.workers)
        warn_if_near_zero(job, evidence, context)
        return evidence

    def headline(self, evidence: Evidence) -> Sequence[str]:
        return ("role1", "role2", "agent")

    def describe(self, card: Scorecard, options: VCocoOptions) -> list[Block]:
        return summary.describe(card)

    def coverage(self, truth: VCocoTruth, predictions: VCocoPredictions) -> float:
        return len(np.unique(predictions.detections.image)) / len(truth.images)

    def labels_fingerprint(self, truth: Source, options: VCocoOptions) -> str:
        """The boxes may lie beside a file of labels, or above a folder of them."""
        return read_truth(truth, options, Context()).fingerprint()

    def recognise(self, head: str) -> Literal["truth", "predictions"] | None:
        if looks_like_truth(head):
            return "truth"
        return "predictions" if looks_like_detections(head) else None

    def split_batch(
        self, batch: object, truth: VCocoTruth, options: VCocoOptions
    ) -> Iterable[tuple[str, object]]:
        with Faults() as faults:
            records = records_of(Source.of(batch, "batch"), batch, "a list of detections", faults)
            images = records.integers("image_id").tolist()
        grouped: dict[str, list[object]] = {}
        for image, record in zip(map(str, images), records.rows, strict=True):
            if holds_arrays(record):
                yield image, [detached(record)]
            else:
                grouped.setdefault(image, []).append(detached(record))
        yield from grouped.items()

    def join_batches(self, records: Mapping[str, object]) -> Sequence[Source]:
        rows = [row for image in records.values() if isinstance(image, list) for row in image]
        return [Source.of(rows, "predictions")]

    def to_upload(self, sources: Sequence[Source], options: VCocoOptions) -> tuple[str, bytes]:
        return "vcoco.json", to_upload(sources)

    def demo(self, folder: Path, seed: int) -> DemoFiles:
        from snellen.benchmarks.hoi.vcoco.demo import write_demo

        return write_demo(folder, seed)


def _constants(truth: VCocoTruth, options: VCocoOptions) -> dict[str, object]:
    words = truth.vocabulary
    no_point = np.flatnonzero([words.actions[action] != "point" for action in words.action_of])
    ap = "11-point-float32" if options.ap == "11-point" else options.ap
    roles = np.arange(len(words.roles))
    classes = HoiClasses(words.roles, words.roles, roles, {"no_point": no_point}, ap)
    extra = {"actions": list(words.actions), "as_published": options.as_published}
    return classes.constants() | extra
