"""What became of each prediction and each true triplet, and the evidence tables that keep it.

Stored results hold these tables and the numbers of `Type`, so neither may change.

| Table | Always | In detailed evidence |
|---|---|---|
| `predictions` | label, score, type | row, replaced |
| `truths` | label | boxes, matched_by, candidate, candidate_type, candidate_score, missed |
| | | mistaken_for, and with verb scores, verb |
| `drawn` | | the few predictions of each image that a report draws, with their boxes |
| `verbs` | | the predictions that action mAP ranks: label, score, type |
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.hoi.records import Guesses, Triplets, among_best, keyed
from snellen.core.evidence import Columns
from snellen.metrics.arrays import Flags, Index, Integers
from snellen.metrics.greedy import assign_in_turn, first_to_choose
from snellen.metrics.grouping import place_in_run

Types: TypeAlias = NDArray[np.int8]
Links: TypeAlias = tuple[Index, Index]  # aligned rows of true triplets and of predictions
DRAWN_PER_IMAGE = 25


class Type(IntEnum):
    """A prediction's outcome. Its name in lower case is what users see."""

    TP = 0
    DUPLICATE = 1
    ACTION = 2
    ASSOCIATION = 3
    OBJECT = 4
    HUMAN = 5
    BOTH = 6
    IGNORED = 7  # V-COCO: the nearest person has no action labels
    FALSE = 8  # wrong, and not yet typed


@dataclass(frozen=True, slots=True, eq=False)
class Outcomes:
    """Ranked predictions matched to true triplets."""

    truths: Triplets
    guesses: Guesses
    types: Types  # (predictions,)
    matched_by: Index  # (truths,), the prediction that is its true positive, or -1

    def tables(self) -> dict[str, Columns]:
        """What scoring needs."""
        return {
            "predictions": ranked_table(self.guesses, self.guesses.score, self.types),
            "truths": truth_table(self.truths.image, self.truths.label),
        }

    def detailed_tables(
        self, walked: Sequence[Links], confusions: Sequence[Links], counts_as_missed: Flags
    ) -> dict[str, Columns]:
        """What diagnosis needs.

        `walked` links each true triplet to the predictions that may become its candidate, and
        `confusions` to the action errors on its boxes.
        """
        truths, guesses = self.truths, self.guesses
        candidate = assign_in_turn(*self._ahead_of_own(walked), place_in_run(truths.image))
        candidate_type = _looked_up(self.types, candidate)
        confused, mistakes = self._ahead_of_own(confusions)
        mistake = np.full(len(truths), len(guesses))
        np.minimum.at(mistake, confused, mistakes)
        replaced = np.full(len(guesses), -1, np.int8)
        found = self.matched_by >= 0
        replaced[self.matched_by[found]] = candidate_type[found]
        tables = self.tables()
        return {
            "predictions": {**tables["predictions"], "row": guesses.row, "replaced": replaced},
            "truths": {
                **tables["truths"],
                "boxes": _boxes(truths),
                "matched_by": _looked_up(guesses.row, self.matched_by),
                "candidate": _looked_up(guesses.row, candidate),
                "candidate_type": candidate_type,
                "candidate_score": _looked_up(guesses.score, candidate),
                "missed": counts_as_missed & ~found & (candidate < 0),
                "mistaken_for": _looked_up(guesses.label, mistake),
            },
            "drawn": self._drawn(),
        }

    def _ahead_of_own(self, links: Sequence[Links]) -> Links:
        """Keep the links to wrong predictions that outrank the triplet's own true positive."""
        nothing = [np.zeros(0, np.intp)]
        truth = np.concatenate([link[0] for link in links] + nothing)
        guess = np.concatenate([link[1] for link in links] + nothing)
        own = self.matched_by[truth]
        keep = (self.types[guess] != Type.TP) & ((own < 0) | (guess < own))
        return truth[keep], guess[keep]

    def _drawn(self) -> Columns:
        keep = drawn_rows(self.guesses.image, self.types, DRAWN_PER_IMAGE)
        kept = self.guesses.take(keep)
        return {**ranked_table(kept, kept.score, self.types[keep]), "boxes": _boxes(kept)}


def drawn_rows(image: Integers, types: Types, most: int) -> Flags:
    """Mark the predictions whose boxes are kept: an image's best, and its best of each type."""
    return among_best(image, most) | first_to_choose(keyed(image, types))


def settle(truths: Triplets, guesses: Guesses, choices: Integers) -> Outcomes:
    """Give each true triplet to the best prediction that chose it. Later ones are duplicates."""
    first = first_to_choose(choices)
    types = np.where(choices >= 0, Type.DUPLICATE, Type.FALSE).astype(np.int8)
    types[first] = Type.TP
    matched_by = np.full(len(truths), -1)
    matched_by[choices[first]] = np.flatnonzero(first)
    return Outcomes(truths, guesses, types, matched_by)


def ranked_table(rows: Triplets, score: NDArray[Any], types: Types) -> Columns:
    """A table of predictions that AP can be computed on."""
    return {**truth_table(rows.image, rows.label), "score": score, "type": types}


def truth_table(image: Integers, label: Integers) -> Columns:
    """A table of true instances."""
    return {"sample": image.astype(np.int32), "label": label.astype(np.int16)}


def on_right_boxes(types: Types) -> Flags:
    """Mark the predictions that action mAP ranks: those whose two boxes are a true pair."""
    return np.isin(types, (Type.TP, Type.DUPLICATE, Type.ACTION))


def _looked_up(column: NDArray[Any], rows: Index) -> NDArray[Any]:
    """The column's value at each row, and -1 for the rows just outside it."""
    return np.concatenate([column, np.full(1, -1, column.dtype)])[rows]


def _boxes(rows: Triplets) -> NDArray[np.float32]:
    return np.concatenate([rows.human, rows.thing], axis=1, dtype=np.float32)
