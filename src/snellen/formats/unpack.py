"""Unpacking a zip or tar archive into a folder that nothing in it can leave."""

from __future__ import annotations

import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Literal, cast

from snellen.core.errors import InputError, shown
from snellen.core.source import Source
from snellen.formats.atomic import atomic_writer
from snellen.formats.files import expands_too_far, too_large
from snellen.formats.limits import FREE_EXPANSION_BYTES, MAX_EXPANSION_RATIO, MIB
from snellen.formats.tree import is_confined, is_zip

MAX_UNPACKED_ENTRIES = 1_000_000
"""Image sets have far more files than the archives that are read in place."""

_MOST_PADDING = 16 * MIB
_Kind = Literal["file", "folder", "other"]
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, ValueError, OverflowError, RuntimeError),
)


@dataclass(frozen=True, slots=True)
class _Member:
    name: str
    size: int
    kind: _Kind
    open: Callable[[], IO[bytes] | None]  # only links and devices have no content


def unpack(
    archive: Path,
    folder: Path,
    *,
    strip: str = "",
    advance: Callable[[int], None] = lambda done: None,
) -> int:
    """Write each file of the archive atomically, and say how many there were.

    Nothing is written if any member is a link or a device, leads outside, or is past the limits.
    Owners and permissions are not kept. A first folder named `strip` is left out of the paths.
    """
    source = Source.of(archive, "archive")
    list_members = _zip_members if is_zip(source) else _tar_members
    try:
        with ExitStack() as stack:
            members = _within_limits(source, list_members(archive, stack), archive.stat().st_size)
            placed = [(one, parts) for one in members if (parts := _place(source, one, strip))]
            for member, parts in placed:
                writer = atomic_writer(folder.joinpath(*parts), durable=False, raw=True)
                with cast("IO[bytes]", member.open()) as content, writer as stream:
                    shutil.copyfileobj(content, stream, MIB)
                advance(1)
    except _DAMAGE as error:
        problem = f"is not a whole zip or tar archive ({str(error).partition(':')[0]})"
        raise InputError(source, "", problem, "fetch it again", code="bad_archive") from None
    return len(placed)


def _zip_members(path: Path, stack: ExitStack) -> Iterator[_Member]:
    archive = stack.enter_context(zipfile.ZipFile(path))
    for entry in archive.infolist():
        link = stat.S_ISLNK(entry.external_attr >> 16)
        kind: _Kind = "folder" if entry.is_dir() else "other" if link else "file"
        yield _Member(entry.filename, entry.file_size, kind, partial(archive.open, entry))


def _tar_members(path: Path, stack: ExitStack) -> Iterator[_Member]:
    archive = stack.enter_context(tarfile.TarFile.open(path, "r:*"))
    for entry in archive:
        kind: _Kind = "folder" if entry.isdir() else "file" if entry.isfile() else "other"
        yield _Member(entry.name, entry.size, kind, partial(archive.extractfile, entry))
    # Tar has no checksum of content. The compressor's is at the end, where tarfile never reads.
    assert archive.fileobj is not None
    if len(archive.fileobj.read(_MOST_PADDING)) == _MOST_PADDING:
        raise tarfile.ReadError("data follows its last member")


def _within_limits(source: Source, members: Iterator[_Member], stored: int) -> Iterator[_Member]:
    room = limit = max(FREE_EXPANSION_BYTES, MAX_EXPANSION_RATIO * stored)
    for count, member in enumerate(members, 1):
        room -= max(member.size, 0)
        if count > MAX_UNPACKED_ENTRIES:
            raise too_large(source, f"has over {MAX_UNPACKED_ENTRIES:,} entries")
        if room < 0:
            raise expands_too_far(source, limit)
        yield member


def _place(source: Source, member: _Member, strip: str) -> tuple[str, ...]:
    """The parts of a member's path in the folder, or none if it is not to be written."""
    path = PurePosixPath(member.name.replace("\\", "/"))
    parts = path.parts[1:] if path.parts[:1] == (strip,) else path.parts
    if member.kind == "other" or (parts and not is_confined("/".join(parts))):
        problem = "is a link or a device" if member.kind == "other" else "points outside the folder"
        fix = "get the archive from a source that you trust"
        raise InputError(source, shown(member.name), problem, fix, code="bad_archive")
    litter = "__MACOSX" in parts or path.name.startswith("._")
    return () if member.kind == "folder" or litter else parts
