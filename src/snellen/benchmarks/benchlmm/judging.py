"""Who is asked about which answers: a person's verdicts first, then the protocol's judges."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from snellen.benchmarks.benchlmm import rules
from snellen.benchmarks.benchlmm.options import JudgeOptions
from snellen.benchmarks.benchlmm.verdict import MISSING, Case, Verdict
from snellen.core.context import Context
from snellen.core.errors import counted, shown, some
from snellen.core.signature import STRUCTURED
from snellen.formats import replies

if TYPE_CHECKING:
    from snellen.benchmarks.benchlmm.synonyms import Synonyms
    from snellen.benchmarks.benchlmm.verdict_sheet import VerdictSheet


@dataclass(frozen=True, slots=True)
class Rulings:
    """What a user adds to the ground truth."""

    synonyms: Synonyms | None = None
    sheet: VerdictSheet | None = None


def read_rulings(options: JudgeOptions, context: Context) -> Rulings:
    """Read the files that the options name."""
    synonyms = sheet = None
    if options.synonyms is not None:
        from snellen.benchmarks.benchlmm.synonyms import read_synonyms

        synonyms = read_synonyms(options.synonyms)
    if options.verdicts is not None:
        from snellen.benchmarks.benchlmm.verdict_sheet import read_verdicts

        sheet = read_verdicts(options.verdicts, context)
    return Rulings(synonyms, sheet)


def judge(
    cases: Sequence[Case], rulings: Rulings, options: JudgeOptions, context: Context
) -> tuple[list[Verdict], dict[str, str]]:
    """Give every case a verdict, or raise `UnfinishedError`. An empty output is never judged.

    Also say what the signature holds of the judges. Scores compare only if all of it is equal.
    """
    answered = [case for case in dict.fromkeys(cases) if case.output.strip()]
    verdicts: dict[Case, Verdict] = {}
    signed = {}
    if options.protocol != "llm":
        verdicts = {case: _by_rule(case, rulings.synonyms) for case in answered}
        signed["rules"] = str(rules.VERSION)
    if rulings.synonyms:
        signed["synonyms"] = rulings.synonyms.fingerprint()
    if rulings.sheet:
        settled = {case: found for case in answered if (found := rulings.sheet.find(case))}
        _warn_of_sheet(settled, verdicts, context)
        verdicts |= settled
        signed["verdicts"] = rulings.sheet.fingerprint()
    rest = [c for c in answered if c not in verdicts or verdicts[c].decided_by == "undecided"]
    if options.judge_checkpoint:
        from snellen.benchmarks.benchlmm import local_judge

        name = local_judge.judge_name(options.judge_checkpoint)
        verdicts |= local_judge.ask_checkpoint(rest, name, options, context)
        signed |= {"judge_checkpoint": name, "prompt": str(local_judge.VERSION)}
    elif options.judge:
        from snellen.benchmarks.benchlmm import llm_judge, rubric

        verdicts |= llm_judge.ask_judge(rest, options, context)
        signed |= {"judge": options.judge, "rubric": str(rubric.VERSION)}
    if any(rules.answer_alone(case) is not None for case in answered):
        signed[STRUCTURED] = str(replies.VERSION)
    return [verdicts[case] if case.output.strip() else MISSING for case in cases], signed


def _by_rule(case: Case, synonyms: Synonyms | None) -> Verdict:
    """A synonym can make an answer right, and never wrong."""
    verdict = rules.decide(case)
    return (synonyms and not verdict.score and synonyms.accept(case)) or verdict


def _warn_of_sheet(
    settled: dict[Case, Verdict], ruled: dict[Case, Verdict], context: Context
) -> None:
    if not settled:
        message = (
            "None of the answers has a verdict in the file of verdicts, so it changed nothing."
        )
        context.warn("unused_verdicts", message)
    if overruled := [
        f"{shown(case.output, 30)} for {shown(case.answer, 30)}"
        for case, verdict in settled.items()
        if case in ruled and ruled[case].decided_by == "rules"
        if ruled[case].score != verdict.score
    ]:
        what = counted(len(overruled), "distinct answer")
        message = f"The file of verdicts overrules the rules on {what}: {some(overruled, 3)}."
        context.warn("rules_overruled", message)
