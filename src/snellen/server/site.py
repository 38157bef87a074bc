"""One server's config, boards, database and storage, opened together."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import URL, select, update

from snellen.core.errors import InputError
from snellen.core.signature import fingerprint
from snellen.server.boards import Board, load_boards
from snellen.server.config import Config, read_config
from snellen.server.dates import Calendar
from snellen.server.refusal import RefusedError, not_found
from snellen.server.store.database import Database
from snellen.server.store.storage import Storage
from snellen.server.store.tables import StoredResult, SubmissionRow


@dataclass(frozen=True, eq=False)
class Site:
    """What routes, workers and the organiser's commands all work on."""

    config: Config
    boards: Mapping[str, Board]
    database: Database
    storage: Storage
    path: Path  # of the config file
    calendar: Calendar
    now: Callable[[], datetime] = lambda: datetime.now(UTC)
    address: str = ""  # where this process listens, if it does

    @property
    def queued_boards(self) -> list[str]:
        """The boards whose uploads are kept and go through the queue."""
        return [board.id for board in self.boards.values() if board.config.retention]

    @property
    def url(self) -> str:
        """The address that people use."""
        server = self.config.server
        return (
            server.public_url.rstrip("/") or self.address or f"http://{server.host}:{server.port}"
        )

    @property
    def bundle(self) -> str:
        """One version for the labels and options of all the boards."""
        return fingerprint({board.id: board.bundle for board in self.boards.values()})

    def board(self, board_id: str, *, retention: bool | None = None) -> Board:
        """Find a board, of either kind or of the one that a route is for."""
        board = self.boards.get(board_id)
        if board is None:
            raise not_found("board")
        if retention not in (None, board.config.retention):
            kind = "queues its uploads" if board.config.retention else "keeps no entries"
            raise RefusedError(404, "wrong_kind_of_board", f"{board.title} {kind}.")
        return board

    def require_writable(self) -> None:
        """Refuse a change on a backup that would keep it to itself."""
        if self.config.server.read_only:
            main = self.config.server.other_url or "the main server"
            message = f"This backup is read-only. Send entries and changes to {main}."
            raise RefusedError(503, "read_only", message)


@contextmanager
def open_site(path: Path, *, create: bool = True, upgrade: bool = True) -> Iterator[Site]:
    """Open the server that a config file describes. Without `create`, it must exist already."""
    config = read_config(path)
    boards = load_boards(config.boards, path)
    storage = Storage(path.resolve().parent / Path(config.server.storage).expanduser())
    url = os.environ.get("SNELLEN_DATABASE") or config.server.database
    database = Database(url or URL.create("sqlite", database=str(storage.root / "snellen.sqlite")))
    try:
        if not create and not storage.root.is_file():
            _require_existing(database, storage)
        try:
            storage.create()
        except OSError as error:
            problem = f"cannot be made ({error.strerror})"
            fix = "set `storage` to a folder that you may write to"
            raise InputError(storage.root, "", problem, fix, code="unwritable") from None
        if upgrade:
            database.upgrade()
            for board in boards.values():
                _renew_bundles(database, board)
        yield Site(config, boards, database, storage, path, Calendar(path, config))
    finally:
        database.close()


def _renew_bundles(database: Database, board: Board) -> None:
    """Keep the ranks of the first release's scores, whose bundles lack the files beside a truth."""
    entries = select(SubmissionRow.id).filter_by(board=board.id)
    on_board = StoredResult.submission_id.in_(entries)
    with database.read() as session:
        stored = set(session.scalars(select(StoredResult.bundle).where(on_board).distinct()))
    if not stored or (old := board.find_bundle(beside=False)) not in stored:
        return
    if (new := board.find_bundle(beside=True)) != old:
        with database.write() as session:
            session.execute(
                update(StoredResult).where(on_board).filter_by(bundle=old).values(bundle=new)
            )


def _require_existing(database: Database, storage: Storage) -> None:
    """A mistyped `storage` or `database` must not pass for a server without entries."""
    fix = (
        "correct `storage` or `database` in the config; "
        "only serve, worker, admin invite and admin restore set up a new server"
    )
    url = database.engine.url
    if not database.exists():
        where = url.database if database.is_sqlite else url
        raise InputError(where, "", "there is no server's database here", fix, code="no_database")
    if not (storage.exists() or storage.root in Path(url.database or "").parents):
        raise InputError(storage.root, "", "is not a server's storage", fix, code="no_storage")
