"""Whether a reply says yes or no, in so many words or by what it describes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from snellen.benchmarks.benchlmm.rules import lexicon
from snellen.benchmarks.benchlmm.rules.clauses import Clause
from snellen.benchmarks.benchlmm.rules.key import Key
from snellen.benchmarks.benchlmm.rules.lexicon import content, is_content, same, satisfies, words
from snellen.benchmarks.benchlmm.verdict import Verdict, ruled, unsure

_YES = words("yes yeah yep yup affirmative")
_NO = words("no nope nah negative")
_SHORT_YES = re.compile(
    r"(?:true|correct|absolutely|definitely|certainly|indeed|of course|sure|y|probably|likely"
    r"|most likely|i (?:think|believe) so|it (?:seems|appears|looks) (?:so|like it)"
    r"|(?:it|there|they|he|she) (?:\w+ly )?(?:is|are|does|do|has|have))"
)
_SHORT_NO = re.compile(
    r"(?:false|incorrect|none|nothing|neither|unlikely|n|0"
    r"|(?:\w+ly |of course )?not(?: really| at all)?"
    r"|i do not (?:think|believe) so|(?:it|there|they|he|she) (?:is|are|does|do|has|have) not)"
)
_WAVERS = words("maybe perhaps possibly might may could whether if either")
_EXISTS = re.compile(r"\b(?:(?:is|are) there|contains?|(?:you|we) see|any)\b(?: any)?(.*)")
_SAID_IN_PASSING = words("see think believe appear seem look")
_NOT_SO = words("would missing removed gone fine safe good").union(
    lexicon.IN_GENERAL, lexicon.LIKENS - {"like"}, lexicon.SOUND
)
_PENDING = words("about ready yet waiting needs need going")
_NONE = words("none neither")
_SPEAKERS = words("i me we you")
_PRESENTS = words("there see spot notice show depict contain hold feature include has have found")


def judge_yes_no(key: Key, clauses: Sequence[Clause]) -> Verdict | None:
    """Compare the reply's yes or no with the ground truth. None if it gives neither."""
    outright = _outright(clauses)
    if len(outright) > 1:
        is_hedge = any({"yes", "no"} <= set(clause.tokens) for clause in clauses)
        return ruled(False, "both yes and no") if is_hedge else unsure("both yes and no")
    things = _things_asked_for(key)
    if outright:
        says_yes = outright.pop()
        verdict = _verdict(key, says_yes, "yes or no")
        is_undone = verdict.score and _takes_back(says_yes, things, clauses)
        return unsure("second thoughts") if is_undone else verdict
    if all(not content(clause.tokens) and _WAVERS & {*clause.tokens} for clause in clauses):
        return ruled(False, "neither yes nor no")
    if any(_WAVERS.intersection(clause.tokens) for clause in clauses):
        return unsure("a hedge")
    implied = _existence(things, clauses) if things else _proposition(key, clauses)
    if implied is None:
        return None
    is_plain = _is_plain_yes(key, things, clauses) if implied else _is_plain_no(things, clauses)
    return _verdict(key, implied, "implied yes or no") if is_plain else unsure("named in passing")


def _takes_back(says_yes: bool, things: Sequence[Sequence[str]], clauses: Sequence[Clause]) -> bool:
    """Whether an outright yes or no is a first impression, or the reply goes on to the contrary."""
    if any(pair == ("at", "first") for pair in pairwise(clauses[0].tokens)) and len(clauses) > 1:
        return True
    if not things or _existence(things, clauses) in (says_yes, None):
        return False
    denials = [clause.negated for clause in clauses if "other" not in clause.negated]
    return says_yes and all(any(_has(denied, thing[-1:]) for denied in denials) for thing in things)


def _is_plain_yes(key: Key, things: Sequence[Sequence[str]], clauses: Sequence[Clause]) -> bool:
    """Whether a reply that implies yes states a fact of the image, and does not qualify it."""
    said = [token for clause in clauses for token in clause.asserted]
    if (_NOT_SO - {*key.asked}).intersection(said):
        return False
    if any(one in _PENDING and two == "to" for one, two in pairwise(said)):
        return False
    for clause in clauses:
        objects = clause.opener in ("but", "however") or bool(_NONE.intersection(clause.tokens))
        if objects and not any(_has(clause.tokens, thing) for thing in things):
            return False
    return not things or any(_presents(clause, thing) for clause in clauses for thing in things)


def _presents(clause: Clause, thing: Sequence[str]) -> bool:
    """Whether a clause has the thing as its subject, or says that it is there or is seen."""
    said = clause.asserted
    if not _has(said, thing) or _NONE.intersection(clause.tokens):
        return False
    lead = list(takewhile(lambda word: not satisfies(word, thing[-1]), said))
    is_subject = (lexicon.PREPOSITIONS | lexicon.AUXILIARIES | _SPEAKERS).isdisjoint(lead)
    is_shown = any(lexicon.is_in(word, _PRESENTS) for word in lead)
    return (is_subject or is_shown) and {"for", "about"}.isdisjoint(lead[-3:])


def _is_plain_no(things: Sequence[Sequence[str]], clauses: Sequence[Clause]) -> bool:
    """Whether a reply that implies no has looked, and leaves no room for another of the things."""
    said = {token for clause in clauses for token in clause.tokens}
    if "enough" in said or ("able" in said and "any" not in said):
        return False
    denied = [token for clause in clauses for token in clause.negated]
    is_partial = len(things) > 1 and not _has(denied, [thing[-1] for thing in things])
    return not (is_partial and any({"a", "an"} & {*clause.asserted} for clause in clauses))


def _verdict(key: Key, says_yes: bool, reason: str) -> Verdict:
    return ruled(any(one[0] == ("yes" if says_yes else "no") for one in key.accepted), reason)


def _outright(clauses: Sequence[Clause]) -> set[bool]:
    """Each yes, and each no that stands alone: the no of ``no bridge`` does not."""
    found: set[bool] = set()
    for clause in clauses:
        said = clause.tokens
        for at, token in enumerate(said):
            after = said[at + 1] if at + 1 < len(said) else ","
            if said[max(0, at - 1)] == "not":
                continue
            if token in _YES and not clause.denied[at]:
                found.add(True)
            elif token in _NO and _stands_alone(token, after, opens=at == 0):
                found.add(False)
            elif token in _YES and {"or", "and", "/"} & {*said[max(0, at - 1) : at]}:
                found.add(True)
    opening = " ".join(takewhile(lambda token: token[-1].isalnum(), clauses[0].tokens))
    is_preamble = opening in ("sure", "certainly", "of course", "absolutely") and (
        len(clauses) > 1 or " ".join(clauses[0].tokens) != opening
    )
    if not found and not is_preamble:
        found |= {True} if _SHORT_YES.fullmatch(opening) else set()
        found |= {False} if _SHORT_NO.fullmatch(opening) else set()
    return found


def _stands_alone(token: str, after: str, *, opens: bool) -> bool:
    if token == "negative":
        return opens and not after.isalnum()
    return not after.isalnum() or after in ("or", "and", "it", "there", "the", "this", "i", "they")


def _things_asked_for(key: Key) -> list[list[str]]:
    """For ``Is there a bridge or harbor?``, the words of each thing that would make it yes."""
    found = _EXISTS.search(" ".join(key.asked))
    if not found:
        return []
    ends = lexicon.PREPOSITIONS | words("here ahead that which visible")
    phrase = " ".join(takewhile(lambda token: token not in ends, found[1].split()))
    items = (item.split() for item in re.split(r" or |[,/()]", phrase))
    return [thing for item in items if (thing := list(filter(is_content, item)))]


def _has(said: Sequence[str], wanted: Sequence[str]) -> bool:
    return all(any(satisfies(word, one) for word in said) for one in wanted)


def _existence(things: Sequence[Sequence[str]], clauses: Sequence[Clause]) -> bool | None:
    present = [t for t in things if any(_has(clause.asserted, t) for clause in clauses)]
    absent = [t for t in things if any(_has(c.negated, [w]) for c in clauses for w in t)]
    if present:
        is_zero = any("0" in clause.tokens for clause in clauses)
        return None if is_zero or any(thing in absent for thing in present) else True
    if absent:
        return None if any(c.opener == "but" and not c.negated for c in clauses[1:]) else False
    first = clauses[0]
    denies_all = bool(first.negated) and {*content(first.tokens)} <= lexicon.TROUBLE | {"1"}
    is_sound = len(clauses) == 1 and bool(lexicon.SOUND.intersection(first.asserted))
    return False if denies_all or (is_sound and not first.negated) else None


def _proposition(key: Key, clauses: Sequence[Clause]) -> bool | None:
    """Read ``The door is not open`` as no, if the first clause repeats the question's claim."""
    claim, first = content(key.asked), clauses[0]
    if not claim or lexicon.NEGATORS.intersection(key.asked):
        return None
    if any(clause.opener in ("but", "however") for clause in clauses[1:]):
        return None
    repeated = claim[-1:] if first.tokens[0] in ("it", "they") and len(claim) == 2 else claim
    if _has(first.asserted, repeated) and not first.negated:
        return True
    denied = [word for word in content(first.negated) if word not in _SAID_IN_PASSING]
    if first.negated and all(lexicon.among(word, claim) for word in denied):
        return False
    opposite = any(
        lexicon.is_in(claim[-1], contrast) and word in contrast and not same(word, claim[-1])
        for contrast in lexicon.CONTRASTS
        for word in first.asserted
    )
    return False if opposite and not _has(first.asserted, claim[-1:]) else None
