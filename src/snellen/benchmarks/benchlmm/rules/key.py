"""A question and its ground truth, read once: what is asked, and which answers are accepted."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from snellen.benchmarks.benchlmm.rules import lexicon
from snellen.benchmarks.benchlmm.rules.lexicon import among, content, is_content, words
from snellen.benchmarks.benchlmm.rules.numerals import is_number, with_digits
from snellen.benchmarks.benchlmm.rules.options import read_options, right_letter
from snellen.benchmarks.benchlmm.rules.words import tokens

KINDS = ("count", "yes_no", "choice", "either_or", "colour", "place", "other")
NOTHING = words("none no nothing nobody nil 0")
VAGUE_COUNTS = words("several many few multiple numerous some lots lot dozens hundreds couple")

_LONGEST_ITEM = 3  # content words
_LABEL = re.compile(r"^\s*[QA]:\s+")
_ALTERNATIVES = re.compile(r"\s/\s?|/\s|(?<=[a-z]{2})/(?=[a-z]{2})|\sor\s", re.I)
_INSTRUCTION = re.compile(r"(?<=[?.\n])\s*(?:please )?ans\w*r\b.*", re.I | re.S)
_HOW_MANY = re.compile(r"\b(?:how many|number of|count the)\b")
_PLACE = re.compile(r"\bwhere\b|\b(?:which|what) side\b|\blocat(?:ed|ion)\b")
_FIRST_SENTENCE = re.compile(r"([^.]{10,})\. [A-Z]")
_FILE_NAME = re.compile(r"\S\.(?:jpe?g|png)$", re.I)


@dataclass(frozen=True, slots=True)
class Key:
    """What the rules need to know of one question."""

    kind: str  # one of KINDS
    asked: tuple[str, ...]  # the question's tokens, less its instruction on how to answer
    accepted: tuple[tuple[str, ...], ...]  # the tokens of each accepted answer
    canonical: frozenset[str]  # each as `bare` spells it; on multiple choice, the right letter
    options: Mapping[str, str]  # on multiple choice, each letter's text
    offered: tuple[str, ...]  # what tells apart the answers that it offers
    is_broken: bool  # the ground truth cannot be an answer to the question


def bare(said: Sequence[str]) -> str:
    """Spell tokens for comparison: without marks or articles, and with one word for nothing."""
    kept = [token for token in said if token[-1].isalnum()]
    spelt = " ".join([token for token in kept if token not in lexicon.ARTICLES] or kept)
    is_nothing = spelt in ("nothing", "nobody", "no one", "nil") or kept == ["n", "a"]
    return "none" if is_nothing else spelt


@lru_cache(maxsize=2**12)
def read_key(question: str, answer: str) -> Key:
    """Work out a question's kind and its accepted answers."""
    asked, offered = _read_question(question)
    options = read_options(question)
    if letter := right_letter(options, answer):
        return Key("choice", asked, (), frozenset([letter]), options, (), False)
    spellings = _ALTERNATIVES.split(_LABEL.sub("", answer))
    spellings += [found[1] for one in spellings if (found := _FIRST_SENTENCE.match(one))]
    accepted = tuple(tuple(with_digits(tokens(one))) for one in spellings if tokens(one))
    canonical = frozenset(map(bare, accepted))
    kind = _kind(" ".join(asked), accepted, canonical, offered)
    is_broken = _FILE_NAME.search(answer) is not None
    if kind == "count":
        counts = frozenset(filter(None, map(_as_count, accepted)))
        is_broken |= not counts and not any(VAGUE_COUNTS.intersection(one) for one in accepted)
        canonical = counts or canonical
    return Key(kind, asked, accepted, canonical, {}, offered, is_broken)


def _as_count(answer: Sequence[str]) -> str | None:
    numbers = list(filter(is_number, answer))
    if not numbers and NOTHING.intersection(answer):
        return "0"
    return numbers[0] if len(numbers) == 1 else None


def _kind(
    asked: str,
    accepted: Sequence[Sequence[str]],
    canonical: frozenset[str],
    offered: Sequence[str],
) -> str:
    if _HOW_MANY.search(asked) or (canonical and all(map(is_number, canonical))):
        return "count"
    if any(one[0] == "yes" or bare(one) == "no" or one[:2] == ("no", ",") for one in accepted):
        return "yes_no"
    if "(" not in asked and any(among(word, offered) for one in accepted for word in one):
        return "either_or"
    if re.search(r"\bcolou?rs?\b", asked):
        return "colour"
    return "place" if _PLACE.search(asked) else "other"


def without_instruction(question: str) -> str:
    """A question less its label and what it says of the form of the answer."""
    return _INSTRUCTION.sub("", _LABEL.sub("", question))


@lru_cache(maxsize=2**12)
def _read_question(question: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    asked = tuple(with_digits(tokens(without_instruction(question))))
    listed = Counter(word for item in _listed(asked) for word in dict.fromkeys(content(item)))
    return asked, tuple(word for word, count in listed.items() if count == 1)


def _listed(asked: Sequence[str]) -> list[list[str]]:
    """The items of a list in brackets, or of the last ``A, B or C``."""
    text = " ".join(asked)
    if bracketed := re.search(r"\(([^(),]*,[^(),]*,[^()]*)\)", text):
        return [item.split() for item in bracketed[1].split(",")]
    before, found, after = text.rpartition(" or ")
    if not found:
        return []
    last = after.partition(",")[0].split()
    size = max(1, len(content(last)))
    if size > _LONGEST_ITEM:
        return []
    parts = [part.split() for part in re.split("[,:]", before) if part.strip()]
    short = list(takewhile(lambda part: len(content(part)) <= size, reversed(parts[1:])))
    return [*(short or [list(filter(is_content, before.split()))[-size:]]), last]
