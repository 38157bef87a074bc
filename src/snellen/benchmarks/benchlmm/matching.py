"""From questions and answers to evidence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from snellen.benchmarks.benchlmm import judging, rules
from snellen.benchmarks.benchlmm.answers import Answers
from snellen.benchmarks.benchlmm.baseline import blind_hits
from snellen.benchmarks.benchlmm.options import BenchLmmOptions
from snellen.benchmarks.benchlmm.questions import Question, Questions
from snellen.benchmarks.benchlmm.styles import image_folder
from snellen.benchmarks.benchlmm.verdict import Case
from snellen.core.context import Context
from snellen.core.errors import bad_option, counted, some
from snellen.core.evidence import Evidence, text_column
from snellen.core.signature import Setup


class LmmTruth(NamedTuple):
    """The questions, and what a user adds to their ground truth."""

    questions: Questions
    rulings: judging.Rulings


def match(
    truth: LmmTruth, answers: Answers, options: BenchLmmOptions, context: Context
) -> Evidence:
    """Judge each question of the styles that were answered, bar those without a ground truth."""
    questions = truth.questions
    asked = {at: one for at, one in enumerate(questions) if one.style in answers.files}
    if options.seen_only:
        asked = _seen(asked, answers, questions, context)
    kept = {at: one for at, one in asked.items() if one.answer}
    rows = list(kept.values())
    _warn_of_truth(list(asked.values()), context)
    cases = [Case(one.text, one.answer, answers.outputs.get(one.key, "")) for one in rows]
    verdicts, signed = judging.judge(cases, truth.rulings, options, context)
    images: dict[tuple[str, str], int] = {}
    samples = {
        "id": text_column(one.key for one in rows),
        "position": np.array(list(kept), np.int64),
        "score": np.array([verdict.score for verdict in verdicts], np.float64),
        "stratum": text_column(one.style for one in rows),
        "cluster": np.array(
            [images.setdefault((q.style, q.image or q.id), at) for at, q in kept.items()], np.int64
        ),
        "type": text_column(rules.read_key(one.text, one.answer).kind for one in rows),
        "blind": np.array(blind_hits(rows), np.bool_),
        "decided_by": text_column(verdict.decided_by for verdict in verdicts),
        "reason": text_column(verdict.reason for verdict in verdicts),
        "choice": text_column(verdict.choice for verdict in verdicts),
        "question": text_column(one.text for one in rows),
        "answer": text_column(one.answer for one in rows),
        "output": text_column(case.output for case in cases),
        "image": text_column(
            one.image and f"{image_folder(one.style)}/{one.image}" for one in rows
        ),
    }
    setup = Setup("benchlmm", options.protocol, options.signed() | signed, questions.fingerprint())
    evidence = Evidence(setup, samples, constants={"styles": list(questions.by_style)})
    if options.original_files:
        from snellen.benchmarks.benchlmm.original_files import write_original_files

        write_original_files(options.original_files, rows, cases, verdicts, answers.files)
    return evidence


def _seen(
    asked: Mapping[int, Question], answers: Answers, questions: Questions, context: Context
) -> dict[int, Question]:
    seen = {at: one for at, one in asked.items() if one.key in answers.seen}
    if not any(one.answer for one in seen.values()):
        problem = "leaves nothing to score, as every output is null"
        raise bad_option("--seen-only", problem, "see the warnings of the run")
    if len(seen) < (total := len(list(questions))):
        message = f"Scored only the {len(seen):,} of {total:,} questions that have an answer."
        context.warn("seen_only", f"{message} This is not the benchmark's number.")
    return seen


def _warn_of_truth(questions: Sequence[Question], context: Context) -> None:
    if empty := [one.key for one in questions if not one.answer]:
        message = f"Left out {counted(len(empty), 'question')} with no ground truth: {some(empty)}."
        context.warn("empty_truth", message)
    keys = {one.key: rules.read_key(one.text, one.answer) for one in questions if one.answer}
    if broken := [name for name, key in keys.items() if key.is_broken]:
        context.warn(
            "broken_truth",
            f"The ground truth of {counted(len(broken), 'question')} cannot be an answer to it: "
            f"{some(broken)}. They are scored as published.",
        )
    first: dict[tuple[str, str, str], Question] = {}
    if clashes := [
        f"{twin.key} and {one.id}"
        for one in questions
        if one.image and one.answer
        if (twin := first.setdefault((one.style, one.image, one.text), one)).answer != one.answer
    ]:
        context.warn(
            "conflicting_truth",
            f"One question about one image has two ground truths: {some(clashes)}. "
            "They are scored as published.",
        )
