"""``snellen grit``."""

from __future__ import annotations

import click

from snellen.cli.grit_build import build
from snellen.cli.grit_data import distort, download
from snellen.cli.grit_detect import detect, images
from snellen.cli.grit_submission import pack, show


@click.group("grit", commands=[download, distort, build, detect, images, pack, show])
def command() -> None:
    """Download, build, distort, pack and show GRIT data."""
