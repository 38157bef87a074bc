"""FashionIQ behind the benchmark contract. In the evidence, a query's stratum is its category."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.fashioniq import files
from snellen.benchmarks.fashioniq.files import CATEGORIES, KS, FashionIqOptions
from snellen.core.benchmark import Scorecard
from snellen.core.context import Context
from snellen.core.evidence import Evidence, Summariser
from snellen.core.hooks import DemoFiles
from snellen.core.views import Block, Column, Table
from snellen.engines.retrieval.benchmark import RetrievalBenchmark
from snellen.engines.retrieval.evidence import query_evidence
from snellen.engines.retrieval.records import QuerySplit, Rankings
from snellen.engines.retrieval.scores import AVERAGE, hit_within, percentages, with_means
from snellen.metrics.arrays import Doubles, Flags

_RECALLS = [f"recall@{k}" for k in KS]
_MEANS = {name: [f"{key}.{name}" for key in CATEGORIES] for name in _RECALLS} | {AVERAGE: _RECALLS}
_HEADLINE = [AVERAGE, *_RECALLS, *(f"{key}.{name}" for key in CATEGORIES for name in _RECALLS)]


class FashionIq(RetrievalBenchmark[FashionIqOptions, QuerySplit]):
    """Recall@10 and Recall@50 in each category, and their means."""

    name = "fashioniq"
    title = "FashionIQ"
    usage = (
        "TRUTH is the folder that holds captions/ and image_splits/. PRED is a file for each "
        "category, such as dress.val.pred.json, or an .npz of pair_ids, query, image_names and "
        "gallery for each or for all."
    )
    options = FashionIqOptions
    searches = CATEGORIES
    one_model = "a file of rankings or of embeddings for each category"
    batch_forms = '{"dress/0": names}'
    file_holds = list
    has_upload_form = False
    predictions_start = re.compile(r'(?s)\A(?=.*"candidate"\s*:).*"ranking"\s*:')
    truth_start = re.compile(r'"candidate"\s*:')

    read_split = staticmethod(files.read_split)
    read_file = staticmethod(files.read_ranking_file)
    embedded = staticmethod(files.embedded_categories)

    def match(
        self, truth: QuerySplit, predictions: Rankings, options: FashionIqOptions, context: Context
    ) -> Evidence:
        for key, lists in predictions.items():
            named = truth.queries[key].named(len(truth.searches[key].gallery))
            found = (lists.images == truth.queries[key].answers).any(axis=1)
            if short := np.count_nonzero((lists.images[:, -1] < 0) & ~found):
                problem = f"{short:,} {key} rankings hold under 50 of the val gallery's images"
                fix = "and not their target, so the score may be too low. Give longer rankings"
                context.warn("short_rankings", f"{problem}, {fix}.")
            if options.protocol == "original" and named.mean() < 0.9 and named[lists.images].all():
                problem = f"The {key} rankings hold only images that the queries name"
                fix = "which scores higher than the original gallery. Say --protocol val"
                context.warn("val_gallery", f"{problem}, {fix}.")
        return query_evidence(self.name, truth, predictions, options, _credits, context.detailed)

    def summariser(self, evidence: Evidence, wanted: Collection[str] | None = None) -> Summariser:
        samples = evidence.samples
        credits = {
            f"{key}.{name}": np.where(samples["stratum"] == key, samples[name], np.nan)
            for key in CATEGORIES
            for name in _RECALLS
        }
        return with_means(percentages(credits), _MEANS)

    def headline(self, evidence: Evidence) -> Sequence[str]:
        scored = evidence.constants["images"]
        whole = len(scored) == len(CATEGORIES)
        return [name for name in _HEADLINE if whole or name.partition(".")[0] in scored]

    def support(self, evidence: Evidence) -> Mapping[str, int]:
        sizes = Counter(evidence.samples["stratum"].tolist())
        return {f"{key}.{name}": sizes[key] for key in CATEGORIES for name in _RECALLS}

    def groups(self, evidence: Evidence) -> Mapping[str, NDArray[Any]]:
        return {"category": evidence.samples["stratum"], **super().groups(evidence)}

    def describe(self, card: Scorecard, options: FashionIqOptions) -> list[Block]:
        images, titles = card.evidence.constants["images"], ("Recall@10", "Recall@50", "Average")
        rows = [
            [key, images[key], *(card.cell(f"{key}.{n}") for n in _RECALLS), None] for key in images
        ]
        rows.append(["Mean", None, *map(card.cell, _MEANS)])
        note = "" if len(images) == len(CATEGORIES) else "The means need all three categories."
        columns = list(map(Column, ("Category", "Images", *titles)))
        return [Table(f"FashionIQ, {card.protocol} gallery", columns, rows, note)]

    def demo(self, folder: Path, seed: int) -> DemoFiles:
        from snellen.benchmarks.fashioniq.demo import write_demo

        return write_demo(folder, seed)


def _credits(right: Flags, target: Flags, answers: NDArray[Any]) -> Mapping[str, Doubles]:
    hits = [hit_within(target, k) for k in KS]
    return {**dict(zip(_RECALLS, hits, strict=True)), "score": np.mean(hits, axis=0)}
