"""Which count a reply commits to."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import dropwhile, pairwise, takewhile

from snellen.benchmarks.benchlmm.rules.clauses import Clause
from snellen.benchmarks.benchlmm.rules.count_mentions import (
    ADDS,
    Count,
    noun_after,
    read_counts,
    topical,
)
from snellen.benchmarks.benchlmm.rules.key import VAGUE_COUNTS, Key
from snellen.benchmarks.benchlmm.rules.lexicon import IN_GENERAL, SOUND, among, is_content, words
from snellen.benchmarks.benchlmm.rules.numerals import is_number
from snellen.benchmarks.benchlmm.rules.words import DASH
from snellen.benchmarks.benchlmm.verdict import Verdict, ruled, unsure

_WAVERS = words("may might could possibly perhaps maybe")
_EXCEPTS = words("except apart aside besides excluding")


def judge_count(key: Key, clauses: Sequence[Clause]) -> Verdict | None:
    """Compare the reply's count with the accepted ones. None if it gives no count."""
    topic = _topic(key)
    counts = read_counts(clauses, topic)
    if not counts:
        return _without_numbers(key, clauses, topic)
    lead = _lead(counts)
    if len(lead) > 1:
        return _several(key, lead, clauses)
    count = lead[0]
    if count.is_bound or (len(count.values) > 1 and not count.values <= key.canonical):
        return ruled(False, "a hedge")
    if not count.values <= key.canonical:
        others = [other for other in counts if other is not count and other.may_answer]
        adds = any(ADDS.intersection(clause.asserted) for clause in clauses)
        if not count.is_total and (adds or _could_be_right(key, [count, *others])):
            return unsure("several counts")
        is_sure = count.may_answer or len(counts) == 1
        return ruled(False, "count") if is_sure else unsure("a count of something else")
    doubt = _doubt(count, counts, clauses, topic)
    return unsure(doubt) if doubt else ruled(True, "count")


def _topic(key: Key) -> list[str]:
    """What the question counts: the words after ``how many``, and any that it lists."""
    after = list(dropwhile(lambda token: token not in ("many", "of"), key.asked))[1:]
    phrase = takewhile(lambda token: is_content(token) or token in ("or", "of", "and"), after)
    return [*filter(is_content, phrase), *key.offered]


def _lead(counts: Sequence[Count]) -> list[Count]:
    """The last total, or else the counts of the first sentence that speaks to the question."""
    if totals := [count for count in counts if count.is_total and count.may_answer]:
        return totals[-1:]
    whole = [count for count in counts if not count.is_part] or list(counts)
    if any(count.topical for count in whole) or counts[0].may_answer:
        whole = [count for count in whole if count.may_answer] or whole
    else:
        whole = [count for count in whole if count.values != {"0"}] or whole
    lead = [count for count in whole if count.sentence == whole[0].sentence]
    if len(lead) > 1 and _sum(lead[1:]) in lead[0].values and lead[0].values != lead[1].values:
        return lead[:1]
    return lead


def _sum(counts: Sequence[Count]) -> str | None:
    if any(len(count.values) > 1 or count.is_bound or count.is_rough for count in counts):
        return None
    return f"{sum(float(value) for count in counts for value in count.values):.15g}"


def _could_be_right(key: Key, counts: Sequence[Count]) -> bool:
    if len(counts) == 1:
        return False
    return _sum(counts) in key.canonical or any(one.values <= key.canonical for one in counts)


def _several(key: Key, counts: Sequence[Count], clauses: Sequence[Clause]) -> Verdict:
    """Judge a sentence that counts in parts, as ``two knives and a gun`` does."""
    said = {token for clause in clauses for token in clause.asserted}
    kinds = {count.topical for count in counts}
    is_sum = all(kinds) and len(kinds) == len(counts) and not said & (_WAVERS | ADDS | {"or"})
    if (is_sum or all(count.values == {"0"} for count in counts)) and _sum(counts) in key.canonical:
        return ruled(True, "sum of counts")
    if _could_be_right(key, counts) or said & ADDS:
        return unsure("several counts")
    return ruled(False, "count")


def _doubt(
    count: Count, counts: Sequence[Count], clauses: Sequence[Clause], topic: Sequence[str]
) -> str | None:
    """Why a count that equals the truth may still not be the reply's answer."""
    said = [token for clause in clauses for token in clause.asserted]
    if count.is_rough:
        return "an approximate count"
    if count.is_pool:
        return "several counts"
    if count.values != {"0"} and any(count.values & {*clause.negated} for clause in clauses):
        return "denies its count"
    if not count.may_answer and topical(said, topic):
        return "a count of something else"
    if count.is_total:
        return None
    if _has_proviso(count, clauses):
        return "a count with a proviso"
    if _counts_one_kind(count, clauses, topic):
        return "adds to its count"
    if count.noun and (_has_many(said, topic) or (count.is_implied and _WAVERS & {*said})):
        return "a vague count"
    if _adds_to(count, [clause for clause in clauses if clause.sentence >= count.sentence], topic):
        return "adds to its count"
    # A smaller count in a later sentence is a part of this one, unless that sentence wavers.
    wavering = {clause.sentence for clause in clauses if _WAVERS.intersection(clause.tokens)}
    least = max(min(map(float, count.values)), 0.5)
    for other in counts:
        is_new = other.sentence > count.sentence and other.may_answer and not other.refers_back
        restates = not count.noun and other.values == count.values
        is_rival = other.sentence in wavering or max(map(float, other.values)) >= least
        if is_new and is_rival and not restates:
            return "several counts"
    return None


def _asserted_in(sentence: int, clauses: Sequence[Clause]) -> list[str]:
    return [token for clause in clauses if clause.sentence == sentence for token in clause.asserted]


def _has_proviso(count: Count, clauses: Sequence[Clause]) -> bool:
    """Whether it has an exception, holds only in general, or is a zero for want of a good view."""
    said = {token for clause in clauses for token in (clause.opener, *clause.tokens)}
    is_general = not IN_GENERAL.isdisjoint(_asserted_in(count.sentence, clauses))
    return is_general or bool(_EXCEPTS & said) or (count.values == {"0"} and "too" in said)


def _counts_one_kind(count: Count, clauses: Sequence[Clause], topic: Sequence[str]) -> bool:
    """Whether it counts by a name of its own and lists more: ``two barns and a chapel``."""
    if not count.noun or any(among(word, topic) for word in count.noun):
        return False
    if count.values == {"0"}:
        return any({"a", "an"}.intersection(clause.asserted) for clause in clauses)
    said = _asserted_in(count.sentence, clauses)
    return any(
        one in ("and", "plus") and (two in ("a", "an") or is_number(two))
        for one, two in pairwise(takewhile(lambda token: token not in (":", "(", DASH), said))
    )


def _has_many(said: Sequence[str], topic: Sequence[str]) -> bool:
    starts = (at + 1 for at, token in enumerate(said) if token in VAGUE_COUNTS)
    return any(topical(noun_after(said[at : at + 3]), topic) for at in starts)


def _adds_to(count: Count, clauses: Sequence[Clause], topic: Sequence[str]) -> bool:
    """Whether ``another`` or ``more`` follows, other than in a breakdown of the count."""
    for said in (clause.asserted for clause in clauses):
        for at, token in enumerate(said):
            if token not in ADDS or said[at - 1 : at] == ["the"]:
                continue
            if token in ("other", "others") and at == 1 and is_number(said[0]):
                return True
            noun = noun_after(said[at + 1 : at + 4])
            is_topical = not noun or bool(topical(noun, topic))
            if count.values == {"1"} and (token == "another" or is_topical):
                return True
            if _WAVERS & {*said} or (token in ("more", "additional", "plus") and is_topical):
                return True
    return False


def _without_numbers(key: Key, clauses: Sequence[Clause], topic: Sequence[str]) -> Verdict | None:
    said = [token for clause in clauses for token in clause.asserted]
    if said[:1] == ["both"]:
        return ruled("2" in key.canonical, "count")
    if {"couple", "pair"} & {*said}:
        return unsure("a pair") if key.canonical & {"1", "2"} else ruled(False, "count")
    if VAGUE_COUNTS.intersection(said):
        return ruled(False, "a vague count")
    is_absent = any("absent" in one.tokens and topical(one.negated, topic) for one in clauses)
    if (is_absent or SOUND.intersection(said)) and not topical(said, topic):
        return ruled("0" in key.canonical, "count")
    return None
