"""``snellen demo``."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from snellen.cli.options import PATH, json_option
from snellen.cli.output import print_blocks, print_json, progress


@click.command("demo")
@click.argument("benchmarks", nargs=-1, metavar="[BENCHMARK]...")
@click.option(
    "-o", "--output", type=PATH, metavar="FOLDER", help="Where to write.  [default: snellen-demo]"
)
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="Make other data."
)
@json_option
def command(benchmarks: Sequence[str], output: Path | None, seed: int, as_json: bool) -> None:
    """Try everything on synthetic data: two made-up models on every benchmark, or on these.

    It leaves files in each benchmark's own formats, the commands that score them, and a report.
    It needs no network, and never replaces a file that you made or changed.
    """
    from snellen.demo.folder import choose_folder
    from snellen.demo.tour import SYNTHETIC, run_demo, steps
    from snellen.render.cells import printable

    demo = run_demo(benchmarks, choose_folder(output), seed, progress)
    if as_json:
        saved = {trial.rules.name: list(map(str, trial.saved)) for trial in demo.trials}
        print_json({"folder": str(demo.folder), "report": str(demo.report), "results": saved})
        return
    click.secho(f"{SYNTHETIC}\n", fg="yellow")
    for number, step in enumerate(steps(demo), 1):
        click.secho(f"{number}. {step.heading}\n", bold=True)
        for line in step.commands:
            click.secho(f"$ {printable(line)}", fg="cyan")
        if step.commands:
            click.echo()
        print_blocks(step.blocks)
