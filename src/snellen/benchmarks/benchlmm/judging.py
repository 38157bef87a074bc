"""The three protocols: who is asked about which answers."""

from __future__ import annotations

from collections.abc import Sequence

from snellen.benchmarks.benchlmm import rules
from snellen.benchmarks.benchlmm.options import JudgeOptions
from snellen.benchmarks.benchlmm.verdict import MISSING, Case, Verdict
from snellen.core.context import Context
from snellen.core.signature import STRUCTURED
from snellen.formats import replies


def judge(cases: Sequence[Case], options: JudgeOptions, context: Context) -> list[Verdict]:
    """Give every case a verdict, or raise `UnfinishedError`. An empty output is never judged."""
    answered = [case for case in dict.fromkeys(cases) if case.output.strip()]
    verdicts = {} if options.protocol == "llm" else {case: rules.decide(case) for case in answered}
    if options.protocol != "rules":
        from snellen.benchmarks.benchlmm.llm_judge import ask_judge

        rest = [c for c in answered if c not in verdicts or verdicts[c].decided_by == "undecided"]
        verdicts |= ask_judge(rest, options, context)
    return [verdicts[case] if case.output.strip() else MISSING for case in cases]


def signed(options: JudgeOptions, cases: Sequence[Case]) -> dict[str, str]:
    """What the signature says of the judge. Scores compare only if all of it is equal."""
    fields = {} if options.protocol == "llm" else {"rules": str(rules.VERSION)}
    if options.protocol != "rules":
        from snellen.benchmarks.benchlmm import rubric

        fields |= {"judge": str(options.judge), "rubric": str(rubric.VERSION)}
    if any(rules.answer_alone(case) is not None for case in dict.fromkeys(cases)):
        fields[STRUCTURED] = str(replies.VERSION)
    return fields
