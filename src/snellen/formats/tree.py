"""A folder or a zip archive, read alike and never extracted."""

from __future__ import annotations

import os
import unicodedata
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, cast

from snellen.core.errors import InputError, shown, some
from snellen.core.source import Source
from snellen.formats.files import (
    GZIP_MAGIC,
    ZIP_MAGICS,
    Unpacked,
    as_utf8,
    expands_too_far,
    expansion_limit,
    iter_bytes,
    open_raw,
    stored_size,
    too_large,
    unreadable,
)
from snellen.formats.guard import unguarded
from snellen.formats.ids import composed
from snellen.formats.kinds import other_kind
from snellen.formats.limits import MAX_ARCHIVE_ENTRIES

if TYPE_CHECKING:  # every command asks whether its input is an archive, and few are
    import zipfile

_LITTER = {"__MACOSX", "Thumbs.db", "desktop.ini", "__pycache__"}
_UTF8_NAMES = 0x800
_ENTRY_MAGIC = b"PK\x01\x02"
_DEEPEST = 32
_HEAD_BYTES = 65_536
_DAMAGE = (zlib.error, EOFError, ValueError, OverflowError, RuntimeError, OSError)


class Tree(ABC):
    """Files by relative name, with forward slashes. Hidden files and system litter are absent."""

    def __init__(self, source: Source) -> None:
        self.source = source

    @cached_property
    def names(self) -> Sequence[str]:
        """Every file, sorted. This walks a whole folder, so prefer `list` or `in` on a big one."""
        return self.list(_DEEPEST)

    @abstractmethod
    def list(self, depth: int) -> Sequence[str]:
        """The files that lie under at most `depth` folders, sorted."""

    @abstractmethod
    def __contains__(self, name: str) -> bool: ...

    @abstractmethod
    def size(self, name: str) -> int:
        """How many bytes `stream` gives for a file that is there."""

    @abstractmethod
    def stream(self, name: str) -> AbstractContextManager[IO[bytes]]:
        """Open a file that is there, as it is stored, without holding all of it in memory."""

    @abstractmethod
    def _file(self, name: str) -> Source: ...

    def file(self, name: str) -> Source:
        """One file, as a source that outlives the tree. A name cannot lead outside."""
        if name not in self:
            fix = "add the file, or correct its name"
            raise InputError(self.source, "", f"holds no {shown(name)}", fix, code="missing_file")
        return self._file(name)

    @unguarded()
    def head(self, name: str) -> str:
        """The start of a file as text, to tell what kind it is, however large it is."""
        with self.stream(name) as stream:
            start = Source(name, data=stream.read(_HEAD_BYTES))
        head = next(as_utf8(start, iter_bytes(start, _HEAD_BYTES // 4)))
        return "" if head.startswith(ZIP_MAGICS) else head.decode(errors="replace")

    def only(self, candidates: Sequence[str], what: str) -> Source:
        """The one candidate. None, or several, is refused with their names."""
        if len(candidates) == 1:
            return self.file(candidates[0])
        if candidates:
            problem = f"holds several files that could be {what}: {some(candidates, 8)}"
            raise InputError(self.source, "", problem, "name the one to use", code="ambiguous")
        found = some(self.list(2), 8) or "nothing"
        problem = f"holds no file that could be {what} (found: {found})"
        raise InputError(self.source, "", problem, "check the path", code="missing_file")


class _Folder(Tree):
    def __init__(self, source: Source, root: Path) -> None:
        super().__init__(source)
        self._root = root

    def list(self, depth: int) -> Sequence[str]:
        try:
            return sorted(self._walk(self._root, "", depth, frozenset()))
        except OSError as error:
            raise unreadable(self.source, error) from None

    def _walk(self, folder: Path, prefix: str, depth: int, above: frozenset[str]) -> Iterator[str]:
        if (real := os.path.realpath(folder)) in above:  # links can form loops
            return
        with os.scandir(folder) as scan:
            entries = [entry for entry in scan if not _is_litter(entry.name)]
        for entry in entries:
            if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):  # noqa: PTH112
                yield prefix + entry.name
            elif depth and os.access(entry, os.R_OK):
                inside = f"{prefix}{entry.name}/"
                yield from self._walk(Path(entry), inside, depth - 1, above | {real})

    def _path(self, name: str) -> Path | None:
        spellings = (name, composed(name), unicodedata.normalize("NFD", name))
        paths = (self._root / one for one in spellings if is_confined(one))
        return next(filter(os.path.isfile, paths), None)

    def __contains__(self, name: str) -> bool:
        return self._path(name) is not None

    def size(self, name: str) -> int:
        with self.stream(name) as stream:
            return stored_size(stream)

    def stream(self, name: str) -> AbstractContextManager[IO[bytes]]:
        return open_raw(self.file(name))

    def _file(self, name: str) -> Source:
        label = str(Path(self.source.name) / name)
        return Source(label, path=self._path(name), upload=self.source.upload)


class _Zip(Tree):
    def __init__(self, source: Source, archive: zipfile.ZipFile, limit: int) -> None:
        super().__init__(source)
        self._archive = archive
        self._members: dict[str, zipfile.ZipInfo] = {}
        entries = archive.infolist()
        if sum(entry.file_size for entry in entries) > limit:
            raise expands_too_far(source, limit)
        # Members that are compressed in their turn share the limit, by size or else equally.
        packed = sum(entry.compress_size for entry in entries)
        self._room_per_byte = limit / max(1, packed)
        self._least_room = limit // max(1, len(entries))
        for entry in entries:
            self._add(entry)

    def _add(self, entry: zipfile.ZipInfo) -> None:
        from zipfile import ZIP_DEFLATED, ZIP_STORED

        spelt = _member_name(entry)
        if not spelt or spelt.endswith("/"):
            return
        name = PurePosixPath(spelt).as_posix()
        if not is_confined(name):
            raise self._refuse(name, "points outside the archive")
        if any(map(_is_litter, name.split("/"))):
            return
        if name in self._members:
            raise self._refuse(name, "occurs twice")
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise self._refuse(name, "is compressed by a method other than deflate")
        if entry.flag_bits & 1:
            raise self._refuse(name, "is encrypted")
        self._members[name] = entry

    def _refuse(self, name: str, problem: str) -> InputError:
        fix = "make the archive again with a plain `zip -r`"
        return InputError(self.source, shown(name), problem, fix, code="bad_archive")

    def list(self, depth: int) -> Sequence[str]:
        return sorted(name for name in self._members if name.count("/") <= depth)

    def __contains__(self, name: str) -> bool:
        return composed(name) in self._members

    def size(self, name: str) -> int:
        return self._members[composed(name)].file_size

    @contextmanager
    def stream(self, name: str) -> Iterator[IO[bytes]]:
        from zipfile import BadZipFile

        try:
            with self._archive.open(self._members[composed(name)]) as member:
                yield member
        except (BadZipFile, *_DAMAGE) as error:
            raise self._refuse(name, f"is damaged ({error})") from None

    def _file(self, name: str) -> Source:
        with self.stream(name) as member:
            data = member.read(self.size(name) + 1)  # bounded, whatever the data expands to
        packed = self._members[composed(name)].compress_size
        room = max(int(self._room_per_byte * packed), self._least_room)
        label, upload = f"{self.source}/{name}", self.source.upload
        return Unpacked(label, data=data, upload=upload, allowance=room, packed=packed)


class _EntryCounter:
    """A stream that refuses a vast list of entries before zipfile makes an object of each."""

    def __init__(self, source: Source, stream: IO[bytes]) -> None:
        self._source, self._stream = source, stream
        self.counting = True

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        if self.counting and data.count(_ENTRY_MAGIC) > MAX_ARCHIVE_ENTRIES:
            raise too_large(self._source, f"has over {MAX_ARCHIVE_ENTRIES:,} entries")
        return data

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)


@unguarded()
def is_zip(source: Source) -> bool:
    """Whether the source is a file that starts as a zip archive does."""
    if source.is_loaded or source.is_folder:
        return False
    with open_raw(source) as stream:
        return stream.read(4).startswith(ZIP_MAGICS)


def is_tree(source: Source) -> bool:
    """Whether `open_tree` can open the source."""
    return source.is_folder or is_zip(source)


@contextmanager
def open_tree(source: Source, allowance: int = 0) -> Iterator[Tree]:
    """Open a folder or a zip archive. Threads may read from it at the same time.

    A zip may expand to `allowance` bytes, where that is more than the usual limit.
    """
    if source.path is not None and source.is_folder:
        yield _Folder(source, source.path)
        return
    from zipfile import BadZipFile, ZipFile

    with open_raw(source) as stream:
        size = stored_size(stream)
        start, counter = stream.read(512), _EntryCounter(source, stream)
        try:
            archive = ZipFile(cast("IO[bytes]", counter))
        except (BadZipFile, *_DAMAGE) as error:
            raise _not_an_archive(source, start, error) from None
        counter.counting = False
        with archive:
            yield _Zip(source, archive, max(expansion_limit(source, size), allowance))


def _not_an_archive(source: Source, start: bytes, error: Exception) -> InputError:
    if start.startswith(ZIP_MAGICS):
        problem, fix = f"is not a whole zip archive ({error})", "copy it again"
    elif start.startswith(GZIP_MAGIC):
        problem, fix = "is a gzip file, not a folder or a zip archive", "unpack it first"
    elif known := other_kind(source, start, "bad_archive"):
        return known
    else:
        problem, fix = "is neither a folder nor a zip archive", "check the path"
    return InputError(source, "", problem, fix, code="bad_archive")


def only_member(source: Source) -> Source:
    """The single file in a zip archive."""
    with open_tree(source) as tree:
        if "[Content_Types].xml" in tree:
            fix = "save it as CSV"
            raise InputError(source, "", "is an Office document", fix, code="wrong_format")
        return tree.only(tree.names, "the data")


def is_confined(name: str) -> bool:
    """Whether a relative name stays inside the folder that it is joined to, on any system."""
    parts = name.replace("\\", "/").split("/")
    return bool(parts[0]) and ".." not in parts and parts[0][1:2] != ":" and "\0" not in name


def _is_litter(part: str) -> bool:
    return part.startswith(".") or part in _LITTER


def _member_name(entry: zipfile.ZipInfo) -> str:
    name = entry.filename
    if not entry.flag_bits & _UTF8_NAMES:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()  # macOS writes UTF-8 without saying so
    return composed(name.replace("\\", "/"))
