"""Each task's score, for many samples at once, with where the rest of the point went."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from snellen.benchmarks.grit import masks, vqa
from snellen.benchmarks.grit.answers import Boxes, People, Words
from snellen.benchmarks.grit.masks import Masks
from snellen.benchmarks.grit.normals import Colours, NormalRules, align_normals
from snellen.metrics import overlap, rle
from snellen.metrics.arrays import Doubles, Index
from snellen.metrics.assignment import assigned_similarities
from snellen.metrics.grouping import pairs_with_equal_keys
from snellen.metrics.keypoints import oks

_GUARD = 1e-6  # added to every union, so that equal shapes score just under 1
_FOUND = 0.5  # the IoU that a referred object must exceed
_TOUCHED = 0.1  # under this IoU, the box is on something else


class Mark(NamedTuple):
    """What a sample earned and why it lost the rest. The six shares sum to 1."""

    score: float = 0.0
    missed: float = 0.0  # a true instance has no prediction
    extra: float = 0.0  # a predicted instance has no truth
    imprecise: float = 0.0  # right in kind, but not exact
    wrong: float = 0.0  # another class, answer, object or direction
    spelling: float = 0.0  # the right class, written otherwise
    unstable: bool = False  # rounding in a linear algebra library could change the score
    mirrored: bool = False  # the normal map is a mirror image of the true one


LOSSES = Mark._fields[1:-2]


class Region(NamedTuple):
    """The truth of a segmentation sample."""

    masks: Masks
    stuff: bool  # instances do not count: each side is merged into one mask


def mark_categories(predicted: Sequence[str], true: Sequence[Words]) -> list[Mark]:
    """Only the first true word, spelt exactly, is right."""

    def mark(word: str, words: Words) -> Mark:
        if word == words[0]:
            return Mark(1.0)
        return Mark(spelling=1.0) if vqa.agreement(word, words) else Mark(wrong=1.0)

    return list(map(mark, predicted, true))


def mark_answers(predicted: Sequence[str], true: Sequence[Words]) -> list[Mark]:
    """A third for each person who gave the same answer, up to 1."""
    scores = map(vqa.agreement, predicted, true)
    return [Mark(score, imprecise=1 - score) if score else Mark(wrong=1.0) for score in scores]


def mark_referred(predicted: Sequence[Boxes], true: Sequence[Boxes]) -> list[Mark]:
    """The first box must overlap the first true box by more than half."""
    first = np.array([boxes[0] if len(boxes) else np.zeros(4) for boxes in predicted])
    overlaps = _box_iou(first, np.array([boxes[0] for boxes in true]))

    def mark(boxes: Boxes, iou: float) -> Mark:
        if iou > _FOUND:
            return Mark(1.0)
        if not len(boxes):
            return Mark(missed=1.0)
        return Mark(imprecise=1.0) if iou >= _TOUCHED else Mark(wrong=1.0)

    return list(map(mark, predicted, overlaps.tolist()))


def mark_boxes(predicted: Sequence[Boxes], true: Sequence[Boxes]) -> list[Mark]:
    """The set score under box IoU."""
    ours, theirs = np.concatenate(predicted), np.concatenate(true)
    sizes = list(map(len, predicted)), list(map(len, true))
    return _mark_sets(*sizes, lambda i, j: _box_iou(ours[i], theirs[j]), offset=1.0)


def _box_iou(a: Boxes, b: Boxes) -> Doubles:
    shared = overlap.intersection(a, b)
    return np.asarray(shared / (overlap.area(a) + overlap.area(b) - shared + _GUARD), np.float64)


def mark_people(predicted: Sequence[People], true: Sequence[People]) -> list[Mark]:
    """The set score under OKS, scaled by the box round a person's labelled points."""
    ours, theirs = np.concatenate(predicted), np.concatenate(true)
    area = labelled_area(theirs)
    sizes = list(map(len, predicted)), list(map(len, true))
    return _mark_sets(*sizes, lambda i, j: oks(ours[i], theirs[j], area[j]))


def labelled_area(people: People) -> Doubles:
    """The area of the tight box round each person's labelled points, of which there is one."""
    points, labelled = people[..., :2], people[..., 2:] > 0
    high = points.max(axis=1, where=labelled, initial=-np.inf)
    low = points.min(axis=1, where=labelled, initial=np.inf)
    return np.asarray((high - low).prod(axis=1))


def mark_masks(predicted: Sequence[Masks], true: Sequence[Region]) -> list[Mark]:
    """The set score under mask IoU, at the truth's size. Stuff with no prediction scores 0."""
    ours, theirs = zip(*map(_comparable, predicted, true), strict=True)
    similarity = _mask_iou([m for one in ours for m in one], [m for one in theirs for m in one])
    marks = _mark_sets(list(map(len, ours)), list(map(len, theirs)), similarity)
    return [
        Mark(missed=1.0) if region.stuff and not found else mark
        for mark, found, region in zip(marks, predicted, true, strict=True)
    ]


def _comparable(predicted: Masks, true: Region) -> tuple[Masks, Masks]:
    if not predicted or not true.masks:
        return predicted, true.masks
    fitted = [masks.resized(mask, *true.masks[0][1:]) for mask in predicted]
    return (
        ([masks.union(fitted)], [masks.union(true.masks)]) if true.stuff else (fitted, true.masks)
    )


def _mask_iou(ours: Masks, theirs: Masks) -> Callable[[Index, Index], Doubles]:
    a, b = masks.measure(ours), masks.measure(theirs)

    def iou(i: Index, j: Index) -> Doubles:
        near = (a.start[i] < b.stop[j]) & (b.start[j] < a.stop[i])
        shared = np.zeros(len(i))
        shared[near] = rle.intersections(
            [ours[row].counts for row in i[near]], [theirs[row].counts for row in j[near]]
        )
        return shared / (a.area[i] + b.area[j] - shared + _GUARD)

    return iou


def _mark_sets(
    predicted: Sequence[int],
    true: Sequence[int],
    similarity: Callable[[Index, Index], Doubles],
    offset: float = 0.0,
) -> list[Mark]:
    """Score samples with these numbers of instances. `similarity` takes rows of all of them."""
    samples = np.arange(len(true))
    pairs = pairs_with_equal_keys(np.repeat(samples, predicted), np.repeat(samples, true))
    flat = np.concatenate([similarity(i, j) for i, j in pairs])
    blocks = np.split(flat, np.cumsum(np.multiply(predicted, true))[:-1])
    shapes = zip(blocks, predicted, true, strict=True)
    return [_mark_set(block.reshape(rows, columns), offset) for block, rows, columns in shapes]


def _mark_set(similarity: Doubles, offset: float) -> Mark:
    """The matched similarities' sum, over the number of pairs and of instances left unmatched."""
    predicted, true = similarity.shape
    if not predicted and not true:
        return Mark(1.0)
    paired = assigned_similarities(similarity, offset=offset).tolist()
    total, matched = sum(paired), len(paired)
    parts = (total, true - matched, predicted - matched, matched - total)
    return Mark(*(part / (predicted + true - matched) for part in parts))


def mark_normals(predicted: Colours, true: Colours, rules: NormalRules) -> Mark:
    """The share of pixels within 11.25 degrees. Those within 30 count as imprecise."""
    found = align_normals(predicted, true, rules)
    imprecise, wrong = found.near - found.score, 1 - found.near
    return Mark(
        found.score,
        imprecise=imprecise,
        wrong=wrong,
        unstable=found.unstable,
        mirrored=found.mirrored,
    )
