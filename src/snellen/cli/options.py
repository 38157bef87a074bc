"""Options that several commands share."""

from __future__ import annotations

from pathlib import Path

import click

OUTPUT = click.Path(path_type=Path, readable=False)
"""The type of an output path. `snellen.formats.atomic.check_output` says what is wrong with it."""

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object on standard output."
)
jobs_option = click.option(
    "--jobs", "-j", type=int, metavar="N", help="Share the work among N local processes."
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run the work on this Dask cluster."
)
