"""V-COCO's metrics, their display, and the means that its diagnosis takes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from snellen.benchmarks.hoi.diagnosis import Conventions
from snellen.benchmarks.hoi.fixes import ClassScores
from snellen.benchmarks.hoi.outcomes import Type
from snellen.benchmarks.hoi.pairs import pair_metrics
from snellen.benchmarks.hoi.tracks import HoiClasses
from snellen.core.benchmark import Scorecard
from snellen.core.evidence import Evidence, Metrics, defined
from snellen.core.views import Block, Column, Table
from snellen.engines.ranked.summary import Mean, RankedSummariser
from snellen.engines.ranked.tracks import Track
from snellen.metrics.average_precision import mean_of_defined


def summariser(evidence: Evidence, wanted: Collection[str] | None = None) -> RankedSummariser:
    """Agent AP, and role AP in both scenarios, with and without `point`."""
    classes, tracks = HoiClasses.of(evidence), _tracks(evidence)
    metrics = {name: Mean(track) for name, track in tracks.items()}
    for name in ("role1", "role2"):
        metrics[f"{name}_no_point"] = Mean(tracks[name], classes=classes.subsets["no_point"])
    main = tracks["role1"]
    return RankedSummariser(metrics, wanted, main, classes.names, main.positives() > 0)


def describe(card: Scorecard) -> list[Block]:
    """The five means, then each role class and each action."""
    classes = HoiClasses.of(card.evidence)
    means = Table(
        "V-COCO mAP",
        [Column("Task"), Column("All", 4), Column("Without point", 4)],
        [
            ["Role, scenario 1", card.cell("role1"), card.cell("role1_no_point")],
            ["Role, scenario 2", card.cell("role2"), card.cell("role2_no_point")],
            ["Agent", card.cell("agent"), None],
        ],
        "Papers usually report role AP without point.",
    )
    tracks = _tracks(card.evidence)

    def by_class(title: str, names: Collection[str], headings: dict[str, str]) -> Table:
        values = [map(defined, tracks[name]()[0]) for name in headings]
        sizes = tracks[next(iter(headings))].positives().astype(int).tolist()
        columns = [Column("Class"), *(Column(one, 4) for one in headings.values()), Column("True")]
        return Table(title, columns, list(zip(names, *values, sizes, strict=True)), long=True)

    return [
        means,
        by_class("Role AP by class", classes.names, {"role1": "Scenario 1", "role2": "Scenario 2"}),
        by_class("Agent AP by action", card.evidence.constants["actions"], {"agent": "AP"}),
    ]


def conventions(evidence: Evidence) -> Conventions:
    """Every role class stays in the mean, with 0 if a fix leaves it no true triplet."""
    classes, published = HoiClasses.of(evidence), evidence.constants["as_published"]
    counted = np.isin(np.arange(len(classes)), evidence.tables["truths"]["label"]) | published

    def means(scores: ClassScores) -> Metrics:
        ap = np.where(counted, np.nan_to_num(scores.ap), np.nan)
        no_point = ap[classes.subsets["no_point"]]
        return {"": mean_of_defined(ap), "no_point": mean_of_defined(no_point)}

    notes = ["Errors are typed in scenario 1."]
    if "verbs" in evidence.tables:
        notes.append("Action mAP counts every true triplet, also those that no pair localises.")
    else:
        notes.append("Action mAP needs --action-scores.")
    if published:
        notes.append("As published, a wrong verb on a true pair counts as an association error.")
    return Conventions(
        means,
        {"no_point": "Without point"},
        means,
        [kind for kind in Type if kind != Type.FALSE],
        lambda: pair_metrics(evidence, published=published, count_each_verb=published),
        notes,
    )


def _tracks(evidence: Evidence) -> dict[str, Track]:
    classes, tables = HoiClasses.of(evidence), evidence.tables
    roles = classes.track(tables["predictions"], tables["truths"])
    actions = len(evidence.constants["actions"])
    return {
        "agent": classes.track(tables["agents"], tables["actions"], actions),
        "role1": roles,
        "role2": replace(roles, hit=tables["predictions"]["hit2"] & roles.counted),
    }
