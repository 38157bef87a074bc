"""What a reader of the score should know about the predictions."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.detection.mistakes import explain_misreading
from snellen.core.context import Context
from snellen.core.errors import counted, some
from snellen.core.evidence import Evidence
from snellen.datasets.records import Predictions
from snellen.engines.detection.matching import match
from snellen.engines.detection.per_image import outcomes
from snellen.engines.detection.summary import objects_of, summariser
from snellen.engines.detection.task import Truth, labels_of, make_task
from snellen.engines.ranked.tracks import share
from snellen.metrics.arrays import Floats, Integers
from snellen.metrics.average_precision import mean_of_defined

_TRIAL_IMAGES = 150
_UNUSUAL_SILENCE = 0.2  # of the images with objects; a high score threshold leaves some empty
_BOXES_TO_JUDGE = 20
_FAR_BEYOND = 1.2  # times an image's side; unclipped boxes overshoot by less
_UNUSUAL_BEYOND = 0.1  # of the boxes
_NOTABLE = 0.005  # of AP or of recall: half a point
_RAISED = 10  # times a cap, to see what it cut
_SCORES_SAMPLED = 5000
_FEW_SCORES = 3


def keep_seen(predictions: Predictions, context: Context) -> Predictions:
    """Score only the images that the predictions name, and say how many those are."""
    images = predictions.images
    scored = images.scored & _seen(predictions)
    if scored.sum() < images.scored.sum():
        context.warn(
            "seen_only",
            f"Only {scored.sum():,} of {counted(images.scored.sum(), 'image')} are scored: those "
            f"that {predictions.source} names. An image that was run but left no record is not "
            "among them, so its objects do not count as missed.",
        )
    return replace(predictions, images=replace(images, scored=scored))


def _seen(predictions: Predictions) -> NDArray[np.bool_]:
    if predictions.seen is not None:
        return predictions.seen
    return np.bincount(predictions.found.image, minlength=len(predictions.images.ids)) > 0


def warn_of_predictions(
    truth: Truth, predictions: Predictions, loaded: bool, context: Context
) -> None:
    """Warn of what shows without matching."""
    found, name = predictions.found, predictions.source
    if not len(found):
        context.warn("no_detections", f"{name} holds no detections, so it scores 0.")
        return
    if len(strangers := _unknown_categories(truth, predictions)):
        kept = truth.protocol.counts_classes_without_objects
        fate = "Each such class counts, with AP 0" if kept else "They are left out"
        names = predictions.other_classes or {}
        listed = some(names.get(key, key) for key in np.unique(strangers).tolist())
        context.warn(
            "unknown_category",
            f"{name}: {counted(len(strangers), 'detection')} with a class{' id' * (not names)} "
            f"that the truth does not list ({listed}). {fate}.",
        )
    if inverted := np.count_nonzero(np.minimum(*predictions.reading.boxes(found.box).T[2:]) < 0):
        context.warn(
            "inverted_boxes",
            f"{name}: {counted(inverted, 'box', 'boxes')} with a negative width or height, "
            "which match nothing.",
        )
    images = predictions.images
    annotated = images.scored & (np.bincount(truth.objects.image, minlength=len(images.ids)) > 0)
    silent = annotated & (np.bincount(found.image, minlength=len(images.ids)) == 0)
    # A loop names every image that it ran, where a file may leave out those without detections.
    exact = loaded and predictions.seen is not None
    silent &= ~_seen(predictions) | (not exact)
    if silent.sum() > (0 if exact else _UNUSUAL_SILENCE * annotated.sum()):
        context.warn(
            "images_without_predictions",
            f"{name} has no detection on {silent.sum():,} of the "
            f"{counted(annotated.sum(), 'image')} that have objects "
            f"({some(images.ids[place] for place in np.flatnonzero(silent)[:6])}). Those objects "
            "count as missed. If the model was run on a part of the set, score only that part "
            f"with {'seen_only=True' if loaded else '--seen-only'}.",
        )


def warn_of_boxes(predictions: Predictions, context: Context) -> None:
    """Without labels to score against, only the images' sizes can show misread boxes."""
    found, reading = predictions.found, predictions.reading
    if len(found) < _BOXES_TO_JUDGE or reading.normalised:
        return
    sizes = predictions.images.sizes[found.image][:, ::-1]
    beyond = (sizes > 0) & (reading.corners(found.box)[:, 2:] > _FAR_BEYOND * sizes)
    often = beyond.any(axis=1).mean()
    if np.quantile(found.box, 0.99) <= 2:
        problem, fix = "seem to be fractions of the image", "If they are, add --normalised"
    elif often > _UNUSUAL_BEYOND:
        problem = f"often ({often:.0%}) reach far past their image"
        fix = "They must be in pixels of the original images"
        if reading.box_format == "xywh" and np.all(found.box[:, 2:] >= found.box[:, :2]):
            fix = "They seem to be corners (x1, y1, x2, y2); if they are, add --box-format xyxy"
    else:
        return
    context.warn("likely_misread", f"The boxes of {predictions.source} {problem}. {fix}.")


def _unknown_categories(truth: Truth, predictions: Predictions) -> Integers:
    """The given id of each detection whose class is not listed. A proto has no such list."""
    given = predictions.found.category
    if truth.dataset.is_proto or (truth.protocol.class_agnostic and not truth.classes):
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
    _warn_of_cap(truth, predictions, evidence, context)
    _warn_of_ties(truth, evidence, context)
    explain_misreading(truth, predictions, evidence, context)


def _warn_of_cap(
    truth: Truth, predictions: Predictions, evidence: Evidence, context: Context
) -> None:
    """Match some of the fullest images again under a higher cap, and count the hits gained."""
    protocol, images, table = truth.protocol, predictions.images, evidence.tables["detections"]
    cap = protocol.cap or protocol.image_cap
    if not cap or (protocol.cap and table["rank"].max(initial=0) < cap - 1):
        return
    over = np.bincount(predictions.found.image, minlength=len(images.ids)) > cap
    if not over.any():
        return
    places = images.order(protocol.single)[evidence.samples["position"]]
    full = over[places]
    if protocol.cap:
        full &= np.bincount(table["sample"][table["rank"] == cap - 1], None, len(evidence)) > 0
    tried = _spread(full)
    scored = np.bincount(places[tried], minlength=len(images.ids)) > 0
    raised = replace(
        protocol, cap=protocol.cap and cap * _RAISED, image_cap=protocol.image_cap and cap * _RAISED
    )
    part = replace(predictions, images=replace(images, scored=scored))
    again = match(make_task(replace(truth, protocol=raised), part))
    positives = objects_of(evidence)()
    gained = _hits(again, len(positives)) - _hits(evidence.select(tried), len(positives))
    recall = mean_of_defined(share(gained, positives)) or 0
    if recall * full.sum() < _NOTABLE * max(tried.sum(), 1):
        return
    if protocol.cap:
        ranks = again.tables["detections"]["rank"][outcomes(again)[0]]
        scope, fix = "an image and class", f"--max-dets {(ranks.max() // 100 + 1) * 100}"
    else:
        scope, fix = "an image", "--protocol fixed"
    amount = counted(gained.sum(), "true hit")
    context.warn(
        "cap_cuts_hits",
        f"The cap of {cap} detections {scope} cut {'at least ' if full.sum() > tried.sum() else ''}"
        f"{amount} from {predictions.source}, whose objects count as missed. Published numbers "
        f"have this cap; to count those hits, add {fix}.",
    )


def _hits(evidence: Evidence, classes: int) -> Floats:
    labels = evidence.tables["detections"]["label"][outcomes(evidence)[0]]
    return np.bincount(labels, minlength=classes).astype(np.float64)


def _warn_of_ties(truth: Truth, evidence: Evidence, context: Context) -> None:
    """A language model gives every box the same score, or one of a few round ones."""
    table, main = evidence.tables["detections"], truth.protocol.main
    # A quantised model has most of its false detections at its lowest scores, but not its hits.
    if not (_mostly_equal(table["score"]) and _mostly_equal(table["score"][table["hit"] != 0])):
        return
    low, high = summariser(evidence, truth.protocol, [main]).tie_range().get(main, (0, 0))
    if high - low >= _NOTABLE:
        context.warn(
            "tied_scores",
            f"Most detections have equal scores, so the order of their rows can move {main} from "
            f"{low:.4f} to {high:.4f}. Here they go by image, then by row. If the model gives no "
            "confidences, precision and recall say more than AP: see `snellen diagnose`.",
        )


def _mostly_equal(scores: Floats) -> bool:
    sample = scores[:: len(scores) // _SCORES_SAMPLED + 1]
    counts = np.sort(np.unique(sample, return_counts=True)[1])[-_FEW_SCORES:]
    return bool(2 * counts[counts > 1].sum() > len(sample))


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
            "distributed sampler's padding or a second run into the same text files would. "
            "The copies were scored, which lowers AP.",
        )


def _spread(marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Keep a few of the marks, evenly spread."""
    eligible = np.flatnonzero(marked)
    kept = np.zeros(len(marked), np.bool_)
    kept[eligible[:: -(-len(eligible) // _TRIAL_IMAGES) or 1]] = True
    return kept
