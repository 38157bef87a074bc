"""The options of ``snellen score coco``."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from snellen.benchmarks.coco.protocols import CAPS
from snellen.core.errors import bad_option
from snellen.core.options import option
from snellen.core.signature import Setup
from snellen.datasets.options import FileOptions

Protocol: TypeAlias = Literal["coco", "tflite"]


@dataclass(frozen=True)
class CocoOptions(FileOptions):
    """The rules of scoring, beside the options that say how to read the files."""

    protocol: Protocol | None = option(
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

    score_threshold: float = option(
        0.5, "Give precision and recall at this score.", signed="never", commands=("diagnose",)
    )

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

    def check_against(self, protocol: Protocol) -> None:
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


def make_setup(protocol: Protocol, options: CocoOptions, truth: str) -> Setup:
    """Sign the options that change the rules, each in one spelling."""
    signed = options.signed()
    if protocol == "coco":
        signed["iou_type"] = iou_type = options.iou_type or "bbox"
        caps = sorted(set(options.max_dets or CAPS[iou_type]))
        if len(caps) == 1:
            caps = [cap for cap in CAPS[iou_type][:-1] if cap < caps[0]] + caps
        if tuple(caps) != CAPS[iou_type]:
            signed["max_dets"] = ",".join(map(str, caps))
    return Setup("coco", protocol, signed, truth)
