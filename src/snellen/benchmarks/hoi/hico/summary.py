"""HICO-DET's metrics, their display, and the means that its diagnosis takes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from snellen.benchmarks.hoi.diagnosis import Conventions
from snellen.benchmarks.hoi.fixes import ClassScores
from snellen.benchmarks.hoi.hico.protocols import PROTOCOLS
from snellen.benchmarks.hoi.outcomes import Type
from snellen.benchmarks.hoi.pairs import no_interaction_ap, pair_metrics
from snellen.benchmarks.hoi.tracks import GRIDS, HoiClasses
from snellen.core.benchmark import Scorecard
from snellen.core.evidence import Evidence, Metrics
from snellen.core.views import Block, Column, Table
from snellen.engines.ranked.summary import Mean, RankedSummariser
from snellen.engines.ranked.tracks import Track
from snellen.metrics.arrays import Floats
from snellen.metrics.average_precision import mean_of_defined

_TITLES = {"map": "Full", "rare": "Rare", "non_rare": "Non-rare", "mean_max_recall": "Max recall"}


def summariser(evidence: Evidence, wanted: Collection[str] | None = None) -> RankedSummariser:
    """Under several protocols, each one's metrics also carry its name."""
    classes, tables = HoiClasses.of(evidence), evidence.tables

    def means(track: Track) -> dict[str, Mean]:
        subsets = {name: Mean(track, classes=labels) for name, labels in classes.subsets.items()}
        found = {"map": Mean(track), "mean_max_recall": Mean(track.recall)} | subsets
        return {name: found[name] for name in _TITLES} | subsets

    main = classes.track(tables["predictions"], tables["truths"])
    metrics = means(main)
    for protocol in _side_by_side(evidence):
        track = main
        if protocol != evidence.setup.protocol:
            track = classes.track(tables[f"predictions.{protocol}"], tables[f"truths.{protocol}"])
            ap = evidence.setup.options.get("ap", "11-point")
            track = replace(track, grid=GRIDS[PROTOCOLS[protocol].grid(ap)])
        metrics |= {f"{protocol}.{name}": mean for name, mean in means(track).items()}
    return RankedSummariser(metrics, wanted, main, classes.names, main.positives() > 0)


def describe(card: Scorecard) -> list[Block]:
    """mAP by protocol, then by the user's subsets, then by class."""
    classes = HoiClasses.of(card.evidence)
    prefixes = {name: f"{name}." for name in _side_by_side(card.evidence)} or {card.protocol: ""}

    def table(title: str, headings: dict[str, str]) -> Table:
        columns = [Column("Protocol"), *(Column(heading, 4) for heading in headings.values())]
        rows = [
            [protocol, *(card.cell(prefix + metric) for metric in headings)]
            for protocol, prefix in prefixes.items()
        ]
        return Table(title, columns, rows)

    blocks: list[Block] = [table("HICO-DET mAP", _TITLES)]
    if split := card.evidence.setup.options.get("zero_shot"):
        headings = {"unseen": "Unseen", "seen": "Seen", "map": "Full"}
        blocks.append(table(f"Zero-shot mAP, {split.upper()}", headings))
    if own := {
        name: name.removeprefix("subset.") for name in classes.subsets if name.startswith("subset.")
    }:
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
    published, subsets = evidence.constants["as_published"], HoiClasses.of(evidence).subsets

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
    """The protocols of ``--all-protocols``. A result saved before `upt` was added lacks that."""
    others = [name for name in PROTOCOLS if f"predictions.{name}" in evidence.tables]
    return [name for name in PROTOCOLS if name in (evidence.setup.protocol, *others) and others]
