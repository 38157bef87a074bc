"""How a detection score is laid out."""

from __future__ import annotations

import numpy as np

from snellen.core.benchmark import Scorecard
from snellen.core.errors import counted
from snellen.core.views import Block, Cell, Column, Curves, Table
from snellen.engines.detection.protocol import Protocol
from snellen.engines.detection.summary import main_track
from snellen.engines.ranked.tracks import Track
from snellen.metrics.average_precision import Grid

_GROUPS = {"r": "rare", "c": "common", "f": "frequent"}
_CURVES = ("50", "75", "90")  # drawn beside the lowest threshold's, if there are many
_DRAWN = Grid(np.linspace(0, 1, 101))


def describe(card: Scorecard, protocol: Protocol) -> list[Block]:
    """The protocol's metrics, then AP by class and the precision-recall curves."""
    track = main_track(card.evidence, protocol)
    blocks: list[Block] = [_main(card, protocol), _by_class(card, protocol, track)]
    if "score_threshold" in card.evidence.constants:
        blocks += _at_threshold(card, protocol)
    if (positives := track.positives()).any():
        grid = protocol.grid if protocol.single and protocol.grid else _DRAWN
        mean = track.curves.precision_at(grid, positives)[:, positives > 0].mean(axis=1)
        lines = {
            f"{protocol.overlap_name} {_spelt(protocol, at)}": (_DRAWN.levels.tolist(), line)
            for at, line in enumerate(mean.tolist())
            if len(mean) <= len(_CURVES) or protocol.percent(at) in _CURVES or not at
        }
        note = "The mean over classes that have objects."
        blocks.append(Curves("Precision and recall", "Recall", "Precision", lines, note=note))
    return blocks


def _at_threshold(card: Scorecard, protocol: Protocol) -> list[Table]:
    constants, names = card.evidence.constants, card.rules.threshold_metrics
    title = f"At a score of {constants['score_threshold']:g} or more"
    columns = [Column(one, 4) for one in ("Class", "Precision", "Recall", "F1")]
    rows: list[list[Cell]] = [
        [label, *(card.cell(f"{name}.{label}") for name in names)]
        for label in constants["class_names"]
        if any(card.metrics.get(f"{name}.{label}") is not None for name in names)
    ]
    note = f"A hit needs {protocol.loosest}."
    return [
        Table(title, columns, [["All", *map(card.cell, names)]], note),
        Table(f"{title}, by class", columns, rows, note, long=True),
    ]


def _spelt(protocol: Protocol, place: int) -> str:
    return np.format_float_positional(round(float(protocol.thresholds[place]), 6), min_digits=2)


def _span(protocol: Protocol, places: range) -> str:
    if len(places) <= 3:
        return ",".join(_spelt(protocol, place) for place in places)
    return f"{_spelt(protocol, places[0])}:{_spelt(protocol, places[-1])}"


def _main(card: Scorecard, protocol: Protocol) -> Table:
    metrics = {name: metric for name, metric in protocol.metrics.items() if metric.thresholds}
    cap = protocol.cap or protocol.image_cap or protocol.class_cap
    columns: dict[str, list[Cell]] = {
        "Metric": list(metrics),
        "Value": list(map(card.cell, metrics)),
        protocol.overlap_name: [_span(protocol, one.thresholds) for one in metrics.values()],
    }
    if len(protocol.sizes) > 1:
        columns["Size"] = [list(protocol.sizes)[one.size] for one in metrics.values()]
    if protocol.federated:
        columns["Classes"] = [_GROUPS.get(one.group or "", "all") for one in metrics.values()]
    if cap:
        columns["Cap"] = [one.cap or cap for one in metrics.values()]
    evidence = card.evidence
    amounts = (
        counted(len(evidence), "image"),
        counted(len(evidence.tables["objects"]["sample"]), "object"),
        counted(len(evidence.tables["detections"]["sample"]), "detection"),
    )
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    note = ", ".join(amounts) + " scored."
    return Table(protocol.title, [Column(title, 4) for title in columns], rows, note)


def _by_class(card: Scorecard, protocol: Protocol, track: Track) -> Table:
    names = card.evidence.constants["class_names"]
    made = np.bincount(card.evidence.tables["detections"]["label"], minlength=len(names)).tolist()
    precision, positives = np.nan_to_num(track()), track.positives()
    at = {
        name: precision[metric.thresholds[0]].tolist()
        for name in ("AP50", "AP75")
        if (metric := protocol.metrics.get(name)) and metric.thresholds and len(precision) > 1
    }
    rows: list[list[Cell]] = [
        [name, value, *(one[label] for one in at.values()), int(positives[label]), made[label]]
        for label, name in enumerate(names)
        if (value := card.classes.get(name)) is not None
    ]
    titles = ("Class", "AP", *at, "Objects", "Detections")
    return Table("AP by class", [Column(title, 4) for title in titles], rows, long=True)
