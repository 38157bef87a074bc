"""The search for a misread file: one that scores far better if its numbers mean something else.

It looks at the best detections of a sample of images, in two steps. Boxes come first, with
classes set aside: of all conventions and input sizes, which lays the boxes on objects? Those hits
then fill a table of predicted against true classes, which shows how the classes correspond. Only
a reading that wins both is scored in full. The score itself is never changed.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.detection.guesses import (
    INPUTS,
    NUMBERINGS,
    SIDES,
    Y_FIRST,
    Guess,
    from_input,
    in_words,
)
from snellen.benchmarks.detection.trial_images import TrialImages
from snellen.core.context import Context
from snellen.core.errors import InputError
from snellen.core.evidence import Evidence
from snellen.datasets.predictions import with_sizes
from snellen.datasets.records import NO_CLASS, BoxFormat, Predictions, Reading
from snellen.engines.detection.matching import match
from snellen.engines.detection.summary import official
from snellen.engines.detection.task import Truth, labels_of, make_task
from snellen.engines.ranked.low_score import NEAR_ZERO, is_far_better, warn_of_low_score
from snellen.formats.ids import NameIndex
from snellen.metrics.arrays import Integers

_PAIRS = 20_000  # of a detection and an object, in the sample; a permutation gets 50 times more
_PAIRS_FOR_SIZES = 1500  # each is tried under some two hundred inputs
_BEST_AN_IMAGE = 20
_FEWEST_FOR_SIZES = 10  # detections; fewer would fit one of so many inputs by chance
_GOOD_FIT = 0.7  # boxes that fit so well cannot fit far better
_CLEARLY = 1.2  # times the fit or the hits, for a step to prefer another reading
_MANY_HITS = 30
_LOW = 0.25  # of the objects found
_NO_FIT = 0.125  # what chance may give


@np.errstate(all="ignore")
def explain_misreading(
    truth: Truth, predictions: Predictions, evidence: Evidence, context: Context
) -> None:
    """Name a reading that scores far better. Failing that, say what to check near zero."""
    current = guess = Guess(predictions.reading)
    reordered = None
    protocol, is_low = truth.protocol, _finds_few(evidence)
    sample = TrialImages.of(truth, predictions, _PAIRS, _BEST_AN_IMAGE)
    by_stem = _by_stem(truth, predictions, sample) if is_low else None
    predictions, sample = by_stem or (predictions, sample)
    if len(sample.found):
        if protocol.iou_type == "bbox" and (fit := sample.fit_of(current)) < _GOOD_FIT:
            guess = _search_boxes(truth, predictions, sample, fit)
            is_low |= fit < _NO_FIT
        if not protocol.class_agnostic:
            guess, reordered = _search_classes(truth, predictions, sample, guess)
    if guess == current and not reordered and not is_low:
        return
    metric = protocol.main
    given = official(evidence, protocol, metric)
    if given is None:
        return
    mended = given if guess == current and not by_stem else _score(truth, predictions, guess)
    if reordered and _earns_its_order(
        reordered, ap := _score(truth, predictions, reordered), mended
    ):
        guess, mended = reordered, ap
    if is_far_better(mended, given) or (guess.order and mended > given):
        causes, steps = in_words(truth, predictions, guess, bool(by_stem))
        message = (
            f"{metric} is only {given:.4f}, and {predictions.source} seems to have {causes}. Read "
            f"that way, it scores {metric} {mended:.4f}. If that is what it holds, {steps}."
        )
        context.warn(
            "near_zero" if guess.resized and given < NEAR_ZERO else "likely_misread", message
        )
        return
    otherwise = (
        f"{metric} is {given:.4f}, and no other reading of the boxes or classes explains it. "
        "See that shapes are in pixels of the original images, not of the model's input, and "
        "that each image id belongs to the image that was run."
    )
    warn_of_low_score(given, None, lambda: otherwise, context)


def _earns_its_order(guess: Guess, score: float, without: float) -> bool:
    """Whether classes are in another order, or the model merely takes a few cows for sheep.

    Two classes of many that changed places cost little of the mean, but all of their own AP.
    """
    least = 0 if guess.moved_hits >= _MANY_HITS else NEAR_ZERO
    return is_far_better(score, without) or (len(guess.order) > 1 and score > without + least)


def _finds_few(evidence: Evidence) -> bool:
    """Whether few objects are found in the images that have detections at all."""
    objects, found = (evidence.tables[name] for name in ("objects", "detections"))
    has_any = evidence.has_rows("detections")
    return bool(np.count_nonzero(found["hit"]) <= _LOW * has_any[objects["sample"]].sum())


def _by_stem(
    truth: Truth, predictions: Predictions, sample: TrialImages
) -> tuple[Predictions, TrialImages] | None:
    """Ultralytics writes 7 for 7.jpg, which the truth may have as the id of another image."""
    images, found = predictions.images, predictions.found
    if images.ids_are_names or truth.protocol.iou_type != "bbox" or not len(sample.found):
        return None
    image = NameIndex(images.files).find_all(images.ids)[found.image]
    if image.min() < 0:
        return None
    moved = replace(predictions, found=replace(found, image=image))
    other, guess = (
        TrialImages.of(truth, moved, _PAIRS, _BEST_AN_IMAGE),
        Guess(predictions.reading),
    )
    least = max(_CLEARLY * sample.fit_of(guess), _NO_FIT)
    return (moved, other) if len(other.found) and other.fit_of(guess) > least else None


def _search_boxes(truth: Truth, predictions: Predictions, sample: TrialImages, fit: float) -> Guess:
    current = predictions.reading
    normalised = bool(np.mean(sample.found.box <= 2) >= 0.99)
    formats = [current.box_format] if predictions.boxes_are_certain else get_args(BoxFormat)
    readings = [replace(current, box_format=one, normalised=normalised) for one in formats]
    guesses = list(map(Guess, readings))
    guesses += [Guess(one, y_first=True) for one in readings if one.box_format in Y_FIRST]
    fits = {guess: sample.fit_of(guess) for guess in guesses}
    best = max(fits, key=fits.__getitem__)
    best, fit = (best, fits[best]) if fits[best] > _CLEARLY * fit else (Guess(current), fit)
    small = TrialImages.of(truth, predictions, _PAIRS_FOR_SIZES, 5)
    if fit >= _GOOD_FIT or len(sample.found) < _FEWEST_FOR_SIZES:
        return best
    # A wrong convention and a wrong size at once leave next to no fit.
    tried = guesses if fit < _NO_FIT else [best]
    fits = {guess: sample.fit_of(guess) for one in tried for guess in _inputs(small, one)}
    top = max(fits.values())
    resized = next(guess for guess in fits if fits[guess] >= 0.98 * top)
    return resized if top > max(_CLEARLY * fit, _NO_FIT) else best


def _inputs(sample: TrialImages, guess: Guess) -> Iterator[Guess]:
    """For each way to resize an image, the size of input that fits best."""
    if guess.reading.normalised:  # fractions of a padded square, whatever its size
        yield from (replace(guess, resized=(kind, 1, 1)) for kind in ("centre", "corner"))
        return
    corners = guess.reading.corners(guess.x_first(sample.found.box))
    sizes = np.tile(SIDES[:, None, None], 2)
    for kind in INPUTS:
        side = SIDES[sample.fit(from_input(corners, sample.sides, kind, sizes)).argmax()]
        yield replace(guess, resized=(kind, side, side))
    # An input need not be square. If a box is its object stretched, then its centre and its
    # extent are stretched alike, and each such pair votes for a width and a height.
    ours, theirs = corners[sample.detection], sample.corners
    by_centre = (ours[:, 2:] + ours[:, :2]) / (theirs[:, 2:] + theirs[:, :2])
    by_extent = (ours[:, 2:] - ours[:, :2]) / (theirs[:, 2:] - theirs[:, :2])
    agree = (np.abs(by_extent / by_centre - 1) < 0.1).all(axis=1)
    if agree.any():
        votes = np.sort((by_centre * sample.sides[sample.detection])[agree], axis=0)
        size = (votes[len(votes) // 2] + votes[(len(votes) - 1) // 2]) / 2  # `median` loads slowly
        for step in (32, 1):
            width, height = (size / step).round() * step
            yield replace(guess, resized=("stretch", width, height))


def _search_classes(
    truth: Truth, predictions: Predictions, sample: TrialImages, guess: Guess
) -> tuple[Guess, Guess | None]:
    """The best of the usual numberings, and another order if the classes seem to have one."""
    ids = sorted(truth.dataset.categories)
    given, table = sample.confusion(guess, ids)

    def labels(reading: Reading, numbers: Integers) -> NDArray[np.int32]:
        return labels_of(reading.categories(numbers, ids), ids)

    def hits(reading: Reading) -> int:
        return int(_on(table, labels(reading, given)).sum())

    reading = guess.reading
    if predictions.other_classes is None:
        usual = [replace(reading, class_ids=kind, class_offset=by) for kind, by in NUMBERINGS]
        usual = [one for one in usual if one.class_ids != "coco91" or len(ids) == 80]
        if (most := max(map(hits, usual))) > _CLEARLY * hits(reading):
            numbers, uses = np.unique(predictions.found.category, return_counts=True)
            tied = [one for one in usual if hits(one) == most]
            reading = max(tied, key=lambda one: uses[labels(one, numbers) >= 0].sum())
    if not _is_out_of_order(table, labels(reading, given)):
        return replace(guess, reading=reading), None

    from scipy.optimize import linear_sum_assignment

    given, table = TrialImages.of(truth, predictions, 50 * _PAIRS, _BEST_AN_IMAGE).confusion(
        guess, ids
    )
    now = labels(guess.reading, given)
    stays = now[:, None] == np.arange(len(ids))
    # Staying is worth a little, so that no class moves in vain. Where many classes are plainly in
    # their places, it is worth more than one stray hit.
    worth = 1.5 if table[stays].sum() > _LOW * table.sum() else 0.5
    rows, columns = linear_sum_assignment(table + worth * stays, maximize=True)
    moved = [(r, c) for r, c in zip(rows, columns, strict=True) if table[r, c] and not stays[r, c]]
    moved.sort(key=lambda cell: -table[cell])
    order = tuple((int(given[row]), ids[column]) for row, column in moved)
    gained = int(table[rows, columns].sum() - _on(table, labels(reading, given)).sum())
    return replace(guess, reading=reading), replace(guess, order=order, moved_hits=gained)


def _on(table: NDArray[np.intp], labels: NDArray[np.int32]) -> NDArray[np.intp]:
    """The hits of each row on the class that it is read as."""
    return np.where(labels >= 0, table[np.arange(len(table)), labels], 0)


def _is_out_of_order(table: NDArray[np.intp], labels: NDArray[np.int32]) -> bool:
    """Whether many hits belong to classes that nearly always lie on one other class.

    A model that merely confuses trucks with cars still finds most cars as cars. So the other
    class must also be one that its own detections fail to find.
    """
    if not table.size:
        return False
    own, other, most = _on(table, labels), table.argmax(axis=1), table.max(axis=1)
    served = np.bincount(labels[labels >= 0], own[labels >= 0], table.shape[1])
    astray = (
        (most >= 2)
        & (most >= 0.6 * table.sum(axis=1))
        & (most > 4 * np.maximum(own, served[other]))
    )
    return bool(most[astray].sum() >= max(3, 0.03 * table.sum()))


def _score(truth: Truth, predictions: Predictions, guess: Guess) -> float:
    found, reading, images = predictions.found, guess.reading, predictions.images
    if guess.resized or reading.normalised != truth.protocol.single:
        try:
            images = with_sizes(truth.dataset, images, found.image)
        except InputError:
            return 0
    if guess.resized:
        found = replace(
            found, box=guess.corners(found.box, images.sizes[found.image][:, ::-1] * 1.0)
        )
        reading = replace(reading, box_format="xyxy", normalised=False)
    else:
        found = replace(found, box=guess.x_first(found.box))
    if guess.order:
        category = reading.categories(found.category, truth.dataset.categories)
        category = np.where(np.isin(category, [key for _, key in guess.order]), NO_CLASS, category)
        for given, key in guess.order:
            category[found.category == given] = key
        found = replace(found, category=category).take(category != NO_CLASS)
        reading = replace(reading, class_ids="truth", class_offset=0)
    task = make_task(truth, replace(predictions, images=images, found=found, reading=reading))
    return official(match(task), truth.protocol, truth.protocol.main) or 0
