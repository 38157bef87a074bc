"""The protocol buffers of TFLite's evaluation tools: ground truth in, ground truth and metrics out.

The descriptors are built at run time, so no generated code ties us to one protobuf release.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from snellen.core.errors import Faults, InputError, require, shown
from snellen.core.source import Source
from snellen.datasets.options import FileOptions, Purpose
from snellen.datasets.records import Dataset, Instances, TfliteBoxes
from snellen.formats.files import read_bytes
from snellen.formats.text import head_text, read_text

_PACKAGE = "tflite.evaluation"
# Each field is "number name type". A * marks a repeated one, and = gives a default.
_SCHEMA = {
    "ObjectDetectionGroundTruth": ["1 detection_results *ObjectDetectionResult"],
    "ObjectDetectionResult": [
        "1 objects *ObjectInstance",
        "2 image_name string",
        "3 image_id int64",
    ],
    "ObjectInstance": [
        "1 class_id int32",
        "2 bounding_box NormalizedBoundingBox",
        "3 score float=1",
    ],
    "NormalizedBoundingBox": [
        "1 normalized_top float",
        "2 normalized_bottom float",
        "3 normalized_left float",
        "4 normalized_right float",
    ],
    "EvaluationStageMetrics": ["1 num_runs int32", "2 process_metrics ProcessMetrics"],
    "ProcessMetrics": ["7 object_detection_metrics ObjectDetectionMetrics"],
    "ObjectDetectionMetrics": [
        "1 pre_processing_latency LatencyMetrics",
        "2 inference_latency LatencyMetrics",
        "3 inference_metrics TfliteInferenceMetrics",
        "4 average_precision_metrics ObjectDetectionAveragePrecisionMetrics",
    ],
    "LatencyMetrics": [
        "1 last_us int64",
        "2 max_us int64",
        "3 min_us int64",
        "4 sum_us int64",
        "5 avg_us double",
        "6 std_deviation_us int64",
    ],
    "TfliteInferenceMetrics": ["1 num_inferences int32"],
    "ObjectDetectionAveragePrecisionMetrics": [
        "1 individual_average_precisions *AveragePrecision",
        "2 overall_mean_average_precision float",
    ],
    "AveragePrecision": ["1 iou_threshold float", "2 average_precision float"],
}
_SIDES = ("normalized_left", "normalized_top", "normalized_right", "normalized_bottom")
_TEXT_START = re.compile(r"(?:\s|#[^\r\n]*)*+detection_results\s*[:{<]")
_PREPARE_AGAIN = "copy it again, or make it again with `snellen tflite preprocess`"


def recognise(head: str) -> bool:
    """Whether a file that starts with this text is a ground-truth proto, text or binary."""
    binary = re.match(r"\n.{1,3}(\n.\x08.{1,10}\x12\x14\r|\x12[^\0])", head, re.DOTALL)
    return bool(binary or _TEXT_START.match(head))


def read(source: Source, options: FileOptions, purpose: Purpose) -> Dataset:
    """Read a proto as a data set. Its images go by their ids if all have one, else by name."""
    boxes: TfliteBoxes = source.value if source.is_loaded else read_ground_truth(source)
    count = len(boxes.names)
    usable = None not in boxes.ids and len(set(boxes.ids)) == count
    ids = list(map(str, boxes.ids if usable else boxes.names))
    categories = {key: str(key) for key in np.unique(boxes.class_id).tolist()}
    if options.labels:
        lines = enumerate(map(str.strip, read_text(options.labels).splitlines()))
        categories |= {key: name for key, name in lines if name not in ("", "???")}
    objects = Instances(boxes.image, boxes.class_id, boxes.corners)
    sizes, none = np.zeros((count, 2), np.int64), np.zeros(len(objects), np.bool_)
    root = options.image_folder or (source.path.parent / "images" if source.path else None)
    labels = Dataset(str(source), "proto", ids, boxes.names, sizes, categories, objects, none, none)
    return replace(labels, image_root=root)


def read_ground_truth(source: Source) -> TfliteBoxes:
    """Read an ``ObjectDetectionGroundTruth``, binary or text. The last record of a name wins."""
    records = _parse(source).detection_results
    if not records:
        raise InputError(source, "", "holds no ground truth", _PREPARE_AGAIN, code="empty_file")
    with Faults() as faults:
        for number, record in enumerate(records, 1):
            if problem := _fault_of(record):
                name = f" ({shown(record.image_name)})" if record.image_name else ""
                where = f"record {number}{name}"
                faults.add(source, where, problem, _PREPARE_AGAIN, code="bad_proto")
    latest = list({record.image_name: record for record in records}.values())
    objects = [one for record in latest for one in record.objects]
    truth = TfliteBoxes(
        names=[record.image_name for record in latest],
        ids=[record.image_id if record.HasField("image_id") else None for record in latest],
        image=np.arange(len(latest), dtype=np.int32).repeat([len(one.objects) for one in latest]),
        class_id=np.array([one.class_id for one in objects], np.int64),
        corners=np.array(
            [[getattr(one.bounding_box, side) for side in _SIDES] for one in objects], np.float32
        ).reshape(-1, 4),
        score=np.ones(len(objects), np.float32),
    )
    if len(broken := truth.image[~np.isfinite(truth.corners).all(axis=1)]):
        where, problem = f"image {shown(truth.names[broken[0]])}", "has a box that is not finite"
        raise InputError(source, where, problem, _PREPARE_AGAIN, code="bad_proto")
    return truth


def _parse(source: Source) -> Any:
    message = _message("ObjectDetectionGroundTruth")()
    from google.protobuf import text_format, unknown_fields
    from google.protobuf.message import DecodeError

    if _TEXT_START.match(head_text(source)):
        try:
            return text_format.Parse(read_text(source), message)
        except text_format.ParseError as error:
            where = f"line {error.GetLine()}" if error.GetLine() else ""
            problem = f"is damaged or cut short ({shown(str(error).split(' : ', 1)[-1], 120)})"
            raise InputError(source, where, problem, _PREPARE_AGAIN, code="bad_proto") from None
    try:
        message.ParseFromString(read_bytes(source))
        whole = not len(unknown_fields.UnknownFieldSet(message))
    except DecodeError:
        whole = False
    if not whole:
        problem = "is not a whole ground-truth proto: it is cut short, damaged or another file"
        raise InputError(source, "", problem, _PREPARE_AGAIN, code="bad_proto")
    return message


def _fault_of(record: Any) -> str | None:
    if not record.image_name or not isinstance(record.image_name, str):  # bytes, if not UTF-8
        return "has no readable image_name"
    if not all(one.HasField("class_id") and one.HasField("bounding_box") for one in record.objects):
        return "has an object without a class_id or a bounding_box"
    return None


def encode_ground_truth(truth: TfliteBoxes) -> bytes:
    """Write a binary ``ObjectDetectionGroundTruth``. Scores are left unset."""
    message = _message("ObjectDetectionGroundTruth")()
    records = [
        message.detection_results.add(image_name=name, image_id=image_id)
        for name, image_id in zip(truth.names, truth.ids, strict=True)
    ]
    rows = zip(truth.image.tolist(), truth.class_id.tolist(), truth.corners.tolist(), strict=True)
    for image, class_id, corners in rows:
        box = dict(zip(_SIDES, corners, strict=True))
        records[image].objects.add(class_id=class_id, bounding_box=box)
    return bytes(message.SerializeToString())


def encode_metrics(
    preprocessing_us: Sequence[int],
    inference_us: Sequence[int],
    ap_by_threshold: Mapping[float, float] | None,
    mean_ap: float | None,
) -> bytes:
    """Write a binary ``EvaluationStageMetrics``. `ap_by_threshold` is None without a truth."""
    metrics: dict[str, object] = {
        "pre_processing_latency": _latency(preprocessing_us),
        "inference_latency": _latency(inference_us),
        "inference_metrics": {"num_inferences": len(inference_us)},
    }
    if ap_by_threshold is not None:
        metrics["average_precision_metrics"] = {
            "individual_average_precisions": [
                {"iou_threshold": threshold, "average_precision": value}
                for threshold, value in ap_by_threshold.items()
            ],
            "overall_mean_average_precision": mean_ap,
        }
    message = _message("EvaluationStageMetrics")(
        num_runs=len(inference_us), process_metrics={"object_detection_metrics": metrics}
    )
    return bytes(message.SerializeToString())


def _latency(microseconds: Sequence[int]) -> dict[str, float]:
    return {
        "last_us": microseconds[-1],
        "max_us": max(microseconds),
        "min_us": min(microseconds),
        "sum_us": sum(microseconds),
        "avg_us": sum(microseconds) / len(microseconds),
        "std_deviation_us": int(np.std(microseconds)),
    }


@cache
def _message(name: str) -> Any:
    """The class of a message. Its fields exist only at run time, so it cannot be typed."""
    factory = require("google.protobuf.message_factory", "tflite")
    return factory.GetMessageClass(_pool().FindMessageTypeByName(f"{_PACKAGE}.{name}"))


@cache
def _pool() -> Any:
    from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
    from google.protobuf.descriptor_pool import DescriptorPool

    file = FileDescriptorProto(name="evaluation.proto", package=_PACKAGE, syntax="proto2")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for number, name, declared in map(str.split, fields):
            kind, _, default = declared.removeprefix("*").partition("=")
            message.field.add(
                name=name,
                number=int(number),
                label="LABEL_REPEATED" if declared.startswith("*") else "LABEL_OPTIONAL",
                type=FieldDescriptorProto.TYPE_MESSAGE
                if kind in _SCHEMA
                else f"TYPE_{kind.upper()}",
                type_name=f".{_PACKAGE}.{kind}" if kind in _SCHEMA else None,
                default_value=default or None,
            )
    pool = DescriptorPool()
    pool.Add(file)
    return pool
