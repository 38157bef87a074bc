"""English words: splitting a text into them, their inflections, and their misspellings."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

DASH = "—"
"""The token for any dash between words. A hyphen inside a word only separates its parts."""

_QUOTES = str.maketrans({"’": "'", "\u2018": "'", "–": "-", "−": "-", "\u2044": "/"})
_SPELT_OUT = (  # each after a piece of text without which it cannot match
    ("can", re.compile(r"\b(?:can't|cannot)\b"), "can not"),
    ("'", re.compile(r"\bwon't\b"), "will not"),
    ("'", re.compile(r"n't\b"), " not"),
    ("'", re.compile(r"\b(it|that|there|here|he|she|what|where|who)'s\b"), r"\1 is"),
    ("'", re.compile(r"'(?:s|re|m|ll|d|ve)\b"), ""),
    ("-", re.compile(r"(?<=\d) ?- ?(?=\d)"), " to "),
    ("-", re.compile(r"\s-+\s|--"), f" {DASH} "),
    ("&", re.compile(r"&"), " and "),
)
_TOKEN = re.compile(
    r"\d\d?:\d\d(?::\d\d)?\b|\d{1,3}(?:,\d{3})+\b|\b1/2\b|(?:(?<!\S)-)?\d+(?:\.\d+)?(?![^\W_])"
    rf"|[^\W_]+|[,;:()/=+~%<>{DASH}]"
)
_IRREGULAR = {
    "children": "child", "feet": "foot", "geese": "goose", "men": "man", "mice": "mouse",
    "people": "person", "teeth": "tooth", "women": "woman", "broken": "break", "torn": "tear",
    "bent": "bend", "held": "hold", "hung": "hang", "sat": "sit", "stood": "stand",
    "frozen": "freeze", "written": "write", "wooden": "wood", "golden": "gold", "lying": "lie",
    "going": "go", "goes": "go", "using": "use",
}  # fmt: skip
_ENDINGS = (
    (re.compile(r"(.{2,})ie[sd]"), (r"\1y", r"\1ie")),
    (re.compile(r"(.{2,}[aeilro])ves"), (r"\1f", r"\1fe")),
    (re.compile(r"(.{2,}(?:[sxzo]|[cs]h))es"), (r"\1",)),
    (re.compile(r"(.{2,}[^s])s"), (r"\1",)),
    (re.compile(r"(.{2,}([^aeiou]))\2(?:ing|ed)"), (r"\1",)),
    (re.compile(r"(.*[aeiouy].*.(?<=...))(?:ing|ed)"), (r"\1", r"\1e")),
    (re.compile(r"(.{4,})ish"), (r"\1", r"\1e")),
)
_LONGEST_WORD = 40
_VOWELS = set("aeiouy")


def tokens(text: str) -> list[str]:
    """Split a text into lower-case words, numbers, times and the marks that shape a sentence.

    Accents and possessives go, and contractions are spelt out: ``isn't`` gives ``is``, ``not``.
    """
    if not text.isascii():
        decomposed = unicodedata.normalize("NFKD", text)
        text = "".join(c for c in decomposed if not unicodedata.combining(c)).translate(_QUOTES)
    text = text.casefold()
    for sign, pattern, replacement in _SPELT_OUT:
        if sign in text:
            text = pattern.sub(replacement, text)
    return _TOKEN.findall(text)


@lru_cache(maxsize=2**14)
def base_forms(word: str) -> frozenset[str]:
    """The word and each word that it could be an inflection of. ``knives`` gives ``knife``.

    Some are not words. Two words are forms of one if these sets meet.
    """
    forms = {word, _IRREGULAR.get(word, word)}
    if word.isalpha() and len(word) <= _LONGEST_WORD and word.endswith(("s", "d", "g", "h")):
        for pattern, bases in _ENDINGS:
            if found := pattern.fullmatch(word):
                forms.update(map(found.expand, bases))
    return frozenset(forms)


def is_misspelling(one: str, other: str) -> bool:
    """Whether two words differ by one slip that seldom turns a word into another.

    The slips are two neighbours swapped; a letter left out of a word of six or more; and one
    vowel for another in a word of seven or more. The first letter must be right.
    """
    short, long = sorted((one, other), key=len)
    if one == other or len(short) < 5 or len(long) > len(short) + 1 or one[0] != other[0]:
        return False
    if not (one + other).isalpha():
        return False
    at = next((i for i, letter in enumerate(short) if letter != long[i]), len(short))
    if len(short) < len(long):
        return short[at:] == long[at + 1 :] and (at < len(short) or long[-1] == long[-2])
    if short[at + 1 :] == long[at + 1 :]:
        return len(short) >= 7 and {short[at], long[at]} <= _VOWELS and not short.endswith("men")
    return short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
