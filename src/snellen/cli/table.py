"""``snellen table``."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from snellen.cli.options import common_option, json_option, resamples_option, seed_option
from snellen.cli.output import print_blocks, print_json, print_warnings, progress
from snellen.cli.styles import choose_style, output_option, style_option

if TYPE_CHECKING:
    from snellen.api.table import PaperTable


@click.command("table")
@click.argument("results", nargs=-1, required=True, metavar="RESULT...")
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    metavar="NAME",
    help="A column, such as cirr/recall@1. May be repeated.  [default: the usual ones]",
)
@click.option("--percent", is_flag=True, help="Multiply scores from 0 to 1 by 100.")
@common_option
@resamples_option
@seed_option
@style_option
@output_option
@click.option(
    "--digits",
    type=click.IntRange(0, 6),
    metavar="N",
    help="Decimals.  [default: 2, or 4 for scores from 0 to 1]",
)
@json_option
def command(
    results: Sequence[str],
    metrics: Sequence[str],
    percent: bool,
    common: bool,
    resamples: int,
    seed: int,
    style: str | None,
    output: Path | None,
    digits: int | None,
    as_json: bool,
) -> None:
    """Make a paper's table of methods, over benchmarks and seeds.

    Each RESULT is a file from `snellen score ... --name METHOD -o RESULT`. Results of one name
    and one benchmark are the seeds of one method. Each method is tested against the first.
    """
    from snellen.analysis.resampling import Bootstrap
    from snellen.api.table import run_table
    from snellen.formats.atomic import write_text

    style = choose_style(style, output, results, as_json)
    bootstrap = Bootstrap(resamples, seed, progress=progress)
    found = run_table(results, metrics, percent, common, bootstrap)
    if style and output:
        write_text(output, _rendered(found, style, digits))
    if as_json:
        print_json(found.to_dict())
    elif style and not output:
        click.echo(_rendered(found, style, digits), nl=False)
    else:
        print_blocks(found.blocks(digits))
    print_warnings(found.warnings)


def _rendered(found: PaperTable, style: str, digits: int | None) -> str:
    if style == "csv":
        return found.to_csv()
    return (found.to_latex if style == "latex" else found.to_markdown)(digits=digits)
