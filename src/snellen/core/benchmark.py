"""The contract that gives a benchmark every command, and the server."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

from snellen.core.context import Context
from snellen.core.evidence import Evidence, Summariser
from snellen.core.hooks import AnalysisHooks, DisplayHooks, InputHooks, OptionsT, TruthT
from snellen.core.options import Options
from snellen.core.source import Source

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

    def check(
        self, public: Source, sources: Sequence[Source], options: OptionsT, context: Context
    ) -> None:
        """Raise every fault of the predictions. The outcome must not depend on hidden labels."""
        self.read_predictions(sources, self.read_truth(public, options, context), options, context)


AnyBenchmark: TypeAlias = Benchmark[Any, Any, Any]
