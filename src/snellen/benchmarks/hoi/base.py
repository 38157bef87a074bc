"""The hooks that HICO-DET and V-COCO fill in alike."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.hoi import diagnosis
from snellen.benchmarks.hoi.inspection import inspection
from snellen.benchmarks.hoi.outcomes import Type
from snellen.benchmarks.hoi.records import keyed
from snellen.benchmarks.hoi.tracks import HoiClasses
from snellen.core.benchmark import Benchmark, PredictionsT, Scorecard
from snellen.core.context import Context
from snellen.core.errors import InputError
from snellen.core.evidence import Evidence, defined, rows_of
from snellen.core.hooks import MetricKind, OptionsT, TruthT
from snellen.core.inspection import Inspection
from snellen.core.views import Diagnosis
from snellen.engines.ranked.summary import RankedSummariser
from snellen.metrics.arrays import Flags

_NEAR_ZERO = 0.005
_NOTABLE_TIES = 1e-4  # the last digit that is printed
_CROWDS = {1: "1", 2: "2-3", 4: "4-9", 10: "10 or more"}


class Interactions(Benchmark[OptionsT, TruthT, PredictionsT]):
    """A benchmark whose evidence has the tables that `outcomes` describes."""

    sample_noun = "image"

    @abstractmethod
    def conventions(self, evidence: Evidence) -> diagnosis.Conventions:
        """How this data set's diagnosis takes its means and counts its pairs."""

    @abstractmethod
    def summariser(
        self, evidence: Evidence, wanted: Collection[str] | None = None
    ) -> RankedSummariser:
        """Every metric is a mean over classes."""

    def diagnose(self, evidence: Evidence, options: OptionsT) -> Diagnosis:
        if "drawn" not in evidence.tables:
            problem, fix = "this result holds no error types", "score again with -o, or diagnose"
            raise InputError("", "", problem, fix, code="not_detailed")
        return diagnosis.diagnose(evidence, self.conventions(evidence))

    def inspection(self, evidence: Evidence) -> Inspection | None:
        return inspection(evidence) if "drawn" in evidence.tables else None

    def review(self, card: Scorecard, options: OptionsT, context: Context) -> None:
        main = self.headline(card.evidence)[0]
        value = card.metrics[main]
        explained = any(
            notice.code in ("likely_misread", "near_zero") for notice in context.warnings
        )
        if value is not None and value < _NEAR_ZERO and not explained:
            context.warn(
                "near_zero",
                f"{main} is near zero although some predictions are right: check that a higher "
                "score means more confident, and that the file covers the whole split.",
            )
        moved = [
            f"{name} from {low:.4f} to {high:.4f}"
            for name, (low, high) in self.tie_range(card.evidence).items()
            if high - low >= _NOTABLE_TIES
        ]
        if moved:
            context.warn(
                "tied_scores",
                f"Right and wrong predictions have equal scores, and their order can move "
                f"{', '.join(moved)}. Ties are taken by image, then in the file's order.",
            )

    def metric_kind(self, evidence: Evidence, metric: str) -> MetricKind:
        return "ranked" if metric in self.summariser(evidence).metrics else "mean"

    def tie_range(self, evidence: Evidence) -> Mapping[str, tuple[float, float]]:
        return self.summariser(evidence, self.headline(evidence)).tie_range()

    def groups(self, evidence: Evidence) -> Mapping[str, NDArray[Any]]:
        names = np.array(["0", *_CROWDS.values()])
        return {"triplets": names[np.searchsorted(list(_CROWDS), _triplets(evidence), "right")]}

    def unanswered(self, evidence: Evidence) -> NDArray[np.bool_]:
        return evidence.has_rows("truths") & ~evidence.has_rows("predictions")

    def class_sizes(self, evidence: Evidence) -> Mapping[str, int]:
        truths = evidence.tables["truths"]
        _, first = np.unique(keyed(truths["sample"], truths["label"]), return_index=True)
        sizes = np.bincount(truths["label"][first]).tolist()
        names = evidence.constants["classes"]
        return {names[label]: size for label, size in enumerate(sizes) if size}

    def confidences(self, evidence: Evidence) -> tuple[NDArray[Any], NDArray[Any]] | None:
        predictions = evidence.tables["predictions"]
        counted = predictions["type"] != Type.IGNORED
        scores = predictions["score"][counted]
        if not len(scores) or scores.min() < 0 or scores.max() > 1:
            return None
        return scores, predictions["type"][counted] == Type.TP

    def sample_rows(self, evidence: Evidence) -> Iterable[Mapping[str, Any]]:
        predictions = evidence.tables["predictions"]
        image, hit = predictions["sample"], predictions["type"] == Type.TP
        columns = {
            "id": evidence.ids,
            "score": list(map(defined, evidence.samples["score"])),
            "triplets": _triplets(evidence).tolist(),
            "found": np.bincount(image[hit], minlength=len(evidence)).tolist(),
            "predictions": np.bincount(image, minlength=len(evidence)).tolist(),
        }
        return rows_of(columns)


def images_with(evidence: Evidence, subset: str, table: str = "truths") -> Flags:
    """Mark the images that hold a true triplet of one of a subset's classes."""
    truths = evidence.tables[table]
    member = np.isin(truths["label"], HoiClasses.of(evidence).subsets[subset])
    return np.isin(np.arange(len(evidence)), truths["sample"][member])


def _triplets(evidence: Evidence) -> NDArray[np.intp]:
    return np.bincount(evidence.tables["truths"]["sample"], minlength=len(evidence))
