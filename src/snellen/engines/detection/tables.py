"""How a COCO score is laid out."""

from __future__ import annotations

import numpy as np

from snellen.core.errors import counted
from snellen.core.evidence import defined
from snellen.core.scorecard import Scorecard
from snellen.core.views import Block, Cell, Column, Curves, Table
from snellen.engines.detection.protocol import THRESHOLDS, Rules
from snellen.engines.detection.summary import Metric, Ranking, metrics_of, required_objects
from snellen.metrics.arrays import Floats
from snellen.metrics.average_precision import count_positives

_SHAPES = {"bbox": "boxes", "segm": "masks", "keypoints": "keypoints"}
_SIZES = {"": "all", "s": "small", "m": "medium", "l": "large"}
_CURVES = {"0.50": 0, "0.75": 5, "0.90": 8}


def describe(card: Scorecard) -> list[Block]:
    """The protocol's metrics, then AP by class and the precision-recall curves."""
    evidence, rules = card.evidence, Rules.of(card.evidence.setup)
    table, classes = evidence.tables["detections"], len(evidence.constants["class_ids"])
    positives = count_positives(*required_objects(evidence), classes)
    precision = Ranking(table, classes).curves(0).precision_at(rules.grid, positives)
    blocks: list[Block] = [_main(card, rules), _by_class(card, rules, positives, precision)]
    if positives.any():
        recall = np.linspace(0, 1, precision.shape[-1]).tolist()
        mean = precision[:, positives > 0].mean(axis=1)
        lines = {
            f"{_overlap(rules)} {name}": (recall, mean[at].tolist()) for name, at in _CURVES.items()
        }
        note = "The mean over classes that have objects."
        blocks.append(Curves("Precision and recall", "Recall", "Precision", lines, note=note))
    return blocks


def _overlap(rules: Rules) -> str:
    return "OKS" if rules.iou_type == "keypoints" else "IoU"


def _main(card: Scorecard, rules: Rules) -> Table:
    def row(name: str, metric: Metric) -> list[Cell]:
        whole = len(metric.thresholds) == THRESHOLDS
        overlap = "0.50:0.95" if whole else f"{rules.thresholds[metric.thresholds[0]]:.2f}"
        if rules.is_tflite:
            return [name, card.cell(name), overlap]
        size = _SIZES[list(rules.sizes)[metric.size]]
        return [name, card.cell(name), overlap, size, metric.cap or rules.caps[-1]]

    columns = [Column("Metric"), Column("Value", 4), Column(_overlap(rules))]
    columns += [] if rules.is_tflite else [Column("Size"), Column("Cap")]
    evidence = card.evidence
    amounts = (
        counted(len(evidence), "image"),
        counted(len(evidence.tables["objects"]["sample"]), "object"),
        counted(len(evidence.tables["detections"]["sample"]), "detection"),
    )
    return Table(
        "TFLite detection" if rules.is_tflite else f"COCO {_SHAPES[rules.iou_type]}",
        columns,
        [row(name, metric) for name, metric in metrics_of(rules).items()],
        ", ".join(amounts) + " scored.",
    )


def _by_class(card: Scorecard, rules: Rules, positives: Floats, precision: Floats) -> Table:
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
