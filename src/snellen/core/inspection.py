"""What one model did on each sample, in the form that a report's explorer filters and draws.

A **mark** is one thing to count: a detection, a true object, or the outcome of a question. It has
a type and a class, and holds for a range of score thresholds. For example, a dog that a detection
of score 0.8 finds is two marks: Found up to 0.8, and Missed above 0.8. The counts at any threshold
are then a plain tally, with no matching to repeat.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Columns
from snellen.core.views import Example

Tone: TypeAlias = Literal["hit", "false", "miss", "found", "ignored", "suspect"]
"""How a type is drawn. `hit`, `false` and `ignored` are predictions; the others are labels."""

FALSE_POSITIVES, FALSE_NEGATIVES = "All false positives", "All false negatives"
"""The names under which the explorer offers all types of the tones `false` and `miss` at once."""

_ABSENT: Mapping[str, Any] = {
    "label": -1,
    "tag": -1,
    "above": -np.inf,
    "up_to": np.inf,
    "mask": "",
    "mask_size": 0,
}  # any other column is NaN where it is absent


@dataclass(frozen=True, slots=True)
class MarkType:
    """A kind of outcome. A table's row or a plot's bar with this name leads to its samples."""

    name: str
    tone: Tone
    meaning: str = ""


@dataclass(frozen=True, slots=True, eq=False)
class Inspection:
    """One model's marks, and a way to open any sample.

    `marks` has `sample`, and `type` as a place in `types`. These columns are optional:

    - `label` and `tag`: a place in `classes` and in `tags`, or -1;
    - `above` and `up_to`: the mark holds where ``above < threshold <= up_to``;
    - `score` and `overlap`, to print beside it;
    - `box` and `linked_box` as corners, `keypoints` as (points, 3), and `mask` as COCO's counts
      with `mask_size`. They are drawn on the example's first picture.
    """

    types: Sequence[MarkType]
    classes: Sequence[str]
    marks: Columns
    example: Callable[[int], Example | None]  # of the sample in this row
    tags: Sequence[str] = ()  # finer than a type and a class: "dog taken for cat"
    threshold: float | None = None  # the usual one; by default, that with the best F1
    normalised: bool = False  # the marks' coordinates are fractions of the image
    score_name: str = "score"  # what a sample's score is
    overlap_name: str = "overlap"
    # Where a sample's score is a mean over classes, its terms: `sample`, `label` and `score`.
    class_scores: Columns | None = None
    suspicion: NDArray[Any] | None = None  # ranks the samples that have marks of the tone suspect
    badness: NDArray[Any] | None = None  # of samples with equal scores, the highest comes first
    # Slices beyond the benchmark's `groups`. A sample may be in several of one attribute.
    slices: Mapping[str, Mapping[str, NDArray[np.bool_]]] = field(default_factory=dict)


def join_marks(*parts: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """Stack groups of marks. A group may give one value for a whole column, or leave it out."""
    joined = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        given = [np.asarray(part[name]) for part in parts if name in part]
        like = max(given, key=lambda column: column.ndim)  # the first that is a whole column
        joined[name] = np.concatenate(
            [
                np.broadcast_to(
                    np.asarray(part.get(name, _ABSENT.get(name, np.nan)), like.dtype),
                    (len(part["sample"]), *like.shape[1:]),
                )
                for part in parts
            ]
        )
    return joined


def object_marks(
    objects: Mapping[str, Any], found: NDArray[Any], near: NDArray[Any], first_type: int
) -> list[dict[str, Any]]:
    """The three states of true objects: found, only aimed at by an error, and missed.

    `found` and `near` are the scores of each one's hit and of the best such error, or -inf. The
    states take the type `first_type` and the two after it.
    """
    either = np.maximum(found, near)
    ranges = [(-np.inf, found), (found, either), (either, np.inf)]
    return [
        {**objects, "type": first_type + step, "above": above, "up_to": up_to}
        for step, (above, up_to) in enumerate(ranges)
    ]


def confusion(true: str, taken_for: str) -> str:
    """The tag of the marks behind one row of a table of confusions."""
    return f"{true} taken for {taken_for}"


def rescaled(scores: NDArray[Any], own: float, common: float) -> NDArray[Any]:
    """The scores of a run that has its own threshold, moved in proportion to the page's.

    With 0.25 for 0.5, a score of 0.3 becomes 0.6. Rounding takes no score across the threshold.
    """
    if own == common:
        return scores
    moved = scores * (common / own) if own * common > 0 else scores + (common - own)
    just_below = np.nextafter(np.asarray(common, scores.dtype), -np.inf)
    kept, cut = np.maximum(moved, common), np.minimum(moved, just_below)
    return np.asarray(np.where(scores >= own, kept, cut))
