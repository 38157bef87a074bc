"""From a task to evidence: the outcome of every detection under every setting.

The tables, each ordered by image and class:

- `objects`: `label`; `sizes`, the size ranges in which it must be found (none for a crowd);
  `crowd`.
- `detections`, best first within each image and class: `label`, `score`, `rank` in that group,
  `sizes` that its own area lies in, and the settings under which it is a `hit` or `absorbed`.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from snellen.core.evidence import Evidence
from snellen.core.workers import Workers
from snellen.engines.detection.similarity import Similarity
from snellen.engines.detection.task import Task
from snellen.metrics.grouping import order_by_falling, place_in_run, stable_order
from snellen.metrics.matching import GreedyMatcher

_DETECTIONS_A_SHARD = 500_000


def match_in_shards(task: Task, detailed: bool, workers: Workers) -> Evidence:
    """Match on other processes if asked to, or in cache-sized parts if the task is large."""
    images = len(task.samples["id"])
    shards = max(
        -(-len(task.detections) // _DETECTIONS_A_SHARD), workers.remote * 2 * workers.count
    )
    if min(shards, images) < 2:
        return match(task, detailed)
    owner = np.arange(images) * min(shards, images) // images
    parts = (task.select(owner == shard) for shard in range(owner[-1] + 1))
    return Evidence.merge(list(workers.map(partial(match, detailed=detailed), parts)))


def match(task: Task, detailed: bool = False) -> Evidence:
    """Match all images at once."""
    rules, detections, classes = task.rules, task.detections, len(task.classes)
    assert detections.score is not None
    objects = task.objects.take(stable_order(task.objects.image, task.objects.category))
    nothing = np.zeros(len(objects), np.bool_)
    crowd = nothing if objects.crowd is None else objects.crowd
    required = rules.size_flags(objects.sizes())
    required[nothing if objects.exempt is None else objects.exempt] = 0

    # TFLite holds scores as float32, so that more of them tie.
    with np.errstate(over="ignore"):
        score = detections.score.astype(np.float32) if rules.is_tflite else detections.score
    groups = detections.image.astype(np.int64) * classes + detections.category
    order = order_by_falling(groups, score)
    groups = groups[order]
    rank = place_in_run(groups)
    if rules.caps and rank.max(initial=0) >= rules.caps[-1]:
        kept = rank < rules.caps[-1]
        order, groups, rank = order[kept], groups[kept], rank[kept]

    matcher = GreedyMatcher(groups, rules.settings_of_sizes(required), crowd)
    similarity = Similarity(rules, detections, order, objects, floor=0.5)
    for pairs in similarity.pairs(
        groups, objects.image.astype(np.int64) * classes + objects.category
    ):
        preferred = pairs.by_preference(last_wins=not rules.is_tflite)
        matcher.offer(preferred, rules.settings_of_overlaps(preferred.overlap))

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
            "sizes": rules.size_flags(detections.sizes())[order],
            "hit": matcher.hit,
            "absorbed": matcher.absorbed,
        },
    }
    constants = {"class_ids": list(task.classes), "class_names": list(task.classes.values())}
    evidence = Evidence(task.setup, task.samples, tables, constants)
    if not detailed:
        return evidence
    from snellen.engines.detection.detail import with_detail

    return with_detail(evidence, similarity, matcher.partner)
