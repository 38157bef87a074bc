"""Each task's metric for one sample, on values as users hold them.

Every function takes the prediction first, gives a score from 0 to 1 that equals the
benchmark's, and raises `InputError` for a value that a submission could not hold.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from snellen.benchmarks.grit import answers, rules
from snellen.benchmarks.grit.matching import NORMAL_RULES
from snellen.benchmarks.grit.options import GritOptions
from snellen.benchmarks.grit.tasks import TASKS


def categorization_score(predicted: str, true: str | Sequence[str]) -> float:
    """1 if the prediction is the true name (the first, of several) exactly, else 0."""
    words = _true("categorization", [true] if isinstance(true, str) else true)
    return rules.mark_categories([answers.parse_label(predicted)], [words])[0].score


def vqa_score(predicted: str, true: Sequence[str]) -> float:
    """A third for each true answer that equals the prediction once normalised, up to 1."""
    return rules.mark_answers([answers.parse_answer(predicted)], [_true("vqa", true)])[0].score


def localization_score(predicted: object, true: object) -> float:
    """The IoUs of the best pairing, summed, over the number of pairs and unpaired boxes.

    Boxes are (n, 4), as x1, y1, x2, y2. No box on either side scores 1.
    """
    boxes = _true("localization", true)
    return rules.mark_boxes([answers.parse_boxes(predicted)], [boxes])[0].score


def refexp_score(predicted: object, true: object) -> float:
    """1 if the first predicted box has an IoU above 0.5 with the first true box, else 0."""
    return rules.mark_referred([answers.parse_boxes(predicted)], [_true("refexp", true)])[0].score


def segmentation_score(predicted: object, true: object, *, stuff: bool = False) -> float:
    """As `localization_score`, on masks: (n, height, width) booleans, or a list of RLE objects.

    Predicted masks are resized to the true ones' size. With `stuff`, each side is merged first.
    """
    answers.checked_masks(true)
    region = rules.Region(_true("segmentation", true), stuff)
    return rules.mark_masks([answers.checked_masks(predicted)], [region])[0].score


def keypoint_score(predicted: object, true: object) -> float:
    """As `localization_score`, with OKS. People are (n, 17, 3) or (n, 51), as x, y, v."""
    return rules.mark_people([answers.parse_people(predicted)], [_true("keypoint", true)])[0].score


def normal_score(
    predicted: object, true: object, *, protocol: Literal["official", "corrected"] = "official"
) -> float:
    """The share of valid pixels within 11.25 degrees, after the best rotation.

    Maps are (height, width, 3), of uint8 colours or float vectors. Vectors are first rounded to
    colours, as a submission's are; a true zero vector has no label.
    """
    ours, theirs = answers.parse_normal(predicted), answers.parse_normal(true)
    if isinstance(ours, str) or isinstance(theirs, str) or ours.shape != theirs.shape:
        problem = "the normal maps are not two arrays of one size"
        raise answers.malformed(problem, "give both as (height, width, 3)", "wrong_size")
    chosen = GritOptions.parse({"protocol": protocol}).protocol
    return rules.mark_normals(ours, theirs, NORMAL_RULES[chosen]).score


def _true(task: str, value: object) -> Any:
    return answers.true_answer(TASKS[task], {TASKS[task].truth_field: value})
