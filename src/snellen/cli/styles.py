"""Markdown, CSV and LaTeX in place of the terminal's tables, for `compare` and `table`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from snellen.cli.options import PATH

_STYLES = {".md": "markdown", ".csv": "csv", ".tex": "latex"}

style_option = click.option(
    "--format",
    "style",
    type=click.Choice(list(_STYLES.values()), case_sensitive=False),
    help="Write this, in place of tables for the terminal.",
)
output_option = click.option(
    "-o", "--output", type=PATH, metavar="FILE", help="Write a .md, .csv or .tex file."
)


def choose_style(
    style: str | None, output: Path | None, inputs: Sequence[str], as_json: bool
) -> str | None:
    """The format that was asked for, or that the output's name gives. Both are checked."""
    from snellen.formats.atomic import check_output

    if output:
        check_output(output, inputs, spare_data=True)
        style = style or _STYLES.get(output.suffix.lower())
        if not style:
            raise click.UsageError("End the output's name in .md, .csv or .tex, or give --format.")
    elif style and as_json:
        raise click.UsageError("--json and --format both print. Send the latter to a file with -o.")
    return style
