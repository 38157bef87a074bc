"""Numbers written in English words or in digits, brought to one spelling."""

from __future__ import annotations

import re
from collections.abc import Sequence

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 1_000_000}
_NUMBER_WORDS = frozenset((*_VALUES, *_SCALES, "half"))
_DIGITS = re.compile(r"-?\d{1,15}(\.\d{1,15})?", re.ASCII)
_TIME = re.compile(r"(\d\d?):(\d\d)(:\d\d)?", re.ASCII)
_POINTERS = frozenset(("the", "this", "that", "which", "no", "any", "each", "every", "single"))
_LONGEST_NUMBER = 16  # words


def is_number(token: str) -> bool:
    """Whether a token from `with_digits` is a number."""
    return _DIGITS.fullmatch(token) is not None


def with_digits(tokens: Sequence[str]) -> list[str]:
    """Respell each number: ``forty three`` and ``43.0`` become ``43``, and ``half`` ``0.5``.

    ``one`` stays a word where it stands for a thing, as in ``no one`` and ``one of them``.
    Times lose their seconds and go on a 12-hour dial.
    """
    spelt: list[str] = []
    at = 0
    while at < len(tokens):
        is_word = tokens[at].isalpha() and tokens[at] not in _NUMBER_WORDS
        value, end = (None, at) if is_word else _number_at(tokens, at)
        if value is None or (end == at + 1 and _is_pronoun(tokens, at)):
            spelt.append(_on_the_dial(tokens[at]))
            at += 1
        else:
            spelt.append(f"{value:.15g}")
            at = end
    return spelt


def _is_pronoun(tokens: Sequence[str], at: int) -> bool:
    if tokens[at] != "one":
        return False
    before, after = tokens[at - 1] if at else "", list(tokens[at + 1 : at + 2])
    if before == "the" and at > 1 and tokens[at - 2] in ("just", "only"):
        return False
    return before in _POINTERS or after in (["of"], ["another"], ["can"], ["could"], ["might"])


def _on_the_dial(token: str) -> str:
    time = _TIME.fullmatch(token) if ":" in token else None
    return f"{int(time[1]) % 12 or 12}:{time[2]}" if time else token


def _number_at(tokens: Sequence[str], at: int) -> tuple[float | None, int]:
    token = tokens[at]
    if token in ("half", "1/2"):
        dozen = list(tokens[at + 1 : at + 3]) == ["a", "dozen"]
        return (6, at + 3) if dozen else (0.5, at + 1)
    if token[-1].isdigit() and is_number(digits := token.replace(",", "")):
        value, end = float(digits), at + 1
        if end < len(tokens) and tokens[end] in _SCALES:
            value, end = value * _SCALES[tokens[end]], end + 1
    elif token in _VALUES or token in _SCALES:
        value, end = _in_words(tokens, at)
    else:
        return None, at
    if list(tokens[end : end + 3]) == ["and", "a", "half"]:
        return value + 0.5, end + 3
    return value, end


def _in_words(tokens: Sequence[str], start: int) -> tuple[float, int]:
    total, group, room, end = 0, 0, 100, start  # `room`: what may still be added is below it
    for at in range(start, min(len(tokens), start + _LONGEST_NUMBER)):
        word = tokens[at]
        if word in _VALUES and _VALUES[word] < room and (_VALUES[word] or at == start):
            group += _VALUES[word]
            room = 10 if _VALUES[word] >= 20 else 0
        elif word in _SCALES and tokens[max(at - 1, start)] != "and":
            group, room = (group or 1) * _SCALES[word], 0 if word == "dozen" else 100
            if _SCALES[word] >= 1000:
                total, group = total + group, 0
        elif word == "and" and room == 100:
            continue
        else:
            break
        end = at + 1
    return total + group, end
