"""A Transformers checkpoint as the judge, in this process.

The model is asked one short question, and its likeliest allowed reply is the verdict. That takes
a single forward pass, so a CPU can do it, and no reply can fail to parse.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from snellen.benchmarks.benchlmm import rubric, rules
from snellen.benchmarks.benchlmm.judge_cache import (
    CachedVerdict,
    cache_key,
    default_path,
    open_cache,
)
from snellen.benchmarks.benchlmm.options import JudgeOptions
from snellen.benchmarks.benchlmm.verdict import Case, Verdict, unsure
from snellen.clients.checkpoints import checkpoint_digest
from snellen.clients.text_model import TextModel
from snellen.core.context import Context
from snellen.core.errors import counted

VERSION = 1
"""Goes into the signature. Raise it with any change to the words below."""

_OPEN = """Question: {question}
Correct answer: {answer}
Given answer: {reply}

Does the given answer mean the same as the correct answer? A slash separates correct answers, \
and any one will do. Reply with yes or no."""
_CHOICE = """Options:
{options}

Someone chose among these options and said: {reply}

Which option did they choose? Reply with its letter, or with None."""


def judge_name(checkpoint: str) -> str:
    """Name the weights, but not where they lie: ``flan-t5-base@`` and a hash."""
    path = Path(checkpoint)
    name = path.resolve().name if path.is_dir() else checkpoint
    return f"{name}@{checkpoint_digest(path, 'vlm')[:12]}"


def ask_checkpoint(
    cases: Sequence[Case], name: str, options: JudgeOptions, context: Context
) -> dict[Case, Verdict]:
    """Give every case a verdict. The model is loaded only if the cache lacks one."""
    model = cache(
        lambda: TextModel(str(options.judge_checkpoint), options.judge_device, "--judge-device")
    )
    verdicts, cached = {}, 0
    with (
        open_cache(options.judge_cache or default_path()) as kept,
        context.progress("Judging", len(cases)) as advance,
    ):
        for case in cases:
            prompt, replies = _prompt(case)
            key = cache_key(name, [{"role": "user", "content": prompt}], {"replies": replies})
            entry = kept.get(key)
            cached += entry is not None
            if not entry and (at := model().choose(prompt, list(replies.values()))) is not None:
                kept.put(key, name, entry := CachedVerdict(name, "{}", list(replies)[at]))
            verdict = entry and rubric.read_verdict(case, entry.reply)
            verdicts[case] = verdict or unsure("too long for the judge")
            advance(1)
    skipped = sum(verdict.decided_by == "undecided" for verdict in verdicts.values())
    counts = {"verdicts": len(cases) - skipped, "from_cache": cached}
    context.provenance["judge"] = {"model": name, **counts}
    if skipped:
        message = f"The judge gave no verdict on {counted(skipped, 'answer')} too long for it."
        context.warn("judge_declined", f"{message} Such an answer is undecided and counts 0.")
    return verdicts


def _prompt(case: Case) -> tuple[str, Mapping[str, Sequence[str]]]:
    """The question for the judge, and for each verdict the words in which it may be given."""
    reply = _quoted(rules.judged_text(case))
    options = rules.read_key(case.question, case.answer).options
    if options:
        listed = "\n".join(f"({letter}) {text}" for letter, text in options.items())
        letters = {letter: [letter] for letter in options}
        return _CHOICE.format(options=listed, reply=reply), letters | {"NONE": ["None", "none"]}
    question, answer = _quoted(rules.without_instruction(case.question)), _quoted(case.answer)
    prompt = _OPEN.format(question=question, answer=answer, reply=reply)
    return prompt, {"0": ["no", "No"], "1": ["yes", "Yes"]}


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
