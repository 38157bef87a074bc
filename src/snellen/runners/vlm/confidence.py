"""The probability that a model gave its own answer, whatever it thought first."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from itertools import accumulate

from snellen.formats.replies import without_reasoning

_END_MARK = re.compile(r"<[^<>]{1,40}>\s*\Z")  # such as </s>, in which "s" must not be found


def answer_probability(reply: str, tokens: Sequence[tuple[str, float]]) -> float:
    """Multiply the chances of the answer's tokens, given each token's text and log-probability.

    Of ``<think>``, ``Hm``, ``</think>``, ``red`` only the last counts. Some servers take the
    reasoning out of `reply` but not out of the tokens, so the reply is also looked for in them.
    """
    answer, said = without_reasoning(reply), "".join(text for text, _ in tokens).rstrip()
    if not answer:
        return 0.0
    after_reasoning = len(said) - len(without_reasoning(said))
    start = max(after_reasoning, _END_MARK.sub("", said).rfind(answer))
    ends = accumulate(len(text) for text, _ in tokens)
    kept = (log for (_, log), end in zip(tokens, ends, strict=True) if end > start or not start)
    return math.exp(min(sum(kept), 0))
