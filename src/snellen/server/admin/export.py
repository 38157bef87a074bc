"""Copies that outlive the server: the public boards as static files, and backups."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import get_args

from sqlalchemy import select

from snellen.core.errors import InputError, counted
from snellen.formats.atomic import atomic_writer
from snellen.formats.guard import guarded, will_read
from snellen.server.boards import Board, require_files
from snellen.server.rules.contest import life_of
from snellen.server.rules.scores import without_companions
from snellen.server.site import Site
from snellen.server.store.backup import write_backup
from snellen.server.store.tables import SubmissionRow
from snellen.server.views import downloads
from snellen.server.views.entries import Leaderboard
from snellen.server.views.standings import Standings
from snellen.server.web.templating import STATIC, exported_name, render

_PAGE = re.compile(r"(?:submissions-([0-9a-f]{20})|boards-(.+))\.(?:html|json|csv)")
_PLACES = select(SubmissionRow.id, SubmissionRow.board)
_File = tuple[str, Iterable[bytes]]  # its address on the server, and its content


@guarded()
def back_up(site: Site, path: Path) -> int:
    """Write a backup over none of the server's own files, and count its submissions."""
    will_read(site.path)
    for board in site.boards.values():
        will_read(*board.label_paths, board.public, every_file=True)
        life_of(site, board)  # so that a backup made after the deadline holds the final entries
    return write_backup(site.database, site.storage, path)


def export_site(site: Site, folder: Path) -> int:
    """Write what a visitor sees, and count the entries. An earlier export there is replaced."""
    require_files(site.boards)
    is_export = (folder / exported_name("/static/site.css")).exists()
    if folder.exists() and not is_export and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        fix = "name a new folder, an empty one or an earlier export"
        raise InputError(folder, "", "holds other files", fix, code="output_exists")
    every = {name: Leaderboard(site, site.boards[name]).standings() for name in site.queued_boards}
    stale = _earlier_pages(site, folder) if is_export else set()
    for address, content in _files(site, every):
        path = folder / exported_name(address)
        stale.discard(path)
        with atomic_writer(path, durable=False) as stream:
            stream.writelines(content)
    for path in stale:  # an entry that has been removed must not stay in the export
        path.unlink()
    return sum(map(len, every.values()))


def _earlier_pages(site: Site, folder: Path) -> set[Path]:
    """The files of this server's boards and entries. Any other file there is the operator's."""
    with site.database.read() as session:
        board_of = {row.id: row.board for row in session.execute(_PLACES)}
    boards = {*site.boards, *board_of.values()}
    pages = {
        path: found
        for path in folder.iterdir()
        if (found := _PAGE.fullmatch(path.name)) and path.is_file()
    }
    if strangers := {found[1] for found in pages.values() if found[1]} - board_of.keys():
        what = counted(len(strangers), "entry", "entries")
        problem = f"is an export of {what} that this server does not have"
        fix = "check `storage` and `database` in the config, or name another folder"
        raise InputError(folder, "", problem, fix, code="output_exists")
    return {path for path, found in pages.items() if found[1] or found[2] in boards}


def _files(site: Site, every: dict[str, Standings]) -> Iterator[_File]:
    for file in STATIC.iterdir():
        yield f"/static/{file.name}", [file.read_bytes()]
    leaders = {name: standings.table(size=3, width=1) for name, standings in every.items()}
    yield "/", _page(site, "home.html", tables=leaders)
    for name, standings in every.items():
        yield from _board_files(site, site.boards[name], standings)


def _board_files(site: Site, board: Board, standings: Standings) -> Iterator[_File]:
    table = standings.table(size=len(standings) or 1)
    shown = {"table": table, "standings": standings, "width": len(table.metrics)}
    yield f"/boards/{board.id}", _page(site, "board.html", board=board, **shown)
    for kind in get_args(downloads.Format):
        yield f"/boards/{board.id}/download.{kind}", downloads.board_file(standings, kind)
    for row in standings.everything():
        entry, address = row.entry, f"/submissions/{row.entry.id}"
        names = without_companions(entry.scores.metrics if entry.scores else ())
        yield address, _page(site, "entry.html", board=board, entry=entry, names=names, queue=None)
        for kind in get_args(downloads.Format):
            yield f"{address}/download.{kind}", [downloads.entry_file(entry, kind)]


def _page(site: Site, template: str, **values: object) -> list[bytes]:
    return [render(site, template, static=True, pattern="", **values).encode()]
