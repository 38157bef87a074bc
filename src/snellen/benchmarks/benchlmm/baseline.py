"""The score that fixed answers earn without a look at any image."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from snellen.benchmarks.benchlmm.questions import Question
from snellen.benchmarks.benchlmm.rules import read_key

# With fewer repeats, the best answer to a question would be little more than its ground truth.
_REPEATS = 10


def blind_hits(questions: Sequence[Question]) -> list[bool]:
    """Say for each question whether the best fixed answer of its group is right.

    An open question that a style asks at least ten times is a group of its own. The style's
    other questions are grouped by type, so all its multiple-choice questions get one letter.
    """
    keys = [read_key(one.text, one.answer) for one in questions]
    asked = Counter((one.style, one.text) for one in questions)
    groups = [
        (one.style, key.kind, one.text)
        if asked[one.style, one.text] >= _REPEATS and not key.options
        else (one.style, key.kind, "")
        for one, key in zip(questions, keys, strict=True)
    ]
    votes: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for group, key in zip(groups, keys, strict=True):
        votes[group].update(sorted(key.canonical))
    best = {group: max(tally, key=tally.__getitem__, default="") for group, tally in votes.items()}
    return [best[group] in key.canonical for group, key in zip(groups, keys, strict=True)]
