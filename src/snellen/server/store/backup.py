"""A whole server in one zip file: each table as JSON Lines, and the uploads.

Rows are saved under the schema that they had, and a restore migrates them from there, so a
backup opens in every later release and on either database.
"""

from __future__ import annotations

import shutil
import zipfile
import zlib
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Self

import msgspec
from sqlalchemy import Connection, MetaData, Table, func, select
from sqlalchemy.exc import DataError, IntegrityError

from snellen.core.errors import InputError, counted
from snellen.core.version import __version__
from snellen.formats.atomic import atomic_writer, check_output
from snellen.formats.files import unreadable
from snellen.formats.guard import guarded, will_read
from snellen.server.store.database import Database, migrate, require_known, revision_of
from snellen.server.store.storage import Storage
from snellen.server.store.tables import Account, SubmissionRow, is_id

_FORMAT = 1
_MANIFEST = "snellen-backup.json"
_UNSAVED = ("alembic_version", "heartbeats")
_BATCH = 200
_REMOVED = select(SubmissionRow.id).where(SubmissionRow.removed_at.is_not(None))
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, msgspec.DecodeError)


class _BackupManifest(msgspec.Struct):
    format: int
    schema: str = ""
    snellen: str = ""


class _SavedRow(msgspec.Struct):
    id: str
    revision: int = 0  # of a submission
    standing: str = ""  # of an account


@dataclass(frozen=True, slots=True)
class _Holdings:
    """What a server or a backup holds. A server never loses any of this by itself."""

    accounts: set[str]  # without the invited ones, which have nothing to lose
    revisions: dict[str, int]  # by submission

    @classmethod
    def of_backup(cls, archive: zipfile.ZipFile) -> Self:
        def rows(table: str) -> list[_SavedRow]:
            with archive.open(f"tables/{table}.jsonl") as lines:
                return [msgspec.json.decode(line, type=_SavedRow) for line in lines]

        accounts = {row.id for row in rows("accounts") if row.standing != "invited"}
        return cls(accounts, {row.id: row.revision for row in rows("submissions")})

    @classmethod
    def of_server(cls, connection: Connection) -> Self:
        accounts = connection.scalars(select(Account.id).where(Account.standing != "invited"))
        revisions = select(SubmissionRow.id, SubmissionRow.revision)
        return cls(set(accounts), {row.id: row.revision for row in connection.execute(revisions)})

    def beyond(self, other: _Holdings) -> str:
        """Say what would be lost if `other` took the place of this. Empty if nothing would."""
        if submissions := self.revisions.keys() - other.revisions.keys():
            return counted(len(submissions), "submission")
        if accounts := self.accounts - other.accounts:
            return counted(len(accounts), "account")
        changed = sum(number > other.revisions[key] for key, number in self.revisions.items())
        return f"the last change to {counted(changed, 'submission')}" if changed else ""


@guarded()
def write_backup(database: Database, storage: Storage, path: Path) -> int:
    """Write a backup, and count its submissions."""
    if database.is_sqlite:
        will_read(*(f"{database.engine.url.database}{end}" for end in ("", "-wal", "-shm")))
    will_read(storage.uploads, every_file=True)
    check_output(path)
    _require_replaceable(database, storage, path)
    with (
        atomic_writer(path) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with database.snapshot() as connection:
            manifest = _BackupManifest(_FORMAT, revision_of(connection) or "", __version__)
            archive.writestr(_MANIFEST, msgspec.json.encode(manifest))
            tables = _tables(connection)
            for name, table in tables.items():
                with archive.open(f"tables/{name}.jsonl", "w", force_zip64=True) as member:
                    for row in connection.execute(select(table)).mappings():
                        values = {str(key): value for key, value in row.items()}
                        member.write(msgspec.json.encode(values) + b"\n")
            ids = connection.scalars(select(tables["submissions"].c.id)).all()
        for entry_id in ids:  # files are in place before their row, and never change
            for file in sorted(storage.folder(entry_id).glob("*")):
                archive.write(file, f"uploads/{entry_id}/{file.name}")
    if path.is_file():
        path.chmod(0o600)
    return len(ids)


def _require_replaceable(database: Database, storage: Storage, path: Path) -> None:
    """Refuse to replace anything but an empty file, or a backup that holds no more than this."""
    if not (path.is_file() and path.stat().st_size):
        return
    try:
        with zipfile.ZipFile(path) as archive:
            saved, uploads = _Holdings.of_backup(archive), _uploads(archive)
    except (OSError, *_DAMAGE):
        fix = "give the backup another name, or delete that file first"
        raise InputError(path, "", "is not a backup", fix, code="output_exists") from None
    with database.snapshot() as connection:
        lost = saved.beyond(_Holdings.of_server(connection))
        removed = set(connection.scalars(_REMOVED))
    gone = [key for key in uploads.keys() - removed if not storage.folder(key).is_dir()]
    if lost or gone:
        problem = f"is a backup of {lost or counted(len(gone), 'upload')} that this server lacks"
        fix = "check `storage` and `database` in the config, or give the new backup another name"
        raise InputError(path, "", problem, fix, code="output_exists")


def restore_backup(
    database: Database, storage: Storage, path: Path, *, refresh: bool = False
) -> int:
    """Fill an empty server, and count the submissions. A failure leaves its database as it was.

    With `refresh` it may hold an earlier copy, if the backup has everything that is in that.
    """
    try:
        with zipfile.ZipFile(path) as archive, database.exclusive() as connection:
            manifest = msgspec.json.decode(archive.read(_MANIFEST), type=_BackupManifest)
            if manifest.format > _FORMAT:
                problem = f"was made by snellen {manifest.snellen}, in a newer format"
                raise InputError(path, "", problem, "upgrade snellen", code="newer_format")
            require_known(manifest.schema, path)
            if refresh:
                _require_earlier_copy(connection, archive)
            else:
                _require_empty(connection)
            _drop_tables(connection)
            migrate(connection, manifest.schema)
            tables = _tables(connection)
            for name, table in tables.items():
                with archive.open(f"tables/{name}.jsonl") as member:
                    _insert(connection, table, member)
            count = connection.scalar(select(func.count()).select_from(tables["submissions"]))
            migrate(connection)
            _restore_uploads(storage, archive)
    except _DAMAGE as error:
        problem = f"is not a whole backup of a server ({error})"
        fix = "give a file that `snellen admin backup` wrote"
        raise InputError(path, "", problem, fix, code="bad_backup") from None
    except OSError as error:
        raise unreadable(error.filename or path, error) from None
    return count or 0


def _tables(connection: Connection) -> dict[str, Table]:
    """The tables that the database has now, each after those that it refers to."""
    metadata = MetaData()
    metadata.reflect(connection)
    return {table.name: table for table in metadata.sorted_tables if table.name not in _UNSAVED}


def _require_empty(connection: Connection) -> None:
    """A board that closed before anything was restored has left a record, which is no loss."""
    for table in _tables(connection).values():
        if table.name != "closings" and connection.execute(select(table).limit(1)).first():
            fix = (
                "restore into a new storage folder, or a new database; "
                "only a read-only backup instance is refreshed in place"
            )
            problem = f"is not empty: it has {table.name}"
            raise InputError(connection.engine.url, "", problem, fix, code="not_empty")


def _require_earlier_copy(connection: Connection, archive: zipfile.ZipFile) -> None:
    if not revision_of(connection):
        return
    if lost := _Holdings.of_server(connection).beyond(_Holdings.of_backup(archive)):
        problem = f"lacks {lost} that this instance has"
        fix = "give a later backup of the main instance, or restore into a new storage folder"
        raise InputError(archive.filename, "", problem, fix, code="not_empty")


def _drop_tables(connection: Connection) -> None:
    if revision_of(connection):
        metadata = MetaData()
        metadata.reflect(connection)
        metadata.drop_all(connection)


def _insert(connection: Connection, table: Table, lines: IO[bytes]) -> None:
    decode = msgspec.json.Decoder(dict[str, object]).decode
    while rows := [decode(line) for line in islice(lines, _BATCH)]:
        if any(row.keys() != set(table.columns.keys()) for row in rows):
            raise zipfile.BadZipFile(f"a row of {table.name} has the wrong columns")
        try:
            connection.execute(table.insert(), rows)
        except (IntegrityError, DataError):
            raise zipfile.BadZipFile(f"the rows of {table.name} do not fit together") from None


def _uploads(archive: zipfile.ZipFile) -> dict[str, list[str]]:
    """The members that hold each submission's files."""
    members: dict[str, list[str]] = {}
    for name in archive.namelist():
        parts = name.split("/")
        if len(parts) == 3 and parts[0] == "uploads" and is_id(parts[1]) and parts[2]:
            members.setdefault(parts[1], []).append(name)
    return members


def _restore_uploads(storage: Storage, archive: zipfile.ZipFile) -> None:
    for entry_id, names in _uploads(archive).items():
        upload = storage.receive()
        try:
            for name in names:
                upload.begin(name)
                with archive.open(name) as member:
                    shutil.copyfileobj(member, upload)
                upload.end()
            storage.delete(entry_id)  # an earlier copy, or what a broken restore left
            storage.keep(upload, entry_id)
        finally:
            upload.discard()
