"""GRIT as a benchmark."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.grit import aggregate, batches, diagnosis, expectations, matching, tables
from snellen.benchmarks.grit.entry import PARAMS_KEY, named_subset
from snellen.benchmarks.grit.layout import open_layout
from snellen.benchmarks.grit.options import GritOptions
from snellen.benchmarks.grit.submission import GritSubmission, read_submission
from snellen.benchmarks.grit.tasks import TASKS
from snellen.benchmarks.grit.truth import GritTruth, read_truth
from snellen.core.benchmark import Benchmark, Scorecard
from snellen.core.context import Context
from snellen.core.evidence import Evidence, Summariser
from snellen.core.hooks import DemoFiles
from snellen.core.inspection import Inspection
from snellen.core.signature import fingerprint
from snellen.core.source import Source
from snellen.core.views import Block, Diagnosis
from snellen.formats.atomic import check_output
from snellen.formats.json import write_json
from snellen.formats.tree import is_zip


class Grit(Benchmark[GritOptions, GritTruth, GritSubmission]):
    """Seven vision and language tasks, scored for accuracy, robustness and calibration."""

    name = "grit"
    title = "GRIT"
    usage = (
        "TRUTH is the folder that holds samples/SUBSET/TASK.json: with labels to score, or the "
        "public download to check. PRED is SUBSET.zip, its folder, or task files."
    )
    options = GritOptions
    scale = 100.0
    cluster_noun = "sample"  # each with its distorted twin, if it has one

    def read_truth(self, source: Source, options: GritOptions, context: Context) -> GritTruth:
        return read_truth(source, options, context)

    def read_predictions(
        self, sources: Sequence[Source], truth: GritTruth, options: GritOptions, context: Context
    ) -> GritSubmission:
        if path := options.metrics_path(truth.subset):
            check_output(path, [source.name for source in sources])
        expected = expectations.of_truth(truth)
        return read_submission(
            sources, truth.subset, expected, context, seen_only=options.seen_only
        )

    def check(
        self, public: Source, sources: Sequence[Source], options: GritOptions, context: Context
    ) -> None:
        with open_layout(public, options.subset, named_subset(sources)) as layout:
            expected = expectations.of_samples(layout)
        read_submission(
            sources, layout.subset, expected, context, strict=True, seen_only=options.seen_only
        )

    def match(
        self, truth: GritTruth, predictions: GritSubmission, options: GritOptions, context: Context
    ) -> Evidence:
        return matching.match(truth, predictions, options, context)

    def summariser(self, evidence: Evidence, wanted: Collection[str] | None = None) -> Summariser:
        return aggregate.summariser(evidence, wanted)

    def headline(self, evidence: Evidence) -> Sequence[str]:
        missing = evidence.constants["missing_tasks"]
        return [
            "overall.mean",
            *(
                aggregate.task_metric(task)
                for task, sizes in aggregate.source_sizes(evidence).items()
                if task not in missing and max(sizes) >= aggregate.MIN_CELL
            ),
        ]

    def review(self, card: Scorecard, options: GritOptions, context: Context) -> None:
        sizes = aggregate.source_sizes(card.evidence)
        if len(sizes) < len(TASKS) or min(map(min, sizes.values())) < aggregate.MIN_CELL:
            message = "The truth lacks some of GRIT's tasks or sources. "
            context.warn("partial_truth", message + tables.coverage(card.evidence))
        if path := options.metrics_path(card.evidence.constants["subset"]):
            write_json(path, dict(sorted(card.metrics.items())), indent=4)

    def labels_fingerprint(self, truth: Source, options: GritOptions) -> str | None:
        """A place under ``samples/`` has the concept groups, options and normal maps above it."""
        with open_layout(truth, options.subset) as layout:
            if layout.tree is None or layout.tree.source is truth:
                return None
        labels = read_truth(truth, options, Context())
        return fingerprint(labels.fingerprint, labels.options)

    def recognise(self, head: str) -> Literal["truth", "predictions"] | None:
        if '"example_id"' not in head:
            return None
        if any(f'"{key}"' in head for key in ("task_name", "input", "meta")):
            return "truth"
        return "predictions" if '"confidence"' in head else None

    def split_batch(
        self, batch: object, truth: GritTruth, options: GritOptions
    ) -> Iterable[tuple[str, object]]:
        return batches.split(batch)

    def join_batches(self, records: Mapping[str, object]) -> Sequence[Source]:
        return [batches.join(records)]

    def lower_is_better(self, metric: str) -> bool:
        measure, *rest = metric.split(".")
        bad = measure in ("misinf", "rmse", "params", "lost")
        return bad != ("deldist" in rest)  # there, the value is what distortion takes away

    def has_direction(self, metric: str) -> bool:
        return not metric.startswith("conf.") and not metric.endswith(".cnt")

    def official_intervals(self, evidence: Evidence) -> Mapping[str, tuple[float, float]]:
        metrics = self.summariser(evidence)(evidence.ones()).metrics
        stems = (name.removesuffix("mean") for name in metrics if name.endswith(".mean"))
        bounds = {f"{s}mean": (metrics[f"{s}lower"], metrics[f"{s}upper"]) for s in stems}
        return {
            name: (low, high)
            for name, (low, high) in bounds.items()
            if low is not None and high is not None
        }

    def groups(self, evidence: Evidence) -> Mapping[str, NDArray[Any]]:
        samples = evidence.samples
        return {
            "task": samples["task"],
            "source": np.where(samples["new_source"], "new", "same"),
            "concept": np.where(samples["new_concept"], "new", "same"),
            "dataset": samples["source"],
        }

    def confidences(self, evidence: Evidence) -> tuple[NDArray[Any], NDArray[Any]]:
        scored = ~np.isnan(evidence.samples["score"])
        return evidence.samples["confidence"][scored], evidence.samples["score"][scored]

    def diagnose(self, evidence: Evidence, options: GritOptions) -> Diagnosis:
        return diagnosis.diagnose(evidence)

    def describe(self, card: Scorecard, options: GritOptions) -> list[Block]:
        return tables.describe(card, options.metrics)

    def metric_title(self, metric: str) -> str:
        return tables.metric_title(metric)

    def inspection(self, evidence: Evidence) -> Inspection | None:
        return diagnosis.inspection(evidence) if "image" in evidence.samples else None

    def sample_rows(self, evidence: Evidence) -> Iterable[Mapping[str, Any]]:
        return diagnosis.sample_rows(evidence)

    def demo(self, folder: Path, seed: int) -> DemoFiles:
        from snellen.benchmarks.grit.demo import write_demo

        return write_demo(folder, seed)

    def support(self, evidence: Evidence) -> Mapping[str, int]:
        return aggregate.support(evidence)

    def unanswered(self, evidence: Evidence) -> NDArray[np.bool_]:
        return np.isin(evidence.samples["task"], evidence.constants["missing_tasks"])

    def metric_sizes(self, evidence: Evidence) -> Mapping[str, int]:
        return aggregate.metric_sizes(evidence)

    def coverage(self, truth: GritTruth, predictions: GritSubmission) -> float:
        answered = sum(len(task.ids) for task in predictions.tasks.values())
        return answered / sum(len(task.ids) for task in truth.tasks.values())

    def entry_facts(self, evidence: Evidence) -> Mapping[str, str | float]:
        facts = {
            PARAMS_KEY: evidence.constants[PARAMS_KEY],
            "missing_tasks": ", ".join(evidence.constants["missing_tasks"]) or None,
        }
        return {name: fact for name, fact in facts.items() if fact is not None}

    def to_upload(
        self, sources: Sequence[Source], options: GritOptions
    ) -> tuple[str, bytes] | None:
        from snellen.benchmarks.grit.writer import zipped

        if len(sources) == 1 and is_zip(sources[0]):
            return None
        return zipped(sources, options.subset)
