"""The lettered options of a multiple-choice question."""

from __future__ import annotations

import re
from collections.abc import Mapping
from string import ascii_uppercase

from snellen.benchmarks.benchlmm.rules.words import tokens

_LABEL = re.compile(r"(?<!\S)(?:\(([A-Z])\)|([A-Z])[.):](?=\s))")
_LEADING = re.compile(r"\s*(?:\(([A-Z])\)|([A-Z])(?:[.):]|\s*$))")
_END = re.compile(r"[.?!](?:\s|$)|\n| (?=(?:Pleas+e|Answer|Reply|Respond) )")


def read_options(question: str) -> dict[str, str]:
    """Each option's text by its letter, or nothing unless the question lists A, B and so on."""
    labels: list[re.Match[str]] = []
    for label in _LABEL.finditer(question):
        letter = label[1] or label[2]
        if letter == "A" and len(labels) < 2:
            labels = [label]
        elif letter == ascii_uppercase[len(labels) : len(labels) + 1]:
            labels.append(label)
    if len(labels) < 2:
        return {}
    stop = _END.search(question, labels[-1].end() + 1)  # an instruction may follow the last
    ends = [*(label.start() for label in labels[1:]), stop.start() if stop else len(question)]
    return {
        letter: question[label.end() : end].strip(" \t\r\n.,;")
        for letter, label, end in zip(ascii_uppercase, labels, ends, strict=False)
    }


def right_letter(options: Mapping[str, str], answer: str) -> str | None:
    """The option that a ground truth names, by its letter or by its text."""
    if not options:
        return None
    leading = _LEADING.match(answer)
    if leading and (letter := leading[1] or leading[2]) in options:
        return letter
    return next((key for key, text in options.items() if tokens(text) == tokens(answer)), None)
