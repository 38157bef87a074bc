"""``snellen compare``."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from snellen.cli.options import (
    common_option,
    json_option,
    per_class_option,
    resamples_option,
    seed_option,
    slice_option,
    threshold_option,
    truth_option,
)
from snellen.cli.output import print_blocks, print_json, print_warnings, progress
from snellen.cli.per_benchmark import ScoringCommand
from snellen.cli.styles import choose_style, output_option, style_option

if TYPE_CHECKING:
    from snellen.api.compare import Comparison


@click.command("compare", cls=ScoringCommand)
@click.argument("results", nargs=-1, required=True, metavar="RESULT RESULT...")
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    metavar="NAME",
    help="A metric, or 'all'. May be repeated.",
)
@truth_option
@threshold_option
@slice_option
@click.option("--no-slices", is_flag=True, help="Leave the slices out.")
@common_option
@resamples_option
@seed_option
@per_class_option
@style_option
@output_option
@click.option(
    "--digits",
    type=click.IntRange(0, 6),
    default=1,
    show_default=True,
    metavar="N",
    help="Decimals in LaTeX.",
)
@json_option
def command(
    results: Sequence[str],
    metrics: Sequence[str],
    slice_by: Sequence[str],
    no_slices: bool,
    common: bool,
    resamples: int,
    seed: int,
    per_class: bool,
    style: str | None,
    output: Path | None,
    digits: int,
    as_json: bool,
    truth: str | None,
    benchmark: str,
    **options: object,
) -> None:
    """Say whether other models are really better than the first.

    Each RESULT is a file from `snellen score ... -o RESULT` or, with --truth, predictions.
    Differences are the later model minus the first, with paired 95% intervals.
    """
    from snellen.analysis.resampling import Bootstrap
    from snellen.api.compare import run_comparison
    from snellen.api.saved import ScoreFirst
    from snellen.formats.atomic import write_text

    style = choose_style(style, output, results, as_json)
    slices = () if no_slices else slice_by or None
    bootstrap = Bootstrap(resamples, seed, progress=progress)
    cards = ScoreFirst(truth, benchmark, options, progress).results(results)
    found = run_comparison(cards, metrics, slices, common, bootstrap)
    if style and output:
        write_text(output, _rendered(found, style, per_class, digits))
    if as_json:
        print_json(found.to_dict())
    elif style and not output:
        click.echo(_rendered(found, style, per_class, digits), nl=False)
    else:
        print_blocks([*found.blocks(), found.base.signature], everything=per_class)
    print_warnings(found.warnings)


def _rendered(found: Comparison, style: str, per_class: bool, digits: int) -> str:
    if style == "latex":
        return found.to_latex(digits=digits)
    return (found.to_csv if style == "csv" else found.to_markdown)(per_class=per_class)
