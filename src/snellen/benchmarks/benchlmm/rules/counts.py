"""Which count a reply commits to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, groupby, takewhile

from snellen.benchmarks.benchlmm.rules.clauses import Clause
from snellen.benchmarks.benchlmm.rules.key import VAGUE_COUNTS, Key
from snellen.benchmarks.benchlmm.rules.lexicon import SOUND, content, is_content, satisfies, words
from snellen.benchmarks.benchlmm.verdict import Verdict, ruled, unsure
from snellen.metrics.numerals import is_number
from snellen.metrics.words import DASH

_ROUGHLY = words("about around approximately approx roughly nearly almost circa ~")
_BOUNDS = words("least most than over under up between > <")
_JOINS = words("or to / maybe perhaps possibly probably even ,")
_BREAKDOWN = words(f": ( {DASH} including namely with which")
_CONCLUDES = words("total altogether overall therefore thus hence so making makes gives =")
_ADDS = words("another second third fourth fifth additional plus other others more also")
_REFERS_BACK = words("the these those both all")
_NOT_A_NOUN = words("total altogether overall exactly can")
_SEEN = words("any a an single")


@dataclass(frozen=True, slots=True)
class _Count:
    values: frozenset[str]  # several where the reply wavers
    noun: tuple[str, ...]  # what is counted; empty if the number stands alone
    is_topical: bool  # the noun is what the question counts
    is_rough: bool
    is_bound: bool  # "at least 3", "2 to 5"
    is_total: bool
    is_part: bool  # it follows another count after a colon or the like
    refers_back: bool
    sentence: int

    @property
    def may_answer(self) -> bool:
        return self.is_topical or not self.noun


def judge_count(key: Key, clauses: Sequence[Clause]) -> Verdict | None:
    """Compare the reply's count with the accepted ones. None if it gives no count."""
    topic = _topic(key)
    counts = [
        count
        for _, sentence in groupby(clauses, lambda clause: clause.sentence)
        for count in _counts_in(list(sentence), topic)
    ]
    if not counts:
        return _without_numbers(key, clauses, topic)
    lead = _lead(counts)
    if len(lead) > 1:
        return _several(key, lead)
    count = lead[0]
    if count.is_bound or not count.values <= key.canonical:
        later = [other for other in counts if other is not count and other.may_answer]
        if not count.is_total and (_adds_more(clauses) or _could_be_right(key, [count, *later])):
            wavers = count.is_bound or len(count.values) > 1
            return ruled(False, "count") if wavers else unsure("several counts")
        return ruled(False, "count") if count.may_answer or len(counts) == 1 else unsure("count")
    doubt = _doubt(count, counts, clauses, topic)
    return unsure(doubt) if doubt else ruled(True, "count")


def _topic(key: Key) -> list[str]:
    """What the question counts: the words after ``how many``, and any that it lists."""
    after = list(dropwhile(lambda token: token not in ("many", "of"), key.asked))[1:]
    phrase = takewhile(lambda token: is_content(token) or token in ("or", "of", "and"), after)
    return [*filter(is_content, phrase), *key.offered]


def _mentions(said: Sequence[str], topic: Sequence[str]) -> bool:
    return any(satisfies(word, wanted) for word in said for wanted in topic)


def _counts_in(sentence: Sequence[Clause], topic: Sequence[str]) -> Iterator[_Count]:
    said = [token for clause in sentence for token in (clause.opener, *clause.tokens) if token]
    first_end: int | None = None
    concluded = False
    at = 0
    while at < len(said):
        values, end = _values_at(said, at)
        if not values:
            concluded |= said[at] in _CONCLUDES
            at += 1
            continue
        before, after = said[max(0, at - 2) : at], said[end : end + 8]
        noun = _noun(after) if said[at] != "not" else tuple(content(said[max(0, at - 6) : end + 4]))
        is_total = concluded or "total" in after[:3] or "altogether" in after[:2]
        yield _Count(
            frozenset(values),
            noun,
            _mentions(noun, topic),
            is_rough=bool(_ROUGHLY.intersection(before)) or after[:2] == ["or", "so"],
            is_bound=_is_bound(values, before, said[at:end], after),
            is_total=is_total,
            is_part=first_end is not None
            and bool(_BREAKDOWN.intersection(said[first_end:at][:40]) or after[:1] == ["of"]),
            refers_back=bool(_REFERS_BACK.intersection(before[-1:])),
            sentence=sentence[0].sentence,
        )
        first_end, concluded, at = first_end or end, False, end


def _is_bound(values: list[str], before: list[str], span: list[str], after: list[str]) -> bool:
    if "to" in span:
        return abs(float(values[-1]) - float(values[0])) >= len(values)
    more = after[:2] in (["or", "more"], ["or", "fewer"], ["or", "less"])
    more |= after[:1] == ["+"] and not any(map(is_number, after[1:2]))
    return more or bool(_BOUNDS.intersection(before[-1:])) or before == ["up", "to"]


def _values_at(said: Sequence[str], at: int) -> tuple[list[str], int]:
    """The count that starts here, with those that the reply offers as alternatives to it."""
    token, before, after = said[at], said[max(0, at - 2) : at], said[at + 1 : at + 6]
    if not is_number(token):
        value = _in_other_words(token, before, after)
        return [value] if value else [], at + 1
    if list(before[-1:]) == ["not"] or list(before) in (["rather", "than"], ["instead", "of"]):
        return [], at
    if list(after[:1]) == ["%"]:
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


def _in_other_words(token: str, before: Sequence[str], after: Sequence[str]) -> str | None:
    if token in ("none", "nothing", "nobody", "nil"):
        return "0"
    if token in ("no", "without") and not {*_ADDS, ",", "doubt"} & {*after[:1]}:
        return "0"
    if token == "free" and list(after[:1]) in (["of"], ["from"]):
        return "0"
    if token == "not" and not {"other", "others", "more"} & {*after}:
        return "0" if _SEEN.intersection(after[:4]) or "visible" in after[:1] else None
    if token in ("single", "lone") and not {"not", "1"} & {*before}:
        return "1"
    return None


def _noun(after: Sequence[str]) -> tuple[str, ...]:
    phrase = takewhile(lambda token: is_content(token) or token in ("of", "a", "an"), after)
    return tuple(
        word
        for word in takewhile(lambda token: not is_number(token), phrase)
        if is_content(word) and word not in _NOT_A_NOUN
    )


def _lead(counts: Sequence[_Count]) -> list[_Count]:
    """The last total, or else the counts of the first sentence that speaks to the question."""
    if totals := [count for count in counts if count.is_total and count.may_answer]:
        return totals[-1:]
    relevant = [count for count in counts if count.may_answer and not count.is_part]
    if not any(count.is_topical for count in relevant) and not counts[0].may_answer:
        relevant = [count for count in counts if not count.is_part]
        relevant = [count for count in relevant if count.values != {"0"}] or relevant
    relevant = relevant or list(counts)
    lead = [count for count in relevant if count.sentence == relevant[0].sentence]
    if len(lead) > 1 and _sum(lead[1:]) in lead[0].values and lead[0].values != lead[1].values:
        return lead[:1]
    return lead


def _sum(counts: Sequence[_Count]) -> str | None:
    if any(len(count.values) > 1 or count.is_bound or count.is_rough for count in counts):
        return None
    return f"{sum(float(value) for count in counts for value in count.values):.15g}"


def _could_be_right(key: Key, counts: Sequence[_Count]) -> bool:
    if len(counts) == 1:
        return False
    return _sum(counts) in key.canonical or any(one.values <= key.canonical for one in counts)


def _several(key: Key, counts: Sequence[_Count]) -> Verdict:
    """Judge a sentence that counts in parts, as ``two knives and one gun`` does."""
    nouns = {count.noun for count in counts}
    is_sum = all(count.is_topical for count in counts) and len(nouns) == len(counts)
    if (is_sum or all(count.values == {"0"} for count in counts)) and _sum(counts) in key.canonical:
        return ruled(True, "sum of counts")
    return unsure("several counts") if _could_be_right(key, counts) else ruled(False, "count")


def _adds_more(clauses: Sequence[Clause]) -> bool:
    return any(_ADDS.intersection(clause.asserted) for clause in clauses)


def _doubt(
    count: _Count, counts: Sequence[_Count], clauses: Sequence[Clause], topic: Sequence[str]
) -> str | None:
    """Why a count that equals the truth may still not be the reply's answer."""
    if count.is_rough:
        return "an approximate count"
    if count.values != {"0"} and any(count.values & {*clause.negated} for clause in clauses):
        return "denies its count"
    if not count.may_answer and any(_mentions(clause.asserted, topic) for clause in clauses):
        return "a count of something else"
    if count.is_total:
        return None
    if count.values == {"0"} and count.noun and _affirms(clauses, topic):
        return "none and some"
    own = next(at for at, clause in enumerate(clauses) if clause.sentence == count.sentence)
    if _adds_to(count, clauses[own:], topic):
        return "adds to its count"
    least = min(map(float, count.values))
    for other in counts:
        is_new = other.sentence > count.sentence and other.may_answer and not other.refers_back
        restates = not count.noun and other.values == count.values
        if is_new and not restates and max(map(float, other.values)) >= max(least, 0.5):
            return "several counts"
    return None


def _affirms(clauses: Sequence[Clause], topic: Sequence[str]) -> bool:
    """Whether the reply speaks of ``a`` or of ``many`` of the things that the question counts."""
    return any(_quantified(clause, VAGUE_COUNTS | {"a", "an"}, topic) for clause in clauses)


def _quantified(clause: Clause, quantifiers: frozenset[str], topic: Sequence[str]) -> int:
    """How often the clause puts one of these words before what the question counts."""
    said = clause.asserted
    starts = (at + 1 for at, token in enumerate(said) if token in quantifiers)
    return sum(_mentions(_noun(said[at : at + 3])[-2:], topic) for at in starts)


def _adds_to(count: _Count, clauses: Sequence[Clause], topic: Sequence[str]) -> bool:
    """Whether ``another`` or ``more`` follows, other than in a breakdown of the count."""
    is_single = count.values == {"1"}
    for clause in clauses:
        said = clause.asserted
        for at, token in enumerate(said):
            if token not in _ADDS or list(said[at - 1 : at]) == ["the"]:
                continue
            noun = _noun(said[at + 1 : at + 4])
            is_topical = not noun or _mentions(noun, topic)
            wavers = bool({"may", "might", "could", "possibly", "perhaps", "maybe"} & {*said})
            if wavers or (is_single and (token == "another" or is_topical)):
                return True
            if token in ("more", "additional", "plus") and is_topical:
                return True
    return False


def _without_numbers(key: Key, clauses: Sequence[Clause], topic: Sequence[str]) -> Verdict | None:
    said = [token for clause in clauses for token in clause.asserted]
    if said == ["both"] or "both" in said[:1]:
        return ruled("2" in key.canonical, "count")
    if {"couple", "pair"} & {*said}:
        return unsure("a pair") if key.canonical & {"1", "2"} else ruled(False, "count")
    if VAGUE_COUNTS.intersection(said):
        return ruled(False, "a vague count")
    if SOUND.intersection(said) and not _mentions(said, topic):
        return ruled("0" in key.canonical, "count")
    if sum(_quantified(clause, words("a an"), topic) for clause in clauses) == 1:
        is_alone = len(clauses) == 1 and not {"and", ",", *_ADDS} & {*said}
        return ruled("1" in key.canonical, "count") if is_alone else unsure("no stated count")
    return None
