"""From a task to evidence: the outcome of every detection under every setting.

The tables, each ordered by image and class:

- `objects`: `label`; `sizes`, the size ranges in which it must be found (none if it is exempt);
  `crowd`.
- `detections`, best first within each image and class: `label`, `score`, `rank` in that group,
  `sizes` in which it can be false, and the settings under which it is a `hit` or `absorbed`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Columns, Evidence, take
from snellen.core.signature import Setup
from snellen.core.workers import Workers
from snellen.datasets.records import Instances
from snellen.engines.detection.protocol import Bits, Protocol
from snellen.engines.detection.similarity import Overlaps, Similarity
from snellen.engines.ranked.shards import in_shards
from snellen.metrics.arrays import Index, Integers
from snellen.metrics.grouping import is_first, order_by_falling, place_in_run, stable_order

_DETECTIONS_A_SHARD = 500_000


@dataclass(frozen=True, slots=True, eq=False)
class Task:
    """Objects and detections, ready to match. Their `image` indexes `samples`.

    Their `category` indexes `classes`. Boxes are x, y, width, height in pixels; under a `single`
    protocol they are float32 corners, as fractions of the image.
    """

    setup: Setup
    protocol: Protocol
    samples: Columns  # id, position and file, in the order that breaks ties
    classes: Mapping[int, str]  # by ascending id; the names are distinct
    objects: Instances
    detections: Instances  # an `exempt` one counts if it is a hit, and is otherwise ignored
    groups: Sequence[str] | None = None  # the group of each class, if metrics go by groups

    def within(self, images: range) -> Task:
        """The part for these images."""
        keep = slice(images.start, images.stop)
        renumbered = np.full(len(self.samples["id"]), -1, np.int32)
        renumbered[keep] = np.arange(len(images))
        objects, detections = (
            renumber(renumbered, rows) for rows in (self.objects, self.detections)
        )
        return replace(
            self, samples=take(self.samples, keep), objects=objects, detections=detections
        )


def renumber(samples: NDArray[np.int32], rows: Instances) -> Instances:
    """Renumber the rows' images, and drop the rows of those that become -1."""
    moved = replace(rows, image=samples[rows.image])
    return moved if moved.image.min(initial=0) >= 0 else moved.take(moved.image >= 0)


def match_in_shards(task: Task, detailed: bool, workers: Workers) -> Evidence:
    """Match on other processes if asked to, or in cache-sized parts if the task is large."""
    images, shards = len(task.samples["id"]), -(-len(task.detections) // _DETECTIONS_A_SHARD)
    # The detail of shards is made at once, while they are spread over the workers.
    each = partial(match, detailed=detailed, deferred=shards < 2 and not workers.remote)
    return in_shards(task, each, images, shards=shards, workers=workers)


def match(task: Task, detailed: bool = False, *, deferred: bool = False) -> Evidence:
    """Match all images at once. Detail that is `deferred` is made when it is first read."""
    protocol, detections, classes = task.protocol, task.detections, len(task.classes)
    assert detections.score is not None
    objects = task.objects.take(stable_order(task.objects.image, task.objects.category))
    crowd = np.zeros(len(objects), np.bool_) if objects.crowd is None else objects.crowd
    required = _size_flags(objects, protocol)
    reusable = crowd if protocol.second_choice else required == 0

    # As float32, more scores tie.
    with np.errstate(over="ignore"):
        score = detections.score.astype(np.float32) if protocol.single else detections.score
    groups = detections.image * np.int64(classes)
    groups += detections.category
    order = order_by_falling(groups, score)
    groups = groups[order]
    rank = place_in_run(groups)
    if protocol.cap and rank.max(initial=0) >= protocol.cap:
        kept = rank < protocol.cap
        order, groups, rank = order[kept], groups[kept], rank[kept]

    matcher = GreedyMatcher(groups, protocol.settings_of_sizes(required), reusable)
    similarity = Similarity(protocol, detections, order, objects, protocol.floor)
    for pairs in similarity.pairs(
        groups, objects.image.astype(np.int64) * classes + objects.category
    ):
        preferred = pairs.by_preference(last_wins=protocol.last_object_wins)
        if not protocol.second_choice:
            preferred = preferred.take(is_first(preferred.detection))
        matcher.offer(preferred, protocol.settings_of_overlaps(preferred.overlap))

    tables = {
        "objects": {
            "sample": objects.image,
            "label": objects.category,
            "sizes": required,
            "crowd": crowd,
        },
        "detections": {
            "sample": detections.image[order],
            "label": detections.category[order],
            "score": score[order],
            "rank": rank.astype(np.int32),
            "sizes": _size_flags(detections, protocol)[order],
            "hit": matcher.hit,
            "absorbed": matcher.absorbed,
        },
    }
    constants = {"class_ids": list(task.classes), "class_names": list(task.classes.values())}
    if task.groups is not None:
        constants["class_groups"] = list(task.groups)
    evidence = Evidence(task.setup, task.samples, tables, constants)
    if not detailed:
        return evidence
    from snellen.engines.detection.detail import with_detail

    return with_detail(evidence, similarity, matcher.partner, deferred=deferred)


def _size_flags(rows: Instances, protocol: Protocol) -> NDArray[np.uint8]:
    flags = protocol.size_flags(rows.sizes())
    if rows.exempt is not None:
        flags[rows.exempt] = 0
    return flags


class GreedyMatcher:
    """Lets detections choose, best score first, the free object that they overlap most.

    Under each setting, a detection that takes an object that counts is a `hit`. Failing that, it
    may take one that does not count, and is then `absorbed`: neither right nor wrong. A reusable
    object, such as a crowd, stays free.

    A group is an image and a class. The best detections of all groups choose together, then the
    second best, and so on, so the only Python loop is over those turns.
    """

    def __init__(self, groups: Integers, counts: Bits, reusable: NDArray[np.bool_]) -> None:
        """Take each detection's group, sorted and best first within it, and the objects' bits."""
        self._groups, self._counts = groups, counts
        self._used_up_by = np.where(reusable, np.uint64(0), ~np.uint64(0))
        self._taken = np.zeros(len(counts), np.uint64)
        self.hit: Bits = np.zeros(len(groups), np.uint64)
        self.absorbed: Bits = np.zeros(len(groups), np.uint64)
        self.partner = np.full(len(groups), -1, np.int32)  # the object hit under setting 0

    def offer(self, pairs: Overlaps, allowed: Bits) -> None:
        """Match the next detections: `pairs` by preference, `allowed` where overlap suffices."""
        first = is_first(pairs.detection)
        turns = place_in_run(self._groups[pairs.detection[first]])[np.cumsum(first) - 1]
        order = stable_order(turns)
        detection, chosen, allowed = pairs.detection[order], pairs.object[order], allowed[order]
        place = place_in_run(pairs.detection)[order]
        for start, stop in pairwise([0, *np.cumsum(np.bincount(turns)).tolist()]):
            turn = slice(start, stop)
            self._take_turn(detection[turn], chosen[turn], allowed[turn], place[turn])

    def _take_turn(self, detection: Index, objects: Index, allowed: Bits, place: Index) -> None:
        """One detection of each group chooses, so no object occurs twice here."""
        starts = np.flatnonzero(place == 0)
        free = allowed & ~self._taken[objects]
        hits = _first_of_each(free & self._counts[objects], place)
        self.hit[detection[starts]] = np.bitwise_or.reduceat(hits, starts)
        others = _first_of_each(free & ~self._counts[objects] & ~self.hit[detection], place)
        self.absorbed[detection[starts]] = np.bitwise_or.reduceat(others, starts)
        self._taken[objects] |= (hits | others) & self._used_up_by[objects]
        partnered = hits & np.uint64(1) != 0
        self.partner[detection[partnered]] = objects[partnered]


def _first_of_each(bits: Bits, place: Index) -> Bits:
    """Within each run that `place` counts through, keep every bit only where it first occurs."""
    earlier = np.zeros_like(bits)
    earlier[1:] = bits[:-1] * (place[1:] > 0)
    step, longest = 1, place.max()
    while step < longest:  # each pass doubles how far back `earlier` looks
        earlier[step:] |= earlier[:-step] * (place[step:] >= step)
        step *= 2
    return bits & ~earlier
