"""CIRCO behind the benchmark contract. The evidence's table `aspects` lists each query's."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.circo import files
from snellen.benchmarks.circo.files import KS, LISTS, CircoOptions, CircoSplit
from snellen.core.benchmark import Scorecard
from snellen.core.context import Context
from snellen.core.evidence import Evidence, Summariser, text_column
from snellen.core.hooks import DemoFiles
from snellen.core.views import Block, Cell, Column, Table
from snellen.engines.retrieval.benchmark import RetrievalBenchmark
from snellen.engines.retrieval.diagnosis import SEVERAL_ANSWERS
from snellen.engines.retrieval.evidence import query_evidence
from snellen.engines.retrieval.records import Rankings
from snellen.engines.retrieval.scores import (
    average_precision_at,
    credit_names,
    hit_within,
    percentages,
)
from snellen.metrics.arrays import Doubles, Flags


class Circo(RetrievalBenchmark[CircoOptions, CircoSplit]):
    """mAP@K over all of a query's right answers, and Recall@K of its target."""

    name = "circo"
    title = "CIRCO"
    usage = (
        "TRUTH is annotations/val.json, or CIRCO's folder. PRED is a JSON object from each query's "
        "id to 50 image ids, or an .npz of pair_ids, query, image_names and gallery."
    )
    options = CircoOptions
    searches = (LISTS,)
    one_model = "one file of rankings or of embeddings"
    batch_forms = "{query id: image ids}"
    wording = SEVERAL_ANSWERS
    predictions_start = re.compile(r'\A\s*\{\s*"\d+"\s*:\s*\[\s*"?\d+"?\s*,')
    truth_start = re.compile(r'"reference_img_id"\s*:')

    read_split = staticmethod(files.read_split)
    read_file = staticmethod(files.read_submission)
    rank = staticmethod(files.rank)

    def match(
        self, truth: CircoSplit, predictions: Rankings, options: CircoOptions, context: Context
    ) -> Evidence:
        found = query_evidence(
            self.name, truth, predictions, options, _credits, context.detailed, truth.aspects
        )
        names = text_column(name for own in truth.aspects for name in own)
        owners = np.repeat(found.samples["position"], list(map(len, truth.aspects)))
        tables = {**found.tables, "aspects": {"sample": owners, "name": names}}
        return replace(found, tables=tables, constants={"aspects": sorted(set(names))})

    def summariser(self, evidence: Evidence, wanted: Collection[str] | None = None) -> Summariser:
        samples, aspects = evidence.samples, evidence.tables["aspects"]
        credits = {name: samples[name] for name in credit_names(samples)}
        for name in evidence.constants["aspects"]:
            holds = np.isin(np.arange(len(evidence)), aspects["sample"][aspects["name"] == name])
            credits[f"map@10.{name}"] = np.where(holds, samples["map@10"], np.nan)
        return percentages(credits)

    def headline(self, evidence: Evidence) -> Sequence[str]:
        return [f"map@{k}" for k in KS]

    def support(self, evidence: Evidence) -> Mapping[str, int]:
        sizes = Counter(evidence.tables["aspects"]["name"].tolist())
        return {f"map@10.{name}": sizes[name] for name in evidence.constants["aspects"]}

    def groups(self, evidence: Evidence) -> Mapping[str, NDArray[Any]]:
        count = np.digitize(evidence.samples["positives"], [2, 5])
        answers = np.array(["1", "2 to 4", "5 or more"])[count]
        return {**super().groups(evidence), "right_answers": answers}

    def describe(self, card: Scorecard, options: CircoOptions) -> list[Block]:
        cuts: list[list[Cell]] = [
            [str(k), card.cell(f"map@{k}"), card.cell(f"recall@{k}")] for k in KS
        ]
        sizes = self.support(card.evidence).items()
        parts: list[list[Cell]] = [[key.partition(".")[2], n, card.cell(key)] for key, n in sizes]
        note = f"{len(card.evidence):,} queries. Recall counts the target alone."
        main = Table("CIRCO", [*map(Column, ("K", "mAP@K", "Recall@K"))], cuts, note)
        columns = [*map(Column, ("Aspect", "Queries", "mAP@10"))]
        return [main, Table("Semantic aspects", columns, parts)] if parts else [main]

    def demo(self, folder: Path, seed: int) -> DemoFiles:
        from snellen.benchmarks.circo.demo import write_demo

        return write_demo(folder, seed)


def _credits(right: Flags, target: Flags, answers: NDArray[Any]) -> Mapping[str, Doubles]:
    credits = {f"map@{k}": average_precision_at(right, answers, k) for k in KS}
    credits |= {f"recall@{k}": hit_within(target, k) for k in KS}
    return credits | {"score": credits["map@5"]}
