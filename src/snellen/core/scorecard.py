"""The outcome of scoring, as the shared layers see it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from snellen.core.errors import Notice
from snellen.core.evidence import Evidence, Metrics
from snellen.core.version import __version__
from snellen.core.views import Estimate, with_bounds

if TYPE_CHECKING:
    from snellen.core.benchmark import AnyBenchmark


@dataclass(frozen=True, slots=True)
class Slice:
    """The headline metrics on the samples that have one value of an attribute."""

    by: str
    value: str
    size: int
    metrics: Metrics
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard:
    """Evidence, the metrics summarised from it, and what a reader should know about them."""

    rules: AnyBenchmark
    evidence: Evidence
    name: str  # of the model: by default, of its predictions file
    metrics: Metrics
    classes: Metrics = field(default_factory=dict)
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    slices: tuple[Slice, ...] = ()
    warnings: tuple[Notice, ...] = ()
    provenance: Mapping[str, Any] = field(default_factory=dict)  # JSON values; see `Context`
    detailed: bool = False  # whether the evidence can be diagnosed and pictured
    version: str = __version__  # of the release that scored it

    @property
    def benchmark(self) -> str:
        """The benchmark's name."""
        return self.evidence.setup.benchmark

    @property
    def protocol(self) -> str:
        """The protocol's name."""
        return self.evidence.setup.protocol

    @property
    def signature(self) -> str:
        """One line that says what was measured. Quote it beside the number."""
        return self.evidence.setup.signature(len(self.evidence), self.version)

    def cell(self, metric: str) -> float | Estimate | None:
        """A metric for a table: with its interval, if there is one."""
        return with_bounds(self.metrics.get(metric), self.intervals.get(metric))

    def __repr__(self) -> str:
        shown = {name: self.metrics.get(name) for name in self.rules.headline(self.evidence)}
        return f"<{type(self).__name__} {self.name} {shown} {self.signature}>"
