"""Matching a run of images at a time, on whichever workers there are."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.hoi.outcomes import Type
from snellen.benchmarks.hoi.ranking import share
from snellen.benchmarks.hoi.records import Guesses, Triplets
from snellen.core.evidence import Columns, Evidence
from snellen.core.signature import Setup
from snellen.core.workers import Workers
from snellen.metrics.grouping import place_in_run

_ROWS_PER_SHARD = 250_000  # small enough for the processor's cache, and to bound memory


class Job(ABC):
    """The truth and the predictions of some images, with the rules to match them by. It pickles."""

    @abstractmethod
    def within(self, images: range) -> Self:
        """The part of the job for these images."""

    @abstractmethod
    def tables(self) -> dict[str, Columns]:
        """Match, and give the evidence's tables."""

    @abstractmethod
    def triplets(self) -> tuple[Triplets, Guesses]:
        """The true and the predicted triplets."""


@dataclass(frozen=True, slots=True)
class _Shard:
    job: Job
    setup: Setup
    samples: Columns
    constants: Mapping[str, Any]


def match_in_shards(
    job: Job,
    size: int,
    setup: Setup,
    samples: Mapping[str, Sequence[str] | NDArray[Any]],
    constants: Mapping[str, Any],
    workers: Workers,
) -> Evidence:
    """Do a job of about `size` predictions. `samples` has `id` and any other column per image."""
    images = len(samples["id"])
    columns = {
        name: column if isinstance(column, np.ndarray) else np.array(column, np.object_)
        for name, column in samples.items()
    } | {"position": np.arange(images, dtype=np.int32)}
    count = max(-(-size // _ROWS_PER_SHARD), workers.count if workers.remote else 1)
    bounds = np.linspace(0, images, min(count, images) + 1).astype(int).tolist()
    shards = (
        _Shard(
            job.within(range(start, stop)),
            setup,
            {name: column[start:stop] for name, column in columns.items()},
            constants,
        )
        for start, stop in pairwise(bounds)
    )
    return Evidence.merge(list(workers.map(_match, shards)))


def _match(shard: _Shard) -> Evidence:
    tables = shard.job.tables()
    scores = _image_scores(tables["predictions"], tables["truths"], len(shard.samples["id"]))
    return Evidence(shard.setup, {**shard.samples, "score": scores}, tables, shard.constants)


def _image_scores(predictions: Columns, truths: Columns, images: int) -> NDArray[Any]:
    """The mean precision at which each image's own ranking finds its triplets; 0 for a miss."""
    counted = predictions["type"] != Type.IGNORED
    image = predictions["sample"][counted]
    hits = np.flatnonzero(predictions["type"][counted] == Type.TP)
    precision = (place_in_run(image[hits]) + 1) / (place_in_run(image)[hits] + 1)
    total = np.bincount(truths["sample"], minlength=images).astype(np.float64)
    return share(np.bincount(image[hits], precision, images).astype(np.float64), total)
