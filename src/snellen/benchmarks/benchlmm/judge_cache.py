"""A judge's replies, kept so that none is paid for twice.

It is one SQLite file, which several runs may share at once. Each reply is committed as it comes.
"""

from __future__ import annotations

import hashlib
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from snellen.core.errors import InputError, UnfinishedError, newer_format
from snellen.formats.atomic import cache_folder
from snellen.formats.guard import will_read

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"SnJC")
_BUSY_SECONDS = 60
_TABLE = """CREATE TABLE replies (
    key TEXT PRIMARY KEY,  -- from `cache_key`
    judge TEXT NOT NULL,  -- the model asked for, and its endpoint
    model TEXT NOT NULL,  -- the model that answered, as the endpoint names it
    settings TEXT NOT NULL,  -- JSON: those that the endpoint accepted
    reply TEXT NOT NULL,
    time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
) WITHOUT ROWID"""


@dataclass(frozen=True, slots=True)
class CachedVerdict:
    """One reply that was a verdict."""

    model: str
    settings: str
    reply: str


def default_path() -> Path:
    """Where verdicts are kept unless an option says otherwise."""
    return cache_folder() / "verdicts.sqlite"


def cache_key(
    judge: str, messages: Sequence[Mapping[str, str]], settings: Mapping[str, object]
) -> str:
    """Identify a request. Caches hold these values, so the method must not change."""
    request = msgspec.json.encode([judge, messages, settings], order="sorted")
    return hashlib.sha256(request).hexdigest()


class JudgeCache:
    """An open cache. Threads may share it."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path, self._connection = path, connection
        self._lock = threading.Lock()

    def get(self, key: str) -> CachedVerdict | None:
        """The reply to a request, if it has been made before."""
        rows = self._run("SELECT model, settings, reply FROM replies WHERE key = ?", key)
        return CachedVerdict(*map(str, rows[0])) if rows else None

    def put(self, key: str, judge: str, entry: CachedVerdict) -> None:
        """Keep a reply. It survives the death of this process."""
        statement = "REPLACE INTO replies (key, judge, model, settings, reply) VALUES (?,?,?,?,?)"
        self._run(statement, key, judge, entry.model, entry.settings, entry.reply)

    def close(self) -> None:
        """Close the file, once no thread is using it."""
        with self._lock:
            self._connection.close()

    def _run(self, statement: str, *values: str) -> list[tuple[object, ...]]:
        try:
            with self._lock:
                return self._connection.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            problem = f"cannot be used as a cache ({error})"
            fix = "make room for it, or name another with --judge-cache"
            raise UnfinishedError(self._path, "", problem, fix, code="bad_cache") from None


@contextmanager
def open_cache(path: Path) -> Iterator[JudgeCache]:
    """Open a cache, or start one. Any other file is refused and left as it is."""
    will_read(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(
            path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
    except (OSError, sqlite3.Error) as error:
        raise _refused(path, f"cannot be opened ({error})") from None
    with closing(JudgeCache(path, connection)) as cache:
        try:
            _prepare(path, connection)
        except sqlite3.Error as error:
            raise _refused(path, f"is not a cache of verdicts ({error})") from None
        yield cache


def _prepare(path: Path, connection: sqlite3.Connection) -> None:
    def one(query: str) -> int:
        return int(connection.execute(query).fetchone()[0])

    is_new = "SELECT count(*) = 0 FROM sqlite_master"
    if one(is_new):
        connection.execute("BEGIN IMMEDIATE")
        if one(is_new):  # another run may have been quicker
            connection.execute(_TABLE)
            connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {VERSION}")
        connection.execute("COMMIT")
    if one("PRAGMA application_id") != _APPLICATION_ID:
        raise _refused(path, "is another program's database")
    if (version := one("PRAGMA user_version")) > VERSION:
        raise newer_format(path, version, "name another file with --judge-cache")


def _refused(path: Path, problem: str) -> InputError:
    return InputError(path, "", problem, "name another file with --judge-cache", code="bad_cache")
