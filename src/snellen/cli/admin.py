"""``snellen admin``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from snellen.cli.hosting import config_argument, opened
from snellen.cli.options import PATH, json_option
from snellen.cli.output import print_blocks, print_json, progress
from snellen.core.errors import UnfinishedError, counted
from snellen.core.views import Column, Table
from snellen.server.admin.starter import preset_names, write_starter


@click.group("admin")
def command() -> None:
    """Set up and look after a server. All but `init` work on the database that CONFIG names."""


@command.command()
@click.argument("config", type=PATH, default="snellen.toml", metavar="[CONFIG.toml]")
@click.option(
    "--preset",
    "presets",
    multiple=True,
    type=click.Choice(preset_names()),
    help="Add boards with a benchmark's published rules. May be repeated.",
)
def init(config: Path, presets: Sequence[str]) -> None:
    """Write a commented starter config."""
    write_starter(config, presets)
    click.echo(f"Wrote {config}. Put your labels where it says, then: snellen serve {config}")


@command.command()
@config_argument
@click.argument("email")
@click.option("--name", default="", help="The person's or the team's name.")
def invite(config: Path, email: str, name: str) -> None:
    """Print a link that sets an account's password, for you to pass on.

    It works once, for 14 days. It also serves someone who has forgotten their password,
    and then ends their sessions and API tokens.
    """
    with opened(config, create=True) as site:
        from snellen.server.rules import accounts

        click.echo(f"{site.url}/join/{accounts.invite(site, email, name)}")


@command.command("accounts")
@config_argument
@json_option
def list_accounts(config: Path, as_json: bool) -> None:
    """List the accounts. Those that are `pending` wait for `approve`."""
    with opened(config) as site:
        from snellen.server.rules import accounts

        rows = [
            {"email": a.email, "name": a.name, "state": a.standing, "since": f"{a.created_at:%F}"}
            for a in accounts.everyone(site)
        ]
    _print("accounts", rows, as_json)


@command.command()
@config_argument
@click.argument("email")
def approve(config: Path, email: str) -> None:
    """Let a pending or disabled account in."""
    _set_enabled(config, email, True)


@command.command()
@config_argument
@click.argument("email")
def disable(config: Path, email: str) -> None:
    """Shut an account out, and revoke its sessions and tokens. Its entries stay."""
    _set_enabled(config, email, False)


@command.command()
@config_argument
@json_option
def entries(config: Path, as_json: bool) -> None:
    """List every submission, private ones too, without scores."""
    with opened(config) as site:
        from snellen.server.admin.oversight import entry_rows

        _print("entries", entry_rows(site), as_json)


@command.command()
@config_argument
@json_option
def overdue(config: Path, as_json: bool) -> None:
    """List the public entries that are still anonymous after their date."""
    with opened(config) as site:
        from snellen.server.admin.oversight import overdue_rows

        _print("overdue", overdue_rows(site), as_json)


@command.command()
@config_argument
@click.argument("entry_id", metavar="ENTRY")
@click.option("--reason", required=True, help="Shown to the entry's owner.")
@click.option("--delete-files", is_flag=True, help="Also delete the uploaded files, for good.")
def remove(config: Path, entry_id: str, reason: str, delete_files: bool) -> None:
    """Take an entry off its board. The quota that it spent stays spent."""
    with opened(config) as site:
        from snellen.server.rules import submissions

        submissions.remove(site, entry_id, reason, delete_files=delete_files)
    click.echo(f"Removed {entry_id}.")


@command.command()
@config_argument
@click.argument("boards", nargs=-1, metavar="[BOARD]...")
@click.option("--failed", is_flag=True, help="Also try failed submissions again, as private ones.")
@click.option("--no-wait", is_flag=True, help="Only queue them, and leave the rest to the workers.")
def rescore(config: Path, boards: Sequence[str], failed: bool, no_wait: bool) -> None:
    """Score entries again, after the labels or the scorer changed. It costs no quota.

    If the config changed, restart the server and its workers first. This waits for them, or
    does the work itself if none is running, and names each entry that could not be scored.
    """
    with opened(config) as site:
        from snellen.server.admin import rescoring

        chosen = [site.board(name, retention=True).id for name in boards] or site.queued_boards
        ids = rescoring.start(site, chosen, failed=failed)
        click.echo(f"Queued {counted(len(ids), 'submission')}.")
        if no_wait:
            return
        rescoring.wait(site, chosen, progress)
        faults = rescoring.failures(site, ids)
    click.echo(f"Scored {len(ids) - len(faults):,} of {len(ids):,} again.")
    if faults:
        raise UnfinishedError.of(faults)


@command.command()
@config_argument
@click.argument("board")
def reopen(config: Path, board: str) -> None:
    """Let a board follow its dates again, after its held-out scores were released.

    Entrants have seen those scores, so this is for rehearsals: change the seed too.
    """
    with opened(config) as site:
        from snellen.server.rules import contest

        phase = contest.reopen(site, site.board(board, retention=True)).phase
    click.echo(f"{board} is {phase}.")


@command.command()
@config_argument
@click.argument("output", type=PATH, metavar="BACKUP.zip")
def backup(config: Path, output: Path) -> None:
    """Save the database and the uploads in one file, while the server runs.

    It holds hidden scores and password hashes, but neither the labels nor the config.
    """
    with opened(config) as site:
        from snellen.server.admin.export import back_up

        count = back_up(site, output)
    click.echo(f"Wrote {output}, with {counted(count, 'submission')}.")


@command.command()
@config_argument
@click.argument("archive", type=PATH, metavar="BACKUP.zip")
def restore(config: Path, archive: Path) -> None:
    """Fill an empty server from a backup, or refresh a read-only backup instance.

    A backup of SQLite restores into PostgreSQL, and the reverse.
    """
    with opened(config, create=True, upgrade=False) as site:
        from snellen.server.store.backup import restore_backup

        count = restore_backup(
            site.database, site.storage, archive, refresh=site.config.server.read_only
        )
    click.echo(f"Restored {counted(count, 'submission')}.")


@command.command()
@config_argument
@click.argument("folder", type=PATH)
def export(config: Path, folder: Path) -> None:
    """Write the public boards as static pages, with their JSON and CSV, for any web host."""
    with opened(config) as site:
        from snellen.server.admin.export import export_site

        count = export_site(site, folder)
    click.echo(f"Wrote {folder / 'index.html'}, with {counted(count, 'entry', 'entries')}.")


def _set_enabled(config: Path, email: str, enabled: bool) -> None:
    with opened(config) as site:
        from snellen.server.rules import accounts

        standing = accounts.set_enabled(site, email, enabled)
    if standing == "invited":
        click.echo(f"{email} cannot log in before setting a password: send a link from `invite`.")
    else:
        click.echo(f"{'Approved' if enabled else 'Disabled'} {email}.")


def _print(what: str, rows: Sequence[Mapping[str, str]], as_json: bool) -> None:
    if as_json:
        print_json({what: rows})
    elif rows:
        columns = [Column(key.replace("_", " ").capitalize()) for key in rows[0]]
        print_blocks([Table("", columns, [list(row.values()) for row in rows])])
    else:
        click.echo("There are none.")
