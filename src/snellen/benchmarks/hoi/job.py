"""What HICO-DET and V-COCO hand to the workers, and the evidence that comes back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.hoi.outcomes import DRAWN_PER_IMAGE, Type
from snellen.benchmarks.hoi.records import Guesses, Rows, Triplets
from snellen.core.evidence import Columns, Evidence, take
from snellen.core.signature import Setup
from snellen.core.workers import Workers
from snellen.engines.ranked.shards import in_shards
from snellen.engines.ranked.tracks import share
from snellen.metrics.grouping import place_in_run

_ROWS_PER_SHARD = 250_000  # small enough for the processor's cache, and to bound memory


@dataclass(frozen=True, eq=False)
class HoiJob(ABC):
    """The truth and the predictions of some images, with the rules to match them by."""

    setup: Setup
    samples: Columns  # id, position, and any other column per image
    constants: Mapping[str, Any]

    @abstractmethod
    def tables(self) -> dict[str, Columns]:
        """Match, and give the evidence's tables."""

    @abstractmethod
    def triplets(self) -> tuple[Triplets, Guesses]:
        """The true and the predicted triplets."""

    def within(self, images: range) -> Self:
        """The part of the job for these images."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        parts: dict[str, Any] = {
            name: rows.within(images) for name, rows in values.items() if isinstance(rows, Rows)
        }
        return replace(self, samples=take(self.samples, slice(images.start, images.stop)), **parts)

    def run(self, predictions: int, workers: Workers) -> Evidence:
        """Match a job of about this many predictions."""
        images, shards = len(self.samples["id"]), -(-predictions // _ROWS_PER_SHARD)
        return in_shards(self, _match, images, shards=shards, workers=workers)


def _match(job: HoiJob) -> Evidence:
    tables = job.tables()
    scores = _image_scores(tables["predictions"], tables["truths"], len(job.samples["id"]))
    constants = {**job.constants, "drawn_per_image": DRAWN_PER_IMAGE}
    return Evidence(job.setup, {**job.samples, "score": scores}, tables, constants)


def _image_scores(predictions: Columns, truths: Columns, images: int) -> NDArray[Any]:
    """The mean precision at which each image's own ranking finds its triplets; 0 for a miss."""
    counted = predictions["type"] != Type.IGNORED
    image = predictions["sample"][counted]
    hits = np.flatnonzero(predictions["type"][counted] == Type.TP)
    precision = (place_in_run(image[hits]) + 1) / (place_in_run(image)[hits] + 1)
    total = np.bincount(truths["sample"], minlength=images).astype(np.float64)
    return share(np.bincount(image[hits], precision, images).astype(np.float64), total)
