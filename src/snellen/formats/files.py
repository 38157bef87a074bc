"""The bytes of a source, expanded if it is gzipped, and the encoding that they are in."""

from __future__ import annotations

import codecs
import gzip
import io
import math
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, BinaryIO

from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.formats.guard import note_read, unguarded
from snellen.formats.kinds import other_kind
from snellen.formats.limits import (
    FREE_EXPANSION_BYTES,
    FREE_VALUES,
    MAX_FILE_BYTES,
    MAX_VALUES_A_BYTE,
    MIB,
    allowed_expansion,
)

GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")
PIECE = 4 * MIB
_TELLING_BYTES = 4  # enough for any mark or magic number here
_WIDE = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
_NO_SURROGATES = bytes.maketrans(bytes(range(0xD8, 0xE0)), b"N" * 8)


@dataclass(frozen=True, slots=True, eq=False)
class Unpacked(Source):
    """A file that came out of an archive. Packing it again and again buys it no more room."""

    allowance: int = 0  # the bytes that it may expand to, if it is itself compressed
    packed: int = 0  # the bytes that it took in the archive


def expansion_limit(source: Source, compressed: int) -> int:
    """How many bytes so many of a source's compressed bytes may expand to."""
    limit = allowed_expansion(compressed)
    return min(limit, source.allowance) if isinstance(source, Unpacked) else limit


def check_values(source: Source, data: bytes, marks: bytes) -> None:
    """Refuse content with far more values than its stored size explains, before it is parsed.

    Each of the bytes in `marks` counts as one value. A file that was not compressed always passes.
    """
    share = expansion_limit(source, 0) / FREE_EXPANSION_BYTES  # an archive's members share it
    if len(data) <= (limit := int(FREE_VALUES * share)):
        return
    with open_raw(source) as stream:
        packed = source.packed if isinstance(source, Unpacked) else stored_size(stream)
    limit = max(limit, MAX_VALUES_A_BYTE * packed)
    if len(data) > limit and sum(map(data.count, marks)) > limit:
        raise too_large(source, f"expands past the limit of {limit:,} values")


@contextmanager
def open_raw(source: Source) -> Iterator[BinaryIO]:
    """Open a file as it is stored. Failures of the disk or of memory become input errors.

    The stream can always seek: a pipe is read to its end, and its source keeps the bytes.
    """
    try:
        with _open(source) as stream:
            yield stream
    except BrokenPipeError:  # of the caller's output
        raise
    except OSError as error:
        raise unreadable(source, error) from None
    except MemoryError:
        raise too_large(source, "does not fit in memory") from None


def _open(source: Source) -> BinaryIO:
    if source.data is not None:
        return io.BytesIO(source.data)
    if source.path is None:
        problem = f"is a {type(source.value).__name__}, where a file is needed"
        raise InputError(source, "", problem, "pass the file's path", code="bad_type")
    try:
        stream = source.path.open("rb")
    except ValueError:  # a name that no file can have
        raise FileNotFoundError from None
    if stat.S_ISREG((status := os.fstat(stream.fileno())).st_mode):
        try:
            note_read(status)
        except InputError:
            stream.close()
            raise
        return stream
    with stream:
        data = joined(source, _pieces(source, stream, PIECE))
    object.__setattr__(source, "data", data)  # a pipe gives them once, and readers look twice
    return io.BytesIO(data)


def is_file(path: str | Path) -> bool:
    """Whether a file is there. Unlike `Path.is_file`, it never raises on a name from user data."""
    return os.path.isfile(path)  # noqa: PTH113


def unreadable(source: object, error: OSError) -> InputError:
    """Explain why the system would not give us a file."""
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return InputError(source, "", "no such file", "check the path", code="missing_file")
    if isinstance(error, IsADirectoryError):
        return InputError(source, "", "is a folder", "name a file in it", code="not_a_file")
    problem = f"cannot be read ({error.strerror or error})"
    return InputError(source, "", problem, "check the file's permissions", code="unreadable")


def too_large(source: object, problem: str) -> InputError:
    """Refuse a file for its size."""
    fix = "check that it is the right file; if it is, store it uncompressed or in parts"
    return InputError(source, "", problem, fix, code="too_large")


def expands_too_far(source: object, limit: int) -> InputError:
    """Refuse compressed data that would pass its `expansion_limit`."""
    amount = f"{limit // MIB:,} MiB" if limit >= MIB else f"{limit:,} bytes"
    return too_large(source, f"expands past the limit of {amount}")


def stored_size(stream: IO[bytes]) -> int:
    """The size of a file that has not been read from yet."""
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    return size


def iter_bytes(source: Source, piece: int = PIECE) -> Iterator[bytes]:
    """Yield a file's content a piece at a time, expanded if it is gzipped."""
    with open_raw(source) as stream:
        read = _gunzipped if _start(source, stream).startswith(GZIP_MAGIC) else _pieces
        yield from read(source, stream, max(piece, _TELLING_BYTES))


def _start(source: Source, stream: BinaryIO) -> bytes:
    """Refuse a file that is too large; else give its first bytes, and rewind."""
    start = stream.read(_TELLING_BYTES)
    _check_size(source, stored_size(stream))
    return start


def _check_size(source: Source, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise too_large(source, f"is over the limit of {MAX_FILE_BYTES // MIB:,} MiB")


def _pieces(source: Source, stream: BinaryIO, piece: int) -> Iterator[bytes]:
    size = 0
    while block := stream.read(piece):
        size += len(block)
        _check_size(source, size)
        yield block


def _gunzipped(source: Source, stream: BinaryIO, piece: int) -> Iterator[bytes]:
    size = 0
    try:
        with gzip.GzipFile(fileobj=stream) as expanded:
            while block := expanded.read(piece):
                size += len(block)
                # Going by what has been read so far stops a large bomb as soon as a small one.
                if size > (limit := expansion_limit(source, stream.tell())):
                    raise expands_too_far(source, limit)
                yield block
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        problem = f"is damaged gzip data ({'cut short' if type(error) is EOFError else error})"
        raise InputError(source, "", problem, "copy it again", code="bad_gzip") from None


def read_bytes(source: Source) -> bytes:
    """Read a whole file, expanded if it is gzipped."""
    with open_raw(source) as stream:
        if not _start(source, stream).startswith(GZIP_MAGIC):
            return stream.read()
    return joined(source, iter_bytes(source))


def gunzipped(source: Source) -> Source:
    """The source itself, or its content if it is gzipped: for readers that must seek."""
    with open_raw(source) as stream:
        if not _start(source, stream).startswith(GZIP_MAGIC):
            return source
        allowance = expansion_limit(source, size := stored_size(stream))
    data = read_bytes(source)
    return Unpacked(source.name, data=data, upload=source.upload, allowance=allowance, packed=size)


@unguarded()
def read_head(source: Source, size: int = 4096) -> bytes:
    """Read the start of a file, expanded if it is gzipped, to tell what kind it is."""
    return next(iter_bytes(source, size), b"")[:size]


def as_utf8(source: Source, blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Convert blocks of text to UTF-8 without a byte-order mark.

    Bytes that claim no other encoding pass unchecked: `decode_text` reports any that are not UTF-8.
    """
    first = next(blocks, b"")
    encoding = wide_encoding(first)
    if encoding is None:
        yield first.removeprefix(codecs.BOM_UTF8)
        yield from blocks
        return
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        yield decoder.decode(first).encode()
        for block in blocks:
            yield decoder.decode(block).encode()
        decoder.decode(b"", final=True)
    except UnicodeError:
        problem = f"starts as {encoding} text but does not go on so"
        raise InputError(source, "", problem, "save it as UTF-8", code="bad_encoding") from None


def encoding_of(data: bytes, allowed: list[str]) -> str:
    """Name the allowed encoding that the bytes are in, or UTF-8 if none of them fits.

    The library ranks readings by how much they look like prose, which fails on tables of
    numbers. So the shortest one wins: ``[]`` rather than ``嬀崀``, and ``é`` rather than ``Ã©``.
    """
    from charset_normalizer import from_bytes

    found = from_bytes(data, cp_isolation=allowed, threshold=math.inf, preemptive_behaviour=False)
    best = min(found, key=lambda reading: len(reading.output()), default=None)
    return best.encoding.upper().replace("_", "-") if best else "UTF-8"


def wide_encoding(start: bytes) -> str | None:
    """Name the encoding if these first bytes are UTF-16 or UTF-32 text."""
    start = start[:_TELLING_BYTES]
    if not ({0xFE, 0xFF} <= {*start} or (start.count(0) == 2 and b"\0\0" not in start)):
        return None  # no mark and no padding: UTF-8 need not pay for importing the library
    return encoding_of(start.translate(_NO_SURROGATES), _WIDE)  # the cut may halve an emoji


def decode_text(source: object, data: bytes, encoding: str = "UTF-8") -> str:
    """Decode text, or name the line that is in another encoding."""
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        if not data.startswith(b"<?xml") and (known := other_kind(source, data, "bad_encoding")):
            raise known from None
        line = data.count(b"\n", 0, error.start) + 1
        problem = f"byte 0x{data[error.start]:02x} is not UTF-8 text"
        fix = "check that it is the right file; if it is, save it as UTF-8"
        raise InputError(source, f"line {line}", problem, fix, code="bad_encoding") from None


def joined(source: Source, blocks: Iterator[bytes]) -> bytes:
    """All the blocks as one."""
    whole = io.BytesIO()  # grows in place, where joining a list would hold two copies
    try:
        whole.writelines(blocks)
        return whole.getvalue()
    except MemoryError:
        whole.close()
        raise too_large(source, "does not fit in memory") from None
