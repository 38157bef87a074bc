"""Whether a reply gives an open answer: a thing, a colour, a place, or nothing at all."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from snellen.benchmarks.benchlmm.rules import focus, lexicon
from snellen.benchmarks.benchlmm.rules.clauses import Clause
from snellen.benchmarks.benchlmm.rules.key import Key, bare
from snellen.benchmarks.benchlmm.rules.lexicon import among, content, is_in, satisfies, words
from snellen.benchmarks.benchlmm.rules.targets import AcceptedAnswer, read_targets
from snellen.benchmarks.benchlmm.verdict import Verdict, ruled, unsure

_WAVERS = words("or either / maybe perhaps possibly alternatively could might may whether if")
_OR_NONE = {(joint, word) for joint in ("or", "/", "maybe", "be") for word in ("none", "nothing")}
_LISTS = words(", and plus")
_TURNS = words("; but however so therefore thus hence overall")
_LIKENESS = words("colored coloured shaped sized like")
_VERB_OR_ADVERB = re.compile(r".{3,}(?:ing|ed|ly)")


def judge_phrase(key: Key, clauses: Sequence[Clause]) -> Verdict | None:
    """Look for an accepted answer in the reply. None if nothing there speaks to the question."""
    targets = read_targets(key)
    if "none" in key.canonical and (verdict := _judge_nothing(key, clauses, bool(targets))):
        return verdict
    if not targets:
        return unsure("no words to compare")
    if "both" in key.canonical and _takes_both(key, clauses):
        return ruled(True, "both")
    if bare(clauses[0].tokens) == "none" and key.kind != "either_or":
        return ruled(False, "says there is none")
    if any(pair in _OR_NONE for clause in clauses for pair in pairwise(clause.tokens)):
        return unsure("a hedge")
    answering = focus.answering_clauses(key, clauses)
    said = focus.answering_words(key, answering, targets)
    if verdict := _judge_answering(key, targets, answering, clauses):
        return verdict
    if not any(target.rivals(said) for target in targets):
        # In "the light is green, so the car may go", either half may be the answer.
        fixed = [target for target in targets if target.has_known_rivals]
        for other in focus.reasoned_with(answering[0], clauses):
            if verdict := _judge_answering(key, fixed, [other], clauses):
                return verdict
    return _judge_miss(key, targets, said, clauses)


def _judge_miss(
    key: Key, targets: Sequence[AcceptedAnswer], said: Sequence[str], clauses: Sequence[Clause]
) -> Verdict | None:
    """Tell a wrong reply from a doubtful one, where its answering words hold no accepted answer."""
    everything = [token for clause in clauses for token in clause.asserted]
    if any(target.is_touched_by(everything) for target in targets):
        is_other = all(t.rivals(said) and not t.is_given_by(everything) for t in targets)
        return ruled(False, "another answer") if is_other else unsure("part of the answer")
    if all(target.rivals(said) for target in targets):
        return ruled(False, "another answer")
    if any(target.is_given_by(clause.negated) for target in targets for clause in clauses):
        return ruled(False, "denies the answer")
    if key.kind != "either_or" and not content(everything) and _says_nothing(key, clauses):
        return ruled(False, "says there is none")
    return None if key.kind == "colour" else unsure("other words")


def _takes_both(key: Key, clauses: Sequence[Clause]) -> bool:
    """Whether the reply affirms of both things on offer just what the question asks."""
    said = [token for clause in clauses for token in clause.tokens]
    if len(clauses) > 1 or clauses[0].negated or _WAVERS.intersection(said):
        return False
    names_all = bool(key.offered) and all(among(word, said) for word in key.offered)
    return names_all and "and" in said and all(among(word, key.asked) for word in content(said))


def _judge_answering(
    key: Key,
    targets: Sequence[AcceptedAnswer],
    answering: Sequence[Clause],
    clauses: Sequence[Clause],
) -> Verdict | None:
    """Judge the clauses that answer, if they hold an accepted answer."""
    said = focus.answering_words(key, answering, targets)
    rest = [clause for clause in clauses if clause not in answering]
    matches = [target for target in targets if target.is_given_by(said)]
    matches = matches or [target for target in targets if target.is_shortened_by(said)]
    verdicts = [_weigh(key, target, targets, said, rest) for target in matches]
    best = max(verdicts, key=lambda verdict: verdict.score, default=None)
    later = clauses[clauses.index(answering[-1]) + 1 :]
    if best and best.score and any(_answers_anew(key, targets, matches, one) for one in later):
        return unsure("second thoughts")
    return best


def _answers_anew(
    key: Key, targets: Sequence[AcceptedAnswer], matches: Sequence[AcceptedAnswer], clause: Clause
) -> bool:
    """Whether a later clause returns to the question's words, to deny them or to end otherwise."""
    denied = content(clause.negated)
    if denied and not focus.news(key, denied) and not content(clause.asserted):
        return True
    degrees = (end for ends in lexicon.DEGREES for end in ends if end.intersection(key.asked))
    compares = any(end.intersection(clause.asserted) for end in degrees)
    if _TURNS.isdisjoint((clause.opener, clause.tokens[0])) and not compares:
        return False
    is_about_it = clause.tokens[0] in ("it", "this", "they") or clause.opener == "which"
    if is_about_it or any(target.is_touched_by(clause.asserted) for target in targets):
        return False
    said, new = content(clause.asserted), focus.news(key, clause.asserted)
    is_other = any(one.rivals(new) if one.has_known_rivals else new for one in matches)
    return is_other and len(new) < len(said) and lexicon.SOUND.isdisjoint(said)


def _weigh(
    key: Key,
    target: AcceptedAnswer,
    targets: Sequence[AcceptedAnswer],
    said: list[str],
    rest: Sequence[Clause],
) -> Verdict:
    """Judge a reply that holds the target's words, by what else it holds."""
    accepted = [word for one in targets for word in one.words]

    def is_extra(word: str) -> bool:
        return not any(satisfies(word, one) for one in accepted) and bool(focus.news(key, [word]))

    rivals = list(filter(is_extra, target.rivals(said)))
    beside = {said[at] for at in _joints(said, target, is_extra)}
    beside -= _LISTS if target.is_closed else set()
    if (rivals or beside) and _WAVERS.intersection(beside or said) and "(" not in said:
        return ruled(False, "a hedge") if rivals else unsure("a hedge")
    if rivals or beside:
        return unsure("extra items")
    if sum(word in _WAVERS for word in said) > 1 and any(map(is_extra, said)):
        return unsure("a hedge")
    is_alone = not any(focus.news(key, clause.asserted) for clause in rest)
    if not focus.fills_slot(key, said, target, is_alone=is_alone):
        return unsure("named in passing")
    if target.is_misplaced_by(said):
        return unsure("another relation")
    is_bare = not any(is_extra(word) and word not in lexicon.AFTER_NOUNS for word in said)
    if target.implied and not is_bare and not any(is_in(word, target.implied) for word in said):
        return unsure("part of the answer")
    if _is_compound(said, target, is_extra):
        return unsure("part of another name")
    has_doubts = any(_takes_back(key, target, clause, is_extra) for clause in rest)
    return unsure("second thoughts") if has_doubts else ruled(True, "same words")


def _takes_back(
    key: Key, target: AcceptedAnswer, clause: Clause, is_extra: lexicon.WordTest
) -> bool:
    """Whether another clause denies the answer, or offers another."""
    extra = list(filter(is_extra, clause.asserted))
    if target.is_given_by(clause.negated):
        return True
    wavers = clause.opener != "so" and not _WAVERS.isdisjoint(clause.tokens)
    is_about_it = clause.tokens[0] in ("it", "this", "they")
    objects = clause.opener in ("but", "however", "whereas")
    if extra and (wavers or "also" in clause.tokens or (objects and is_about_it)):
        return True
    replaces = (is_about_it or clause.opener == "so") and not target.is_touched_by(clause.tokens)
    if target.rivals(extra) and (objects or replaces):
        return True
    return key.kind != "either_or" and any(among(word, key.offered) for word in extra)


def _joints(
    said: Sequence[str], target: AcceptedAnswer, is_extra: lexicon.WordTest
) -> Iterator[int]:
    """Where a comma, ``and`` or ``or`` joins the answer to another item."""
    cuts = [-1, *(at for at, token in enumerate(said) if token in _LISTS | _WAVERS), len(said)]
    items = [(start, said[start + 1 : end]) for start, end in pairwise(cuts)]
    items = [(start, item) for start, item in items if content(item)]
    for (_, left), (joint, right) in pairwise(items):
        longest = 2 if said[joint] in _LISTS else focus.BRIEF
        is_short = len(content(right)) <= longest and lexicon.AUXILIARIES.isdisjoint(right[1:])
        is_remark = right[0] in focus.SETTING or right[0].endswith(("ing", "ed"))
        if (
            not is_short
            or (is_remark and said[joint] == ",")
            or said[joint] in ("could", "might", "may")
        ):
            continue
        follows = target.is_touched_by(right) and is_extra(content(left)[-1])
        if follows or (target.is_touched_by(left) and any(map(is_extra, content(right)))):
            yield joint


def _is_compound(said: Sequence[str], target: AcceptedAnswer, is_extra: lexicon.WordTest) -> bool:
    """Whether the answer only modifies another noun, as `car` does in ``car door``."""
    if target.key.kind == "colour" and ("and", "a") not in pairwise(said):
        return False  # with only one thing named, the colour is that thing's
    last = max(target.places_in(said), default=0)
    after = said[last + 1 : last + 2]
    if _LIKENESS.intersection(after) and not among(after[0], [*target.words, *target.key.asked]):
        return True
    if not after or not is_extra(after[0]) or _VERB_OR_ADVERB.fullmatch(after[0]):
        return False
    ends_phrase = not any(map(lexicon.is_content, said[last + 2 : last + 3]))
    is_modifier = target.is_quality or is_in(said[last], lexicon.SIDES)
    return ends_phrase and not is_modifier and after[0] not in lexicon.AFTER_NOUNS


def _says_nothing(key: Key, clauses: Sequence[Clause]) -> bool:
    """Whether the reply's first clause says that there is none of what is asked for."""
    first = clauses[0]
    if bare(first.tokens) in ("none", "not applicable"):
        return True
    if first.tokens[0] == "0" and not focus.news(key, first.tokens[1:]):
        return True
    denied = content(first.negated)
    if any(word in lexicon.COLOURS or word in lexicon.SIDES for word in denied):
        return False  # "not green" and "no left turn" are about something that is there
    if first.negated and (
        {*denied} <= lexicon.TROUBLE | {"1"} or any(among(word, key.asked) for word in denied)
    ):
        return True
    return bool(lexicon.SOUND.intersection(first.asserted)) and not first.negated


def _judge_nothing(key: Key, clauses: Sequence[Clause], has_others: bool) -> Verdict | None:
    """Judge a reply where the truth is that there is none."""
    said = [token for clause in clauses for token in clause.asserted]
    denies = any(clause.negated for clause in clauses)
    start = next((at for at, clause in enumerate(clauses) if clause.negated), 0)
    if not _says_nothing(key, clauses[start:]):
        if has_others:
            return None
        is_mild = denies or lexicon.SOUND.intersection(said) or {"clear", "good", "fine"} & {*said}
        return unsure("may mean none") if is_mild else ruled(False, "names something")
    offered = key.offered
    names_one = any(among(word, offered) or word in lexicon.COLOURS for word in said)
    qualifies = any(
        clause.opener in ("but", "however", "except", "though", "although")
        or ("only" in clause.asserted and len(clauses[0].tokens) > 1)
        for clause in clauses
        if not clause.negated or "only" in clause.asserted
    )
    is_partial = {"other", "else", "besides", "apart"} & {*clauses[start].negated}
    denied = content(clauses[start].negated)
    denies_some = offered and 0 < sum(among(word, offered) for word in denied) == len(denied) < 3
    names_one |= start > 0 and not lexicon.AUXILIARIES.intersection(clauses[0].tokens)
    names_one |= len(clauses[start].tokens) > 1 and any(
        {"a", "an"} & {*clause.asserted} or any(among(word, denied) for word in clause.asserted)
        for clause in clauses[start:]
    )
    if names_one or qualifies or is_partial or denies_some or _WAVERS.intersection(said):
        return unsure("none, but with more")
    return ruled(True, "says there is none")
