"""The labels, from COCO annotations or from a TFLite ground-truth proto."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from snellen.benchmarks.coco import tflite
from snellen.benchmarks.coco.options import CocoOptions, make_setup
from snellen.benchmarks.coco.protocols import protocol_of
from snellen.core.context import Context
from snellen.core.errors import InputError, counted
from snellen.core.signature import Setup, fingerprint
from snellen.core.source import Source
from snellen.datasets import layouts
from snellen.datasets.records import Dataset, Images, Instances
from snellen.engines.detection.protocol import Protocol as Rules
from snellen.metrics.grouping import stable_order
from snellen.metrics.overlap import corners_of


@dataclass(frozen=True, slots=True, eq=False)
class Truth:
    """The labels as one protocol sees them."""

    source: str
    setup: Setup
    images: Images
    categories: Mapping[int, str]
    objects: Instances  # under the tflite protocol, boxes are float32 corners, as fractions
    dataset: Dataset


def read_truth(
    source: Source, options: CocoOptions, context: Context, *, public: bool = False
) -> Truth:
    """Read the labels, which a `public` file may lack, and settle the protocol."""
    if options.protocol:
        options.check_against(options.protocol)
    dataset = layouts.read_truth(source, options, context, public=public)
    if dataset.is_proto:
        return _from_proto(dataset, options)
    protocol = options.protocol or "coco"
    options.check_against(protocol)
    if dataset.federation:
        context.warn(
            "lvis_truth",
            f"{dataset.source} labels each image for only some classes, as LVIS does. These rules "
            "count a detection of any other class as false, so this is not LVIS's AP.",
        )
    if protocol == "tflite":
        return _for_tflite(dataset, options)
    truth = for_coco(dataset, options)
    _warn_of_ids(dataset, context)
    if odd := np.count_nonzero(protocol_of(truth.setup).size_flags(truth.objects.sizes()) == 0):
        context.warn(
            "impossible_area",
            f"{dataset.source}: {counted(odd, 'annotation')} with an area below 0 or above 1e10. "
            "COCO's rules ignore such objects.",
        )
    if options.iou_type == "keypoints":
        _check_keypoints(dataset, protocol_of(truth.setup), context)
    return truth


def for_coco(dataset: Dataset, options: CocoOptions) -> Truth:
    """The annotations under COCO's rules."""
    images = dataset.images()
    assert dataset.objects.crowd is not None
    exempt = dataset.objects.crowd | dataset.unlabelled
    objects = replace(dataset.objects, area=dataset.objects.sizes(), exempt=exempt)
    mark = _fingerprint(images, objects, "coco")
    setup = make_setup("coco", options, mark)
    return Truth(dataset.source, setup, images, dataset.categories, objects, dataset)


def _for_tflite(dataset: Dataset, options: CocoOptions) -> Truth:
    scored = tflite.kept_images(dataset, options.keep_empty_images)
    images = dataset.images(scored)
    kept = dataset.objects.take(~tflite.past_the_edge(dataset))
    corners = tflite.fractions(corners_of(kept.box), dataset.sizes[kept.image])
    objects = Instances(kept.image, kept.category, corners)
    setup = make_setup("tflite", options, _fingerprint(images, objects, "tflite"))
    return Truth(dataset.source, setup, images, dataset.categories, objects, dataset)


def _from_proto(dataset: Dataset, options: CocoOptions) -> Truth:
    if options.protocol == "coco":
        problem = "is a TFLite ground truth, which lacks the sizes and crowds that COCO's rules use"
        fix = "give the COCO annotation file, or use --protocol tflite"
        raise InputError(dataset.source, "", problem, fix, code="wrong_protocol")
    options.check_against("tflite")
    images, objects = dataset.images(), dataset.objects
    setup = make_setup("tflite", options, _fingerprint(images, objects, "tflite"))
    return Truth(dataset.source, setup, images, dataset.categories, objects, dataset)


def _fingerprint(images: Images, objects: Instances, protocol: str) -> str:
    """Hash what the protocol uses, so that a proto equals the annotations that it came from."""
    order = images.order(protocol == "tflite")
    order = order[images.scored[order]]
    position = np.zeros(len(images.ids), np.intp)
    position[order] = np.arange(len(order))
    owner = position[objects.image]
    rows = stable_order(owner)
    columns = (objects.category, objects.box, objects.area, objects.exempt, objects.crowd)
    shapes = (objects.keypoints, objects.mask)
    return fingerprint(
        [images.ids[place] for place in order.tolist()],
        owner[rows],
        *(column.take(rows, axis=0) for column in (*columns, *shapes) if column is not None),
    )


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


def _check_keypoints(dataset: Dataset, rules: Rules, context: Context) -> None:
    objects = dataset.objects
    assert objects.keypoints is not None and objects.area is not None
    count = objects.keypoints.shape[1]
    if len(objects) and count != len(rules.sigmas):
        problem = f"has {count} keypoints an object, but there are {len(rules.sigmas)} sigmas"
        fix = f"give {count} values with --sigmas"
        raise InputError(dataset.source, "", problem, fix, code="bad_keypoints")
    if missing := np.count_nonzero(np.isnan(objects.area)):
        context.warn(
            "missing_area",
            f"{dataset.source}: {counted(missing, 'annotation')} without an area. OKS uses the "
            "box's in its place, which is larger than a mask's and so more lenient.",
        )
