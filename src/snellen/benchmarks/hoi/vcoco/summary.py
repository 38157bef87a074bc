"""V-COCO's metrics, their display, and the means that its diagnosis takes."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from snellen.benchmarks.hoi.diagnosis import Conventions
from snellen.benchmarks.hoi.fixes import ClassScores
from snellen.benchmarks.hoi.outcomes import Type
from snellen.benchmarks.hoi.pairs import pair_metrics
from snellen.benchmarks.hoi.ranking import Classes, Ranking, Track, by_name
from snellen.core.evidence import Evidence, Metrics, Summariser, Summary, Weights, defined
from snellen.core.scorecard import Scorecard
from snellen.core.views import Block, Column, Table
from snellen.metrics.average_precision import mean_of_defined

METRICS = ("agent", "role1", "role2", "role1_no_point", "role2_no_point")


def summariser(evidence: Evidence, wanted: Collection[str] | None) -> Summariser:
    """Rank the agents once, and the roles once for both scenarios."""
    classes = Classes.of(evidence)
    tracks = _tracks(evidence, classes, METRICS if wanted is None else wanted)
    present = tracks["role1"].positives() > 0

    def summarise(weights: Weights) -> Summary:
        ap = {name: track.average_precision(weights) for name, track in tracks.items()}
        metrics = {name: mean_of_defined(values) for name, values in ap.items()}
        for name in ap.keys() - {"agent"}:
            metrics[f"{name}_no_point"] = mean_of_defined(ap[name][classes.subsets["no_point"]])
        ordered = {name: metrics[name] for name in METRICS if name in metrics}
        return Summary(ordered, by_name(classes.names, ap["role1"], present))

    return summarise


def describe(card: Scorecard) -> list[Block]:
    """The five means, then each role class and each action."""
    classes = Classes.of(card.evidence)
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
    tracks = _tracks(card.evidence, classes, METRICS)

    def by_class(title: str, names: Collection[str], headings: dict[str, str]) -> Table:
        values = [map(defined, tracks[name].average_precision()) for name in headings]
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
    classes, published = Classes.of(evidence), evidence.constants["as_published"]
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


def _tracks(evidence: Evidence, classes: Classes, wanted: Collection[str]) -> dict[str, Track]:
    tables = evidence.tables
    roles = tables["predictions"]
    ranking, counted = Ranking(roles, len(classes)), roles["type"] != Type.IGNORED
    hits = {"role1": roles["type"] == Type.TP}
    if "role2" in wanted or "role2_no_point" in wanted:
        hits["role2"] = roles["hit2"]
    tracks = {
        name: Track(ranking.curves(hit, counted), tables["truths"], len(classes), classes.grid)
        for name, hit in hits.items()
    }
    if "agent" in wanted:
        actions = len(evidence.constants["actions"])
        tracks["agent"] = Track.of(tables["agents"], tables["actions"], actions, classes.grid)
    return tracks
