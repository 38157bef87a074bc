"""The `lvis` benchmark: COCO's rules for images that are each checked for only some classes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from snellen.benchmarks.detection.base import DetectionBenchmark
from snellen.benchmarks.detection.options import DetectionOptions
from snellen.core.context import Context
from snellen.core.errors import bad_option, counted
from snellen.core.hooks import DemoFiles
from snellen.core.options import option
from snellen.core.signature import fingerprint
from snellen.datasets.records import Dataset
from snellen.engines.detection.protocol import SIZES, Metric, Protocol, usual_metrics
from snellen.engines.detection.task import Truth

# LVIS's evaluator passes over a shape without area, such as an empty mask.
_SIZES = {name: (low or np.nextafter(0, 1), high) for name, (low, high) in SIZES.items()}
_METRICS = {
    **usual_metrics(SIZES),
    **{f"AP{group}": Metric(range(10), group=group) for group in "rcf"},
    **{k: one for k, one in usual_metrics(SIZES, recall=True).items() if len(one.thresholds) > 1},
}


@dataclass(frozen=True)
class LvisOptions(DetectionOptions):
    """The options of ``snellen score lvis``."""

    protocol: Literal["lvis", "fixed"] = option(
        "lvis",
        "Keep the best 300 detections of each image, or the best 10,000 of each class.",
        signed="never",
    )
    iou_type: Literal["bbox", "segm"] | None = option(
        None, "Compare boxes or masks.  [default: bbox]", signed="never"
    )


class Lvis(DetectionBenchmark[LvisOptions]):
    """LVIS's AP (Gupta et al., 2019), and its fixed AP (Dave et al., 2021)."""

    name = "lvis"
    title = "LVIS"
    options = LvisOptions

    def protocol(self, name: str, signed: Mapping[str, str]) -> Protocol:
        iou_type: Any = signed["iou_type"]
        title = "LVIS masks" if iou_type == "segm" else "LVIS boxes"
        return Protocol(
            f"{title}, fixed AP" if name == "fixed" else title,
            _METRICS,
            headline=("AP", "APr", "APc", "APf"),
            iou_type=iou_type,
            sizes=_SIZES,
            image_cap=None if name == "fixed" else 300,
            class_cap=10_000 if name == "fixed" else None,
            federated=True,
            last_object_wins=True,
        )

    def prepare(self, dataset: Dataset, options: LvisOptions, context: Context) -> Truth:
        given, federation = dataset.objects, dataset.federation
        if options.class_agnostic and federation:
            problem = "cannot apply where each image is labelled for only some classes"
            fix = "use `snellen score coco --class-agnostic`, and read its AR, not its AP"
            raise bad_option("--class-agnostic", problem, fix)
        objects = replace(given, area=given.sizes(), crowd=None, exempt=dataset.ignored)
        objects = objects.take(given.sizes() > 0)
        signed = options.signed() | {"iou_type": options.iou_type or "bbox"}
        truth = self.truth(options.protocol, signed, dataset, objects, dataset.images())
        if len(given):  # a test split's public file has none of the fields that are looked for
            _warn_of_truth(dataset, context)
        if federation is None:
            return truth
        lists = [
            sorted((dataset.image_ids[image], category) for image, category in pairs.tolist())
            for pairs in (federation.negative, federation.not_exhaustive)
        ]
        mark = fingerprint(truth.setup.truth, lists, sorted(federation.frequency.items()))
        return replace(truth, setup=replace(truth.setup, truth=mark))

    def demo(self, folder: Path, seed: int) -> DemoFiles:
        from snellen.benchmarks.lvis.demo import write_demo

        return write_demo(folder, seed)


def _warn_of_truth(dataset: Dataset, context: Context) -> None:
    objects, federation = dataset.objects, dataset.federation
    if federation is None:
        context.warn(
            "not_federated",
            f"{dataset.source} lacks LVIS's neg_category_ids, so every image is taken to be "
            "labelled for every class, and APr, APc and APf are undefined. A file that was "
            "converted from LVIS's has lost those lists, and does not give LVIS's AP.",
        )
    elif lacking := set(objects.category.tolist()) - set(federation.frequency):
        context.warn(
            "missing_frequency",
            f"{dataset.source}: {counted(len(lacking), 'class', 'classes')} with objects but no "
            "frequency (r, c or f). They count in AP, and in none of APr, APc and APf.",
        )
    if objects.crowd is not None and objects.crowd.any():
        context.warn(
            "crowds_as_objects",
            f"{dataset.source}: {counted(objects.crowd.sum(), 'crowd region')}. LVIS's rules know "
            "no crowds, so each counts as one ordinary object.",
        )
    if empty := np.count_nonzero(objects.sizes() <= 0):
        context.warn(
            "impossible_area",
            f"{dataset.source}: {counted(empty, 'annotation')} with an area of 0 or less. "
            "LVIS's rules leave such objects out.",
        )
