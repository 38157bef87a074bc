"""The `coco` benchmark: pycocotools' rules, or those of TFLite's `run_eval`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from snellen.benchmarks.coco import tflite
from snellen.benchmarks.detection.base import DetectionBenchmark
from snellen.benchmarks.detection.options import DetectionOptions
from snellen.core.context import Context
from snellen.core.errors import InputError, bad_option, counted
from snellen.core.evidence import Evidence
from snellen.core.options import option
from snellen.datasets.records import Dataset, Predictions
from snellen.engines.detection.protocol import SIZES, Metric, Protocol, usual_metrics
from snellen.engines.detection.task import Truth, marked
from snellen.metrics.keypoints import PERSON_SIGMAS

_CAPS = {"bbox": (1, 10, 100), "segm": (1, 10, 100), "keypoints": (20,)}
_SHAPES = {"bbox": "boxes", "segm": "masks", "keypoints": "keypoints"}


@dataclass(frozen=True)
class CocoOptions(DetectionOptions):
    """The options of ``snellen score coco``."""

    protocol: Literal["coco", "tflite"] | None = option(
        None, "The scoring rules.  [default: coco; tflite for a ground-truth proto]", signed="never"
    )
    max_dets: tuple[int, ...] | None = option(
        None,
        "Caps on detections per image and class. AP uses the largest; one number replaces the "
        "largest default.  [default: 1,10,100; 20 for keypoints]",
        signed="never",
        metavar="N,...",
    )
    sigmas: tuple[float, ...] | None = option(
        None, "Each keypoint's OKS sigma.  [default: COCO's 17]", metavar="X,..."
    )
    keep_empty_images: bool = option(False, "tflite: also score images without annotations.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_dets is not None and min(self.max_dets, default=0) < 1:
            raise bad_option("--max-dets", "must be 1 or more", "give caps such as 1,10,300")
        if self.sigmas is not None and not all(0 < sigma < float("inf") for sigma in self.sigmas):
            raise bad_option("--sigmas", "must be positive", "give values such as 0.026,0.025")
        if self.sigmas is not None and self.iou_type != "keypoints":
            raise bad_option("--sigmas", "applies to keypoints", "add --iou-type keypoints")
        if self.iou_type == "keypoints" and len(self.max_dets or ()) > 1:
            raise bad_option("--max-dets", "keypoints have one cap", "give one number")
        if self.protocol:
            self.check_against(self.protocol)

    def check_against(self, protocol: str) -> None:
        """Refuse options that the protocol has no use for, so that none is silently ignored."""
        if protocol == "coco" and self.keep_empty_images:
            problem = "belongs to the tflite protocol; COCO always scores every image"
            raise bad_option("--keep-empty-images", problem, "drop it, or add --protocol tflite")
        if protocol == "tflite" and self.iou_type not in (None, "bbox"):
            fix = "use COCO annotations and --protocol coco"
            raise bad_option("--iou-type", "the tflite protocol has only boxes", fix)
        if protocol == "tflite" and self.max_dets:
            problem = "the tflite protocol has no cap on detections"
            raise bad_option("--max-dets", problem, "drop it, or use --protocol coco")


class Coco(DetectionBenchmark[CocoOptions]):
    """COCO's AP and AR for boxes, masks and keypoints, and TFLite's mAP."""

    name = "coco"
    title = "COCO"
    options = CocoOptions

    def protocol(self, name: str, signed: Mapping[str, str]) -> Protocol:
        if name == "tflite":
            return tflite.PROTOCOL
        iou_type: Any = signed.get("iou_type", "bbox")
        caps = signed["max_dets"].split(",") if "max_dets" in signed else _CAPS[iou_type]
        sigmas = signed["sigmas"].split(",") if "sigmas" in signed else PERSON_SIGMAS
        sizes = {k: v for k, v in SIZES.items() if k != "small" or iou_type != "keypoints"}
        recall = usual_metrics(sizes, recall=True)
        if iou_type != "keypoints":
            by_cap = {f"AR{cap}": Metric(range(10), recall=True, cap=int(cap)) for cap in caps}
            recall = by_cap | {key: metric for key, metric in recall.items() if metric.size}
        return Protocol(
            f"COCO {_SHAPES[iou_type]}",
            usual_metrics(sizes) | recall,
            headline=("AP", "AP50", "AP75"),
            iou_type=iou_type,
            sigmas=np.array(sigmas, float),
            sizes=sizes,
            cap=int(caps[-1]),
            last_object_wins=True,
        )

    def prepare(self, dataset: Dataset, options: CocoOptions, context: Context) -> Truth:
        name = options.protocol or ("tflite" if dataset.is_proto else "coco")
        options.check_against(name)
        if dataset.objects.difficult is not None and dataset.objects.difficult.any():
            context.warn(
                "difficult_objects",
                f"{dataset.source}: {counted(dataset.objects.difficult.sum(), 'object')} marked "
                "difficult, which these rules count like any other. Pascal VOC's rules leave them "
                "out: for those, use `snellen score voc`.",
            )
        if name == "coco":
            return self._under_coco(dataset, options, context)
        if dataset.is_proto:
            return self.truth(name, options.signed(), dataset, dataset.objects, dataset.images())
        images = dataset.images(tflite.kept_images(dataset, options.keep_empty_images))
        return self.truth(name, options.signed(), dataset, tflite.kept_objects(dataset), images)

    def _under_coco(self, dataset: Dataset, options: CocoOptions, context: Context) -> Truth:
        iou_type = options.iou_type or "bbox"
        signed = options.signed() | {"iou_type": iou_type}
        caps = sorted(set(options.max_dets or _CAPS[iou_type]))
        if len(caps) == 1:
            caps = [cap for cap in _CAPS[iou_type][:-1] if cap < caps[0]] + caps
        if tuple(caps) != _CAPS[iou_type]:
            signed["max_dets"] = ",".join(map(str, caps))
        exempt = marked(dataset.objects.crowd, dataset.unlabelled)
        objects = replace(dataset.objects, area=dataset.objects.sizes(), exempt=exempt)
        truth = self.truth("coco", signed, dataset, objects, dataset.images())
        _warn_of_ids(dataset, context)
        if odd := np.count_nonzero(truth.protocol.size_flags(objects.sizes()) == 0):
            context.warn(
                "impossible_area",
                f"{dataset.source}: {counted(odd, 'annotation')} with an area below 0 or above "
                "1e10. COCO's rules ignore such objects.",
            )
        if iou_type == "keypoints":
            _check_keypoints(dataset, truth.protocol, context)
        return truth

    def match(
        self, truth: Truth, predictions: Predictions, options: CocoOptions, context: Context
    ) -> Evidence:
        evidence = super().match(truth, predictions, options, context)
        if truth.setup.protocol == "tflite":
            from snellen.benchmarks.coco.differences import explain_tflite_score

            alone = truth.dataset.is_proto or options.narrows
            as_coco = None if alone else self._under_coco(truth.dataset, CocoOptions(), Context())
            explain_tflite_score(truth, as_coco, predictions, evidence, context)
        return evidence


def _warn_of_ids(dataset: Dataset, context: Context) -> None:
    """pycocotools keys annotations by id, and goes wrong where ids repeat or one is 0."""
    assert dataset.objects.id is not None
    ids = [key for key in dataset.objects.id.tolist() if key is not None]
    distinct = set(ids)
    if 0 in distinct:
        context.warn(
            "annotation_id_zero",
            f"{dataset.source} has an annotation with id 0. It is scored like any other; "
            "pycocotools counts its match as a false positive, so its AP can be lower.",
        )
    if repeats := len(ids) - len(distinct):
        context.warn(
            "repeated_annotation_ids",
            f"{dataset.source}: {counted(repeats, 'annotation')} with the id of an earlier one. "
            "Each is scored as written; pycocotools scores the last in place of the others.",
        )


def _check_keypoints(dataset: Dataset, protocol: Protocol, context: Context) -> None:
    objects = dataset.objects
    assert objects.keypoints is not None and objects.area is not None
    count = objects.keypoints.shape[1]
    if len(objects) and count != len(protocol.sigmas):
        problem = f"has {count} keypoints an object, but there are {len(protocol.sigmas)} sigmas"
        fix = f"give {count} values with --sigmas"
        raise InputError(dataset.source, "", problem, fix, code="bad_keypoints")
    if missing := np.count_nonzero(np.isnan(objects.area)):
        context.warn(
            "missing_area",
            f"{dataset.source}: {counted(missing, 'annotation')} without an area. OKS uses the "
            "box's in its place, which is larger than a mask's and so more lenient.",
        )
