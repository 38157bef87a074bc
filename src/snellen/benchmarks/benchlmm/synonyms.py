"""A user's own synonyms, which widen the ground truth that the rules accept."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice, product
from typing import TypeAlias

from snellen.benchmarks.benchlmm import rules
from snellen.benchmarks.benchlmm.rules.key import Key
from snellen.benchmarks.benchlmm.rules.lexicon import ARTICLES, among
from snellen.benchmarks.benchlmm.rules.numerals import with_digits
from snellen.benchmarks.benchlmm.rules.words import base_forms, tokens
from snellen.benchmarks.benchlmm.verdict import Case, Verdict
from snellen.core.errors import Faults, InputError, shown
from snellen.core.signature import fingerprint
from snellen.core.source import Source
from snellen.formats.csv import read_lists
from snellen.formats.json import read_json
from snellen.formats.text import head_text

Term: TypeAlias = tuple[str, ...]  # the tokens of a word or a phrase
_MOST_SPELLINGS = 200  # of one accepted answer
_SEPARATOR = re.compile(r"[;\t]|(?<!\d),|,(?!\d{3})")  # 1,000 is one word
_COMMENT = re.compile(r"(?:^|\s)#(?!\d).*", re.DOTALL)
_FORM = "write the words that mean the same on one line, as in: head, brain"


class Synonyms:
    """Groups of terms that stand for each other. Two groups that share a term stay apart."""

    def __init__(self, groups: Sequence[Sequence[Term]]) -> None:
        self._groups = sorted({tuple(sorted(set(group))) for group in groups})
        self._starting: dict[str, list[tuple[Term, Sequence[Term]]]] = defaultdict(list)
        for group in self._groups:
            for term in group:
                for form in base_forms(term[0]):
                    self._starting[form].append((term, group))

    def fingerprint(self) -> str:
        """Identify the groups, in any order and however they were saved."""
        return fingerprint(self._groups)

    def accept(self, case: Case) -> Verdict | None:
        """The verdict on a reply that is right once the ground truth may use any synonym."""
        key = rules.read_key(case.question, case.answer)
        spellings = [
            " ".join(chain.from_iterable(terms))
            for answer in key.accepted
            for terms in islice(product(*self._choices(key, answer)), _MOST_SPELLINGS)
        ]
        if len(spellings) == len(key.accepted):
            return None
        verdict = rules.decide(replace(case, answer=" / ".join(spellings)))
        return replace(verdict, reason="synonym") if verdict.score else None

    def _choices(self, key: Key, answer: Term) -> Iterator[list[Term]]:
        """Cut an answer into its longest terms, and give each with what may stand for it.

        A word that the question offers as another option is no synonym for that question.
        """
        while answer:
            found = [
                (len(term), group)
                for form in base_forms(answer[0])
                for term, group in self._starting.get(form, ())
                if _starts_with(answer, term)
            ]
            size = max((length for length, _ in found), default=1)
            own, answer = answer[:size], answer[size:]
            others = {term for length, group in found if length == size for term in group} - {own}
            rivals = [word for word in key.offered if not among(word, own)]
            yield [own, *sorted(one for one in others if not any(among(w, rivals) for w in one))]


def _starts_with(answer: Term, term: Term) -> bool:
    pairs = zip(answer, term, strict=False)
    return len(term) <= len(answer) and all(base_forms(a) & base_forms(b) for a, b in pairs)


def read_synonyms(source: Source) -> Synonyms:
    """Read a group from each line, or JSON or an object: lists, or a mapping to lists."""
    groups = []
    with Faults() as faults:
        for label, group in _groups(source):
            if not isinstance(group, list | tuple) or not all(isinstance(x, str) for x in group):
                problem = f"is {shown(group)}, not a list of words"
                faults.add(source, label, problem, _FORM, code="bad_synonyms")
            elif len(terms := list(filter(None, map(_term, group)))) < 2:
                problem = f"gives no synonym for {shown(', '.join(group))}"
                faults.add(source, label, problem, _FORM, code="bad_synonyms")
            else:
                groups.append(terms)
    if not groups:
        raise InputError(source, "", "holds no synonyms", _FORM, code="bad_synonyms")
    return Synonyms(groups)


def _groups(source: Source) -> Iterator[tuple[str, object]]:
    if not source.is_loaded and not head_text(source).lstrip().startswith(("{", "[")):
        for line, cells in read_lists(source):
            # A file may mix its separators, and a spreadsheet may hold a whole line in one cell.
            if text := _COMMENT.sub("", "\t".join(cells)):
                yield f"line {line}", _SEPARATOR.split(text)
        return
    value = read_json(source)
    if isinstance(value, Mapping):
        for word, others in value.items():
            yield shown(word), [word, *(others if isinstance(others, list | tuple) else [others])]
    else:
        listed = value if isinstance(value, list | tuple) else [value]
        yield from ((f"group {number}", group) for number, group in enumerate(listed, 1))


def _term(text: str) -> Term:
    said = with_digits(tokens(text))
    return tuple(said[1:] if len(said) > 1 and said[0] in ARTICLES else said)
