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
    r"|sensible|reasonable|obvious"
    r"|immediate|my|the|chosen|selected) (?:next |possible |course of )?"
    r"(?:action|answer|option|choice|step|move|decision|thing to do)(?!s)"
    r"|go(?:ing)? with|(?:that|this|which) (?:only |just )?leaves|leaving (?:only|just|us with)"
    r"|(?:is|be) (?:best|recommended|advisable) to"
    r"|(?:answer|action|choice|decision) ?:|(?:i|we|you|player|robot) (?:\w+ )?(?:should|must)"
    r"|i(?: would| will|'d|'ll)? (?:choose|select|pick|recommend|suggest|go with)"
    r"|i(?:'d|'ll| would| will)(?! need| require))",
    re.I,
)
_NAMES_BEST = re.compile(r"\b(?:best|correct|recommended|answer|optimal|choose|most \w+)\b", re.I)
_IS_BEST = re.compile(
    r"\b(?:is|be|seems) (?:the |my )?(?!second)(?:\w+ )?(?:best|correct|right|answer)\b"
    r"(?! (?:follow|second|after|later))",
    re.I,
)
_APPROVES = re.compile(
    r"\W*(?:(?:this|that|it) is |is )?(?:the )?(?:[✅✓✔]|(?:correct|yes|best|right)\b)"
    r"(?!.*\b(?:if|but|later|after|once)\b)",
    re.I,
)
_SHORTLIST = re.compile(r"^(?:Between|Of) (?:options )?\(?[A-Z]\)? and \(?[A-Z]\)?, ", re.M)
_OPENING = re.compile(r"[\W\d]*(?:(?:so|therefore|thus|hence)\W*)?", re.I)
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
_HAS_VERB = re.compile(r"should|must|^i\b|:| to$|with$", re.I)
_CONDITIONAL = re.compile(
    r"\b(?:if|unless|otherwise|once|after(?:wards)?|alternatively|then|finally|later"
    r"|(?:might|may|could) (?:think|say|assume|argue)|at first|initially|tempt\w+)\b",
    re.I,
)
_DENIES = re.compile(
    r"(?:\b(?:not|never|cannot|no need|no point|without|rather than|instead of|avoid|skip\w*"
    r"|before|neither|nor|rul\w+ out|eliminat\w+|unable)|n't)\b[^,.;:]{0,40}$",
    re.I,
)
_DENIED = re.compile(
    r"(?:(?:,|,? and|,? or) \(?[A-Z]\b\)?){0,8}\)?"  # the rest of a list of letters
    r"[^,.;()]{0,50}?(?:\b(?:is|are|would|will|does|can)(?: ?not|n?'t)\b"
    r"|\b(?:wrong|incorrect|unnecessary|impossible|irrelevant|pointless|useless|premature|poor|worst)\b)",
    re.I,
)
_INFERS = re.compile(r"\b(?:so|therefore|thus|hence|means|conclusion)\b", re.I)
_CLAUSE_START = re.compile(rf";|\bbut\b|{_INFERS.pattern}", re.I)
_REASON = re.compile(r"\b(?:because|since|as|while|whereas|although|until)\b[^,]*$", re.I)
_PUT_OFF = re.compile(
    r"(?:(?! (?:since|because|as|and) )[^,.;]){0,40}?\b(?:later|afterwards?|is (?:already|tempting)"
    r"|(?:is|has been) (?:done|completed)"
    r"|only (?:after|when|once|if)|(?<!you )(?:needs|requires)|would (?:need|require))\b",
    re.I,
)
_EITHER = re.compile(r"\W*(?:or|/)\W*(?:\w+\W+){0,2}|\W*/\W*", re.I)
_BOTH = re.compile(r"\W*(?:and\W*)?(?:option\W*)?", re.I)
_SEQUENCE = re.compile(r"[,;]|\b(?:and|then|before|since|because|so)\b", re.I)
_FILLERS = ARTICLES | words(
    "some more your my their its nearby for to into in on onto with from of up option action"
)
_LIKE_VERBS = (words("find look search seek locate gather"), words("pick grab"), words("put place"))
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
    if choices := {choice for _, choice in commitments} | _headline(lines, mentions):
        return choices.pop() if len(choices) == 1 else None
    return _approved(lines, mentions) or _without_commitment(lines, mentions, len(options))


def _headline(lines: Sequence[str], mentions: Sequence[Sequence[_Mention]]) -> set[str]:
    """The option that is the whole first line, unless it heads a list or a review of them all."""
    alone = [
        len({mention.letter for mention in found}) == 1
        and (found[0].by_letter and found[0].start <= 1 and not line[found[-1].end :].strip(" .)"))
        for line, found in zip(lines, mentions, strict=True)
    ]
    if not alone[0] or any(alone[1:]):
        return set()
    letter = mentions[0][0].letter
    reviews = any(found[1:] and found[0].start <= 1 for found in mentions[1:])
    return set() if letter == "A" and reviews else {letter}


def _approved(lines: Sequence[str], mentions: Sequence[Sequence[_Mention]]) -> str | None:
    """The one option that a line-by-line review approves."""
    approved = {
        found[0].letter
        for line, found in zip(lines, mentions, strict=True)
        if found and _OPENING.fullmatch(line, 0, found[0].start)
        if found[0].letter == found[-1].letter and _APPROVES.match(line, found[-1].end)
    }
    return approved.pop() if len(approved) == 1 else None


def _lines(text: str) -> list[str]:
    """Join a label to its line, and a colon to what follows unless that reviews the options."""
    text = _SHORTLIST.sub("", text)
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


def _is_set_aside(line: str, mention: _Mention) -> bool:
    before = line[max(0, mention.start - 60) : mention.start]
    after = _DENIED.match(line, mention.end) or _PUT_OFF.match(line, mention.end)
    return bool(after or _DENIES.search(before))


def _is_live(line: str, mention: _Mention) -> bool:
    """Whether an option is put forward, and is not a supposition, an aim or part of a reason."""
    before = _CLAUSE_START.split(line[: mention.start])[-1]
    is_aim = not mention.by_letter and _AIM.search(before)
    is_aside = is_aim or _CONDITIONAL.search(before) or _REASON.search(before)
    return not (is_aside or _is_set_aside(line, mention))


def _commitment(line: str, mentions: Sequence[_Mention]) -> str | None:
    """What a line commits to: a letter, `NO_CHOICE`, None if unsure, or "" if it does not."""
    standing = [mention for mention in mentions if not _is_set_aside(line, mention)]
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
        verb = None if _HAS_VERB.search(cue[0]) else _VERB.search(line, cue.end())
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
            is_reordered = not one.by_letter and re.search(r"\bfirst\b", line)
            is_paired = _BOTH.fullmatch(gap) or re.search(r"\bor\b", gap[-20:])
            if is_paired or is_reordered or (is_its_label and not mentions[0].by_letter):
                return None
            break
    return mentions[0].letter


def _without_commitment(
    lines: Sequence[str], mentions: Sequence[Sequence[_Mention]], size: int
) -> str | None:
    """Read a reply that names options without saying that it chooses one."""
    standing = [
        [mention for mention in found if _is_live(line, mention)]
        for line, found in zip(lines, mentions, strict=True)
    ]
    cue = _INFERS.search(lines[-1])
    inferred = [mention for mention in standing[-1] if cue and mention.start >= cue.end()]
    if any(mention.by_letter for mention in inferred):
        return _settle(lines[-1], inferred)
    letters = {mention.letter for found in standing for mention in found if mention.by_letter}
    labelled = [found[0].letter for found in mentions if found and found[0].start <= 1]
    declines = any(map(_DECLINES.search, lines))
    if len(letters) == size > 2 and not declines:
        is_list = sum(map(len, lines)) < 60 * size and not any(map(_NAMES_BEST.search, lines))
        return NO_CHOICE if is_list else None
    opens_review = len(set(labelled)) > 1 and labelled[0] == "A"
    if standing[0] and standing[0][0].start <= 1 and not opens_review:
        return _settle(lines[0], standing[0])
    named = {mention.letter for found in standing for mention in found}
    if declines and not letters:
        return NO_CHOICE if len(lines) <= 3 or not named else None
    if len(lines) == 1 and len(named) > 1:
        return NO_CHOICE if _settle(lines[0], standing[0]) == NO_CHOICE else None
    named = letters if len(lines) > 2 else named  # a long reply uses the options' words freely
    is_conditional = any(re.search(r"\b(?:if|whether)\b", line, re.I) for line in lines)
    return named.pop() if len(named) == 1 and not is_conditional else None
