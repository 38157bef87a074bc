"""The `snellen` command: finds the subcommand, and turns every failure into an exit status."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import click

from snellen.cli.output import print_faults
from snellen.core import forks
from snellen.core.errors import Fault, SnellenError, UnfinishedError
from snellen.core.memory import keep_freed_memory
from snellen.core.version import __version__
from snellen.formats.guard import guarded, unguarded

# Each is `command` in the module of its name. Summaries stand here so that --help loads none.
_COMMANDS = {
    "score": "Give a benchmark's official numbers.",
    "check": "List every fault of a predictions file.",
    "diagnose": "Say why the score is not higher.",
    "compare": "Say whether other models are really better than the first.",
    "table": "Make a paper's table of methods, over benchmarks and seeds.",
    "gate": "Pass or fail a new model against a base, for CI.",
    "signoff": "Say whether a converted detector may ship, and what broke.",
    "report": "Write one offline HTML report.",
    "run": "Run a model and write its predictions.",
    "serve": "Host hidden test sets and leaderboards.",
    "worker": "Score a server's submissions, on this machine or another.",
    "admin": "Set up and look after a server.",
    "submit": "Send predictions to a server and wait for the score.",
    "demo": "Try everything on synthetic data.",
    "tflite": "Replacements for run_eval and preprocess_coco_minival.",
    "grit": "Download, build, distort, pack and show GRIT data.",
    "benchlmm": "Measure a judge against labelled answers.",
    "cirr": "Turn embeddings into CIRR's upload files.",
    "circo": "Turn embeddings into CIRCO's upload file.",
}
_ENDLESS = {"serve", "worker"}  # their notes of what they have read would only grow
_INTERRUPTED = 130
_BROKEN_PIPE = 141


class _Snellen(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"snellen.cli.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            from difflib import get_close_matches

            hint = "".join(
                f" Did you mean {one}?" for one in get_close_matches(args[0], _COMMANDS, 1)
            )
            ctx.fail(f"No such command {args[0]!r}.{hint}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))


@click.group(cls=_Snellen, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="snellen %(version)s")
def snellen() -> None:
    """Score, diagnose, compare and host vision benchmarks. Start with `snellen demo`.

    Exit status: 0 done, 1 gate failed, 2 bad input or usage, 3 gate unsure, 4 could not finish.
    """


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status. Commands set theirs with `ctx.exit`."""
    as_json = "--json" in arguments
    try:
        guard = unguarded if set(arguments[:1]) & _ENDLESS else guarded
        with guard(), snellen.make_context("snellen", list(arguments)) as ctx:
            snellen.invoke(ctx)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as error:
        error.show()
        if as_json:
            print_faults(
                [Fault("usage", "", "", error.format_message(), "see --help")], True, False
            )
        return 2
    except SnellenError as error:
        print_faults(error.faults, as_json)
        return error.exit_status
    except MemoryError:
        fault = Fault("out_of_memory", "", "", "memory ran out", "free some, or use less data")
        print_faults([fault], as_json)
        return UnfinishedError.exit_status
    except (KeyboardInterrupt, click.Abort):
        click.echo("interrupted", err=True)
        return _INTERRUPTED
    return 0


def main() -> NoReturn:
    """The console script."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a narrow locale must not lose a score
    forks.allow()
    keep_freed_memory()
    gc.set_threshold(50_000)  # imports make many objects and little garbage
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # or its idle threads spin for a while
    finished: list[int] = []
    if sys.argv[1:2] == ["score"]:
        atexit.register(_leave_at_once, finished)  # registered first, so it runs last
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = _BROKEN_PIPE
    except Exception:  # Python would exit 1, which scripts read as a failed gate
        sys.excepthook(*sys.exc_info())
        click.echo("This is a bug in snellen. Please report it with the lines above.", err=True)
        status = UnfinishedError.exit_status
    gc.freeze()  # spares the interpreter a last search for garbage
    finished.append(status)
    sys.exit(status)


def _leave_at_once(finished: Sequence[int]) -> None:
    """Skip taking the modules apart, which is a twentieth of the time of a small score."""
    if finished:
        sys.stdout.flush()
        os._exit(finished[0])
