"""The rules of pycocotools, and those of TFLite's `run_eval`."""

from __future__ import annotations

from typing import Any

import numpy as np

from snellen.core.signature import Setup
from snellen.engines.detection.protocol import Metric, Protocol
from snellen.metrics.average_precision import Grid
from snellen.metrics.keypoints import PERSON_SIGMAS

CAPS = {"bbox": (1, 10, 100), "segm": (1, 10, 100), "keypoints": (20,)}

_SHAPES = {"bbox": "boxes", "segm": "masks", "keypoints": "keypoints"}
_SIZES = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
_GRID = Grid(np.linspace(0, 1, 101))
_EVERY = range(10)
_AT = {str(50 + 5 * place): range(place, place + 1) for place in _EVERY}

TFLITE = Protocol(
    "TFLite detection",
    {"mAP": Metric(_EVERY)} | {f"AP{key}": Metric(place) for key, place in _AT.items()},
    headline=("mAP", "AP50", "AP75"),
    thresholds=np.float32(0.5) + np.arange(10, dtype=np.float32) * np.float32(0.05),
    grid=Grid(np.arange(101, dtype=np.float32), scale=100),
    counts_classes_without_objects=True,
    single=True,
)


def protocol_of(setup: Setup) -> Protocol:
    """Build the rules from a signature, so that a saved result needs nothing else."""
    if setup.protocol == "tflite":
        return TFLITE
    options = setup.options
    iou_type: Any = options.get("iou_type", "bbox")
    caps = tuple(map(int, options["max_dets"].split(","))) if "max_dets" in options else None
    caps = caps or CAPS[iou_type]
    sizes = {k: v for k, v in _SIZES.items() if k != "small" or iou_type != "keypoints"}
    overall = {"": (_EVERY, 0), "50": (_AT["50"], 0), "75": (_AT["75"], 0)}
    by_size = {name[0]: (_EVERY, size) for size, name in enumerate(sizes) if size}
    metrics = {f"AP{suffix}": Metric(*part) for suffix, part in (overall | by_size).items()}
    if iou_type == "keypoints":
        metrics |= {f"AR{suffix}": Metric(*part, recall=True) for suffix, part in overall.items()}
    else:
        metrics |= {f"AR{cap}": Metric(_EVERY, recall=True, cap=cap) for cap in caps}
    metrics |= {f"AR{suffix}": Metric(*part, recall=True) for suffix, part in by_size.items()}
    return Protocol(
        f"COCO {_SHAPES[iou_type]}",
        metrics,
        headline=("AP", "AP50", "AP75"),
        thresholds=np.linspace(0.5, 0.95, 10),
        grid=_GRID,
        iou_type=iou_type,
        sigmas=np.array(
            options["sigmas"].split(",") if "sigmas" in options else PERSON_SIGMAS, float
        ),
        sizes=sizes,
        cap=caps[-1],
        last_object_wins=True,
    )
