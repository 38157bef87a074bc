"""From a reply to a verdict: clean it, find where it answers, and apply the rule for its kind."""

from __future__ import annotations

from snellen.benchmarks.benchlmm.rules.choices import NO_CHOICE, chosen
from snellen.benchmarks.benchlmm.rules.clauses import Clause, read_clauses
from snellen.benchmarks.benchlmm.rules.counts import judge_count
from snellen.benchmarks.benchlmm.rules.key import Key, bare, read_key
from snellen.benchmarks.benchlmm.rules.numerals import is_number, with_digits
from snellen.benchmarks.benchlmm.rules.phrases import judge_phrase
from snellen.benchmarks.benchlmm.rules.statement import (
    answer_alone,
    model_turn,
    passages,
    stated,
    without_echoes,
)
from snellen.benchmarks.benchlmm.rules.words import tokens
from snellen.benchmarks.benchlmm.rules.yes_no import judge_yes_no
from snellen.benchmarks.benchlmm.verdict import Case, Verdict, ruled, unsure
from snellen.formats.replies import plain_text, without_reasoning

VERSION = 1
"""Goes into the signature. Raise it with any change that can alter a verdict."""

MAX_REPLY_CHARACTERS = 10_000
"""Past this, hidden reasoning aside, the rules abstain."""

# Second thoughts that name another option: the briefest overrule, and longer ones cast doubt.
_BRIEF, _REMARK = 16, 100  # characters


def decide(case: Case) -> Verdict:
    """Judge one answer."""
    key = read_key(case.question, case.answer)
    reply = answer_alone(case)
    if reply is None:
        reply = without_reasoning(model_turn(case.output, case.question))
    if len(reply) > MAX_REPLY_CHARACTERS:
        return unsure("too long for the rules")
    if not key.options and _is_exact(key, case.answer, reply):
        return ruled(True, "exact")
    text = stated(reply, case.question)
    if key.options:
        return _judge_choice(key, text)
    text = without_echoes(text, case.question)
    if not text:
        return ruled(False, "states nothing")
    for passage in passages(text):
        if _is_exact(key, case.answer, passage):
            return ruled(True, "exact")
        clauses = read_clauses(passage)
        if not clauses:
            is_sure = passage == text and "unknown" not in key.canonical
            return ruled(False, "declines") if is_sure else unsure("declines")
        if verdict := _judge_clauses(key, clauses):
            return verdict
    return unsure("no answer found")


def _is_exact(key: Key, answer: str, reply: str) -> bool:
    if reply.casefold() == answer.casefold():
        return True
    said = with_digits(tokens(plain_text(reply)))
    return bare(said) in key.canonical and not {"~", "<", ">", "+", "%"}.intersection(said)


def _judge_choice(key: Key, text: str) -> Verdict:
    choice = chosen(text, key.options) if text else NO_CHOICE
    for passage in passages(text)[:-1][:1]:
        last = chosen(passage, key.options) if len(passage) < _REMARK else None
        if last in key.options and last != choice:
            choice = last if len(passage) < _BRIEF else None
    if choice is None:
        return unsure("no clear choice")
    return Verdict(float(choice in key.canonical), "rules", "choice", choice)


def _judge_clauses(key: Key, clauses: list[Clause]) -> Verdict | None:
    if key.kind == "yes_no":
        return judge_yes_no(key, clauses)
    if key.kind == "count" and all(map(is_number, key.canonical)):
        return judge_count(key, clauses)
    return judge_phrase(key, clauses)
