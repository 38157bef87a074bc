"""A passage as clauses, in which each word is known to be asserted or denied."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from snellen.benchmarks.benchlmm.rules.lexicon import AUXILIARIES, NEGATORS, words
from snellen.benchmarks.benchlmm.rules.numerals import with_digits
from snellen.benchmarks.benchlmm.rules.words import DASH, tokens

_LIST_NUMBER = re.compile(r"^\(?\d\d?[.)](?:\n| +)(?=\D)", re.M)
_COULD_NOT = re.compile(r"\bcould(?: not|n['’]t)\b", re.I)  # this `could` is no hedge
_MID_HOWEVER = re.compile(r"^((?:the|this|its) [\w ]{1,40}), however,(?= (?:is|are) )", re.I | re.M)
SUBORDINATORS = words("although though while whereas because since")
_CONNECTIVES = SUBORDINATORS | words("; but however yet except")
_AFTER_COMMA = words("so which as where who")
_ENDS_DENIAL = words(f": {DASH} only just so instead")
_SUBJECTS = words("i it there the this they we he she a an")
_ABSENT = words("absent incorrect wrong unlikely rejected excluded")
_NEGATING_PAIRS = (
    "free of", "free from", "clear of", "far from", "rather than", "instead of", "ruled out",
    "negative for", "opposed to",
)  # fmt: skip
_REFUSAL = re.compile(
    r"\b(?:(?:not|unable|impossible|hard|difficult|no way|too \w+)(?: \w+){0,2}? "
    r"(?:tell|determined?|say|know|count(?:ed)?|answer(?:ed)?|help|assist|provide|confirm(?:ed)?"
    r"|identify|judge|verify|diagnose|sure|certain|rule out|comply|access)\b(?! any)"
    r"|not (?:\w+ ){0,2}(?:see|view|analy[sz]e|interpret) (?:the |any |an |this )?(?:image|picture)"
    r"|no (?:idea|clue|image|picture|information|comment)|not (?:enough|clear|possible)"
    r"|unclear|unknown|uncertain|unsure|unanswerable|insufficient|sorry|as an ai|it depends)"
)
_OPEN_QUESTION = words("whether if which how")


@dataclass(frozen=True, slots=True)
class Clause:
    """Tokens, with numbers in digits."""

    tokens: tuple[str, ...]
    denied: tuple[bool, ...]  # for each token, whether a negation covers it
    opener: str  # the connective before it, or "" at the start of a sentence
    sentence: int

    @property
    def asserted(self) -> list[str]:
        """The tokens that no negation covers."""
        return [token for token, denied in zip(self.tokens, self.denied, strict=True) if not denied]

    @property
    def negated(self) -> list[str]:
        """The tokens that a negation covers, itself included."""
        return [token for token, denied in zip(self.tokens, self.denied, strict=True) if denied]


def read_clauses(passage: str) -> list[Clause]:
    """Split a passage of one sentence a line. Words that decline to answer are left out."""
    if len(_LIST_NUMBER.findall(passage)) > 1 or passage.startswith(("1.\n", "1) ")):
        passage = _LIST_NUMBER.sub(_unless_answer, passage)
    passage = _COULD_NOT.sub("cannot", passage).replace(", which means ", ", so ")
    passage = _MID_HOWEVER.sub(r"but \1 ", passage)
    clauses = []
    for number, line in enumerate(passage.split("\n")):
        for opener, said in _split(with_digits(tokens(line))):
            if kept := _without_refusals(said):
                clauses.append(Clause(tuple(kept), tuple(_denials(kept)), opener, number))
    return clauses


def _unless_answer(found: re.Match[str]) -> str:
    """Drop the number of a list's item. A number that opens a reply is its answer."""
    opens = found.start() == 0 and not re.search(r"^2[.)]\s", found.string, re.M)
    return found[0] if opens or (found.start() == 0 and found[0][0] != "1") else ""


def _split(sentence: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    opener, start = "", 0
    for at, token in enumerate(sentence):
        ahead = sentence[at + 1 : at + 6]  # `and` starts a clause only before a subject and a verb
        follows_comma = token in _AFTER_COMMA and at and sentence[at - 1] == ","
        joins = token == "and" and opener not in SUBORDINATORS and _SUBJECTS & {*ahead[:1]}
        has_verbs = joins and AUXILIARIES & {*ahead} and AUXILIARIES & {*sentence[start:at]}
        if token in _CONNECTIVES or follows_comma or has_verbs:
            yield opener, list(sentence[start:at])
            opener, start = token, at + 1
        elif token == "," and start == 1 and opener in SUBORDINATORS:
            yield opener, list(sentence[start:at])
            opener, start = "", at + 1
    yield opener, list(sentence[start:])


def _without_refusals(clause: list[str]) -> list[str]:
    kept: list[str] = []
    for part in " ".join(clause).split(" , "):
        if not _REFUSAL.search(part):
            kept += [",", *part.split()]
        elif _OPEN_QUESTION.intersection(part.split()):
            break
    while kept and kept[-1] == ",":
        kept.pop()
    return kept[next((at for at, token in enumerate(kept) if token != ","), len(kept)) :]


def _denials(clause: Sequence[str]) -> list[bool]:
    """A negation covers the words up to the next comma, or to the end of a list that it opens.

    After a verb it also covers the subject: `the liver is not the largest`.
    """
    denied = [False] * len(clause)
    last_or = max((at for at, token in enumerate(clause) if token in ("or", "nor")), default=-1)
    denying, start, depth = False, 0, 0
    for at, token in enumerate(clause):
        before, after = clause[at - 1] if at else "", clause[at + 1] if at + 1 < len(clause) else ""
        depth += (token == "(") - (token == ")")
        if _negates(before, token, after):
            denying = True
            is_passive = token == "ruled" and before in AUXILIARIES
            if (token == "not" and before in AUXILIARIES) or token in _ABSENT or is_passive:
                denied[start:at] = [True] * (at - start)
                start = at
        elif token == "free" and after != "of" and at:  # defect-free
            denied[at - 1] = denied[at] = True
            continue
        elif _ends_denial(before, token, after, in_list=depth > 0 or at < last_or):
            denying, start = False, at
        denied[at] = denying
    return denied


def _negates(before: str, token: str, after: str) -> bool:
    if token in NEGATORS:
        return token != "non" and (token, after) not in (("not", "only"), ("no", "doubt"))
    return token in _ABSENT or f"{token} {after}" in _NEGATING_PAIRS


def _ends_denial(before: str, token: str, after: str, *, in_list: bool) -> bool:
    if token == ",":
        return before == "no" or after in _SUBJECTS - {"a", "an"} or not in_list
    return token in _ENDS_DENIAL or (token == "and" and (after in _SUBJECTS or after.isdigit()))
