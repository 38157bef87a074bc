"""What commands print. Results go to standard output; everything else to standard error."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from snellen.core.errors import Fault, Notice

if TYPE_CHECKING:
    from snellen.core.views import Block

_LOG_SECONDS = 10


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | None]) -> None:
    """Refuse, before any work, outputs that cannot be written, are inputs or share a name."""
    from snellen.formats.atomic import check_output

    paths, names = list(filter(None, outputs)), list(filter(None, inputs))
    if len({path.resolve() for path in paths}) < len(paths):
        raise click.UsageError(f"Two outputs are both named {paths[0]}. Give each its own name.")
    for path in paths:
        check_output(path, names, spare_data=True)


def print_json(value: object) -> None:
    """Print one JSON object."""
    from snellen.formats.json import encode_json

    data = encode_json(value)
    click.echo(data if hasattr(sys.stdout, "buffer") else data.decode())


def print_blocks(blocks: Iterable[Block], *, everything: bool = False) -> None:
    """Print tables, bars and lines of explanation."""
    from snellen.render import terminal

    terminal.print_blocks(blocks, everything=everything)


def note(text: str, label: str = "", colour: str | None = None) -> None:
    """Tell the user something on standard error."""
    from snellen.render.cells import printable

    prefix = click.style(f"{label}: ", fg=colour, bold=True) if label else ""
    click.echo(prefix + printable(text), err=True)


def print_warnings(notices: Iterable[Notice]) -> None:
    """Print each warning with its code."""
    for notice in notices:
        note(f"{notice.message} [{notice.code}]", "warning", "yellow")


def print_outcome(
    summary: Mapping[str, object], blocks: Iterable[Block], notices: Sequence[Notice], as_json: bool
) -> None:
    """End a command: print its summary and warnings as JSON, or else its blocks. Then warn."""
    if as_json:
        print_json({**summary, "warnings": notices})
    else:
        print_blocks(blocks)
    print_warnings(notices)


def print_faults(faults: Sequence[Fault], as_json: bool, as_text: bool = True) -> None:
    """Print a refusal."""
    for fault in faults if as_text else ():
        note(str(fault), "error", "red")
    if as_json:
        print_json({"errors": [{"code": one.code, "message": _text(one)} for one in faults]})


def _text(fault: Fault) -> str:
    return str(fault).encode(errors="backslashreplace").decode()  # a path need not be Unicode


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal; elsewhere a line every few seconds. Fits `Context.progress`."""
    if not sys.stderr.isatty():
        yield _log_progress(label, total)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(label), total=total)
        yield lambda done: bar.advance(task, done)


def _log_progress(label: str, total: int | None) -> Callable[[int], None]:
    count, last = 0, time.monotonic()

    def advance(done: int) -> None:
        nonlocal count, last
        count += done
        if time.monotonic() - last >= _LOG_SECONDS:
            last = time.monotonic()
            note(f"{label}: {count:,}" + (f" of {total:,}" if total else ""))

    return advance
