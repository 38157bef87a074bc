"""How a detection score is laid out."""

from __future__ import annotations

import numpy as np

from snellen.core.benchmark import Scorecard
from snellen.core.errors import counted
from snellen.core.evidence import defined
from snellen.core.views import Block, Cell, Column, Curves, Table
from snellen.engines.detection.protocol import Metric, Protocol
from snellen.engines.detection.summary import main_track
from snellen.metrics.arrays import Floats

_CURVES = {"0.50": 0, "0.75": 5, "0.90": 8}


def describe(card: Scorecard, protocol: Protocol) -> list[Block]:
    """The protocol's metrics, then AP by class and the precision-recall curves."""
    track = main_track(card.evidence, protocol)
    assert protocol.grid is not None
    positives = track.positives()
    precision = track.curves.precision_at(protocol.grid, positives)
    blocks: list[Block] = [_main(card, protocol), _by_class(card, positives, precision)]
    if positives.any():
        recall = np.linspace(0, 1, precision.shape[-1]).tolist()
        mean = precision[:, positives > 0].mean(axis=1)
        lines = {
            f"{protocol.overlap_name} {name}": (recall, mean[at].tolist())
            for name, at in _CURVES.items()
        }
        note = "The mean over classes that have objects."
        blocks.append(Curves("Precision and recall", "Recall", "Precision", lines, note=note))
    return blocks


def _main(card: Scorecard, protocol: Protocol) -> Table:
    sized = len(protocol.sizes) > 1

    def row(name: str, metric: Metric) -> list[Cell]:
        whole = len(metric.thresholds) == len(protocol.thresholds)
        overlap = "0.50:0.95" if whole else f"{protocol.thresholds[metric.thresholds[0]]:.2f}"
        if not sized:
            return [name, card.cell(name), overlap]
        size = list(protocol.sizes)[metric.size]
        return [name, card.cell(name), overlap, size, metric.cap or protocol.cap]

    columns = [Column("Metric"), Column("Value", 4), Column(protocol.overlap_name)]
    columns += [Column("Size"), Column("Cap")] if sized else []
    evidence = card.evidence
    amounts = (
        counted(len(evidence), "image"),
        counted(len(evidence.tables["objects"]["sample"]), "object"),
        counted(len(evidence.tables["detections"]["sample"]), "detection"),
    )
    return Table(
        protocol.title,
        columns,
        [row(name, metric) for name, metric in protocol.metrics.items()],
        ", ".join(amounts) + " scored.",
    )


def _by_class(card: Scorecard, positives: Floats, precision: Floats) -> Table:
    names = card.evidence.constants["class_names"]
    made = np.bincount(card.evidence.tables["detections"]["label"], minlength=len(names)).tolist()
    at_50, at_75 = precision[[_CURVES["0.50"], _CURVES["0.75"]]].mean(axis=-1)
    rows: list[list[Cell]] = [
        [
            name,
            value,
            defined(at_50[label]),
            defined(at_75[label]),
            int(positives[label]),
            made[label],
        ]
        for label, name in enumerate(names)
        if (value := card.classes.get(name)) is not None
    ]
    titles = ("Class", "AP", "AP50", "AP75", "Objects", "Detections")
    return Table("AP by class", [Column(title, 4) for title in titles], rows, long=True)
