"""``snellen serve``."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

import click

from snellen.cli.hosting import opened, require_server
from snellen.cli.options import PATH
from snellen.cli.output import note, print_warnings, progress


@click.command("serve")
@click.argument("config", type=PATH, required=False, metavar="[CONFIG.toml]")
@click.option("--demo", is_flag=True, help="Serve synthetic boards and entries, and keep nothing.")
@click.option("--host", help="The address to listen on.  [default: the config's, or 127.0.0.1]")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="0 takes any free port.")
@click.option("--workers", type=click.IntRange(0), metavar="N", help="How many score at once here.")
def command(
    config: Path | None, demo: bool, host: str | None, port: int | None, workers: int | None
) -> None:
    """Host hidden test sets and leaderboards. `snellen admin init` writes a CONFIG.toml."""
    if demo == (config is not None):
        raise click.UsageError("Give either a CONFIG.toml or --demo.")
    require_server("fastapi", "uvicorn", "python_multipart")
    from dataclasses import replace
    from tempfile import TemporaryDirectory

    from snellen.server.admin import serving
    from snellen.server.admin.demo import DemoSite
    from snellen.server.admin.review import review
    from snellen.server.config import ServerConfig, read_config

    server = read_config(config).server if config else ServerConfig()
    host = host or server.host
    with ExitStack() as stack:
        listener = stack.enter_context(serving.listen(host, server.port if port is None else port))
        address, welcome = serving.address_of(listener), ""
        if config:
            site = replace(stack.enter_context(opened(config, create=True)), address=address)
            print_warnings(review(site, host))
        else:
            note("Making synthetic boards and entries...")
            example = DemoSite(Path(stack.enter_context(TemporaryDirectory(prefix="snellen-"))))
            site = replace(
                stack.enter_context(opened(example.config, create=True)), address=address
            )
            welcome = example.fill(site, progress)
        count = server.workers if workers is None else workers
        serving.serve(site, listener, count, lambda: click.echo(f"Serving on {address}{welcome}"))
