"""CIRR behind the benchmark contract."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.cirr import batches, diagnosis, predictions, scoring
from snellen.benchmarks.cirr.annotations import read_split
from snellen.benchmarks.cirr.options import CirrOptions
from snellen.benchmarks.cirr.records import KS, RECALL, SUBSET, Rankings, Split
from snellen.core.benchmark import Benchmark
from snellen.core.context import Context
from snellen.core.evidence import Evidence, Summariser
from snellen.core.hooks import DemoFiles
from snellen.core.scorecard import Scorecard
from snellen.core.source import Source
from snellen.core.views import Block, Cell, Column, Diagnosis, Gallery, Table

_TRUTH = re.compile(r'"img_set"\s*:|"[\w-]+-img\d"\s*:\s*"')
_PREDICTIONS = re.compile(r'"metric"\s*:\s*"recall(_subset)?"|"\d+"\s*:\s*\[\s*"[\w-]+-img\d"')
_LENGTHS = {"short (up to 7 words)": 0, "medium (8 to 12 words)": 8, "long (13 words or more)": 13}
_TITLES = {RECALL: "Recall", SUBSET: "Recall_subset"}


class Cirr(Benchmark[CirrOptions, Split, Rankings]):
    """Recall@K over the gallery and within each image set, from ranked lists or embeddings."""

    name = "cirr"
    title = "CIRR"
    usage = (
        "TRUTH is the folder that holds captions/ and image_splits/. PRED is a recall file, a "
        "recall_subset file, both, or an .npz of pair_ids, query, image_names and gallery."
    )
    options = CirrOptions
    scale = 100.0
    sample_noun = "pair"
    cluster_noun = "image set"

    def read_truth(self, source: Source, options: CirrOptions, context: Context) -> Split:
        split = read_split(source, options, labels=True)
        if split.labels is None:  # `match` refuses it, once the lists' own faults have been given
            context.warn("no_labels", f"{split.source} has no labels, so nothing can be scored.")
        return split

    def read_predictions(
        self, sources: Sequence[Source], truth: Split, options: CirrOptions, context: Context
    ) -> Rankings:
        return predictions.read_rankings(sources, truth, options, context)

    def match(
        self, truth: Split, predictions: Rankings, options: CirrOptions, context: Context
    ) -> Evidence:
        return scoring.match(truth, predictions, options, detailed=context.detailed)

    def summariser(self, evidence: Evidence, wanted: Collection[str] | None = None) -> Summariser:
        return scoring.summariser(evidence)

    def headline(self, evidence: Evidence) -> Sequence[str]:
        return scoring.headline(evidence.samples)

    def check(
        self, public: Source, sources: Sequence[Source], options: CirrOptions, context: Context
    ) -> None:
        split = read_split(public, options, labels=False)
        predictions.check_files(sources, split, options, context)

    def recognise(self, head: str) -> Literal["truth", "predictions"] | None:
        if _TRUTH.search(head):
            return "truth"
        return "predictions" if _PREDICTIONS.search(head) else None

    def split_batch(
        self, batch: object, truth: Split, options: CirrOptions
    ) -> Iterable[tuple[str, object]]:
        return batches.split_batch(batch, truth)

    def join_batches(self, records: Mapping[str, object]) -> Sequence[Source]:
        return batches.join_batches(records)

    def groups(self, evidence: Evidence) -> Mapping[str, NDArray[np.str_]]:
        length = np.digitize(evidence.samples["words"], list(_LENGTHS.values())) - 1
        return {
            "caption_length": np.array(list(_LENGTHS))[length],
            "right_answers": np.where(evidence.samples["positives"] > 1, "several", "one"),
        }

    def diagnose(self, evidence: Evidence, options: CirrOptions) -> Diagnosis:
        return diagnosis.diagnose(evidence)

    def describe(self, card: Scorecard, options: CirrOptions) -> list[Block]:
        constants = card.evidence.constants
        candidates = {RECALL: constants["images"] - 1, SUBSET: constants["subset_size"]}
        rows: list[list[Cell]] = [
            [f"{_TITLES[metric]}@{k}", card.cell(name), 100 * min(1.0, k / candidates[metric])]
            for metric, ks in KS.items()
            for k in ks
            if (name := f"{metric}@{k}") in card.metrics
        ]
        note = f"{len(card.evidence):,} queries against {constants['images']:,} images. "
        if scoring.AVERAGE in card.metrics:
            rows.append(["Average", card.cell(scoring.AVERAGE), None])
            note += "The average is of Recall@5 and Recall_subset@1."
        else:
            note += "The average needs both the recall and the recall_subset file."
        title = f"CIRR {card.evidence.setup.options['split']}, {card.protocol} labels"
        return [Table(title, [Column("Metric"), Column("%"), Column("Chance")], rows, note)]

    def galleries(self, evidence: Evidence, limit: int) -> Iterable[Gallery]:
        return diagnosis.galleries(evidence, limit)

    def sample_rows(self, evidence: Evidence) -> Iterable[Mapping[str, object]]:
        return diagnosis.sample_rows(evidence)

    def demo(self, folder: Path, seed: int) -> DemoFiles:
        from snellen.benchmarks.cirr.demo import write_demo

        return write_demo(folder, seed)

    def entry_facts(self, evidence: Evidence) -> Mapping[str, str | float]:
        lists = [metric for metric in KS if f"{metric}@1" in evidence.samples]
        return {"version": evidence.constants["version"], "metric": ", ".join(lists)}
