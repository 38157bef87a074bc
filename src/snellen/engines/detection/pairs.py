"""Pairing the detections of two runs of nearly the same model, one to one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from snellen.datasets.records import Instances, Predictions, Reading
from snellen.engines.detection.protocol import Protocol
from snellen.engines.detection.similarity import Similarity
from snellen.metrics.arrays import Doubles, Flags, Floats, Index
from snellen.metrics.grouping import is_first, stable_order

_LEAST_OVERLAP = 0.5
_SAME_CLASS = 0.2
_SCORES = 0.5


@dataclass(frozen=True, slots=True, eq=False)
class RunPairs:
    """Two runs, and which of their detections stand for the same thing.

    Both runs number images and classes alike, and their boxes are x, y, width, height.
    """

    base: Instances
    new: Instances
    old_rows: Index  # (pairs,), rows of `base`
    new_rows: Index  # (pairs,), each one's partner in `new`
    overlap: Doubles  # (pairs,)

    @property
    def same_class(self) -> Flags:
        """For each pair, whether both runs name one class."""
        return np.asarray(self.base.category[self.old_rows] == self.new.category[self.new_rows])

    @property
    def scores(self) -> tuple[Floats, Floats]:
        """For each pair, the base's score and the new one."""
        return scores_of(self.base)[self.old_rows], scores_of(self.new)[self.new_rows]


def scores_of(run: Instances) -> Floats:
    """The column that detections always have."""
    assert run.score is not None
    return run.score


def has_extent(run: Instances) -> Flags:
    """Mark the shapes that cover something. The others overlap nothing, not even themselves."""
    if run.mask_extent is not None:
        return np.asarray(run.mask_extent[:, 0] > 0)
    return np.asarray((run.box[:, 2] > 0) & (run.box[:, 3] > 0))


def in_common_terms(
    runs: Sequence[Predictions], categories: Mapping[int, str], *, fractions: bool
) -> tuple[list[Predictions], dict[int, str]]:
    """Rewrite runs so that their boxes and classes mean the same, and name those classes.

    Boxes become x, y, width and height, in pixels or else as `fractions` of the image. Only the
    detections on scored images stay.
    """
    names, others, rewritten = dict(categories), dict[str, int](), []
    for run in runs:
        run = replace(run, found=run.found.take(run.images.scored[run.found.image]))
        box = run.reading.boxes(run.found.box) if fractions else run.pixel_boxes()
        if fractions and not run.reading.normalised:
            box = box / run.images.sizes[run.found.image][:, [1, 0, 1, 0]]
        ids, inverse = np.unique(
            run.reading.categories(run.found.category, categories), return_inverse=True
        )
        # Each file numbers in its own way the class names that the truth lacks.
        for place, key in enumerate(ids.tolist()):
            if (name := (run.other_classes or {}).get(key)) is not None:
                ids[place] = others.setdefault(name, max(names, default=0) + 1)
            names.setdefault(int(ids[place]), name or str(key))
        found = replace(run.found, box=box, category=ids[inverse])
        rewritten.append(replace(run, found=found, reading=Reading(normalised=fractions)))
    return rewritten, names


def pair_runs(base: Instances, new: Instances, protocol: Protocol) -> RunPairs:
    """In each image, choose the pairs at an overlap of 0.5 or more that are worth most in all.

    A pair is worth its overlap, plus 0.2 for the same class, plus half the geometric mean of its
    two scores. The last term keeps a confident box from pairing with a faint neighbour: a box of
    score 0.9 takes a partner of 0.9 at IoU 0.8 (worth 1.45) over one of 0.01 at IoU 0.9 (1.15).
    """
    old_order, new_order = stable_order(base.image), stable_order(new.image)
    objects = _as_objects(base.take(old_order))
    similarity = Similarity(
        replace(protocol, single=False), new, new_order, objects, floor=_LEAST_OVERLAP
    )
    found = list(similarity.pairs(new.image[new_order], objects.image))
    nothing = np.zeros(0, np.intp)
    near = RunPairs(
        base,
        new,
        old_order[np.concatenate([nothing, *(part.object for part in found)])],
        new_order[np.concatenate([nothing, *(part.detection for part in found)])],
        np.concatenate([np.zeros(0), *(part.overlap for part in found)]),
    )
    before, after = (scores.clip(0, 1) for scores in near.scores)
    worth = near.overlap + _SAME_CLASS * near.same_class + _SCORES * np.sqrt(before * after)
    chosen = _best_assignment(near, worth)
    return RunPairs(base, new, near.old_rows[chosen], near.new_rows[chosen], near.overlap[chosen])


def _as_objects(run: Instances) -> Instances:
    """As the true side of OKS, a predicted pose has every keypoint labelled, and needs an area."""
    if run.keypoints is None:
        return run
    points = run.keypoints.copy()
    points[..., 2] = 1
    return replace(run, keypoints=points, area=run.sizes())


def _best_assignment(near: RunPairs, worth: Doubles) -> Flags:
    """Mark the candidate pairs, ordered by image, that the best assignment takes."""
    from scipy.optimize import linear_sum_assignment

    chosen: Flags = np.bincount(near.old_rows)[near.old_rows] == 1  # these have no rival
    chosen &= np.bincount(near.new_rows)[near.new_rows] == 1
    contested = np.flatnonzero(~chosen)
    starts = np.flatnonzero(is_first(near.base.image[near.old_rows[contested]]))
    for start, stop in pairwise([*starts.tolist(), len(contested)]):
        pairs = contested[start:stop]
        rows = np.unique(near.old_rows[pairs], return_inverse=True)[1]
        columns = np.unique(near.new_rows[pairs], return_inverse=True)[1]
        table = np.zeros((rows.max() + 1, columns.max() + 1))
        table[rows, columns] = worth[pairs]
        taken = np.zeros(table.shape, np.bool_)
        taken[linear_sum_assignment(table, maximize=True)] = True
        chosen[pairs] = taken[rows, columns]
    return chosen
