"""Options that the ``snellen grit`` commands share."""

from __future__ import annotations

from collections.abc import Iterable

import click

SUBSET = click.Choice(["ablation", "test"])


def listed(values: Iterable[str]) -> list[str]:
    """The values of an option that may be repeated, or hold several with commas."""
    return [part.strip() for value in values for part in value.split(",") if part.strip()]


def _tasks(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[str]:
    from snellen.benchmarks.grit.tasks import find_task

    return list(dict.fromkeys(find_task(name, "--task").name for name in listed(values)))


task_option = click.option(
    "--task",
    "tasks",
    multiple=True,
    callback=_tasks,
    metavar="TASK",
    help="Only this task. Repeat it, or use commas, for several.",
)
subsets_option = click.option(
    "--subset", "subsets", multiple=True, type=SUBSET, help="Only this subset."
)
