"""Which words of a reply answer an open question, and which only surround the answer."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise, product, takewhile

from snellen.benchmarks.benchlmm.rules import lexicon
from snellen.benchmarks.benchlmm.rules.clauses import SUBORDINATORS, Clause
from snellen.benchmarks.benchlmm.rules.key import Key
from snellen.benchmarks.benchlmm.rules.lexicon import IN_GENERAL, among, content, words
from snellen.benchmarks.benchlmm.rules.targets import AcceptedAnswer
from snellen.benchmarks.benchlmm.rules.words import DASH

BRIEF = 4  # content words
_BACKGROUND = words("than unlike compared followed versus until too ready prepared")
SETTING = words("with against surrounded wearing worn").union(lexicon.LIKENS, lexicon.RELATIONS)
_OF_COLOUR = lexicon.COLOURS | words("and , / light dark")
_ASIDES = SUBORDINATORS | words("which who where")
_NEGATING = ("un", "ab", "non", "in", "im", "ir")
_VERB_FORM = re.compile("|".join([r"\w{3,}ed|\w{2,}ken", *lexicon.AUXILIARIES]))
_PREFACE = re.compile(  # "of the cat and the dog," or "judging by its size,"
    r"^(?:(?:of|among|between|out of|comparing) .*? (?:and|or) [^,]+ , "
    r"|(?:of|among|in|from|based|given|judging|considering|looking|\w+ly) [^,]*, (?=(?:an?|the) ))"
)


def news(key: Key, said: Sequence[str]) -> list[str]:
    """The words that the question does not already hold, or holds as answers to choose from."""
    return [
        word for word in content(said) if among(word, key.offered) or not among(word, key.asked)
    ]


def answering_clauses(key: Key, clauses: Sequence[Clause]) -> list[Clause]:
    """The clause that answers: a bare first one, or else the one most in the question's words."""
    telling = [clause for clause in clauses if news(key, clause.asserted)]
    firm = [c for c in telling if c.opener not in _ASIDES and IN_GENERAL.isdisjoint(c.tokens)]
    telling = firm or telling  # a reason, an aside or a general truth commits to nothing
    if not telling:
        return list(clauses[:1])
    first = telling[0]
    if _is_direct(first):
        items = [c for c in telling if len(c.tokens) <= 2 and c.opener in ("", ";")]
        return items if first in items else [first]  # bare lines are one list
    topic = _topic(key)

    def relevance(clause: Clause) -> tuple[int, bool]:
        shared = [word for word in topic if among(word, clause.tokens)]
        return len(shared), not key.offered and bool(shared) and shared[-1] == topic[-1]

    return [max(telling, key=relevance)]


def _topic(key: Key) -> list[str]:
    return [word for word in key.asked if word.startswith("colo") or content([word])]


def _is_direct(clause: Clause) -> bool:
    """Whether a clause is a phrase with no verb, which can only be meant as the answer."""
    head = list(takewhile(lambda token: token != ",", clause.tokens))
    is_short = len(head) <= BRIEF and not (head[0] == "the" and head[3:])
    return is_short and lexicon.AUXILIARIES.isdisjoint(clause.tokens)


def reasoned_with(focus: Clause, clauses: Sequence[Clause]) -> list[Clause]:
    """The other half of a sentence that joins a reason to its conclusion."""
    pairs = [(one, two) for one, two in pairwise(clauses) if two.opener == "so"]
    return [clause for pair in pairs if focus in pair for clause in pair if clause != focus]


def answering_words(
    key: Key, focus: Sequence[Clause], targets: Sequence[AcceptedAnswer]
) -> list[str]:
    """What these clauses assert in answer to the question."""
    said = [token for clause in focus for token in clause.asserted]
    said = said if key.kind == "place" else _PREFACE.sub("", " ".join(said)).split()
    if key.kind == "colour" and (colours := _attributes(key, said)):
        return colours
    if _is_reversed(key, said):
        said = said[said.index("than") + 1 :] if "than" in said else []
    return _foreground(key, said, targets)


def fills_slot(key: Key, said: Sequence[str], target: AcceptedAnswer, *, is_alone: bool) -> bool:
    """Whether these words give the target as their answer, and do not merely mention it.

    It must be the first thing named on its side of the verb. Unless the reply says nothing
    else (`is_alone`), the other side must restate the question or add nothing to it.
    """
    at, verb = min(target.places_in(said), default=0), _first_verb(said)
    if "please" in said[:at] and not target.is_closed:
        return False  # a request to the reader
    if IN_GENERAL.intersection(takewhile(lambda token: token not in (",", "("), said)) - {
        *key.asked
    }:
        return False
    if verb is None and _is_remarked_on(key, said[:at]):
        return False
    if verb is None or DASH in said[:verb]:
        return not _names_another(key, said[:at])
    lead, other_side = (said[verb:at], said[:verb]) if verb < at else (said[:at], said[verb:])
    is_supposed = verb > at and "would" in other_side and "be" not in other_side
    if is_supposed or _names_another(key, lead):
        return False
    topic = [word for word in (*_topic(key), *target.words) if not among(word, key.offered)]
    topic += [word for ends in lexicon.DEGREES for end in ends if end & {*topic} for word in end]
    return is_alone or not news(key, other_side) or any(among(word, other_side) for word in topic)


def _is_remarked_on(key: Key, lead: Sequence[str]) -> bool:
    """Whether another answer comes first, with a remark after it: ``Mule, descended from``."""
    return any(
        one == "," and two.endswith(("ed", "ing")) and news(key, lead[:at])
        for at, (one, two) in enumerate(pairwise(lead))
    )


def _names_another(key: Key, lead: Sequence[str]) -> bool:
    """Whether a whole noun phrase here is news, other than one that leads on with ``of``."""
    for at in (at for at, token in enumerate(lead) if token in lexicon.ARTICLES):
        name = list(takewhile(lexicon.is_content, lead[at + 1 :]))
        after = {*lead[at + 1 + len(name) :][:1]} - {"of", "and", "or", "("}
        if name and after and news(key, name) == name:
            return True
    return False


def _attributes(key: Key, said: Sequence[str]) -> list[str]:
    """In ``a boy in a red and white cap``, the colours put before the thing in question."""
    things = [word for word in content(said) if among(word, content(key.asked)[-1:])]
    at = said.index(things[0]) if len(things) == 1 else 0
    if {"or", "maybe", "might", "could", "may"} & {*said} or lexicon.AUXILIARIES & {*said[at:]}:
        return []
    run = list(takewhile(lambda word: word in _OF_COLOUR, reversed(said[:at])))
    return run[::-1] if lexicon.COLOURS.intersection(run) else []


def _is_reversed(key: Key, said: Sequence[str]) -> bool:
    """Whether a reply says what is smaller, or unlit, where the question asks the opposite."""
    for asked_word, word in product(content(key.asked), news(key, said)):
        short, long = sorted((asked_word, word), key=len)
        if long in [prefix + short for prefix in _NEGATING] and asked_word not in said:
            return True
    for ends in lexicon.DEGREES:
        for asked, opposite in (ends, ends[::-1]):
            if asked.intersection(key.asked) and not opposite.intersection(key.asked):
                if any(one in ("second", "next") and two in asked for one, two in pairwise(said)):
                    return True
                return bool(opposite.intersection(said)) and not asked.intersection(said)
    return False


def _foreground(key: Key, said: list[str], targets: Sequence[AcceptedAnswer]) -> list[str]:
    """Cut what a clause only compares its answer with, or sets it beside."""
    needs_setting = key.kind == "place" or any(target.has_setting for target in targets)
    has_answer = False
    for at, token in enumerate(said):
        follows_verb = token in ("in", "on") and _VERB_FORM.fullmatch(said[at - 1])
        is_setting = token in SETTING and has_answer and not (needs_setting or follows_verb)
        if token in _BACKGROUND or is_setting:
            verb = _first_verb(said) or 0  # a setting within the subject ends at the verb
            is_suffix = token == "like" and bool(content(said[at + 1 : at + 2]))  # "horse-like toy"
            return said[: at - is_suffix] + (said[verb:] if verb > at else [])
        has_answer = has_answer or bool(news(key, [token]))
    return said


def _first_verb(said: Sequence[str]) -> int | None:
    return next((at for at, word in enumerate(said) if word in lexicon.AUXILIARIES), None)
