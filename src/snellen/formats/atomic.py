"""Writing that leaves either the old file or the whole new one, never a part."""

from __future__ import annotations

import gzip
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from snellen.core.errors import InputError
from snellen.formats.earlier import holds_data
from snellen.formats.guard import guarded, note_write, will_read, will_write
from snellen.formats.parts import part_file, remove_abandoned

_written_in: set[Path] = set()


@contextmanager
def atomic_writer(path: Path, *, durable: bool = True, raw: bool = False) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` when the block ends without an error.

    Missing folders are made, and a name that ends in ``.gz`` is gzipped, unless the data is `raw`.
    `durable` waits for the disk; turn it off for many small files that can be made again.
    """
    try:
        with _replacing(path, durable) as stream:
            if path.suffix == ".gz" and not raw:
                with gzip.GzipFile("", "wb", 6, stream, mtime=0) as zipped:
                    yield cast("BinaryIO", zipped)
            else:
                yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _unwritable(path, error.strerror or str(error)) from None


@contextmanager
def _replacing(path: Path, durable: bool) -> Iterator[BinaryIO]:
    if is_stream(path):
        with path.open("ab") as stream:
            yield stream
        return
    note_write(path)
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    if durable or _is_first_write(target.parent):
        remove_abandoned(target)
    with part_file(target) as stream:
        if target.exists() and sys.platform != "win32":
            os.fchmod(stream.fileno(), stat.S_IMODE(target.stat().st_mode))
        yield stream
        if durable:
            stream.flush()
            os.fsync(stream.fileno())
    if durable:
        _sync_folder(target.parent)


def _is_first_write(folder: Path) -> bool:
    """Listing a folder before each of its many small files would take quadratic time."""
    is_first = folder not in _written_in
    _written_in.add(folder)
    return is_first


def is_stream(path: Path) -> bool:
    """Whether there is no file to replace: a pipe, a device, or output that a shell redirected."""
    redirected = path.as_posix().startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/"))
    return redirected or (path.exists() and not path.is_file())


def _sync_folder(folder: Path) -> None:
    """Make the new name survive a power cut, on the systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_bytes(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Write a whole file; see `atomic_writer`."""
    with atomic_writer(path, durable=durable) as stream:
        stream.write(data)


def write_text(path: Path, text: str) -> None:
    """Write a whole file as UTF-8; see `atomic_writer`."""
    write_bytes(path, text.encode(errors="replace"))


def check_output(
    path: Path, inputs: Iterable[str | Path | None] = (), *, spare_data: bool = False
) -> None:
    """Refuse, before a long run, an output that cannot be written or would replace an input.

    `inputs` go to `will_read`. A file that the job opens later is refused as it is opened.
    `spare_data` is for an output that `holds_data` knows: any other file of that name is then
    refused too, if it lies inside an input folder.
    """
    try:
        if path.is_dir():
            raise _unwritable(path, "it is a folder")
        if is_stream(path):
            return
        with guarded():
            will_read(*inputs)
            will_write(path, holds_data=spare_data and holds_data(path))
        folder = next(one for one in Path(os.path.realpath(path)).parents if one.exists())
    except OSError as error:
        raise _unwritable(path, error.strerror or str(error)) from None
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise _unwritable(path, f"{folder} is not a folder that you may write to")


def _unwritable(path: Path, reason: str) -> InputError:
    fix = "choose a file in a folder that you may write to, on a disk with room"
    return InputError(path, "", f"cannot be written ({reason})", fix, code="unwritable")


def cache_folder() -> Path:
    """Where work that is costly to repeat is kept, unless an option names another place."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "snellen")
