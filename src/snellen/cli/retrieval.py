"""What ``snellen cirr rank`` and ``snellen circo rank`` share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from snellen.cli.options import PATH
from snellen.cli.output import note, print_json, print_warnings, progress

folder_option = click.option(
    "-o",
    "--output",
    "--out",
    type=PATH,
    default=".",
    metavar="FOLDER",
    help="Where to write.  [default: the current folder]",
)


def run_rank(
    benchmark: str,
    write: Callable[..., Mapping[str, Path]],
    root: str,
    embeddings: str,
    output: Path,
    options: Any,
    as_json: bool,
) -> None:
    """Rank embeddings with a benchmark's function, and say what it wrote."""
    from snellen.core.context import Context
    from snellen.core.source import Source

    context = Context(progress=progress)
    sources = Source.of(root, "truth"), Source.of(embeddings, "embeddings")
    paths = write(*sources, output, options, context)
    if as_json:
        print_json({"benchmark": benchmark, "files": paths, "warnings": context.warnings})
    else:
        for path in paths.values():
            note(f"Wrote {path} ({path.stat().st_size:,} bytes).")
    print_warnings(context.warnings)
