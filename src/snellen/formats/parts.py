"""Unfinished files and folders, which a killed process does not leave behind for good.

On Linux a file has no name until it is whole. Otherwise it is ``.results.json.1a2b3c4d.part``,
and its writer holds a lock on it. A part that nobody holds is removed by a later write.
"""

from __future__ import annotations

import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_PART = re.compile(r"\.(.*)\.[0-9a-f]{8}\.part", re.DOTALL)
_NAME_LENGTH = 50  # so that a part's name is never too long
_ABANDONED_SECONDS = 86_400  # locks may not reach other machines, so other targets' parts wait
_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def part_file(target: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `target` if the block ends without an error."""
    part, nameless = _part_of(target), _open_nameless(target.parent)
    try:
        with nameless or part.open("xb") as stream:
            _lock(stream.fileno())
            yield stream
            stream.flush()
            if nameless:
                # With a folder's descriptor, which it then ignores, Python calls linkat.
                os.link(_OPEN_FILES / str(stream.fileno()), part, src_dir_fd=stream.fileno())
            if sys.platform == "win32":  # it renames no open file
                stream.close()
            part.replace(target)
    except BaseException:
        with suppress(OSError):
            part.unlink()
        raise


@contextmanager
def part_folder(target: Path) -> Iterator[Path]:
    """Make a folder to build `target` in. Whatever is still in it afterwards is removed."""
    part = _part_of(target)
    part.mkdir(parents=True)
    try:
        with _held(part):
            remove_abandoned(target)
            yield part
    finally:
        shutil.rmtree(part, ignore_errors=True)


def remove_abandoned(target: Path) -> None:
    """Remove what killed writers left of this target, and what they left beside it long ago."""
    with suppress(OSError), os.scandir(target.parent) as entries:
        for entry in entries:
            if (found := _PART.fullmatch(entry.name)) and not entry.is_symlink():
                with suppress(OSError), _held(Path(entry)) as is_free:
                    is_old = time.time() - entry.stat().st_mtime > _ABANDONED_SECONDS
                    if is_free and (is_old or found[1] == target.name[:_NAME_LENGTH]):
                        (shutil.rmtree if entry.is_dir() else os.unlink)(entry.path)


def _part_of(target: Path) -> Path:
    return target.with_name(f".{target.name[:_NAME_LENGTH]}.{os.urandom(4).hex()}.part")


def _open_nameless(folder: Path) -> BinaryIO | None:
    if sys.platform == "linux" and _OPEN_FILES.is_dir():
        with suppress(OSError):  # network file systems have no such files
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


@contextmanager
def _held(part: Path) -> Iterator[bool]:
    if sys.platform == "win32":  # it deletes no open file, and cannot open a folder
        yield part.is_file()
        return
    descriptor = os.open(part, os.O_RDONLY if part.is_dir() else os.O_RDWR)  # as NFS's locks need
    try:
        yield _lock(descriptor)
    finally:
        os.close(descriptor)


def _lock(descriptor: int) -> bool:
    """Say whether we got the lock. The system lets go of it when this process dies."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):  # it is held, or the file system has no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    return False
