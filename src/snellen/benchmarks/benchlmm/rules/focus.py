"""Which words of a reply answer an open question, and which only surround the answer."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise, product, takewhile

from snellen.benchmarks.benchlmm.rules import lexicon
from snellen.benchmarks.benchlmm.rules.clauses import SUBORDINATORS, Clause
from snellen.benchmarks.benchlmm.rules.key import Key
from snellen.benchmarks.benchlmm.rules.lexicon import among, content, words
from snellen.benchmarks.benchlmm.rules.targets import Target

BRIEF = 4  # content words
_BACKGROUND = words("than unlike compared followed versus until")
SETTING = words("with against surrounded wearing worn like resembling") | frozenset(
    lexicon.RELATIONS
)
_OF_COLOUR = lexicon.COLOURS | words("and , / light dark")
_NEGATING = ("un", "ab", "non", "in", "im", "ir")
_FIELD = re.compile(r"^(?:of|among|between|out of|comparing) .*? (?:and|or) [^,]+ , ")


def news(key: Key, said: Sequence[str]) -> list[str]:
    """The words that the question does not already hold, or holds as answers to choose from."""
    return [
        word for word in content(said) if among(word, key.offered) or not among(word, key.asked)
    ]


def answering_clauses(key: Key, clauses: Sequence[Clause]) -> list[Clause]:
    """The clause that answers: a bare first one, or else the one most in the question's words."""
    telling = [clause for clause in clauses if news(key, clause.asserted)]
    telling = [clause for clause in telling if clause.opener not in SUBORDINATORS] or telling
    if not telling:
        return list(clauses[:1])
    first = telling[0]
    if not lexicon.AUXILIARIES.intersection(first.tokens) and _is_bare(first):
        items = [c for c in telling if len(c.tokens) <= 2 and c.opener in ("", ";")]
        return items if first in items else [first]  # bare lines are one list
    topic = [word for word in key.asked if lexicon.is_content(word)]
    topic = [word for word in topic if word.startswith("colo") or content([word])]

    def relevance(clause: Clause) -> tuple[int, bool]:
        shared = [word for word in topic if among(word, clause.tokens)]
        return len(shared), not key.offered and bool(shared) and shared[-1] == topic[-1]

    return [max(telling, key=relevance)]


def _is_bare(clause: Clause) -> bool:
    return len(clause.tokens) <= BRIEF and not (clause.tokens[0] == "the" and clause.tokens[3:])


def reasoned_with(focus: Clause, clauses: Sequence[Clause]) -> list[Clause]:
    """The other half of a sentence that joins a reason to its conclusion."""
    pairs = [pair for pair in pairwise(clauses) if focus in pair and _concludes(pair[1])]
    return [clause for pair in pairs for clause in pair if clause != focus]


def _concludes(clause: Clause) -> bool:
    return clause.opener == "so" or (clause.opener, clause.tokens[0]) == ("which", "means")


def answering_words(key: Key, focus: Sequence[Clause], targets: Sequence[Target]) -> list[str]:
    """What these clauses assert in answer to the question."""
    said = [token for clause in focus for token in clause.asserted]
    if key.kind == "either_or":
        said = _FIELD.sub("", " ".join(said)).split()
    if key.kind == "colour":
        said = _attributes(key, said) or _without_other_things(key, said)
    if _is_reversed(key, said):
        said = said[said.index("than") + 1 :] if "than" in said else []
    return _foreground(key, said, targets)


def _attributes(key: Key, said: Sequence[str]) -> list[str]:
    """In ``a boy in a red and white cap``, the colours put before the thing in question."""
    things = [word for word in content(said) if among(word, content(key.asked)[-1:])]
    if len(things) != 1 or {"or", "maybe", "might", "could", "may"} & {*said}:
        return []
    at = said.index(things[0])
    if lexicon.AUXILIARIES.intersection(said[at:]):
        return []
    run = list(takewhile(lambda word: word in _OF_COLOUR, reversed(said[:at])))
    return run[::-1] if lexicon.COLOURS.intersection(run) else []


def _without_other_things(key: Key, said: list[str]) -> list[str]:
    """In ``fair hair and a black dress``, keep only the part about the thing in question."""
    first, *others = (part.split() for part in " ".join(said).split(" and "))
    if len(news(key, first)) in (0, len(content(first))):
        return said
    for part in others:
        ends_in_noun = len(content(part)) > 1 and part[-1] not in lexicon.COLOURS
        if not ends_in_noun or news(key, part) != content(part):
            first += ["and", *part]
    return first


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


def _foreground(key: Key, said: list[str], targets: Sequence[Target]) -> list[str]:
    """Cut what a clause only compares its answer with, or sets it beside."""
    needs_setting = key.kind == "place" or any(target.has_setting for target in targets)
    has_answer = False
    for at, token in enumerate(said):
        follows_verb = token in ("in", "on") and _is_verb(said[at - 1])
        opens_setting = token in SETTING or _describes(key, said, at)
        is_setting = opens_setting and has_answer and not (needs_setting or follows_verb)
        if token in _BACKGROUND or is_setting:
            verbs = [n for n, word in enumerate(said) if word in lexicon.AUXILIARIES]
            is_in_subject = bool(verbs) and verbs[0] > at
            return said[:at] + (said[verbs[0] :] if is_in_subject else [])
        has_answer = has_answer or bool(news(key, [token]))
    return said


def _describes(key: Key, said: Sequence[str], at: int) -> bool:
    """Whether a participle says more of the noun before it, as in ``a boy riding a horse``."""
    takes_object = bool(lexicon.ARTICLES.intersection(said[at + 1 : at + 2]))
    return takes_object and said[at].endswith("ing") and len(news(key, said[at - 1 : at + 1])) == 2


def _is_verb(word: str) -> bool:
    is_participle = len(word) > 4 and word.endswith(("ed", "ken")) and word not in lexicon.COLOURS
    return is_participle or word in lexicon.AUXILIARIES
