"""What ``serve``, ``worker`` and ``admin`` share. Their help works without the server extra."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from snellen.cli.options import PATH
from snellen.cli.output import print_warnings
from snellen.core.errors import Fault, InputError, require

if TYPE_CHECKING:
    from snellen.server.site import Site

config_argument = click.argument("config", type=PATH, metavar="CONFIG.toml")


def require_server(*more: str) -> None:
    """Say how to install the server's libraries, if one is missing."""
    for module in ("sqlalchemy", "alembic", "argon2", "re2", *more):
        require(module, "server")


@contextmanager
def opened(config: Path, *, create: bool = False, upgrade: bool = True) -> Iterator[Site]:
    """Open a server's database, and report its refusals as a command's."""
    require_server()
    from snellen.server.admin.review import review_seeds
    from snellen.server.refusal import RefusedError
    from snellen.server.site import open_site

    try:
        with open_site(config, create=create, upgrade=upgrade) as site:
            print_warnings(review_seeds(site))
            yield site
    except RefusedError as refusal:
        fix = "check the arguments; `snellen admin accounts` and `entries` list what there is"
        faults = (Fault(one.code, "", "", one.message, fix) for one in refusal.errors)
        raise InputError.of(faults) from None
