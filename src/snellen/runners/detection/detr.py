"""The head of DETR and its family in Transformers: class logits and a box for each query."""

from __future__ import annotations

from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import NDArray

from snellen.runners.backends.base import Outputs
from snellen.runners.detection.heads import (
    MOST_QUERIES,
    HeadError,
    ImageDetections,
    Probe,
    check_finite,
    from_centres,
    select,
    sigmoid,
)
from snellen.runners.detection.options import Activation, HeadName

_SOFTMAX = ("detr", "table-transformer", "yolos")  # values of model_type
_BEST_100 = ("conditional_detr", "dab-detr", "deformable_detr", "lw_detr")
_BEST_AS_MANY_AS_QUERIES = ("rt_detr", "rt_detr_v2", "d_fine", "deimv2", "rf_detr")


@dataclass(frozen=True, slots=True)
class Detr:
    """Boxes are centres and sizes, as fractions. None is suppressed."""

    logits: int  # which of the outputs
    boxes: int
    activation: Activation
    classes: int
    min_score: float | None
    max_detections: int | None
    name: HeadName = "detr"

    def decode(self, outputs: Outputs, size: tuple[int, int]) -> ImageDetections:
        """Under a softmax a query gives its best class. Under a sigmoid it may give several."""
        logits, boxes = outputs[self.logits][0], outputs[self.boxes][0]
        check_finite(logits, boxes)
        if self.activation == "softmax":
            weights = np.exp(logits - logits.max(axis=1, keepdims=True))
            query, index = np.arange(len(logits)), weights[:, :-1].argmax(axis=1)
            score = weights[query, index] / weights.sum(axis=1)
        else:
            best = _best(logits.ravel(), self.max_detections or logits.size)
            query, index = np.divmod(best, self.classes)
            score = sigmoid(logits[query, index])
        found = ImageDetections(from_centres(boxes[query]), score, index)
        return select(found, self.min_score, self.max_detections)

    def describe(self) -> dict[str, object]:
        """How the outputs are read, as JSON values."""
        return asdict(self)


def _best(values: NDArray[np.float32], count: int) -> NDArray[np.intp]:
    """The places of the highest values, highest first."""
    least = np.partition(values, -count)[-count] if count < len(values) else -np.inf
    places = np.flatnonzero(values >= least)
    return places[np.argsort(-values[places], kind="stable")[:count]]


def recognise_detr(probe: Probe) -> Detr | None:
    """Find the logits and the boxes: by Transformers' names for them, else by their shapes."""
    how, sample, names = probe.how, probe.sample, [one.name for one in probe.tensors]
    named = "logits" in names and "pred_boxes" in names
    logits, boxes = (names.index("logits"), names.index("pred_boxes")) if named else (0, 1)
    if not (named or len(sample) == 2) or not sample[logits].ndim == sample[boxes].ndim == 3:
        return None
    if sample[logits].shape[:2] != sample[boxes].shape[:2]:
        return None
    if not named and sample[logits].shape[2] == 4 and not _are_fractions(sample[boxes]):
        logits, boxes = boxes, logits
    trusted = named or how.head == "detr"
    if sample[boxes].shape[2] != 4 or not (trusted or _like_queries(sample[logits], sample[boxes])):
        problem = (
            "gives raw values for each anchor, as MediaPipe's detectors do, and the anchors that "
            "turn those into boxes are not in the outputs"
        )
        fix = "export it with its detection post-processing; if it is a DETR, add --head detr"
        raise HeadError(problem, fix)
    probe.refuse_nms_iou()
    activation = how.activation or _activation(probe, sample[logits][0])
    queries, columns = sample[logits].shape[1:]
    usual = 100 if probe.card.family in _BEST_100 else queries
    if activation == "softmax":
        return Detr(logits, boxes, activation, columns - 1, how.min_score, how.max_detections)
    return Detr(logits, boxes, activation, columns, how.min_score, how.max_detections or usual)


def _are_fractions(boxes: NDArray[np.float32]) -> bool:
    return boxes.shape[2] == 4 and bool(((boxes > -0.05) & (boxes < 1.05)).all())


def _like_queries(logits: NDArray[np.float32], boxes: NDArray[np.float32]) -> bool:
    """Anchors are many, their offsets are no fractions, and their scores are often no logits."""
    return _are_fractions(boxes) and boxes.shape[1] <= MOST_QUERIES and bool(logits.min() < 0)


def _activation(probe: Probe, logits: NDArray[np.float32]) -> Activation:
    """Decide by the model's type, else by the number of labels, else by the logits of noise."""
    if probe.card.family in (*_SOFTMAX, *_BEST_100, *_BEST_AS_MANY_AS_QUERIES):
        return "softmax" if probe.card.family in _SOFTMAX else "sigmoid"
    columns = logits.shape[1]
    if (columns in probe.class_counts) != (columns - 1 in probe.class_counts):
        return "sigmoid" if columns in probe.class_counts else "softmax"
    # Noise holds no objects: a softmax then favours its last class, and a sigmoid none.
    if np.median(logits.max(axis=1)) < 0:
        return "sigmoid"
    if np.mean(logits.argmax(axis=1) == columns - 1) > 0.5:
        return "softmax"
    fix = "put its config.json beside it, or give --activation softmax or sigmoid"
    raise HeadError("does not say whether its last class is 'no object'", fix)
