"""What a judge is asked, and what it says."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

Decider: TypeAlias = Literal["rules", "llm", "person", "missing", "undecided"]

PASS_MARK = 0.5
"""Where right must be told from wrong, a language model's partial credit passes from here up."""


@dataclass(frozen=True, slots=True)
class Case:
    """One answer to judge. Equal cases get equal verdicts, so each is judged once."""

    question: str
    answer: str  # the ground truth
    output: str  # the model's


@dataclass(frozen=True, slots=True)
class Verdict:
    """A score from 0 to 1, who gave it and why."""

    score: float
    decided_by: Decider
    reason: str  # the rule's name, or the language model's reply
    choice: str = ""  # on a multiple-choice question: the letter chosen, or "none"


MISSING = Verdict(0.0, "missing", "no answer")


def ruled(is_right: bool, reason: str) -> Verdict:
    """The verdict of a rule that is sure."""
    return Verdict(float(is_right), "rules", reason)


def unsure(reason: str) -> Verdict:
    """An abstention. It counts 0 until a language model is asked."""
    return Verdict(0.0, "undecided", reason)
