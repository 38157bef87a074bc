"""Why TFLite's mAP is not COCO's AP on the same detections."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from snellen.benchmarks.coco import tflite
from snellen.core.context import Context
from snellen.core.errors import counted, some
from snellen.core.evidence import Evidence, Summary
from snellen.datasets.records import Predictions
from snellen.engines.detection.matching import match
from snellen.engines.detection.summary import official, summariser
from snellen.engines.detection.task import Truth, make_task

_VISIBLE = 5e-5  # half of the last decimal printed
_TIES_THAT_MATTER = 1e-3


def explain_tflite_score(
    truth: Truth,
    as_coco: Truth | None,
    predictions: Predictions,
    evidence: Evidence,
    context: Context,
) -> None:
    """Set COCO's AP beside the mAP if the truth allows it, and name what moves them apart."""
    if not len(evidence.tables["objects"]["sample"]) or not len(predictions.found):
        return
    summarise = summariser(evidence, truth.protocol, ["mAP"])
    summary = summarise(evidence.ones())
    mean = summary.metrics["mAP"] or 0
    spurious = _classes_without_objects(evidence, summary)
    if not truth.dataset.is_proto and (
        dropped := np.count_nonzero(tflite.past_the_edge(truth.dataset))
    ):
        context.warn(
            "objects_past_edge",
            f"{truth.dataset.source}: {counted(dropped, 'object')} left out for reaching "
            "past the image's right or bottom edge, as TFLite's preparation does.",
        )
    if as_coco is None:
        if spurious:
            context.warn("classes_without_objects", f"In this mAP, {spurious}.")
    else:
        scored = predictions.images.scored | ~truth.images.scored  # all but those that did not run
        on_all = replace(predictions, images=replace(predictions.images, scored=scored))
        coco = official(match(make_task(as_coco, on_all)), as_coco.protocol, "AP")
        if coco is not None and abs(coco - mean) >= _VISIBLE:
            reasons = [*filter(None, [spurious]), *_other_reasons(truth, as_coco, evidence)]
            rest = "the two break ties between scores or overlaps differently, and round otherwise"
            context.warn(
                "differs_from_coco",
                f"TFLite's mAP is {mean:.4f}, where COCO's AP is {coco:.4f}: "
                f"{'; '.join(reasons) or rest}.",
            )
    low, high = summarise.tie_range().get("mAP", (mean, mean))
    said = any(notice.code == "tied_scores" for notice in context.warnings)
    if high - low >= _TIES_THAT_MATTER and not said:
        context.warn(
            "tied_scores",
            f"Scores tie, and their order can move mAP from {low:.4f} to {high:.4f}. Here they go "
            "by file name and row; run_eval leaves their order to its C++ library.",
        )


def _classes_without_objects(evidence: Evidence, summary: Summary) -> str:
    names = evidence.constants["class_names"]
    present = {names[label] for label in np.unique(evidence.tables["objects"]["label"]).tolist()}
    counted_in = {name: value for name, value in summary.classes.items() if value is not None}
    spurious = [name for name in counted_in if name not in present]
    if not spurious:
        return ""
    return (
        f"AP 0 is counted for {counted(len(spurious), 'class', 'classes')} with detections only "
        f"({some(spurious, 12)}), without which mAP would be "
        f"{np.mean([counted_in[name] for name in sorted(present)]):.4f}"
    )


def _other_reasons(truth: Truth, as_coco: Truth, evidence: Evidence) -> Iterator[str]:
    dataset, cap = truth.dataset, as_coco.protocol.cap
    if dropped := np.count_nonzero(~truth.images.scored):
        images = counted(dropped, "image")
        yield f"it drops {images} without annotations (--keep-empty-images keeps them)"
    if dataset.objects.crowd is not None and (crowds := np.count_nonzero(dataset.objects.crowd)):
        yield f"it takes {counted(crowds, 'crowd region')} for ordinary objects"
    if outside := np.count_nonzero(tflite.past_the_edge(dataset)):
        yield f"it drops {counted(outside, 'object')} past the image's edge"
    if over := np.count_nonzero(evidence.tables["detections"]["rank"] >= cap):
        yield f"it keeps {counted(over, 'detection')} past COCO's cap of {cap} an image and class"
