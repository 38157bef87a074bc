"""``snellen run``."""

from __future__ import annotations

from importlib import import_module

import click

_RUNNERS = {"detector": "run_detector", "tflite": "run_detector", "vlm": "run_vlm"}


class _Runners(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_RUNNERS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _RUNNERS:
            return None
        runner: click.Command = import_module(f"snellen.cli.{_RUNNERS[cmd_name]}").command
        return runner


@click.group("run", cls=_Runners)
def command() -> None:
    """Run a model and write its predictions."""
