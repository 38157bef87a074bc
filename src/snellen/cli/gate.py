"""``snellen gate``."""

from __future__ import annotations

from pathlib import Path

import click

from snellen.cli.options import (
    PATH,
    common_option,
    json_option,
    per_class_option,
    resamples_option,
    seed_option,
)
from snellen.cli.output import check_outputs, print_blocks, print_json, print_warnings, progress
from snellen.core.errors import SnellenError

_EXIT_STATUS = {"pass": 0, "fail": 1, "unsure": 3}


@click.command("gate")
@click.argument("base")
@click.argument("new")
@click.option("--rules", required=True, metavar="FILE", help="The allowed drops, in TOML.")
@click.option("--junit", type=PATH, metavar="FILE.xml", help="Write the checks as JUnit XML.")
@click.option("--markdown", type=PATH, metavar="FILE.md", help="Write the tables as Markdown.")
@common_option
@resamples_option
@seed_option
@per_class_option
@json_option
def command(
    base: str,
    new: str,
    rules: str,
    junit: Path | None,
    markdown: Path | None,
    common: bool,
    resamples: int,
    seed: int,
    per_class: bool,
    as_json: bool,
) -> None:
    """Pass or fail a new model against a base, for CI.

    BASE and NEW are files from `snellen score ... -o RESULT`. A check passes only if the whole
    95% interval of its difference is inside the margin. Exit status: 0 pass, 1 fail, 3 unsure.

    \b
    A rules file:
      [[rule]]
      metric = "AP"        # also: class = "person" or "*", slice = "weather=rain"
      max_drop = 0.01      # on the metric's own scale; or max_relative_drop
      [[latency]]
      statistic = "p95"
      max_ms = 30          # or max_ratio, to the base
    """
    from snellen.analysis.resampling import Bootstrap
    from snellen.api.gate import run_gate
    from snellen.formats.atomic import write_text

    check_outputs([junit, markdown], [base, new, rules])
    try:
        found = run_gate(base, new, rules, common, Bootstrap(resamples, seed, progress=progress))
    except SnellenError as error:
        _write_refusal(error, junit, markdown)
        raise
    if junit:
        write_text(junit, found.to_junit())
    if markdown:
        write_text(markdown, found.to_markdown())
    if as_json:
        print_json(found.to_dict())
    else:
        print_blocks([*found.blocks(), found.base.signature], everything=per_class)
    print_warnings(found.warnings)
    click.get_current_context().exit(_EXIT_STATUS[found.verdict])


def _write_refusal(error: SnellenError, junit: Path | None, markdown: Path | None) -> None:
    """Replace the files of an earlier run, which CI would show as this one's verdict."""
    from snellen.formats.atomic import write_text
    from snellen.render.junit import JunitCase, to_junit
    from snellen.render.markdown import to_markdown

    if junit:
        cases = [JunitCase("gate", one.code, str(one), "error", "refused") for one in error.faults]
        write_text(junit, to_junit("snellen gate", cases, {}))
    if markdown:
        write_text(markdown, to_markdown(["The gate could not decide.", *map(str, error.faults)]))
