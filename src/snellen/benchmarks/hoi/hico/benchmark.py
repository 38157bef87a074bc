"""HICO-DET behind the `Benchmark` contract."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.hoi.base import Interactions, images_with
from snellen.benchmarks.hoi.hico import classes, summary
from snellen.benchmarks.hoi.hico.matching import HicoJob
from snellen.benchmarks.hoi.hico.options import HicoOptions
from snellen.benchmarks.hoi.hico.predictions import (
    HicoPredictions,
    looks_like_predictions,
    read_predictions,
    to_upload,
)
from snellen.benchmarks.hoi.hico.truth import HicoTruth, looks_like_truth, read_truth
from snellen.benchmarks.hoi.images import image_names
from snellen.benchmarks.hoi.loading import detached, records_of
from snellen.benchmarks.hoi.near_zero import warn_if_near_zero
from snellen.benchmarks.hoi.tracks import HoiClasses
from snellen.core.benchmark import Scorecard
from snellen.core.context import Context
from snellen.core.errors import Faults
from snellen.core.evidence import Evidence, text_column
from snellen.core.hooks import DemoFiles
from snellen.core.signature import Setup, fingerprint
from snellen.core.source import Source
from snellen.core.views import Block
from snellen.formats.ids import image_stem
from snellen.formats.tree import is_tree


class HicoDet(Interactions[HicoOptions, HicoTruth, HicoPredictions]):
    """Mean average precision over 600 classes of a verb and an object."""

    name = "hicodet"
    title = "HICO-DET"
    usage = (
        "TRUTH is test_hico.json, instances_test2015.json or Diag-HOI's gt_wo_nointer.pkl. PRED "
        "is a Diag-HOI pickle, PPDM's JSON, CDN's results file, or the .mat files that UPT and the "
        "official code use. Either may be a folder."
    )
    options = HicoOptions
    summariser = staticmethod(summary.summariser)
    conventions = staticmethod(summary.conventions)

    def read_truth(self, source: Source, options: HicoOptions, context: Context) -> HicoTruth:
        return read_truth(source, options, context)

    def read_predictions(
        self, sources: Sequence[Source], truth: HicoTruth, options: HicoOptions, context: Context
    ) -> HicoPredictions:
        return read_predictions(sources, truth, options, context)

    def match(
        self, truth: HicoTruth, predictions: HicoPredictions, options: HicoOptions, context: Context
    ) -> Evidence:
        guesses, pairs = predictions.guesses, predictions.pairs
        positions = np.arange(len(truth.images), dtype=np.int32)
        samples = {"id": text_column(truth.images), **(pairs.columns if pairs else {})}
        verb_of = classes.VERB_OF.astype(np.intp)
        table = HoiClasses(
            classes.NAMES,
            classes.VERBS,
            verb_of,
            truth.subsets,
            truth.protocols[0].grid(options.ap),
        )
        job = HicoJob(
            _setup(truth, options),
            samples | {"position": positions},
            table.constants() | {"as_published": options.as_published},
            truth.triplets,
            truth.boxes,
            guesses,
            None if pairs is None else pairs.pairs,
            [one.for_matlab_cache() if predictions.from_matlab else one for one in truth.protocols],
            options.pair_nms_threshold if options.pair_nms else None,
            context.detailed,
            options.as_published,
            len(guesses) > 0 and not np.isnan(guesses.action_score).any(),
        )
        evidence = job.run(len(guesses), context.workers)
        warn_if_near_zero(job, evidence, context)
        scored = truth.scored
        if scored.all():
            return evidence
        kept = evidence.select(scored)
        renumbered = {**kept.samples, "position": np.arange(len(kept), dtype=np.int32)}
        return replace(kept, samples=renumbered)

    def headline(self, evidence: Evidence) -> Sequence[str]:
        is_zero_shot = "zero_shot" in evidence.setup.options
        return ("map", "unseen", "seen") if is_zero_shot else ("map", "rare", "non_rare")

    def describe(self, card: Scorecard, options: HicoOptions) -> list[Block]:
        return summary.describe(card)

    def groups(self, evidence: Evidence) -> Mapping[str, NDArray[Any]]:
        rare = np.where(images_with(evidence, "rare"), "yes", "no")
        return {**super().groups(evidence), "has_rare": rare}

    def support(self, evidence: Evidence) -> Mapping[str, int]:
        subsets = evidence.constants["subsets"]
        sizes = {name: int(images_with(evidence, name).sum()) for name in subsets}
        for table in evidence.tables:
            if table.startswith("truths."):
                prefix = table.removeprefix("truths.")
                for name in subsets:
                    sizes[f"{prefix}.{name}"] = int(images_with(evidence, name, table).sum())
                    sizes[f"{evidence.setup.protocol}.{name}"] = sizes[name]
        return sizes

    def coverage(self, truth: HicoTruth, predictions: HicoPredictions) -> float:
        return len(np.unique(predictions.guesses.image)) / len(truth.images)

    def labels_fingerprint(self, truth: Source, options: HicoOptions) -> str | None:
        """Diag-HOI's file of labels has the rare split beside it."""
        if is_tree(truth):
            return None
        subsets = read_truth(truth, options, Context()).subsets
        return fingerprint(subsets["rare"], subsets["non_rare"])

    def recognise(self, head: str) -> Literal["truth", "predictions"] | None:
        if looks_like_truth(head) and "COCO_" not in head:  # V-COCO is converted to the same layout
            return "truth"
        return "predictions" if looks_like_predictions(head) else None

    def split_batch(
        self, batch: object, truth: HicoTruth, options: HicoOptions
    ) -> Iterable[tuple[str, object]]:
        with Faults() as faults:
            records = records_of(Source.of(batch, "batch"), batch, "a list of images", faults)
            names, records = image_names(records, required=True)
        return zip(map(image_stem, names), map(detached, records.rows), strict=True)

    def join_batches(self, records: Mapping[str, object]) -> Sequence[Source]:
        return [Source.of(list(records.values()), "predictions")]

    def to_upload(self, sources: Sequence[Source], options: HicoOptions) -> tuple[str, bytes]:
        return "hicodet.json", to_upload(sources, options)

    def demo(self, folder: Path, seed: int) -> DemoFiles:
        from snellen.benchmarks.hoi.hico.demo import write_demo

        return write_demo(folder, seed)


def _setup(truth: HicoTruth, options: HicoOptions) -> Setup:
    """The fingerprint covers what is scored, so every layout of the same labels has the same."""
    widest = max(truth.protocols, key=lambda protocol: protocol.no_interaction)
    rows, scored = widest.truths(truth.triplets), truth.scored
    names = [image_stem(name) for name, kept in zip(truth.images, scored, strict=True) if kept]
    image = (np.cumsum(scored) - 1)[rows.image]
    sets = [np.intersect1d(truth.subsets[name], rows.label) for name in ("rare", "non_rare")]
    signed = options.signed()
    if own := {k: v.tolist() for k, v in truth.subsets.items() if k.startswith("subset.")}:
        signed["subsets"] = fingerprint(own)
    labels = fingerprint(names, image, rows.label, rows.human, rows.thing, *sets)
    return Setup(HicoDet.name, truth.protocols[0].name, signed, labels)
