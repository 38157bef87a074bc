"""The counts that a reply mentions, each with what it counts and how firmly."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile

from snellen.benchmarks.benchlmm.rules.clauses import Clause
from snellen.benchmarks.benchlmm.rules.key import VAGUE_COUNTS
from snellen.benchmarks.benchlmm.rules.lexicon import (
    RELATIONS,
    content,
    is_content,
    satisfies,
    words,
)
from snellen.benchmarks.benchlmm.rules.numerals import is_number
from snellen.benchmarks.benchlmm.rules.words import DASH

ADDS = words("another second third fourth fifth additional plus other others more also")
"""Words that bring in a further thing without counting it."""

_ROUGHLY = words("about around approximately approx roughly nearly almost circa ~")
_BOUNDS = words("least most than over under above below up between > <")
_JOINS = words("or to / maybe perhaps possibly probably even ,")
_BREAKDOWN = words(f": ( {DASH} including namely specifically with which such like")
_CONCLUDES = words("total altogether overall therefore thus hence so making makes gives =")
_REFERS_BACK = words("the these those both all")
_NOT_A_NOUN = words("total altogether overall exactly can")
_LABELS = words("item object option figure step row")
_SEEN = words("any a an single")
_COLLECTIVES = VAGUE_COUNTS | words("group number bunch row line herd flock fleet crowd set")
_PAIRED = words("scissors scissor pliers plier tweezers glasses trousers")


@dataclass(frozen=True, slots=True)
class Count:
    """One mention."""

    values: frozenset[str]  # several where the reply wavers
    noun: tuple[str, ...]  # what is counted; empty if the number stands alone
    topical: frozenset[str]  # those of its words that the question counts
    is_implied: bool  # by an article, as in "a knife"
    is_rough: bool
    is_bound: bool  # "at least 3", "2 to 5"
    is_total: bool
    is_part: bool  # it follows another count, after a colon or the like
    refers_back: bool
    is_pool: bool  # "one of the two" leaves open how many of them there are to count
    sentence: int

    @property
    def may_answer(self) -> bool:
        """Whether it counts what was asked for, or does not say what it counts."""
        return bool(self.topical) or not self.noun


def topical(said: Sequence[str], topic: Sequence[str]) -> frozenset[str]:
    """The words that name what the question counts."""
    return frozenset(word for word in said if any(satisfies(word, one) for one in topic))


def noun_after(said: Sequence[str]) -> tuple[str, ...]:
    """The content words with which these tokens start."""
    phrase = takewhile(lambda token: is_content(token) or token in ("of", "a", "an"), said)
    before_number = takewhile(lambda token: not is_number(token), phrase)
    return tuple(word for word in before_number if is_content(word) and word not in _NOT_A_NOUN)


def read_counts(clauses: Sequence[Clause], topic: Sequence[str]) -> list[Count]:
    """Every count, in order. An article counts only beside a number, or where there is none."""
    counts: list[Count] = []
    for number, sentence in groupby(clauses, lambda clause: clause.sentence):
        said = [token for clause in sentence for token in (clause.opener, *clause.tokens) if token]
        counts += _counts_in(said, number, topic)
    stated = {count.sentence for count in counts if not count.is_implied and count.may_answer}
    return [c for c in counts if not c.is_implied or not stated or c.sentence in stated]


def _counts_in(said: list[str], sentence: int, topic: Sequence[str]) -> Iterator[Count]:
    at, has_count, is_part, concluded = 0, False, False, False
    while at < len(said):
        values, end = _values_at(said, at)
        implied = None if values else _implied_at(said, at, topic)
        if not values and not implied:
            concluded |= said[at] in _CONCLUDES
            is_part |= has_count and said[at] in _BREAKDOWN
            at += 1
            continue
        if implied:
            values, end = implied
        before, after = said[max(0, at - 2) : at], said[end : end + 8]
        around = said[max(0, at - 6) : end + 4]
        noun = tuple(content(around)) if said[at] == "not" else noun_after(after)
        is_total = concluded or "total" in after[:3] or "altogether" in after[:2]
        yield Count(
            frozenset(values),
            noun,
            topical(noun, topic),
            is_implied=bool(implied),
            is_rough=bool(_ROUGHLY.intersection(before)) or after[:2] == ["or", "so"],
            is_bound=not implied and _is_bound(values, before, said[at:end], after),
            is_total=is_total and not implied,
            is_part=is_part or (has_count and after[:1] == ["of"]),
            refers_back=bool(_REFERS_BACK.intersection(before[-1:])),
            is_pool=before == ["of", "the"],
            sentence=sentence,
        )
        has_count, concluded, at = True, False, max(end + len(noun) * bool(implied), at + 1)


def _is_bound(values: list[str], before: list[str], span: list[str], after: list[str]) -> bool:
    if "to" in span:
        return abs(float(values[-1]) - float(values[0])) >= len(values)
    more = after[:2] in (["or", "more"], ["or", "fewer"], ["or", "less"])
    more |= after[:1] == ["+"] and not any(map(is_number, after[1:2]))
    return (
        more or bool(_BOUNDS.intersection(before[-1:])) or before in (["up", "to"], ["many", "as"])
    )


def _values_at(said: list[str], at: int) -> tuple[list[str], int]:
    """The count that starts here, with those that the reply offers as alternatives to it."""
    token, before, after = said[at], said[max(0, at - 2) : at], said[at + 1 : at + 6]
    if not is_number(token):
        value = _in_other_words(token, said[max(0, at - 3) : at], after)
        return [value] if value else [], at + 1
    if before[-1:] == ["not"] or before in (["rather", "than"], ["instead", "of"]):
        return [], at
    if token == "1" and _is_distributive(before, after):
        return [], at
    if after[:1] == ["%"] or (_LABELS.intersection(before[-1:]) and after[:1] in (["is"], [":"])):
        return [], at
    values, end = [token], at + 1
    while joins := list(takewhile(_JOINS.__contains__, said[end : end + 4])):
        following = said[end + len(joins) : end + len(joins) + 2]
        is_breakdown = joins == [","] and len(following) == 2 and following[1] not in _JOINS
        if not following or not is_number(following[0]) or is_breakdown:
            break
        values.append(following[0])
        end += len(joins) + 1
    return values, end


def _is_distributive(before: list[str], after: list[str]) -> bool:
    """Whether a `one` is that of ``one by one``, ``each one`` or ``one on each side``."""
    if after[:2] == ["by", "1"] or before == ["1", "by"] or before[-1:] in (["each"], ["every"]):
        return True
    return after[:1] == ["per"] or (after[1:2] in (["each"], ["either"]) and after[0] in RELATIONS)


def _in_other_words(token: str, before: list[str], after: list[str]) -> str | None:
    if token in ("none", "nothing", "nobody", "nil"):
        return None if {"else", "other", "more"} & {*after[:1]} else "0"
    if token in ("no", "without") and not {*ADDS, ",", "doubt", "further"} & {*after[:1]}:
        return "0"
    if token == "free" and after[:1] in (["of"], ["from"]):
        return "0"
    if token == "not" and not {"other", "others", "more"} & {*after}:
        return "0" if _SEEN.intersection(after[:4]) or "visible" in after[:1] else None
    if token in ("single", "lone") and "not" not in before and "1" not in before[-2:]:
        return "1"
    return None


def _implied_at(said: list[str], at: int, topic: Sequence[str]) -> tuple[list[str], int] | None:
    """The count in ``a knife`` or ``a pair of cats``, and where its noun starts."""
    token, before = said[at], said[max(0, at - 4) : at]
    if {"not", "no", "nor", "neither", "without", "of"} & {*before} or any(
        map(is_number, before[-1:])
    ):
        return None
    if token in _PAIRED and before[-1:] in ([","], ["and"]) and topical([token], topic):
        return ["1"], at
    noun = noun_after(said[at + 1 : at + 5])
    if token not in ("a", "an") or not topical(noun[:3], topic):
        return None
    if noun[0] in _COLLECTIVES or {"single", "lone"} & {*noun} or _COLLECTIVES & {*noun[1:2]}:
        return None
    return ["2" if noun[0] == "pair" and not _PAIRED.intersection(noun) else "1"], at + 1
