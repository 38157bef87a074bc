"""Options that several commands share."""

from __future__ import annotations

from pathlib import Path

import click

PATH = click.Path(path_type=Path, readable=False)
"""A path that click leaves unchecked: its reader, or `check_output`, says what is wrong with it."""

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object on standard output."
)
jobs_option = click.option(
    "--jobs", "-j", type=int, metavar="N", help="Share the work among N local processes."
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run the work on this Dask cluster."
)
restart_option = click.option("--restart", is_flag=True, help="Do not resume an unfinished run.")
