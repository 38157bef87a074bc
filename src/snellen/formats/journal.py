"""The finished pieces of a long run, appended as they come, so that it can resume.

A journal is JSON Lines: a header with the run's settings, then ``[key, value]`` for each piece.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Generic, TypeVar

import msgspec

from snellen.core.errors import InputError, UnfinishedError, newer_format, some
from snellen.formats.json import encode_json

T = TypeVar("T")
FORMAT = "snellen-journal"
VERSION = 1
_SYNC_SECONDS = 5


class _JournalHeader(msgspec.Struct):
    format: str
    version: int
    settings: dict[str, object] = {}


class Journal(Generic[T]):
    """`done` maps each finished key to its value, from this run and from earlier ones."""

    def __init__(self, stream: BinaryIO | None, done: dict[str, T]) -> None:
        self.done = done
        self.keep = False  # set it if a run that ends well still leaves pieces to try again
        self._stream = stream
        self._lock = threading.Lock()
        self._synced = time.monotonic()

    def add(self, key: str, value: T) -> None:
        """Record a piece. It survives the death of this process. Threads may call this."""
        line = encode_json([key, value]) + b"\n"
        with self._lock:
            self.done[key] = value
            if self._stream is not None:
                self._append(self._stream, line)

    def _append(self, stream: BinaryIO, line: bytes) -> None:
        try:
            stream.write(line)
            stream.flush()
            if time.monotonic() - self._synced > _SYNC_SECONDS:
                os.fsync(stream.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            problem = f"cannot be written ({error.strerror or error})"
            fix = "make room on the disk; the same command then resumes"
            raise UnfinishedError(stream.name, "", problem, fix, code="unwritable") from None


def journal_path(output: Path) -> Path:
    """Where the journal of an output lies: ``results.json.journal``."""
    return output.with_name(output.name + ".journal")


@contextmanager
def open_journal(
    output: Path, settings: Mapping[str, object], kind: type[T], *, restart: bool = False
) -> Iterator[Journal[T]]:
    """Resume or start the journal of `output`. Write `output` inside the block.

    `settings` are the JSON values that decide what a piece holds. Work done under other
    settings is refused, unless `restart` throws it away. Values are read back as `kind`, which
    is any type that msgspec decodes. The journal is deleted when the block ends without an error.
    """
    if output.exists() and not output.is_file():  # a pipe: there is no place beside it
        yield Journal(None, {})
        return
    path = journal_path(output)
    header = _JournalHeader(FORMAT, VERSION, msgspec.json.decode(encode_json(settings)))
    stream = _open_alone(path)
    try:
        done = {} if restart else _resume(path, stream, header, kind)
        journal = Journal(stream, done)
        if not done:
            stream.truncate(0)
            journal._append(stream, encode_json(header) + b"\n")
        finished = False
        try:
            yield journal
            finished = not journal.keep
        finally:
            if finished or not journal.done:
                _close(stream)  # Windows deletes no open file
                path.unlink(missing_ok=True)
    finally:
        _close(stream)


def _close(stream: BinaryIO) -> None:
    with suppress(OSError):  # every line was flushed, or its failure has been reported
        stream.close()


def _open_alone(path: Path) -> BinaryIO:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        stream = path.open("a+b")
    except OSError as error:
        problem = f"cannot be written ({error.strerror or error})"
        fix = "choose an output in a folder that you may write to"
        raise InputError(path, "", problem, fix, code="unwritable") from None
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            stream.close()
            fix = "wait for that run, or choose another output"
            raise InputError(path, "", "is in use by another run", fix, code="busy") from None
        except OSError:
            pass  # some network file systems have no locks
    return stream


def _resume(path: Path, stream: BinaryIO, header: _JournalHeader, kind: type[T]) -> dict[str, T]:
    """Read the whole lines, and cut off the last if a crash tore it."""
    stream.seek(0)
    first = stream.readline()
    end = stream.tell()
    if not stream.read(1):
        return {}
    _check_header(path, first, header)
    stream.seek(end)
    decoder = msgspec.json.Decoder(tuple[str, kind])  # type: ignore[valid-type]
    done: dict[str, T] = {}
    for line in stream:
        if line.endswith(b"\n"):
            end += len(line)
            with suppress(msgspec.MsgspecError, UnicodeDecodeError):  # that piece is done again
                key, done[key] = decoder.decode(line)
    stream.truncate(end)
    return done


def _check_header(path: Path, line: bytes, ours: _JournalHeader) -> None:
    afresh = "start afresh with --restart"
    try:
        theirs = msgspec.json.decode(line, type=_JournalHeader)
    except (msgspec.MsgspecError, UnicodeDecodeError):
        theirs = None
    if theirs is None or theirs.format != FORMAT:
        raise InputError(path, "line 1", "is not a journal's header", afresh, code="bad_journal")
    if theirs.version > VERSION:
        raise newer_format(path, theirs.version, afresh)
    names = ours.settings | theirs.settings
    if changed := [name for name in names if ours.settings.get(name) != theirs.settings.get(name)]:
        problem = f"holds an unfinished run that differs in {some(changed)}"
        fix = f"resume it with the earlier settings, choose another output, or {afresh}"
        raise InputError(path, "", problem, fix, code="journal_mismatch")
