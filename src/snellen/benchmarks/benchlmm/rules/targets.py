"""An accepted open answer, as the words that a reply must hold."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

from snellen.benchmarks.benchlmm.rules import lexicon
from snellen.benchmarks.benchlmm.rules.key import Key, bare
from snellen.benchmarks.benchlmm.rules.lexicon import RELATIONS, among, content, is_in, satisfies

_MARKED = lexicon.SIDES | lexicon.words("upper lower top bottom front back rear")
_TURNS = lexicon.words("go make take head")
_TOUCHING = lexicon.words("at on in")
_GROUNDS = lexicon.words("street road field grass farm water bed chair sofa couch tree plate")


@dataclass(frozen=True, slots=True)
class AcceptedAnswer:
    """One accepted answer."""

    key: Key
    words: tuple[str, ...]  # all that it says
    needed: tuple[str, ...]  # less what the question already says, or a reply may leave unsaid
    implied: frozenset[str]  # ways to say a word that only a bare reply may leave out
    heads: tuple[str, ...]  # the nouns by which a reply may shorten it
    relation: str | None  # how it places a thing, as `RELATIONS` spells it
    is_negative: bool  # it holds `non`, as a few names do
    has_setting: bool  # it has several parts, or a phrase such as `with spots`

    @property
    def is_quality(self) -> bool:
        """Whether it answers a question of kind, amount or material, so a noun may follow."""
        return self.key.kind in ("either_or", "count") or "material" in self.key.asked

    @property
    def is_closed(self) -> bool:
        """Whether it is a colour or a move, so that only its rivals can be other answers."""
        return all(word in lexicon.COLOURS for word in self.needed) or any(
            word in lexicon.MOVES for word in self.words
        )

    @property
    def has_known_rivals(self) -> bool:
        """Whether `rivals` would notice another answer."""
        has_digits = any(map(str.isdigit, "".join(self.needed)))
        return self.is_closed or has_digits or self.key.kind == "either_or"

    def is_given_by(self, said: Sequence[str]) -> bool:
        """Whether every needed word is there, also with two of them written as one."""
        if self.is_negative != ("non" in said):
            return False
        spelt = [*said, *map("".join, pairwise(said))]
        joined = [pair for pair in pairwise(self.words) if among("".join(pair), said)]
        return all(
            any(satisfies(word, wanted) for word in spelt) or any(wanted in pair for pair in joined)
            for wanted in self.needed
        )

    def is_touched_by(self, said: Sequence[str]) -> bool:
        """Whether any needed word is there."""
        return any(satisfies(word, wanted) for word in said for wanted in self.needed)

    def places_in(self, said: Sequence[str]) -> list[int]:
        """Where the needed words stand, whole or as parts of a compound."""
        return [
            at
            for (at, word), wanted in product(enumerate(said), self.needed)
            if satisfies(word, wanted) or wanted in word or (word in wanted and content([word]))
        ]

    def is_shortened_by(self, said: Sequence[str]) -> bool:
        """Whether the reply is the answer less some detail: ``player`` for ``baseball player``.

        It must add nothing, and leave out no word that tells this answer from its opposite.
        """
        given = [word for word in content(said) if not among(word, self.key.asked)]
        given = [word for word in given if word != "top" or self.relation != "on"]
        if not given or self.is_negative or not all(among(word, self.words) for word in given):
            return False
        left_out = [word for word in self.needed if not among(word, given)]
        is_place = self.key.kind == "place"
        if any(self._is_telling(word) for word in left_out):
            return False
        names_side = is_place and len(left_out) == 1 and any(word in _MARKED for word in given)
        return names_side or any(among(head, given) for head in self.heads)

    def _is_telling(self, word: str) -> bool:
        if word == "top" and self.relation == "on":
            return False
        is_colour = word in lexicon.COLOURS and self.key.kind != "place"
        return is_colour or word in _MARKED or any(map(str.isdigit, word))

    def rivals(self, said: Sequence[str]) -> list[str]:
        """The words of the reply that exclude this answer: another colour, side, time or option."""
        classes = [
            contrast
            for contrast in lexicon.CONTRASTS
            if any(contrast & lexicon.meanings(word) for word in self.words)
        ]
        has_digits = any(word[-1].isdigit() for word in self.needed)
        return [
            word
            for word in filter(lexicon.is_content, said)
            if not any(lexicon.is_close(word, own) for own in self.words)
            if among(word, self.key.offered)
            or (has_digits and word[-1].isdigit())
            or (any(is_in(word, one) for one in classes) and not among(word, self.key.asked))
            if not (is_in(word, lexicon.LIGHT_VERBS) and "stop" not in self.needed)
        ]

    def is_misplaced_by(self, said: Sequence[str]) -> bool:
        """Whether the reply places the thing otherwise: under the table, and not on it."""
        if self.key.kind != "place":
            return False
        first = next((at for at, word in enumerate(said) if among(word, self.needed)), len(said))
        relations = [RELATIONS[word] for word in said[:first] if word in RELATIONS]
        if "front" in said[:first] or "top" in said[:first]:
            relations.append("front" if "front" in said[:first] else "on")
        relation = relations[-1] if relations else "at"
        if self.relation is None:
            return relation not in _TOUCHING and "front" not in self.words
        if {relation, self.relation} == {"on", "in"}:
            return not any(is_in(word, _GROUNDS) for word in self.needed)
        is_loose = "at" in (relation, self.relation) and {relation, self.relation} <= _TOUCHING
        return relation != self.relation and not is_loose


def read_targets(key: Key) -> list[AcceptedAnswer]:
    """The accepted answers other than `none`."""
    answers = [one for one in key.accepted if bare(one) != "none"]
    targets = [_target(key, part) for answer in answers for part in _descriptions(key, answer)]
    return [target for target in targets if target.needed]


def _descriptions(key: Key, answer: Sequence[str]) -> list[Sequence[str]]:
    """The answer; and if it places a thing in several ways, also the first of them alone."""
    first, *others = (part.split() for part in " ".join(answer).split(" , "))
    restates = key.kind == "place" and others and all(p and p[0] in RELATIONS for p in others)
    return [answer, first] if restates else [answer]


def _target(key: Key, answer: Sequence[str]) -> AcceptedAnswer:
    said = content(answer) or [token for token in answer if token[-1].isalnum()]
    needed = [
        word for word in said if among(word, key.offered) or not among(word, key.asked)
    ] or said
    needed = [word for word in needed if not is_in(word, lexicon.LIGHT_VERBS)] or needed[:]
    implied: frozenset[str] = frozenset()
    if len(needed) == 2 and needed[0] in lexicon.COLOURS and needed[1] in ("light", "lights"):
        implied = frozenset((needed.pop(), "signal"))  # a signal is named by its colour
    elif len(needed) == 2 and needed[0] == "turn":
        implied = _TURNS | {needed.pop(0)}  # and a turn by its side
    elif answer[0] == "both" and content(answer):
        implied = frozenset(("both", "bilateral"))
    relation = next((RELATIONS[token] for token in answer if token in RELATIONS), None)
    is_list = any(token in (",", "and") for token in answer)
    phrases = re.split(r" (?:of|on|in|at|with) ", " ".join(answer))
    heads = [words[-1] for phrase in phrases if (words := content(phrase.split()))]
    heads = [head for head in heads if head not in _MARKED]
    return AcceptedAnswer(
        key,
        tuple(said),
        tuple(needed),
        implied,
        () if is_list else tuple(heads if key.kind == "place" else heads[:1]),
        relation if key.kind == "place" else None,
        "non" in answer,
        is_list or any(token in RELATIONS or token == "with" for token in answer),
    )
