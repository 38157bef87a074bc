"""Which head a model has, and how its images are prepared unless the user says otherwise."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

from snellen.core.errors import Notice
from snellen.runners.backends.base import Backend
from snellen.runners.backends.card import UNNORMALISED, Fit
from snellen.runners.detection.detr import Detr, recognise_detr
from snellen.runners.detection.heads import Head, HeadError, Probe
from snellen.runners.detection.options import DetectorOptions, Method
from snellen.runners.detection.preprocess import Preprocessing
from snellen.runners.detection.ssd import FinishedRows, recognise_rows
from snellen.runners.detection.yolo import TASKS, Yolo, other_task, recognise_yolo

_HEADS = (  # tried in this order
    (("ssd", "boxes"), recognise_rows),
    (("detr",), recognise_detr),
    (("yolov8", "yolov5", "yolo-nms", "yolo-seg", "rt-detr"), recognise_yolo),
)
_ZERO_TO_ONE = Preprocessing("bilinear", mean=(0.0,), std=(255.0,))
_IMAGENET = Preprocessing("bilinear", mean=(123.675, 116.28, 103.53), std=(58.395, 57.12, 57.375))


def recognise_head(probe: Probe) -> Head:
    """Find the head that fits the outputs, among those that the options allow."""
    how = probe.how
    if probe.card.task in TASKS:
        raise other_task(probe.card.task, "has")
    for names, recognise in _HEADS:
        if how.head in (None, *names) and (head := recognise(probe)):
            if head.name not in ("ssd", "boxes") and (how.outputs or how.pixel_boxes):
                raise HeadError("is not read as an SSD", "leave out --outputs and --pixel-boxes")
            if how.activation and head.name != "detr":
                raise HeadError("has no detr head", "leave out --activation")
            return head
    fix = (
        "export it with its post-processing, to boxes, scores and classes (--outputs names unusual "
        "ones); or to a DETR's logits and pred_boxes; or to a YOLO's one table, and give "
        "`snellen run detector` its own labels, or --head (for an RT-DETR, --head rt-detr)"
    )
    raise HeadError(f"has no {how.head or 'known'} detection head", fix)


def doubts_of(head: Head, model: object) -> list[Notice]:
    """Say what was assumed of a head that the model does not settle."""
    if isinstance(head, FinishedRows) and head.is_assumed:
        message = (
            f"{model} does not say how its boxes are ordered, so they were read as an SSD's: y1, "
            "x1, y2, x2. If they are x1, y1, x2, y2, give --head boxes; otherwise, --head ssd."
        )
        return [Notice("box_order_assumed", message)]
    if isinstance(head, Yolo) and head.is_assumed:
        message = (
            f"{model} was read as a YOLO, but its output fits an RT-DETR too. If its rows are "
            "queries, give --head rt-detr; otherwise, --head yolov8."
        )
        return [Notice("head_assumed", message)]
    return []


def choose_preprocessing(
    backend: Backend, head: Head, given: DetectorOptions
) -> tuple[Preprocessing, list[Notice]]:
    """The options come first, then what the model says of itself, then the head's custom."""
    card, usual, notices = backend.card, _usual(head, backend.card.family), []
    if card.mean is not None:
        usual = replace(usual, mean=card.mean, std=card.std)
    if card.resize:  # Transformers' processors stretch, or pad as their `fit` says
        usual = replace(usual, resize=cast(Method, card.resize), letterbox=False)
    if backend.input.dtype.kind in "iu" and not backend.input.scale:  # it takes plain pixels
        usual = replace(usual, mean=None, std=None)
    if given.mean is not None or given.std is not None:
        usual = replace(usual, mean=given.mean or (0.0,), std=given.std or (1.0,))
    elif head.name == "detr" and card.mean is None and usual.mean:
        scale = "ImageNet's mean and std" if usual.mean == _IMAGENET.mean else "pixels from 0 to 1"
        message = (
            f"{backend.runtime.model} does not say how to prepare images, so it got {scale}. "
            "Put its preprocessor_config.json beside it, or give --mean and --std."
        )
        notices.append(Notice("preprocessing_assumed", message))
    letterbox = usual.letterbox if given.letterbox is None else given.letterbox
    fit = _fit(backend, head, given)
    resize = given.resize or usual.resize
    chosen = Preprocessing(
        resize, letterbox, usual.mean, usual.std, given.bgr, fit, bool(given.exif)
    )
    return chosen, notices


def _usual(head: Head, family: str) -> Preprocessing:
    if head.name == "ssd":
        return Preprocessing()
    if isinstance(head, Detr):
        return _ZERO_TO_ONE if family in UNNORMALISED else _IMAGENET
    return replace(_ZERO_TO_ONE, letterbox=head.name.startswith("yolo"))


def _fit(backend: Backend, head: Head, given: DetectorOptions) -> Fit | None:
    """How the input's size follows each image's, or None if it is the same for all."""
    card, fixed = backend.card, given.size or backend.input.image_size
    if (
        given.letterbox is None
        and card.fit
        and card.fit.pad_to
        and fixed in (None, card.fit.pad_to)
    ):
        return card.fit
    if fixed or card.size:
        return None
    if given.letterbox is None and (card.fit or head.name == "boxes"):
        return card.fit or Fit()  # torchvision's detectors scale images themselves
    raise HeadError("leaves its input size open", "give it with --input-size WIDTHxHEIGHT")
