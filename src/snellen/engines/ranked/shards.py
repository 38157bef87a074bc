"""Matching a run of images at a time, on whichever workers there are."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Protocol, Self, TypeVar

from snellen.core.evidence import Evidence
from snellen.core.workers import Workers


class Divisible(Protocol):
    """The truth and the predictions of some images. It pickles."""

    def within(self, images: range) -> Self:
        """The part for these images."""


JobT = TypeVar("JobT", bound=Divisible)


def in_shards(
    job: JobT, match: Callable[[JobT], Evidence], images: int, *, shards: int, workers: Workers
) -> Evidence:
    """Match a job in this many `shards`, or in more if that keeps other processes busy."""
    count = min(max(shards, 2 * workers.count if workers.remote else 1), images)
    if count < 2:
        return match(job)
    bounds = [images * shard // count for shard in range(count + 1)]
    parts = (job.within(range(start, stop)) for start, stop in pairwise(bounds))
    return Evidence.merge(list(workers.map(match, parts)))
