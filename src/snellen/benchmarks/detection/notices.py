"""What a reader of the score should know about the predictions."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from snellen.core.context import Context
from snellen.core.errors import counted, some
from snellen.core.evidence import Evidence
from snellen.datasets.records import Predictions
from snellen.engines.detection.summary import official
from snellen.engines.detection.task import Truth, labels_of
from snellen.metrics.arrays import Integers

_SUSPECT_AP50 = 0.25
_TRIAL_IMAGES = 150
_UNUSUAL_SILENCE = 0.2  # of the images with objects; a high score threshold leaves some empty
_BOXES_TO_JUDGE = 20
_FAR_BEYOND = 1.2  # times an image's side; unclipped boxes overshoot by less
_UNUSUAL_BEYOND = 0.1  # of the boxes


def warn_of_predictions(truth: Truth, predictions: Predictions, context: Context) -> None:
    """Warn of what shows without matching."""
    found, name = predictions.found, predictions.source
    if not len(found):
        context.warn("no_detections", f"{name} holds no detections, so it scores 0.")
        return
    if len(strangers := _unknown_categories(truth, predictions)):
        kept = truth.protocol.counts_classes_without_objects
        fate = "Each such class counts, with AP 0" if kept else "They are left out"
        context.warn(
            "unknown_category",
            f"{name}: {counted(len(strangers), 'detection')} with a class id that the truth does "
            f"not list ({some(np.unique(strangers).tolist())}). {fate}.",
        )
    if inverted := np.count_nonzero(np.minimum(*predictions.reading.boxes(found.box).T[2:]) < 0):
        context.warn(
            "inverted_boxes",
            f"{name}: {counted(inverted, 'box', 'boxes')} with a negative width or height, "
            "which match nothing.",
        )
    images = predictions.images
    annotated = images.scored & (np.bincount(truth.objects.image, minlength=len(images.ids)) > 0)
    silent = np.flatnonzero(annotated & (np.bincount(found.image, minlength=len(images.ids)) == 0))
    if len(silent) > _UNUSUAL_SILENCE * np.count_nonzero(annotated):
        context.warn(
            "images_without_predictions",
            f"{name} has no detection on {len(silent):,} of the "
            f"{counted(np.count_nonzero(annotated), 'image')} that have objects "
            f"({some(images.ids[place] for place in silent[:6])}). Those objects count as missed. "
            "If the model was run on a part of the set, score it against that part's annotations.",
        )


def warn_of_boxes(predictions: Predictions, context: Context) -> None:
    """Without labels to score against, only the images' sizes can show misread boxes."""
    found, reading = predictions.found, predictions.reading
    if len(found) < _BOXES_TO_JUDGE or reading.normalised:
        return
    sizes = predictions.images.sizes[found.image][:, ::-1]
    beyond = (sizes > 0) & (reading.corners(found.box)[:, 2:] > _FAR_BEYOND * sizes)
    share = beyond.any(axis=1).mean()
    if np.quantile(found.box, 0.99) <= 2:
        problem, fix = "seem to be fractions of the image", "If they are, add --normalised"
    elif share > _UNUSUAL_BEYOND:
        problem = f"often ({share:.0%}) reach far past their image"
        fix = "They must be in pixels of the original images"
        if reading.box_format == "xywh" and np.all(found.box[:, 2:] >= found.box[:, :2]):
            fix = "They seem to be corners (x1, y1, x2, y2); if they are, add --box-format xyxy"
    else:
        return
    context.warn("likely_misread", f"The boxes of {predictions.source} {problem}. {fix}.")


def _unknown_categories(truth: Truth, predictions: Predictions) -> Integers:
    """The given id of each detection whose class is not listed. A proto has no such list."""
    given = predictions.found.category
    if truth.dataset.is_proto:
        return given[:0]
    categories = predictions.reading.categories(given, truth.dataset.categories)
    return given[labels_of(categories, sorted(truth.dataset.categories)) < 0]


def warn_of_score(
    truth: Truth, predictions: Predictions, evidence: Evidence, context: Context
) -> None:
    """Warn of what the matches show, and explain a low score."""
    if not len(evidence.tables["objects"]["sample"]):
        context.warn(
            "no_objects", f"{truth.dataset.source} has no object to find in the scored images."
        )
        return
    if not len(predictions.found):
        return
    _warn_of_repeats(truth, predictions, evidence, context)
    trial = _trial_images(evidence)
    suspect = (official(evidence.select(trial), truth.protocol, "AP50") or 0) < _SUSPECT_AP50
    if suspect or any(notice.code == "unknown_category" for notice in context.warnings):
        from snellen.benchmarks.detection.mistakes import explain_low_score

        explain_low_score(truth, predictions, evidence, trial, context)


def _warn_of_repeats(
    truth: Truth, predictions: Predictions, evidence: Evidence, context: Context
) -> None:
    """Find images that were written twice. Only those whose scores half tie need a closer look."""
    table, found = evidence.tables["detections"], predictions.found
    tied = np.flatnonzero(table["score"][1:] == table["score"][:-1]) + 1
    samples, ties = np.unique(table["sample"][tied[table["rank"][tied] > 0]], return_counts=True)
    start, stop = (np.searchsorted(table["sample"], samples + end) for end in (0, 1))
    suspects = samples[2 * ties >= stop - start][:_TRIAL_IMAGES]
    if not len(suspects):
        return
    order = predictions.images.order(truth.protocol.single)
    rows = found.take(np.isin(found.image, order[evidence.samples["position"][suspects]]))
    assert rows.score is not None
    content = np.column_stack([rows.image, rows.category, rows.score, rows.box])
    _, first, copies = np.unique(content, axis=0, return_index=True, return_counts=True)
    if len(repeated := np.setdiff1d(rows.image, rows.image[first[copies == 1]])):
        context.warn(
            "repeated_detections",
            f"{predictions.source} holds every detection of some images more "
            f"than once ({some(predictions.images.ids[place] for place in repeated[:6])}), as a "
            "distributed sampler's padding would. The copies were scored, which lowers AP.",
        )


def _trial_images(evidence: Evidence) -> NDArray[np.bool_]:
    """Mark a few samples, evenly spread among those with objects and, if any have, detections."""
    has = {
        name: np.diff(np.searchsorted(table["sample"], np.arange(len(evidence) + 1))) > 0
        for name, table in evidence.tables.items()
    }
    both = has["objects"] & has["detections"]
    eligible = np.flatnonzero(both if both.any() else has["objects"])
    trial = np.zeros(len(evidence), np.bool_)
    trial[eligible[:: -(-len(eligible) // _TRIAL_IMAGES)]] = True
    return trial
