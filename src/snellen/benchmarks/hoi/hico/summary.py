"""HICO-DET's metrics, their display, and the means that its diagnosis takes."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from snellen.benchmarks.hoi.diagnosis import Conventions
from snellen.benchmarks.hoi.fixes import ClassScores
from snellen.benchmarks.hoi.hico.protocols import PROTOCOLS
from snellen.benchmarks.hoi.outcomes import Type
from snellen.benchmarks.hoi.pairs import no_interaction_ap, pair_metrics
from snellen.benchmarks.hoi.ranking import Classes, Track, by_name
from snellen.core.evidence import Evidence, Metrics, Summariser, Summary, Weights
from snellen.core.scorecard import Scorecard
from snellen.core.views import Block, Column, Table
from snellen.metrics.arrays import Floats
from snellen.metrics.average_precision import mean_of_defined

_TITLES = {"map": "Full", "rare": "Rare", "non_rare": "Non-rare", "mean_max_recall": "Max recall"}


def summariser(evidence: Evidence, wanted: Collection[str] | None) -> Summariser:
    """Rank once under each protocol. With several, each one's metrics also carry its name."""
    classes, tables = Classes.of(evidence), evidence.tables
    main = Track.of(tables["predictions"], tables["truths"], len(classes), classes.grid)
    present = main.positives() > 0
    others = {
        name: Track.of(
            tables[f"predictions.{name}"], tables[f"truths.{name}"], len(classes), classes.grid
        )
        for name in _side_by_side(evidence)
        if name != evidence.setup.protocol
        and (wanted is None or any(metric.startswith(f"{name}.") for metric in wanted))
    }

    def measure(track: Track, weights: Weights) -> tuple[Metrics, Floats]:
        ap = track.average_precision(weights)
        means = {name: mean_of_defined(ap[labels]) for name, labels in classes.subsets.items()}
        recall = {"mean_max_recall": mean_of_defined(track.recall(weights))}
        return dict.fromkeys(_TITLES) | {"map": mean_of_defined(ap)} | means | recall, ap

    def summarise(weights: Weights) -> Summary:
        own, ap = measure(main, weights)
        metrics = dict(own)
        for protocol in _side_by_side(evidence):
            if protocol in others or protocol == evidence.setup.protocol:
                values = measure(others[protocol], weights)[0] if protocol in others else own
                metrics |= {f"{protocol}.{name}": value for name, value in values.items()}
        return Summary(metrics, by_name(classes.names, ap, present))

    return summarise


def describe(card: Scorecard) -> list[Block]:
    """mAP by protocol, then by the user's subsets, then by class."""
    classes = Classes.of(card.evidence)
    prefixes = {name: f"{name}." for name in _side_by_side(card.evidence)} or {card.protocol: ""}

    def table(title: str, headings: dict[str, str]) -> Table:
        columns = [Column("Protocol"), *(Column(heading, 4) for heading in headings.values())]
        rows = [
            [protocol, *(card.cell(prefix + metric) for metric in headings)]
            for protocol, prefix in prefixes.items()
        ]
        return Table(title, columns, rows)

    blocks: list[Block] = [table("HICO-DET mAP", _TITLES)]
    if own := {name: name.partition(".")[2] for name in classes.subsets if name not in _TITLES}:
        blocks.append(table("mAP by subset", own))
    sizes = np.bincount(card.evidence.tables["truths"]["label"], minlength=len(classes)).tolist()
    rare = set(classes.subsets["rare"].tolist())
    rows = [
        [name, card.classes[name], sizes[label], "rare" if label in rare else "non-rare"]
        for label, name in enumerate(classes.names)
        if name in card.classes
    ]
    columns = [Column("Class"), Column("AP", 4), Column("True"), Column("Set")]
    return [*blocks, Table("AP by class", columns, rows, long=True)]


def conventions(evidence: Evidence) -> Conventions:
    """Means over all classes with a true triplet; or, as published, over those Diag-HOI keeps."""
    published, subsets = evidence.constants["as_published"], Classes.of(evidence).subsets

    def overall(scores: ClassScores, values: Floats) -> float | None:
        return mean_of_defined(values[(scores.recall > 0) | ~scores.predicted | (not published)])

    def means(scores: ClassScores) -> Metrics:
        found = {"": overall(scores, scores.ap), "recall": overall(scores, scores.recall)}
        for name in ("rare", "non_rare"):
            labels = subsets[name][(scores.recall[subsets[name]] > 0) | (not published)]
            found[name] = mean_of_defined(scores.ap[labels])
            found[f"{name}_recall"] = mean_of_defined(scores.recall[labels])
        return found

    def pairs() -> Metrics:
        located = pair_metrics(evidence, published=published, count_each_verb=False)
        return located | {"no_interaction_ap": no_interaction_ap(evidence, published=published)}

    notes = []
    if "verbs" not in evidence.tables:
        notes.append("Action mAP needs an action_score on every triplet.")
    if published:
        notes.append(
            "As published, a class with predictions but no true positive leaves the mean, so the "
            "classes differ from fix to fix."
        )
    return Conventions(
        means,
        {"rare": "Rare", "non_rare": "Non-rare"},
        lambda scores: {"": overall(scores, scores.ap)},
        [kind for kind in Type if kind < Type.IGNORED],
        pairs,
        notes,
    )


def _side_by_side(evidence: Evidence) -> list[str]:
    return list(PROTOCOLS) if "all_protocols" in evidence.setup.options else []
