"""Whether stated confidences can be taken at their word."""

from __future__ import annotations

import numpy as np

from snellen.core.benchmark import Scorecard
from snellen.core.options import Options
from snellen.core.views import Cell, Column, Curves, Diagnosis, Table

BINS = 10
_NOTABLE = 0.02
_FEWEST_DRAWN = 5  # predictions in a bin; fewer only make the curve jump


def full_diagnosis(card: Scorecard, options: Options) -> Diagnosis:
    """The benchmark's own diagnosis, and then calibration."""
    own = card.rules.diagnose(card.evidence, options)
    added = calibrate(card) or Diagnosis({}, [])
    return Diagnosis(own.metrics | added.metrics, [*own.blocks, *added.blocks], own.rows)


def calibrate(card: Scorecard) -> Diagnosis | None:
    """The expected calibration error and the reliability curve, in ten bins of equal width.

    `ece` is the mean gap between a bin's confidence and its accuracy, weighted by its size, on
    the benchmark's scale. None if there are no confidences, or if they are not from 0 to 1.
    """
    found = card.rules.confidences(card.evidence)
    if found is None:
        return None
    stated, right = (np.asarray(column, np.float64) for column in found)
    known = ~(np.isnan(stated) | np.isnan(right))
    stated, right = stated[known], right[known]
    if not len(stated) or stated.min() < 0 or stated.max() > 1:
        return None
    place = np.minimum((stated * BINS).astype(np.intp), BINS - 1)
    filled, place, sizes = np.unique(place, return_inverse=True, return_counts=True)
    confidence, accuracy = (np.bincount(place, column) / sizes for column in (stated, right))
    ece = float(np.average(np.abs(confidence - accuracy), weights=sizes)) * card.rules.scale

    excess = stated.mean() - right.mean()
    side = f": {'over' if excess > 0 else 'under'}confident" if abs(excess) >= _NOTABLE else ""
    note = (
        f"ECE {ece:.{card.rules.digits}f}. Mean confidence is {stated.mean():.3f} and mean "
        f"accuracy {right.mean():.3f}{side}."
    )
    columns = [Column("Confidence"), Column("Predictions"), Column("Mean", 3), Column("Right", 3)]
    rows: list[list[Cell]] = [
        [f"{at / BINS:.1f} to {(at + 1) / BINS:.1f}", int(size), float(mean), float(share)]
        for at, size, mean, share in zip(filled, sizes, confidence, accuracy, strict=True)
    ]
    drawn = sizes >= min(_FEWEST_DRAWN, len(stated) / 50)
    line = {card.name: (confidence[drawn].tolist(), accuracy[drawn].tolist())}
    curve = Curves("Reliability", "Confidence", "Accuracy", line, diagonal=True, note=note)
    return Diagnosis({"ece": ece}, [curve, Table("Calibration", columns, rows, note)])
