"""CIRR behind the benchmark contract."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.cirr import scoring
from snellen.benchmarks.cirr.annotations import (
    HEADER,
    KS,
    RECALL,
    SUBSET,
    CirrOptions,
    CirrSplit,
    read_split,
)
from snellen.benchmarks.cirr.submission import rank_both, read_submission
from snellen.core.benchmark import Scorecard
from snellen.core.context import Context
from snellen.core.evidence import Evidence, Summariser
from snellen.core.hooks import DemoFiles
from snellen.core.views import Bars, Block, Cell, Column, Diagnosis, Table
from snellen.engines.retrieval.batches import Listed
from snellen.engines.retrieval.benchmark import RetrievalBenchmark
from snellen.engines.retrieval.diagnosis import Failures, Wording, percent
from snellen.engines.retrieval.records import Rankings
from snellen.engines.retrieval.scores import AVERAGE, credit_names, percentages
from snellen.formats.values import is_column

_TITLES = {RECALL: "Recall", SUBSET: "Recall_subset"}
_KINDS = {
    "target": "The target",
    "same_set": "Another member of the target's set",
    "other_set": "An image outside the set",
}
_RANKS = {f"{RECALL}.rank": ("rank in gallery", 50), f"{SUBSET}.rank": ("rank in set", 3)}


class Cirr(RetrievalBenchmark[CirrOptions, CirrSplit]):
    """Recall@K over the gallery and within each image set, from ranked lists or embeddings."""

    name = "cirr"
    title = "CIRR"
    usage = (
        "TRUTH is the folder that holds captions/ and image_splits/. PRED is a recall file, a "
        "recall_subset file, both, or an .npz of pair_ids, query, image_names and gallery."
    )
    options = CirrOptions
    sample_noun = "pair"
    cluster_noun = "image set"
    searches = tuple(KS)
    one_model = "a recall file, a recall_subset file, both, or one .npz of embeddings"
    batch_forms = '{pairid: names}, {pairid: {"recall": names, "recall_subset": names}}'
    truth_start = re.compile(r'"img_set"\s*:|"[\w-]+-img\d"\s*:\s*"')
    predictions_start = re.compile(
        r'"metric"\s*:\s*"recall(_subset)?"|"\d+"\s*:\s*\[\s*"[\w-]+-img\d"'
    )
    wording = Wording("pair", _KINDS, ("is_target", "in_set"), _RANKS)

    read_split = staticmethod(read_split)
    rank = staticmethod(rank_both)
    read_file = staticmethod(read_submission)

    def match(
        self, truth: CirrSplit, predictions: Rankings, options: CirrOptions, context: Context
    ) -> Evidence:
        return scoring.match(truth, predictions, options, context.detailed)

    def summariser(self, evidence: Evidence, wanted: Collection[str] | None = None) -> Summariser:
        credits = {name: evidence.samples[name] for name in credit_names(evidence.samples)}
        return percentages(credits, evidence.constants["divisor_ratio"])

    def headline(self, evidence: Evidence) -> Sequence[str]:
        return scoring.headline(evidence.samples)

    def split_lists(self, batch: Mapping[str, Any], split: CirrSplit) -> Listed:
        for key, value in batch.items():
            stated = value if isinstance(value, Mapping) else {batch.get("metric"): value}
            for metric, names in () if key in HEADER else stated.items():
                long = is_column(names) and len(names) > split.subset.shape[1]
                yield metric or (RECALL if long else SUBSET), key, names

    def groups(self, evidence: Evidence) -> Mapping[str, NDArray[Any]]:
        answers = np.where(evidence.samples["positives"] > 1, "several", "one")
        return {**super().groups(evidence), "right_answers": answers}

    def diagnose(self, evidence: Evidence, options: CirrOptions) -> Diagnosis:
        """Sort the top answers by kind, and list the worst queries, all by the hard target."""
        failures, whole = Failures(evidence, self.wording), f"{RECALL}.rank" in evidence.samples
        accepted = evidence.tables["answers"]["weight"][failures.top] > 0
        right = failures.outcomes == "target"
        metrics, table = failures.top_answers(
            "The top answer" if whole else "The top answer within the image set",
            also_right=("Not the target, but accepted by the soft labels", accepted & ~right),
        )
        blocks: list[Block] = [table, failures.worst_table()]
        if whole:
            rank, mates = evidence.samples[f"{RECALL}.rank"], evidence.samples["mates_ahead"]
            fixed = {"same_set": rank - mates == 1, "other_set": (rank > 0) & (mates == 0)}
            metrics |= {f"fix.{key}": percent(marks) for key, marks in fixed.items()}
            gains = {_KINDS[key]: percent(marks) - percent(right) for key, marks in fixed.items()}
            note = "Each takes that kind of image out of the lists, and scores them again."
            title = "Recall@1 lost to each kind of wrong image"
            blocks.insert(1, Bars(title, gains, "points", note=note))
        return Diagnosis(metrics, blocks, failures.rows)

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
        if AVERAGE in card.metrics:
            rows.append(["Average", card.cell(AVERAGE), None])
            note += "The average is of Recall@5 and Recall_subset@1."
        else:
            note += "The average needs both the recall and the recall_subset file."
        title = f"CIRR {card.evidence.setup.options['split']}, {card.protocol} labels"
        return [Table(title, [Column("Metric"), Column("%"), Column("Chance")], rows, note)]

    def demo(self, folder: Path, seed: int) -> DemoFiles:
        from snellen.benchmarks.cirr.demo import write_demo

        return write_demo(folder, seed)

    def entry_facts(self, evidence: Evidence) -> Mapping[str, str | float]:
        lists = [metric for metric in KS if f"{metric}@1" in evidence.samples]
        return {"version": evidence.constants["version"], "metric": ", ".join(lists)}
