"""``snellen worker``."""

from __future__ import annotations

from pathlib import Path

import click

from snellen.cli.hosting import config_argument, opened
from snellen.cli.output import print_warnings


@click.command("worker")
@config_argument
@click.option(
    "--jobs", "-j", type=click.IntRange(1), default=1, metavar="N", help="Score N at once."
)
def command(config: Path, jobs: int) -> None:
    """Score a server's submissions, on this machine or another.

    A worker needs the server's config, database, storage folder and labels. Stop it at any
    moment: another takes over its job.
    """
    with opened(config, create=True) as site:
        from snellen.server.admin.review import review_labels
        from snellen.server.scoring.worker import work

        print_warnings(review_labels(site))
        work(site, jobs, lambda: click.echo(f"Scoring for {', '.join(site.queued_boards)}"))
