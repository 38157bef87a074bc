"""``snellen submit``."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from snellen.cli.options import json_option
from snellen.cli.output import note, print_blocks, print_json, print_warnings, progress
from snellen.core.errors import Fault, InputError, Notice, UnfinishedError, counted

if TYPE_CHECKING:
    from snellen.clients.submit import BoardPolicy, ReleasedScores, SentEntry

_TABLE_ROWS = 40
_CAUTION = "The scorer gave a warning whose details could reveal hidden labels."


@click.command("submit")
@click.argument("url")
@click.argument("board_id", metavar="BOARD")
@click.argument("pred", nargs=-1, required=True)
@click.option("--name", help="The model's name.  [default: the first file's]")
@click.option("--email", help="A contact address, never public.  [default: the account's]")
@click.option("--contributors", help="Who made the model.")
@click.option("--description", help="Shown with the entry.")
@click.option("--public", is_flag=True, help="Publish once scored. This cannot be undone.")
@click.option("--agree", is_flag=True, help="Agree to the board's declaration.")
@click.option("--anonymous", is_flag=True, help="Hide the names. Needs the next three options.")
@click.option("--venue", help="Where the paper is under review.")
@click.option("--paper-id", help="The paper's id there.")
@click.option("--reveal-on", metavar="YYYY-MM-DD", help="When you will name the authors.")
@click.option(
    "--strict", is_flag=True, help="If the check warns, spend no slot and publish nothing."
)
@click.option("--yes", "-y", is_flag=True, help="If the check warns, go on without asking.")
@click.option("--data", metavar="PATH", help="The benchmark's public files, for a full check here.")
@click.option("--token", envvar="SNELLEN_TOKEN", show_envvar=True, help="Your API token.")
@click.option("--backup", metavar="URL", help="The instance to use if the first does not answer.")
@click.option("--key", help="The idempotency key of an earlier try, to resume it.")
@click.option(
    "--wait",
    type=click.FloatRange(min=0),
    default=3600,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for the score. 0 ends once the upload is stored.",
)
@json_option
def command(
    url: str,
    board_id: str,
    pred: Sequence[str],
    data: str | None,
    token: str | None,
    backup: str | None,
    key: str | None,
    wait: float,
    strict: bool,
    yes: bool,
    as_json: bool,
    **form: str | bool | None,
) -> None:
    """Check predictions, send them to a board of the server at URL, and wait for the score.

    In a terminal it asks before an upload with warnings spends a slot or is published.
    """
    import secrets

    from snellen.clients.submit import Server

    if strict and yes:
        raise click.UsageError("Give either --strict or --yes.")
    is_repeat, key = key is not None, key or secrets.token_hex(8)
    if not (key.isascii() and key.isprintable() and key == key.strip()):
        raise click.BadParameter("use plain letters and digits", param_hint="--key")
    fields = {"name": Path(pred[0]).resolve().stem} | {k: str(v) for k, v in form.items() if v}
    with Server(url, backup, token, tell=note, progress=progress) as server:
        board = server.board(board_id)
        public = bool(form["public"])
        if board.retention and board.phase and not is_repeat:  # a repeat has spent its slot itself
            server.ask_admission(board, public)
        elif strict and not (board.phase or data):
            fix = "give the public files with --data, so that the check runs here"
            raise InputError(url, "", "is too old a server for --strict", fix, code="bad_option")
        files, doubts = _checked(board, pred, data)
        costs = board.retention and (public or board.submission_quota is not None)
        asks = costs and not (strict or yes or as_json) and wait > 0 and _has_terminal()
        if doubts and (strict or (asks and not _goes_on(doubts, public))):
            raise _stopped(doubts if strict else [])
        if strict or (asks and not doubts):
            fields["strict"] = "true"
        if board.retention:
            note(f"sending to {board.title}; if this is cut off, repeat it with --key {key}")
        entry = server.send(board, files, fields, key)
        page = entry.id and f"{server.url}/submissions/{entry.id}"
        if page:
            note(f"stored as {page}")
        entry = server.wait(entry, wait)
        if entry.owner and entry.owner.held and asks:
            entry = server.wait(server.decide(entry, _goes_on(entry.owner.warnings, public)), wait)
    if entry.is_pending and wait:
        fix = "it is safely stored and will be scored: look at that page later"
        raise UnfinishedError(page, "", f"is still {entry.state}", fix, code="still_waiting")
    _report(board, entry, page, as_json)


def _has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _goes_on(doubts: Sequence[Notice], public: bool) -> bool:
    print_warnings(doubts)
    act = "Publish it for good" if public else "Spend a slot on it"
    return click.confirm(f"{act}, despite these warnings?", err=True)


def _stopped(doubts: Sequence[Notice], page: str | None = None) -> InputError:
    fix = "mend the file and submit again, or " + (f"confirm it at {page}" if page else "use --yes")
    stop = Notice("needs_confirmation", "Nothing was published, and no slot was spent.")
    return InputError.of(Fault(one.code, "", "", one.message, fix) for one in [*doubts, stop])


def _checked(
    board: BoardPolicy, paths: Sequence[str], data: str | None
) -> tuple[Mapping[str, bytes], list[Notice]]:
    """Make the files to send, refuse here what the server would refuse, and give the warnings."""
    from snellen.api.pipeline import prediction_sources, validate
    from snellen.api.registry import find_benchmark
    from snellen.clients.uploads import check_form, prepare_upload, shared_options, without_flags
    from snellen.core.context import Context
    from snellen.core.source import Source

    rules = find_benchmark(board.benchmark)
    options = rules.options.parse(shared_options(rules, board.options))
    files = prepare_upload(rules, prediction_sources(paths), options, board.max_files)
    for name, content in files.items():
        if len(content) > board.max_file_bytes:
            problem = f"has {len(content):,} bytes, and the limit is {board.max_file_bytes:,}"
            fix = "write JSON without indentation, and with no more predictions than are scored"
            raise InputError(name, "", problem, fix, code="too_large")
    uploads = [Source(name, data=content, upload=True) for name, content in files.items()]
    context = Context(progress=progress)
    if data:
        validate(rules, Source.of(data, "data"), uploads, options, context)
    else:
        for upload in uploads:
            check_form(upload)
        note("checked the size and the form; with --data, every check runs here first")
    return files, [Notice(one.code, without_flags(one.message)) for one in context.warnings]


def _report(board: BoardPolicy, entry: SentEntry, page: str | None, as_json: bool) -> None:
    from snellen.clients.submit import refusal

    if entry.owner and entry.owner.held:
        raise _stopped(entry.owner.warnings, page)
    if entry.state == "cancelled" and entry.owner and entry.owner.warnings:
        raise _stopped([])
    if entry.state in ("refused", "failed", "cancelled"):
        errors = entry.owner.errors if entry.owner else []
        kind = InputError if entry.state == "refused" else UnfinishedError
        raise refusal(kind, errors or [Notice(entry.state, f"The submission was {entry.state}.")])
    warnings, scores = entry.owner.warnings if entry.owner else entry.warnings, entry.scores
    cautions = scores.cautions if scores else []
    warnings = [*warnings, *(Notice(code, _CAUTION) for code in cautions)]
    if as_json:
        print_json(
            {
                "benchmark": board.benchmark,
                "board": board.id,
                "id": entry.id,
                "url": page,
                "state": entry.state,
                "public": entry.public,
                "signature": scores and scores.signature,
                "metrics": scores.metrics if scores else {},
                "intervals": scores.intervals if scores else {},
                "warnings": warnings,
            }
        )
    elif scores:
        _print_scores(board, scores)
    elif entry.is_pending:
        print_blocks([f"{entry.state}: {page}"])
    else:
        outcome = "Processed, with warnings" if warnings else "Processed without faults"
        print_blocks([f"{outcome}. The scores appear once you publish it: {page}"])
    print_warnings(warnings)


def _print_scores(board: BoardPolicy, scores: ReleasedScores) -> None:
    from snellen.core.views import Column, Table, with_bounds

    names = list(scores.metrics)
    if len(names) > _TABLE_ROWS:
        names = scores.headline
    rows = [[n, with_bounds(scores.metrics.get(n), scores.intervals.get(n))] for n in names]
    more = len(scores.metrics) - len(names)
    notes = [f"--json gives {counted(more, 'more metric')}."] * bool(more)
    if scores.withheld:
        notes.append(f"{scores.withheld:,} withheld, for covering too few samples.")
    columns = [Column("Metric"), Column("Value", board.precision)]
    print_blocks([Table(board.title, columns, rows, " ".join(notes)), scores.signature])
