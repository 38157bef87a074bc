"""Connections, transactions and migrations, alike on SQLite and PostgreSQL."""

from __future__ import annotations

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DatabaseError
from sqlalchemy.orm import Session

from snellen.core.errors import InputError, UnfinishedError, require, shown

_MIGRATIONS = Path(__file__).with_name("migrations")
_MIGRATION_LOCK = 0x536E656C
_WAIT_SECONDS = 30


class Database:
    """One database. A transaction that ends without an error is on the disk."""

    def __init__(self, url: str | URL) -> None:
        self.engine = _engine(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self._writer = self.engine.execution_options(writes=True)
        # SQLite's writers poll for their turn. Within a process, a lock is quicker and fairer.
        self._turn: AbstractContextManager[object] = (
            threading.Lock() if self.is_sqlite else nullcontext()
        )

    def read(self) -> Session:
        """A session for a `with` block that changes nothing."""
        return Session(self.engine)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction. On SQLite it is the only writer; on PostgreSQL, lock what you check."""
        with self._turn, Session(self._writer, expire_on_commit=False) as session, session.begin():
            yield session

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection that sees every table as it was at one moment."""
        with self.engine.connect() as connection:
            if not self.is_sqlite:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def exclusive(self) -> Iterator[Connection]:
        """A transaction for changing the schema. Processes that start together take turns."""
        try:
            with self._writer.begin() as connection:
                if not self.is_sqlite:
                    connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
                yield connection
        except DatabaseError as error:
            problem = f"cannot use the database ({str(error.orig).strip().splitlines()[0]})"
            fix = "check `database` in the config, and that its server is running"
            raise UnfinishedError(self.engine.url, "", problem, fix, code="no_database") from None

    def exists(self) -> bool:
        """Whether a server has been set up here. Asking makes no file."""
        if self.is_sqlite and not Path(self.engine.url.database or "").is_file():
            return False
        with self.exclusive() as connection:
            return revision_of(connection) is not None

    def upgrade(self) -> None:
        """Make the schema, or bring it up to this release's."""
        with self.exclusive() as connection:
            require_known(revision_of(connection), self.engine.url)
            migrate(connection)

    def close(self) -> None:
        """Close every connection."""
        self.engine.dispose()


def revision_of(connection: Connection) -> str | None:
    """The version of a database's schema, or None if it is new."""
    return MigrationContext.configure(connection).get_current_revision()


def require_known(revision: str | None, source: object) -> None:
    """Refuse a schema that a later release made."""
    known = {script.revision for script in ScriptDirectory(str(_MIGRATIONS)).walk_revisions()}
    if revision is not None and revision not in known:
        problem = f"has schema {shown(revision)}, which a newer release of snellen made"
        raise InputError(source, "", problem, "upgrade snellen", code="newer_format")


def migrate(connection: Connection, revision: str = "head") -> None:
    """Run the migrations up to a revision, inside the connection's transaction."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)


def _engine(given: str | URL) -> Engine:
    try:
        url = make_url(given)
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.get_backend_name() in ("postgres", "postgresql"):
        require("psycopg", "postgres")
        url = url.set(drivername="postgresql+psycopg")
        waiting = {"connect_timeout": 10}
        return create_engine(url, pool_pre_ping=True, hide_parameters=True, connect_args=waiting)
    if url.get_backend_name() != "sqlite" or not url.database:
        fix = "write postgresql://USER@HOST/NAME or sqlite:///FILE, or leave it out"
        problem = "is neither an SQLite nor a PostgreSQL address"
        raise InputError("database", "", problem, fix, code="bad_config")
    engine = create_engine(url, hide_parameters=True, connect_args={"timeout": _WAIT_SECONDS})
    event.listen(engine, "connect", _prepare_sqlite)
    event.listen(engine, "begin", _begin_sqlite)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, record: object) -> None:
    connection.isolation_level = None  # `_begin_sqlite` starts transactions, not the driver
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = FULL")
    for tries_left in reversed(range(50)):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError:  # this one statement does not wait for a lock
            if not tries_left:
                raise
            time.sleep(0.1)


def _begin_sqlite(connection: Connection) -> None:
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
