"""The contract that gives a benchmark every command, and the scorecard that it yields."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeAlias, TypeVar

from snellen.core.context import Context
from snellen.core.errors import Notice
from snellen.core.evidence import Evidence, Metrics, Summariser
from snellen.core.hooks import AnalysisHooks, DisplayHooks, InputHooks, OptionsT, TruthT
from snellen.core.options import Options
from snellen.core.source import Source
from snellen.core.version import __version__

if TYPE_CHECKING:
    from snellen.core.views import Block, Estimate

PredictionsT = TypeVar("PredictionsT")


class Benchmark(
    InputHooks[OptionsT, TruthT],
    AnalysisHooks[OptionsT],
    DisplayHooks[OptionsT],
    ABC,
    Generic[OptionsT, TruthT, PredictionsT],
):
    """``files --read--> records --match--> evidence --summarise(weights)--> metrics``.

    A subclass sets `name` and `title` and writes the five abstract methods. That gives it
    scoring, intervals, comparison, gates, reports and hosting. The base classes in
    `snellen.core.hooks` hold the optional methods, which refine those.

    An instance holds no state and prints nothing. Readers do all validation and raise
    `InputError`; later steps trust their records.
    """

    name: ClassVar[str]
    usage: ClassVar[str] = ""  # for --help: what TRUTH and PRED are
    options: ClassVar[type[Options]] = Options
    sample_noun: ClassVar[str] = "sample"
    cluster_noun: ClassVar[str] = "cluster"  # what samples are resampled in, if not one by one

    @abstractmethod
    def read_truth(self, source: Source, options: OptionsT, context: Context) -> TruthT:
        """Read the labels. The value is reused for many predictions, so nothing may change it."""

    @abstractmethod
    def read_predictions(
        self, sources: Sequence[Source], truth: TruthT, options: OptionsT, context: Context
    ) -> PredictionsT:
        """Read one model's predictions, and report all their faults at once."""

    @abstractmethod
    def match(
        self, truth: TruthT, predictions: PredictionsT, options: OptionsT, context: Context
    ) -> Evidence:
        """Work out what each sample contributes."""

    @abstractmethod
    def summariser(self, evidence: Evidence, wanted: Collection[str] | None = None) -> Summariser:
        """Do once what no weight affects, and return the function from weights to metrics.

        With `wanted`, it may leave out other metrics to save time.
        """

    @abstractmethod
    def headline(self, evidence: Evidence) -> Sequence[str]:
        """The few metrics that a paper's table shows, the one that ranks models first."""

    # These have defaults too. They stand here because they build on the five above.

    def check(
        self, public: Source, sources: Sequence[Source], options: OptionsT, context: Context
    ) -> None:
        """Raise every fault of the predictions. The outcome must not depend on hidden labels."""
        self.read_predictions(sources, self.read_truth(public, options, context), options, context)

    def review(self, card: Scorecard, options: OptionsT, context: Context) -> None:
        """Once the metrics are known, add warnings and write the files that options ask for."""
        return

    def describe(self, card: Scorecard, options: OptionsT) -> list[Block]:
        """Lay out a score, the main table first."""
        from snellen.core.views import Column, Table

        columns = [Column("Metric"), Column("Value", self.digits)]
        return [Table(self.title, columns, [[name, card.cell(name)] for name in card.metrics])]


AnyBenchmark: TypeAlias = Benchmark[Any, Any, Any]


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
        from snellen.core.views import with_bounds

        return with_bounds(self.metrics.get(metric), self.intervals.get(metric))

    def __repr__(self) -> str:
        shown = {name: self.metrics.get(name) for name in self.rules.headline(self.evidence)}
        return f"<{type(self).__name__} {self.name} {shown} {self.signature}>"
