"""The probability that a model gave its own answer, whatever it thought first."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from itertools import accumulate

from snellen.formats.replies import structured_answer, without_reasoning

_END_MARK = re.compile(r"<[^<>]{1,40}>\s*\Z")  # such as </s>, in which "s" must not be found
_LEAD = r"(?<!/)(?i:answer|conclusion|choice|option|box(?:ed)?)\W{1,12}?"


def answer_probability(reply: str, tokens: Sequence[tuple[str, float]]) -> float:
    """Multiply the chances of the answer's tokens, given each token's text and log-probability.

    Of ``<think>``, ``Hm``, ``</think>``, ``red`` only the last counts, and of ``{"answer": "red",
    "reason": "..."}`` only those that spell ``red``. Some servers take the reasoning out of
    `reply` but not out of the tokens, so the reply is also looked for in them.
    """
    visible, said = without_reasoning(reply), "".join(text for text, _ in tokens).rstrip()
    answer = structured_answer(reply)
    if not visible or answer == "":
        return 0.0
    after_reasoning = len(said) - len(without_reasoning(said))
    start, stop = max(after_reasoning, _END_MARK.sub("", said).rfind(visible)), math.inf
    if answer is not None:
        start, stop = _place_of(answer, said, start) or (start, stop)
    ends = accumulate(len(text) for text, _ in tokens)
    kept = (
        log
        for (text, log), end in zip(tokens, ends, strict=True)
        if (end > start or not start) and end - len(text) < stop
    )
    return math.exp(min(sum(kept), 0))


def _place_of(answer: str, said: str, start: int) -> tuple[int, int] | None:
    """Where a structure spells its answer: after the field's name, if that can be told."""
    spelt = {"yes": "yes|[Tt]rue", "no": "no|[Ff]alse"}.get(answer, re.escape(answer))
    for lead in (_LEAD, r"(?<![\w.])"):
        if found := list(re.compile(rf"{lead}({spelt})(?!\w|\.\d)").finditer(said, start)):
            return found[-1].span(1)
    return None
