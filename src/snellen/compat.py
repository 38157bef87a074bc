"""pycocotools' `COCOeval` on Snellen's engine, so that a script changes only its import::

    from snellen.compat import COCO, COCOeval

The names, the arrays' shapes, the -1 for what is undefined and the printed lines are pycocotools'.
"""

from __future__ import annotations

import copy
import pickle
from dataclasses import replace
from datetime import datetime
from itertools import product
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import Params

from snellen.api.scoring import issue
from snellen.benchmarks.coco.benchmark import Coco, CocoOptions
from snellen.core.context import Context
from snellen.core.evidence import Evidence, take
from snellen.core.source import Source
from snellen.datasets.layouts import read_truth
from snellen.datasets.predictions import read_predictions
from snellen.engines.detection.matching import Task, match_in_shards
from snellen.engines.detection.protocol import MAX_THRESHOLDS, SIZES, Protocol
from snellen.engines.detection.summary import objects_of, track_of
from snellen.engines.detection.task import as_one_class, make_task
from snellen.engines.ranked.tracks import Ranking, Track
from snellen.metrics.arrays import Floats
from snellen.metrics.average_precision import Grid

__all__ = ["COCO", "COCOeval", "Params"]

_MAX_LEVELS = 255  # of one `Grid`


class COCOeval:
    """Set `params`, then call `evaluate`, `accumulate` and `summarize`."""

    def __init__(self, cocoGt: Any = None, cocoDt: Any = None, iouType: str = "segm") -> None:
        self.cocoGt, self.cocoDt, self.params = cocoGt, cocoDt, Params(iouType=iouType)
        self.eval: dict[str, Any] = {}
        self.stats: Any = []
        self._arrays: dict[str, Floats] = {}
        self._evaluated = b""  # the parameters that gave those arrays
        if cocoGt is not None:
            self.params.imgIds = sorted(cocoGt.getImgIds())
            self.params.catIds = sorted(cocoGt.getCatIds())

    def evaluate(self) -> None:
        """Match the detections. Neither `cocoGt` nor `cocoDt` is changed."""
        params, context = self.params, Context()
        if params.useSegm is not None:
            params.iouType = "segm" if params.useSegm == 1 else "bbox"
        params.imgIds, params.maxDets = np.unique(params.imgIds).tolist(), sorted(params.maxDets)
        if params.useCats:
            params.catIds = np.unique(params.catIds).tolist()
        self._arrays = _arrays(_task(self.cocoGt, self.cocoDt, params, context), params, context)
        self._evaluated = pickle.dumps(vars(params))
        issue(context.warnings)

    def accumulate(self, p: Any = None) -> None:
        """Fill `eval`. Parameters that were changed since `evaluate` take effect."""
        self.params = self.params if p is None else p
        if pickle.dumps(vars(self.params)) != self._evaluated:
            self.evaluate()
        params = self.params
        if not params.useCats:
            params = copy.copy(params)
            params.catIds = [-1]
        counts = list(self._arrays["precision"].shape)
        date = f"{datetime.now():%Y-%m-%d %H:%M:%S}"
        self.eval = {"params": params, "counts": counts, "date": date, **self._arrays}

    def summarize(self) -> None:
        """Print the twelve numbers, or ten for keypoints, and keep them in `stats`."""
        if not self.eval:
            raise RuntimeError("Call accumulate() before summarize().")
        self.stats = np.array([self._line(*line) for line in _lines(self.params)])

    def _line(self, kind: str, threshold: float | None, area: str, cap: int) -> float:
        params, values = self.params, self.eval[kind]
        overlap = f"{params.iouThrs[0]:.2f}:{params.iouThrs[-1]:.2f}"
        if threshold is not None:
            values, overlap = values[np.equal(params.iouThrs, threshold)], f"{threshold:.2f}"
        values = values[..., np.isin(params.areaRngLbl, area), :][
            ..., np.equal(params.maxDets, cap)
        ]
        mean = float(values[values > -1].mean()) if (values > -1).any() else -1.0
        title = f"Average {kind.title():<10} (A{kind[0].upper()})"
        print(f" {title} @[ IoU={overlap:<9} | area={area:>6} | maxDets={cap:>3} ] = {mean:.3f}")
        return mean

    def _not_offered(self, value: object = None) -> NoReturn:
        raise AttributeError(
            "snellen.compat has no evalImgs or ious. To score batch by batch or on several "
            "processes, use snellen.Evaluator. For each detection's outcome, use diagnose --csv."
        )

    evalImgs = ious = property(_not_offered, _not_offered)


def _lines(params: Any) -> list[tuple[str, float | None, str, int]]:
    """What each printed line averages: its array, threshold, range of areas and cap."""
    if params.iouType == "keypoints":
        parts = [(None, "all"), (0.5, "all"), (0.75, "all"), (None, "medium"), (None, "large")]
        return [(kind, *part, 20) for kind in ("precision", "recall") for part in parts]
    caps, sizes = [*params.maxDets, *params.maxDets[-1:] * 2][:3], list(SIZES)[1:]
    return [
        ("precision", None, "all", 100),  # whatever the caps are, so it can be -1
        *(("precision", threshold, "all", caps[2]) for threshold in (0.5, 0.75)),
        *(("precision", None, size, caps[2]) for size in sizes),
        *(("recall", None, "all", cap) for cap in caps),
        *(("recall", None, size, caps[2]) for size in sizes),
    ]


def _task(labels: Any, results: Any, params: Any, context: Context) -> Task:
    """Read the chosen images and classes. Records are joined by their ids alone."""
    images, classes = set(params.imgIds), set(params.catIds)
    objects, detections = (
        [
            one
            for one in coco.dataset.get("annotations", ())
            if one["image_id"] in images and one["category_id"] in classes
        ]
        for coco in (labels, results)
    )
    document = {
        "images": [
            {field: labels.imgs[key].get(field, 0) for field in ("id", "width", "height")}
            for key in params.imgIds
            if key in labels.imgs
        ],
        "categories": [{"id": int(key)} for key in classes],
        "annotations": objects,
    }
    sigmas = params.kpt_oks_sigmas if params.iouType == "keypoints" else None
    options = CocoOptions.parse({"iou_type": params.iouType, "sigmas": sigmas, "class_offset": 0})
    dataset = read_truth(Source("cocoGt", value=document), options, context)
    dataset = replace(dataset, ids_are_names=True)  # so ties keep this order, with "10" before "9"
    truth = Coco().prepare(dataset, options, context)
    source = Source("cocoDt", value=SimpleNamespace(dataset=detections))
    found = read_predictions(
        [source], dataset, options, context, keypoints=len(truth.protocol.sigmas)
    )
    task = make_task(truth, found)
    return task if params.useCats else as_one_class(task)


def _arrays(task: Task, params: Any, context: Context) -> dict[str, Floats]:
    """The axes are thresholds, recall levels (which `recall` lacks), classes, areas and caps.

    One match holds 64 settings, so more thresholds or areas than the usual take several.
    """
    needed = np.minimum(params.iouThrs, 1 - 1e-10)
    if params.iouType == "keypoints" and not params.useCats:
        needed = np.full(len(needed), np.inf)
        context.warn(
            "poses_unmatched",
            "With useCats=0, pycocotools matches no pose, so every AP is 0 here too. For the true "
            "numbers, use snellen.score with class_agnostic=True.",
        )
    thresholds, asked = np.unique(needed, return_inverse=True)
    levels, areas, caps = np.asarray(params.recThrs, float), params.areaRng, params.maxDets
    shape = (len(thresholds), len(levels), len(task.classes), len(areas), len(caps))
    precision, scores, recall = np.empty(shape), np.empty(shape), np.empty(shape[:1] + shape[2:])
    for first, first_area in product(
        range(0, len(thresholds), MAX_THRESHOLDS), range(0, len(areas), len(SIZES))
    ):
        rows = slice(first, first + MAX_THRESHOLDS)
        own = range(len(areas))[first_area : first_area + len(SIZES)]
        sizes = {str(area): tuple(areas[area]) for area in own}
        protocol = replace(task.protocol, thresholds=thresholds[rows], sizes=sizes, cap=caps[-1])
        evidence = match_in_shards(replace(task, protocol=protocol), False, context.workers)
        for place, cap in enumerate(caps):
            for area, track in zip(own, _tracks(evidence, protocol, cap), strict=True):
                cell = (rows, ..., area, place)
                precision[cell], scores[cell], recall[cell] = _curves(track, levels)
    return {"precision": precision[asked], "recall": recall[asked], "scores": scores[asked]}


def _tracks(evidence: Evidence, protocol: Protocol, cap: int) -> list[Track]:
    table = evidence.tables["detections"]
    ranking = Ranking(take(table, table["rank"] < cap), len(evidence.constants["class_ids"]))
    return [
        track_of(ranking, objects_of(evidence, size), protocol, size)
        for size in range(len(protocol.sizes))
    ]


def _curves(track: Track, levels: Floats) -> tuple[Floats, Floats, Floats]:
    """The precision and the score at each recall level, and the highest recall."""
    positives, table, order = track.positives(), track.ranking.predictions, track.ranking.order
    grids = [Grid(levels[at : at + _MAX_LEVELS]) for at in range(0, len(levels), _MAX_LEVELS)]
    precision = np.concatenate([track.curves.precision_at(one, positives) for one in grids], -1)

    # With 4 objects, level 0.6 takes 3 hits, so its score is the third hit's. Level 0 takes none,
    # and has the score of the class's best detection.
    needed = [np.searchsorted(np.arange(n + 1) / max(n, 1), levels) for n in positives.tolist()]
    hits_needed = np.array(needed, np.intp).reshape(len(positives), len(levels))
    labels, ranked, bits = table["label"][order], table["score"][order], table["hit"][order]
    best = _nth(labels, ranked, np.ones_like(hits_needed))
    scores, recall = np.empty_like(precision), np.empty(precision.shape[:2])
    for place, setting in enumerate(track.settings):
        hit = np.flatnonzero(bits & np.uint64(1 << setting))
        scores[place] = np.where(hits_needed, _nth(labels[hit], ranked[hit], hits_needed), best)
        recall[place] = np.bincount(labels[hit], None, len(positives)) / np.maximum(positives, 1)
    for values in (precision, scores, recall):
        values[:, positives == 0] = -1
    return precision.swapaxes(1, 2), scores.swapaxes(1, 2), recall


def _nth(labels: Any, scores: Floats, counts: Any) -> Floats:
    """The score of the n-th row of each class, for each n in its `counts`; 0 if it has fewer."""
    bounds = np.searchsorted(labels, np.arange(len(counts) + 1))[:, None]
    rows = bounds[:-1] + counts - 1
    return np.asarray(np.append(scores, 0)[np.where(rows < bounds[1:], rows, -1)])
