"""What a benchmark may use while it works, and where it leaves its warnings."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from snellen.core.errors import Notice
from snellen.core.workers import Workers

Progress: TypeAlias = Callable[[str, int | None], AbstractContextManager[Callable[[int], None]]]
"""``with progress("Scoring", total) as advance:``, then ``advance(n)`` as work is done."""


@contextmanager
def no_progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Show nothing."""
    yield lambda done: None


@dataclass(slots=True)
class Context:
    """The surroundings of one run. It stays in the calling process: never send it to a worker."""

    detailed: bool = False  # keep in the evidence what diagnosis and pictures need
    workers: Workers = field(default_factory=Workers)
    progress: Progress = no_progress
    warnings: list[Notice] = field(default_factory=list)
    # JSON values about how the predictions were made. Gates read `latency_ms`, which maps
    # a stage (`inference`, `preprocessing`) to statistics (`mean`, `p50`, `p90`, `p95`, `p99`).
    provenance: dict[str, Any] = field(default_factory=dict)
    # Only a server sets these two. Its labels may lose samples after predictions were sent.
    min_coverage: float = 0.0  # see `Benchmark.coverage`
    is_withdrawn: Callable[[str], bool] = lambda sample: False

    def withdrawn_among(self, unknown: Collection[str], given: int) -> set[str]:
        """Of the ids that the truth lacks, those that a reader should pass over without a word.

        `given` is how many ids the file has. If the truth lacks them all, it is another split's.
        """
        return set(filter(self.is_withdrawn, unknown)) if len(unknown) < given else set()

    def warn(self, code: str, message: str) -> None:
        """Attach a warning to the result, once."""
        notice = Notice(code, message)
        if notice not in self.warnings:
            self.warnings.append(notice)
