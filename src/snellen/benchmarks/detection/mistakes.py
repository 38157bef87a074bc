"""The search for a misread file: one that scores far better if its numbers mean something else.

It looks at the best detections of a sample of images, in two steps. Boxes come first, with
classes set aside: of all conventions and input sizes, which lays the boxes on objects? Those hits
then fill a table of predicted against true classes, which shows how the classes correspond. Only
a reading that wins both is scored in full. The score itself is never changed.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from snellen.core.context import Context
from snellen.core.errors import InputError, some
from snellen.core.evidence import Evidence
from snellen.datasets.predictions import with_sizes
from snellen.datasets.records import NO_CLASS, BoxFormat, ClassIds, Instances, Predictions, Reading
from snellen.engines.detection.matching import match
from snellen.engines.detection.summary import official
from snellen.engines.detection.task import Truth, labels_of, make_task
from snellen.engines.ranked.low_score import NEAR_ZERO, is_far_better, warn_of_low_score
from snellen.formats.ids import NameIndex
from snellen.metrics.arrays import Floats, Index, Integers
from snellen.metrics.grouping import order_by_falling, place_in_run, spans, stable_order
from snellen.metrics.overlap import corners_of, iou

_PAIRS = 20_000  # of a detection and an object, in the sample; a permutation gets 50 times more
_PAIRS_FOR_SIZES = 1500  # each is tried under some two hundred inputs
_BEST_AN_IMAGE = 20
_FEWEST_FOR_SIZES = 10  # detections; fewer would fit one of so many inputs by chance
_GOOD_FIT = 0.7  # boxes that fit so well cannot fit far better
_CLEARLY = 1.2  # times the fit or the hits, for a step to prefer another reading
_MANY_HITS = 30
_LOW = 0.25  # of the objects found
_NO_FIT = 0.125  # what chance may give

_SIDES = np.array([*range(128, 1537, 32), 300, 1000, 1333, 1920, 2048], np.float64)
_INPUTS = {  # how an image may have been brought to a model's input
    "stretch": "the image stretched to {size}",
    "centre": "the image letterboxed to {size}",
    "stride": "the image letterboxed to {side}, and padded to a multiple of 32",
    "corner": "the image resized to a longer side of {side}",
    "shorter": "the image resized to a shorter side of {side}",
}
# Simplest first, so that of two that fit equally the simpler is named.
_CLASSES: dict[tuple[ClassIds, int], str] = {
    ("truth", 0): "the truth's own class ids",
    ("truth", 1): "class ids that are one too low",
    ("truth", -1): "class ids that are one too high",
    ("coco80", 0): "80 class ids from 0, where the truth has COCO's 91",
    ("coco80", -1): "80 class ids from 1, where the truth has COCO's 91",
    ("index", 0): "class ids counted from 0 without the truth's gaps",
    ("index", -1): "class ids counted from 1 without the truth's gaps",
    ("coco91", 0): "COCO's 91 class ids, where the truth has 80",
}
_BOXES: dict[BoxFormat, str] = {
    "xywh": "boxes as x, y, width, height",
    "xyxy": "corner boxes (x1, y1, x2, y2)",
    "cxcywh": "boxes as centre x, centre y, width, height",
    "yxyx": "corner boxes with y first (y1, x1, y2, x2)",
}
_Y_FIRST: dict[BoxFormat, str] = {
    "xywh": "boxes as y, x, height, width",
    "cxcywh": "boxes as centre y, centre x, height, width",
}


@dataclass(frozen=True, slots=True)
class _Guess:
    """A reading, with the faults that no option describes."""

    reading: Reading
    y_first: bool = False  # x and y have changed places, and so have width and height
    resized: tuple[str, float, float] | None = None  # a key of `_INPUTS`, its width and height
    order: tuple[tuple[int, int], ...] = ()  # a class id of the file, and the truth's id for it
    moved_hits: int = 0  # of the sample, that this order gains over the usual numberings

    def x_first(self, box: Floats) -> Floats:
        """The file's numbers in the order that `reading` expects."""
        return box[:, [1, 0, 3, 2]] if self.y_first else box

    def corners(self, box: Floats, sides: Floats) -> Floats:
        """In pixels of the image, whose width and height are `sides`."""
        corners = self.reading.corners(self.x_first(box))
        if self.resized:
            return _from_input(corners, sides, self.resized[0], np.array(self.resized[1:]))
        return corners * np.tile(sides, 2) if self.reading.normalised else corners


def _from_input(corners: Floats, sides: Floats, kind: str, size: Floats) -> Floats:
    """Undo a resizing to an input's width and height. Many sizes at once have shape (n, 1, 2)."""
    scale, pad = size / sides, np.zeros(2)
    if kind == "shorter":  # as torchvision and DETR do, which hold the longer side to 1333
        scale = np.minimum(scale.max(-1, keepdims=True), 1333 / sides.max(-1, keepdims=True))
    elif kind != "stretch":
        scale = scale.min(-1, keepdims=True)
        spare = (size - scale * sides).round(6)
        pad = {"centre": spare, "stride": spare % 32, "corner": pad}[kind] / 2
    return np.concatenate([(corners[:, at : at + 2] - pad) / scale for at in (0, 2)], axis=-1)


@dataclass(frozen=True, slots=True, eq=False)
class _TrialImages:
    """The best detections of some images, each paired with every object of its image."""

    found: Instances
    sides: Floats  # (detections, 2): the image's width and height
    start: Index  # (detections,), where each one's pairs begin
    detection: Index  # (pairs,)
    corners: Floats  # (pairs, 4), of the object
    category: Integers  # (pairs,), of the object

    @classmethod
    def of(cls, truth: Truth, predictions: Predictions, pairs: int, best: int) -> _TrialImages:
        """Take evenly spread images, and in each as many detections as it has objects."""
        images, found, objects = predictions.images, predictions.found, truth.dataset.objects
        counts = np.bincount(objects.image, minlength=len(images.ids))
        taken = np.minimum(np.minimum(counts, best), np.bincount(found.image, None, len(counts)))
        eligible = np.flatnonzero(images.scored & (taken > 0))
        step = min(int((taken * counts)[eligible].sum()) // pairs, len(eligible) // 10) + 1
        chosen = np.zeros(len(counts), np.bool_)
        chosen[eligible[::step]] = True
        rows = np.flatnonzero(chosen[found.image])
        assert found.score is not None
        rows = rows[order_by_falling(found.image[rows], found.score[rows])]
        found = found.take(rows[place_in_run(found.image[rows]) < taken[found.image[rows]]])
        with suppress(InputError):
            images = with_sizes(truth.dataset, images, found.image)
        sides = np.maximum(images.sizes[:, ::-1], 1.0)
        each = counts[found.image]
        paired = objects.take(
            stable_order(objects.image)[spans((np.cumsum(counts) - counts)[found.image], each)]
        )
        in_fractions = truth.dataset.is_proto
        corners = (
            paired.box * np.tile(sides[paired.image], 2) if in_fractions else corners_of(paired.box)
        )
        detection = np.repeat(np.arange(len(found)), each)
        return cls(
            found, sides[found.image], np.cumsum(each) - each, detection, corners, paired.category
        )

    def fit(self, corners: Floats) -> Floats:
        """As AP would rate these boxes if their classes were right: from 0 to 1."""
        overlaps = iou(corners[..., self.detection, :], self.corners)
        best = np.maximum.reduceat(overlaps, self.start, axis=-1)
        return np.asarray(np.clip((best - 0.45) / 0.5, 0, 1).mean(axis=-1))

    def fit_of(self, guess: _Guess) -> float:
        return float(self.fit(guess.corners(self.found.box, self.sides)))

    def confusion(self, guess: _Guess, ids: list[int]) -> tuple[Integers, NDArray[np.intp]]:
        """The file's class ids, and how often each lies on an object of each of the truth's."""
        overlaps = iou(guess.corners(self.found.box, self.sides)[self.detection], self.corners)
        best = order_by_falling(self.detection, overlaps)[self.start]
        hit = overlaps[best] >= 0.5
        given, row = np.unique(self.found.category[hit], return_inverse=True)
        cells = row * len(ids) + labels_of(self.category[best[hit]], ids)
        return given, np.bincount(cells, None, len(given) * len(ids)).reshape(len(given), len(ids))


@np.errstate(all="ignore")
def explain_misreading(
    truth: Truth, predictions: Predictions, evidence: Evidence, context: Context
) -> None:
    """Name a reading that scores far better. Failing that, say what to check near zero."""
    current = guess = _Guess(predictions.reading)
    reordered = None
    protocol, is_low = truth.protocol, _finds_few(evidence)
    sample = _TrialImages.of(truth, predictions, _PAIRS, _BEST_AN_IMAGE)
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
        causes, steps = _in_words(truth, predictions, guess, bool(by_stem))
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


def _earns_its_order(guess: _Guess, score: float, without: float) -> bool:
    """Whether classes are in another order, or the model merely takes a few cows for sheep.

    Two classes of many that changed places cost little of the mean, but all of their own AP.
    """
    least = 0 if guess.moved_hits >= _MANY_HITS else NEAR_ZERO
    return is_far_better(score, without) or (len(guess.order) > 1 and score > without + least)


def _finds_few(evidence: Evidence) -> bool:
    """Whether few objects are found in the images that have detections at all."""
    objects, found = (evidence.tables[name] for name in ("objects", "detections"))
    has_any = np.diff(np.searchsorted(found["sample"], np.arange(len(evidence) + 1))) > 0
    return bool(np.count_nonzero(found["hit"]) <= _LOW * has_any[objects["sample"]].sum())


def _by_stem(
    truth: Truth, predictions: Predictions, sample: _TrialImages
) -> tuple[Predictions, _TrialImages] | None:
    """Ultralytics writes 7 for 7.jpg, which the truth may have as the id of another image."""
    images, found = predictions.images, predictions.found
    if images.ids_are_names or truth.protocol.iou_type != "bbox" or not len(sample.found):
        return None
    image = NameIndex(images.files).find_all(images.ids)[found.image]
    if image.min() < 0:
        return None
    moved = replace(predictions, found=replace(found, image=image))
    other, guess = (
        _TrialImages.of(truth, moved, _PAIRS, _BEST_AN_IMAGE),
        _Guess(predictions.reading),
    )
    least = max(_CLEARLY * sample.fit_of(guess), _NO_FIT)
    return (moved, other) if len(other.found) and other.fit_of(guess) > least else None


def _search_boxes(
    truth: Truth, predictions: Predictions, sample: _TrialImages, fit: float
) -> _Guess:
    current = predictions.reading
    normalised = bool(np.mean(sample.found.box <= 2) >= 0.99)
    formats = [current.box_format] if predictions.boxes_are_certain else get_args(BoxFormat)
    readings = [replace(current, box_format=one, normalised=normalised) for one in formats]
    guesses = list(map(_Guess, readings))
    guesses += [_Guess(one, y_first=True) for one in readings if one.box_format in _Y_FIRST]
    fits = {guess: sample.fit_of(guess) for guess in guesses}
    best = max(fits, key=fits.__getitem__)
    best, fit = (best, fits[best]) if fits[best] > _CLEARLY * fit else (_Guess(current), fit)
    small = _TrialImages.of(truth, predictions, _PAIRS_FOR_SIZES, 5)
    if fit >= _GOOD_FIT or len(sample.found) < _FEWEST_FOR_SIZES:
        return best
    # A wrong convention and a wrong size at once leave next to no fit.
    tried = guesses if fit < _NO_FIT else [best]
    fits = {guess: sample.fit_of(guess) for one in tried for guess in _inputs(small, one)}
    top = max(fits.values())
    resized = next(guess for guess in fits if fits[guess] >= 0.98 * top)
    return resized if top > max(_CLEARLY * fit, _NO_FIT) else best


def _inputs(sample: _TrialImages, guess: _Guess) -> Iterator[_Guess]:
    """For each way to resize an image, the size of input that fits best."""
    if guess.reading.normalised:  # fractions of a padded square, whatever its size
        yield from (replace(guess, resized=(kind, 1, 1)) for kind in ("centre", "corner"))
        return
    corners = guess.reading.corners(guess.x_first(sample.found.box))
    sizes = np.tile(_SIDES[:, None, None], 2)
    for kind in _INPUTS:
        side = _SIDES[sample.fit(_from_input(corners, sample.sides, kind, sizes)).argmax()]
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
    truth: Truth, predictions: Predictions, sample: _TrialImages, guess: _Guess
) -> tuple[_Guess, _Guess | None]:
    """The best of the usual numberings, and another order if the classes seem to have one."""
    ids = sorted(truth.dataset.categories)
    given, table = sample.confusion(guess, ids)

    def labels(reading: Reading, numbers: Integers) -> NDArray[np.int32]:
        return labels_of(reading.categories(numbers, ids), ids)

    def hits(reading: Reading) -> int:
        return int(_on(table, labels(reading, given)).sum())

    reading = guess.reading
    if predictions.other_classes is None:
        usual = [replace(reading, class_ids=kind, class_offset=by) for kind, by in _CLASSES]
        usual = [one for one in usual if one.class_ids != "coco91" or len(ids) == 80]
        if (most := max(map(hits, usual))) > _CLEARLY * hits(reading):
            numbers, uses = np.unique(predictions.found.category, return_counts=True)
            tied = [one for one in usual if hits(one) == most]
            reading = max(tied, key=lambda one: uses[labels(one, numbers) >= 0].sum())
    if not _is_out_of_order(table, labels(reading, given)):
        return replace(guess, reading=reading), None

    from scipy.optimize import linear_sum_assignment

    given, table = _TrialImages.of(truth, predictions, 50 * _PAIRS, _BEST_AN_IMAGE).confusion(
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


def _score(truth: Truth, predictions: Predictions, guess: _Guess) -> float:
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


def _in_words(
    truth: Truth, predictions: Predictions, guess: _Guess, by_stem: bool
) -> tuple[str, str]:
    """What differs, and the steps that together mend all of it."""
    current, better = predictions.reading, guess.reading
    causes, flags, steps = [], [], []
    if by_stem:
        causes.append("the numbers in the images' file names where the truth's ids belong")
        steps.append("give each record its file_name")
    if guess.y_first:
        causes.append(_Y_FIRST[better.box_format])
        steps.append("swap x with y and width with height in each box")
    if better.box_format != current.box_format:
        causes += [_BOXES[better.box_format]] * (not guess.y_first)
        flags.append(f"--box-format {better.box_format}")
    if guess.resized:
        kind, width, height = guess.resized
        # A size that was fitted freely has also absorbed the model's own bias.
        size = (
            "about " * (not np.isin([width, height], _SIDES).all()) + f"{width:.0f} x {height:.0f}"
        )
        how = _INPUTS[kind].format(size=size, side=f"{width:.0f}")
        unit, how = (
            ("fractions", "the image padded to a square") if better.normalised else ("pixels", how)
        )
        causes.append(f"boxes in {unit} of the model's input ({how})")
        steps.append("rescale the boxes to the original images")
    if better.normalised and not current.normalised:
        causes += ["normalised boxes (fractions of the image)"] * (not guess.resized)
        flags.append("--normalised")
    if current.normalised and not better.normalised:
        causes += ["boxes in pixels"] * (not guess.resized)
        steps.append("drop --normalised")
    if (better.class_ids, better.class_offset) != (current.class_ids, current.class_offset):
        causes.append(_CLASSES[better.class_ids, better.class_offset])
        # Either option replaces a reading that was chosen from the file, so both are spelt out.
        flags += [f"--class-ids {better.class_ids}"] * (
            {better.class_ids, current.class_ids} != {"truth"}
        )
        flags += [f"--class-offset {better.class_offset}"] * bool(
            better.class_offset or current.class_offset
        )
    if guess.order:
        theirs, named = truth.dataset.categories, predictions.other_classes
        ours = {} if named is None else {**theirs, **named}
        pairs = some(
            (f"{ours.get(given, given)} is {theirs[key]}" for given, key in guess.order), 6
        )
        causes.append(f"classes in another order than the truth's (in it, {pairs})")
        if named is not None:
            steps.append("give the model's classes the truth's names, in the model's order")
        elif truth.dataset.is_proto:
            steps.append("write the truth's class ids")
        else:
            steps.append("name the model's classes in its own order with --labels FILE")
    if truth.dataset.layout == "targets":  # there, an option describes both lists or is refused
        return " and ".join(causes), "give the outputs in the form that the targets have"
    return " and ".join(causes), " and ".join([f"add {' '.join(flags)}"] * bool(flags) + steps)
