"""The optional methods of a `Benchmark`, grouped by what they add. Each has a default."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from snellen.core.context import Context
from snellen.core.errors import InputError, bad_option
from snellen.core.evidence import Evidence, defined
from snellen.core.options import Options
from snellen.core.source import Source

if TYPE_CHECKING:  # a score as JSON needs none of these, and they are slow to import
    from snellen.core.inspection import Inspection
    from snellen.core.scenes import Scene
    from snellen.core.views import Diagnosis, Gallery

OptionsT = TypeVar("OptionsT", bound=Options)
TruthT = TypeVar("TruthT")
MetricKind: TypeAlias = Literal["mean", "ranked"]


@dataclass(frozen=True, slots=True)
class DemoFiles:
    """Synthetic inputs that a benchmark wrote, in its own file formats."""

    truth: Path
    models: Mapping[str, Sequence[Path]]  # "baseline" and "improved", each to its predictions
    options: Mapping[str, object] = field(default_factory=dict)
    images: Path | None = None  # the folder that pictures are named in
    public: Path | None = None  # what `check` reads, if that is not the truth
    scenes: Mapping[Path, Scene] = field(default_factory=dict)  # images for the demo to paint


class InputHooks(Generic[OptionsT, TruthT]):
    """Reading files sooner, telling them apart, and taking batches from a training loop."""

    takes_targets: ClassVar[bool] = False  # whether it has `split_pairs` and `join_targets`

    def read_ahead(
        self, truth: Source, sources: Sequence[Source], options: OptionsT, context: Context
    ) -> AbstractContextManager[Sequence[Source]]:
        """Start on the predictions while the truth is read. Gives what `read_predictions` gets."""
        return nullcontext(sources)

    def recognise(self, head: str) -> Literal["truth", "predictions"] | None:
        """Say whether a file that starts with this text is plainly one of this benchmark's."""
        return None

    def audit(self, truth: Source, options: OptionsT, context: Context) -> None:
        """Check the labels alone, and leave what looks wrong among the warnings."""
        fix = "give the predictions too: check BENCHMARK TRUTH PRED..."
        raise InputError(truth, "", "cannot be checked alone by this benchmark", fix, code="usage")

    def split_batch(
        self, batch: object, truth: TruthT, options: OptionsT
    ) -> Iterable[tuple[str, object]]:
        """Turn one `Evaluator.update` into pairs of a sample id and its record.

        Records pickle, and share no memory with the batch. Give a repeated sample each time: the
        evaluator compares the records. By default the batch is a list of mappings with an `id`.
        """
        if not isinstance(batch, Sequence) or not all(
            isinstance(row, Mapping) and "id" in row for row in batch
        ):
            fix = "pass a list of dicts, each with its sample's id under 'id'"
            raise InputError("<batch>", "", "is not a list of records", fix, code="bad_batch")
        return [(str(row["id"]), copy.deepcopy(row)) for row in batch]

    def join_batches(self, records: Mapping[str, object]) -> Sequence[Source]:
        """Turn the records from `split_batch` into what `read_predictions` takes."""
        return [Source.of(list(records.values()), "predictions")]

    def split_pairs(
        self, outputs: object, targets: object, truth: TruthT | None, options: OptionsT
    ) -> Iterable[tuple[str | None, object, object]]:
        """As `split_batch`, for a batch with its labels: an id, a record and a target for each.

        Without a truth the id may be None. With one, targets only supply the ids.
        """
        raise NotImplementedError

    def join_targets(
        self, targets: Mapping[str, object], sources: Sequence[Source], options: OptionsT
    ) -> tuple[Source, OptionsT]:
        """Turn the targets into what `read_truth` takes. `sources` are from `join_batches`."""
        raise NotImplementedError


class HostingHooks(Generic[OptionsT]):
    """What a server needs in order to publish scores on hidden labels."""

    def support(self, evidence: Evidence) -> Mapping[str, int]:
        """How many samples lie behind each metric that covers only some. Small ones are hidden."""
        return {}

    def entry_facts(self, evidence: Evidence) -> Mapping[str, str | float]:
        """What a submission says of itself, such as `params_in_millions`. Never from labels."""
        return {}

    def coverage(self, truth: Any, predictions: Any) -> float | None:
        """The share of the truth's samples that the predictions answer, or None if unknown.

        A sender is told this number, so it must not depend on the labels' values.
        """
        return None

    def labels_fingerprint(self, truth: Source, options: OptionsT) -> str | None:
        """A hash of the labels, if `truth` only leads to them, as a YOLO data.yaml does.

        A server hashes `truth` itself. This lets it see a correction in the other files too.
        """
        return None

    def to_upload(self, sources: Sequence[Source], options: OptionsT) -> tuple[str, bytes] | None:
        """Convert predictions that a server does not take into one file: its name and content.

        None means that they are sent as they are.
        """
        return None


class AnalysisHooks(HostingHooks[OptionsT]):
    """Finer intervals, slices, comparisons and diagnosis. Sizes default to the server's."""

    # What a score threshold adds. Each also comes by class, as ``recall.person``.
    threshold_metrics: ClassVar[tuple[str, ...]] = ()

    def at_threshold(self, evidence: Evidence, threshold: float | None) -> Evidence:
        """Sign evidence with a score threshold, so that its summary has `threshold_metrics`."""
        raise bad_option("--score-threshold", "does not apply to this benchmark", "drop it")

    def outdated(self, evidence: Evidence) -> str | None:
        """If an earlier release saved this evidence and today's would differ: what it did."""
        return None

    def lower_is_better(self, metric: str) -> bool:
        """Whether a fall in this metric is a gain."""
        return False

    def has_direction(self, metric: str) -> bool:
        """False for a metric that is neither good nor bad when it rises, such as confidence."""
        return True

    def metric_trials(self, evidence: Evidence) -> Mapping[str, int]:
        """For a share of things finer than samples, such as objects: how many there are."""
        return {}

    def metric_kind(self, evidence: Evidence, metric: str) -> MetricKind:
        """Say ``"ranked"`` for an AP or AR that the summariser gives, whose statistics differ.

        A mean of what samples earned is ``"mean"``, also if it is taken class by class.
        """
        return "mean"

    def official_intervals(self, evidence: Evidence) -> Mapping[str, tuple[float, float]]:
        """Intervals that the protocol itself defines. They take the place of a bootstrap."""
        return {}

    def groups(self, evidence: Evidence) -> Mapping[str, NDArray[Any]]:
        """The benchmark's own slices: for each attribute, a text value per sample ("" is none)."""
        return {}

    def metric_sizes(self, evidence: Evidence) -> Mapping[str, int]:
        """How many clusters, or else samples, lie behind each metric that covers only some."""
        return self.support(evidence)

    def class_sizes(self, evidence: Evidence) -> Mapping[str, int]:
        """For the classes of a `Summary`: how many samples hold a true instance of each class."""
        return {}

    def unanswered(self, evidence: Evidence) -> NDArray[np.bool_]:
        """Mark the samples that have something to find, and no prediction at all."""
        return np.zeros(len(evidence), np.bool_)

    def confidences(self, evidence: Evidence) -> tuple[NDArray[Any], NDArray[Any]] | None:
        """Each prediction's stated confidence and how right it was, both from 0 to 1."""
        return None

    def tie_range(self, evidence: Evidence) -> Mapping[str, tuple[float, float]]:
        """Each headline metric under the worst and the best order of tied scores."""
        return {}

    def diagnose(self, evidence: Evidence, options: OptionsT) -> Diagnosis:
        """Explain the score, from detailed evidence alone."""
        from snellen.core.views import Diagnosis

        return Diagnosis({}, [])


class DisplayHooks(Generic[OptionsT]):
    """Tables, pictures, rows per sample and demo data."""

    title: ClassVar[str]  # as people write it: "HICO-DET"
    scale: ClassVar[float] = 1.0  # a perfect score: 1 or 100

    @property
    def digits(self) -> int:
        """Decimals to print. Tables show metrics on the scale that JSON has."""
        return 4 if self.scale == 1 else 2

    def metric_title(self, metric: str) -> str:
        """What a report calls a metric whose name is a key rather than a word."""
        return metric

    def inspection(self, evidence: Evidence) -> Inspection | None:
        """Every outcome in detailed evidence, for a report. With None, it shows `galleries`."""
        return None

    def galleries(self, evidence: Evidence, limit: int) -> Iterable[Gallery]:
        """Open the failures in detailed evidence, with at most `limit` examples a gallery."""
        return ()

    def sample_rows(self, evidence: Evidence) -> Iterable[Mapping[str, Any]]:
        """A JSON row per sample, with `id` and, where there is one, `score`."""
        if "score" not in evidence.samples:
            return ({"id": key} for key in evidence.ids)
        scores = np.asarray(evidence.samples["score"], np.float64)
        pairs = zip(evidence.ids, scores, strict=True)
        return ({"id": key, "score": defined(score)} for key, score in pairs)

    def demo(self, folder: Path, seed: int) -> DemoFiles | None:
        """Write a small synthetic truth and two models' predictions into an empty folder."""
        return None
