"""``snellen benchlmm``."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from snellen.benchmarks.benchlmm.options import JudgeOptions
from snellen.cli.options import PATH, json_option
from snellen.cli.output import check_outputs, print_outcome, progress
from snellen.cli.per_benchmark import click_option
from snellen.core.context import Context
from snellen.core.source import Source


@click.group("benchlmm")
def command() -> None:
    """Measure a judge against labelled answers."""


@command.command(params=[click_option(spec) for spec in JudgeOptions.specs()])
@click.argument("labels")
@click.option("--questions", metavar="PATH", help="The questions that labelled choices refer to.")
@click.option("--answers", metavar="PATH", multiple=True, help="The answers that they refer to.")
@click.option(
    "--disagreements", type=PATH, metavar="ROWS.jsonl", help="Write the rows that differ."
)
@json_option
def agreement(
    labels: str,
    questions: str | None,
    answers: Sequence[str],
    disagreements: Path | None,
    as_json: bool,
    **given: object,
) -> None:
    """Say how often a judge agrees with the labels in a JSON Lines file.

    Each row of LABELS has `question`, `answer`, `prediction` and a `label` of 1, 0 or "unclear".
    Or it has `style`, `question_id` and the `choice` that an answer makes: a letter, "none" or
    "unclear". That form needs --questions and --answers.
    """
    from snellen.benchmarks.benchlmm.agreement import measure_agreement, read_cases
    from snellen.formats.json import write_json_lines

    if bool(questions) != bool(answers):
        raise click.UsageError("--questions and --answers go together.")
    options, context = JudgeOptions.parse(given), Context(progress=progress)
    check_outputs([disagreements], [labels, questions, *answers])
    sources = [Source.of(path, "answers") for path in answers]
    cases = read_cases(Source.of(questions, "questions"), sources) if questions else {}
    found = measure_agreement(Source.of(labels, "labels"), cases, options, context)
    if disagreements:
        write_json_lines(disagreements, found.disagreements())
    summary = {
        "protocol": options.protocol,
        "signature": found.signature,
        "metrics": found.metrics(),
    }
    print_outcome(summary, [found.table(), found.signature], context.warnings, as_json)
