"""One metric that every slice has, for benchmarks whose own metrics each cover only some samples.

BenchLMM has a score per style and per family. A slice that holds one style, or cuts across them,
leaves most of those undefined, so it is also given the plain mean of its samples' scores.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from snellen.core.batches import Joined
from snellen.core.benchmark import AnyBenchmark, Scorecard
from snellen.core.evidence import Evidence, Summariser, Summary, Weights

MEAN_SCORE = "mean_score"


def added_metrics(card: Scorecard) -> list[str]:
    """`MEAN_SCORE` if the metric that ranks models covers only some samples, else nothing."""
    rules, evidence = card.rules, card.evidence
    main = rules.headline(evidence)[0]
    partial = rules.support(evidence).get(main, len(evidence)) < len(evidence)
    useful = partial and "score" in evidence.samples and rules.metric_kind(evidence, main) == "mean"
    return [MEAN_SCORE] if useful else []


def summariser(rules: AnyBenchmark, evidence: Evidence, wanted: Collection[str]) -> Summariser:
    """The benchmark's summariser, which also gives `MEAN_SCORE` if that is wanted."""
    if MEAN_SCORE not in wanted:
        return rules.summariser(evidence, wanted)
    others = [name for name in wanted if name != MEAN_SCORE]
    scores = evidence.samples["score"].astype(np.float64)
    known, earned = ~np.isnan(scores), rules.scale * np.nan_to_num(scores)

    def summarise(weights: Weights) -> Summary:
        total = float((weights * known).sum())
        return Summary({MEAN_SCORE: float((weights * earned).sum()) / total if total else None})

    return Joined(rules.summariser(evidence, others), summarise) if others else summarise
