"""Which option a reply chooses. The right one plays no part in this."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from snellen.benchmarks.benchlmm.rules.lexicon import ARTICLES, meanings, words

NO_CHOICE = "none"

_WORD = re.compile(r"[^\W_]+")
_LETTER = re.compile(
    r"[(\[]([A-Za-z])[)\]]|\b(?i:option|choice|action|letter):? ([A-Z])\b(?!')"
    r"|(?<![\w'(\[-])([B-HJ-Z])(?![\w'-])"
    r"|(?<![\w'(\[-])([AI])(?=[).:,]|\s*$| (?:or|and|is|because|since|[-–—]) | \()"
)
_BARE_LETTER = re.compile(r"\W*(?:(?:answer|option)\W+(?:is\W+)?)?([a-z])\W*", re.I)
_COMMITS = re.compile(
    r"\b(?:(?:best|correct|right|recommended|appropriate|suitable|optimal|logical|final|next|first"
    r"|immediate|my|the|chosen|selected) (?:next |possible |course of )?"
    r"(?:action|answer|option|choice|step|move|decision|thing to do)(?!s)"
    r"|go with|(?:is|be) (?:best|recommended|advisable) to"
    r"|(?:answer|action|choice|decision) ?:|(?:i|we|you|player|robot) (?:\w+ )?(?:should|must)"
    r"|i(?: would| will|'d|'ll)? (?:choose|select|pick|recommend|suggest|go with)"
    r"|i(?:'d|'ll| would| will)(?! need| require))",
    re.I,
)
_NAMES_BEST = re.compile(r"\b(?:best|correct|recommended|answer|optimal|choose|most \w+)\b", re.I)
_IS_BEST = re.compile(
    r"\b(?:is|be|seems) (?:the |my )?(?:\w+ )?(?:best|correct|right|answer)\b", re.I
)
_PURPOSE = re.compile(
    r"\b(?:determine|decide|select|choose|provide|suggest|identify|give) (?:the )?$", re.I
)
_GOAL = re.compile(
    r"(?:^\W*to|\b(?:action|step|way|order|(?:goal|task|objective) is) to|(?:goal|task) (?:of|to))"
    r"\W*$",
    re.I,
)
_AIM = re.compile(r"\bto \w+ .*\b(?<!is )to $")  # "to get wood to make a chair"
_VERB = re.compile(r"\b(?:is|be|are)\b|:")
_CONDITIONAL = re.compile(
    r"\b(?:if|unless|otherwise|once|after(?:wards)?|alternatively|then|finally|later)\b", re.I
)
_DENIES = re.compile(
    r"(?:\b(?:not|never|cannot|no need|without|rather than|instead of|avoid|skip\w*|before|neither"
    r"|nor|rule out|unable)|n't)\b[^,.;:]{0,40}$",
    re.I,
)
_DENIED = re.compile(
    r"[^,.;()]{0,50}?(?:\b(?:is|are|would|will|does|can)(?: ?not|n't)\b"
    r"|\b(?:wrong|incorrect|unnecessary|impossible|irrelevant)\b)",
    re.I,
)
_EITHER = re.compile(r"\W*(?:or|/)\W*(?:\w+\W+){0,2}|\W*/\W*", re.I)
_BOTH = re.compile(r"\W*(?:and\W*)?(?:option\W*)?", re.I)
_SEQUENCE = re.compile(r"[,;]|\b(?:and|then|before|since|because|so)\b", re.I)
_FILLERS = ARTICLES | words(
    "some more your my their its nearby for to into in on onto with from of up option action"
)
_LIKE_VERBS = (words("find look search locate gather"), words("pick grab"), words("put place"))
_DECLINES = re.compile(
    r"\b(?:need|require|provide|gather)\b.{0,40}\binformation|\bnone of the\b"
    r"|\b(?:cannot|can't|unable to|not be able to|impossible to|don't know|not sure)\b",
    re.I,
)


@dataclass(frozen=True, slots=True)
class _Mention:
    letter: str
    start: int
    end: int
    by_letter: bool


def chosen(text: str, options: Mapping[str, str]) -> str | None:
    """The letter that a reply of one sentence a line settles on, `NO_CHOICE`, or None if unsure."""
    if bare := _BARE_LETTER.fullmatch(text):
        return bare[1].upper() if bare[1].upper() in options else NO_CHOICE
    lines = _lines(text)
    phrases = {letter: _phrase(option) for letter, option in options.items()}
    mentions = [_mentions(line, phrases) for line in lines]
    commitments = [
        (bool(_NAMES_BEST.search(line)), choice)
        for line, found in zip(lines, mentions, strict=True)
        if (choice := _commitment(line, found)) != ""
    ]
    if firm := [choice for names_best, choice in commitments if names_best]:
        return firm[-1]
    if commitments:
        choices = {choice for _, choice in commitments}
        return choices.pop() if len(choices) == 1 else None
    return _without_commitment(lines, mentions, len(options))


def _lines(text: str) -> list[str]:
    """Join a label to its line, and a colon to what follows unless that reviews the options."""
    text = re.sub(r"^(\(?(?:[A-Z]|\d\d?)[.)])\n", r"\1 ", text, flags=re.M)
    return re.sub(r":\n(?!\(?A[.)].*\n(?:.*\n){0,3}\(?B[.)])", ": ", text).split("\n")


def _phrase(text: str) -> list[str]:
    return [word for word in _WORD.findall(text.lower()) if word not in _FILLERS]


def _mentions(line: str, phrases: Mapping[str, Sequence[str]]) -> list[_Mention]:
    """Each place where the line names an option, by its letter or its words."""
    if line.endswith("?"):
        return []
    found = [
        _Mention(letter, match.start(), match.end(), True)
        for match in _LETTER.finditer(line)
        if (letter := match[match.lastindex or 0].upper()) in phrases
        if match[0] != "(s)"
    ]
    return sorted([*found, *_by_words(line, phrases)], key=lambda mention: mention.start)


def _by_words(line: str, phrases: Mapping[str, Sequence[str]]) -> Iterator[_Mention]:
    said = [word for word in _WORD.finditer(line) if word[0].lower() not in _FILLERS]
    senses = [_senses(word[0].lower()) for word in said]
    longest_first = sorted(phrases.items(), key=lambda item: -len(item[1]))
    at = 0
    while at < len(said):
        fits = [
            (letter, len(phrase))
            for letter, phrase in longest_first
            if phrase and at + len(phrase) <= len(said)
            if all(not senses[at + i].isdisjoint(_senses(word)) for i, word in enumerate(phrase))
        ]
        size = fits[0][1] if fits else 1
        if fits and [length for _, length in fits].count(size) == 1:
            start = said[at].start()
            if not _GOAL.search(line[max(0, start - 30) : start]):
                yield _Mention(fits[0][0], start, said[at + size - 1].end(), False)
        at += size


def _senses(word: str) -> frozenset[str]:
    senses = meanings(word)
    return senses.union(*(verbs for verbs in _LIKE_VERBS if not senses.isdisjoint(verbs)))


def _is_denied(line: str, mention: _Mention) -> bool:
    before = line[max(0, mention.start - 60) : mention.start]
    return bool(_DENIES.search(before) or _DENIED.match(line, mention.end))


def _commitment(line: str, mentions: Sequence[_Mention]) -> str | None:
    """What a line commits to: a letter, `NO_CHOICE`, None if unsure, or "" if it does not."""
    standing = [mention for mention in mentions if not _is_denied(line, mention)]
    if not standing:
        return ""
    if praise := _IS_BEST.search(line, standing[0].end):
        subjects = [mention for mention in standing if mention.end <= praise.start()]
        is_supposed = re.match(r" (?:\w+ )?(?:if|when)\b", line[praise.end() :])
        if not is_supposed and not _COMMITS.search(line, 0, standing[0].start):
            return "" if _CONDITIONAL.search(line, 0, praise.start()) else _settle(line, subjects)
    for cue in reversed(list(_COMMITS.finditer(line))):
        if _PURPOSE.search(line, max(0, cue.start() - 16), cue.start()):
            continue
        if _CONDITIONAL.search(line, line.rfind(" but ", 0, cue.start()) + 1, cue.end()):
            continue
        # In "the best action to harvest wool is ...", the goal is not the choice.
        verb = (
            None
            if re.search(r"should|must|^i\b|:| to$|with$", cue[0], re.I)
            else _VERB.search(line, cue.end())
        )
        start = verb.end() if verb else cue.end()
        if after := [mention for mention in standing if mention.end > start]:
            if not after[0].by_letter and _AIM.search(line[start : after[0].start]):
                after = [mention for mention in after if mention.by_letter]
            return _settle(line, after) if after else ""
    return ""


def _settle(line: str, mentions: Sequence[_Mention]) -> str | None:
    """The first of these options, unless it is offered with another or contradicts its letter."""
    for one, other in pairwise(mentions):
        if other.letter != one.letter:
            gap = line[one.end : other.start]
            if _EITHER.fullmatch(gap):
                return NO_CHOICE
            is_its_label = not one.by_letter and other.by_letter and not _SEQUENCE.search(gap)
            if _BOTH.fullmatch(gap) or (is_its_label and not mentions[0].by_letter):
                return None
            if re.search(r"\bor\b", gap[-20:]) or (
                not one.by_letter and re.search(r"\bfirst\b", line)
            ):
                return None
            break
    return mentions[0].letter


def _without_commitment(
    lines: Sequence[str], mentions: Sequence[Sequence[_Mention]], size: int
) -> str | None:
    """Read a reply that names options without saying that it chooses one."""
    standing = [
        [mention for mention in found if not _is_denied(line, mention)]
        for line, found in zip(lines, mentions, strict=True)
    ]
    letters = {mention.letter for found in standing for mention in found if mention.by_letter}
    labelled = [found[0].letter for found in mentions if found and found[0].start <= 1]
    if len(letters) >= max(size - 1, 3) and not any(map(_DECLINES.search, lines)):
        return NO_CHOICE if sum(map(len, lines)) < 60 * size and len(letters) == size else None
    opens_review = len(set(labelled)) > 1 and labelled[0] == "A"
    if standing[0] and standing[0][0].start <= 1 and not opens_review:
        return _settle(lines[0], standing[0])
    named = {mention.letter for found in standing for mention in found}
    if any(map(_DECLINES.search, lines)) and not letters:
        return NO_CHOICE if len(lines) <= 3 or not named else None
    if len(lines) == 1 and len(named) > 1:
        return NO_CHOICE if _settle(lines[0], standing[0]) == NO_CHOICE else None
    is_aim = any(
        _AIM.search(line[: found[0].start])
        for line, found in zip(lines, standing, strict=True)
        if found
    )
    is_plain = bool(letters) or (len(lines) <= 2 and not is_aim)
    is_conditional = any(re.search(r"\b(?:if|whether)\b", line, re.I) for line in lines)
    return named.pop() if len(named) == 1 and is_plain and not is_conditional else None
