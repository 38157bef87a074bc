"""Bytes and text from a source: through gzip, a zip of one file, a byte-order mark or UTF-16."""

from __future__ import annotations

import codecs
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, BinaryIO

from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.formats.limits import MAX_FILE_BYTES, MIB, allowed_expansion

GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")
_PIECE = 4 * MIB
_MARKS = (  # UTF-32's little-endian mark starts with UTF-16's, so it goes first
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


@contextmanager
def open_raw(source: Source) -> Iterator[BinaryIO]:
    """Open a file as it is stored. Failures of the disk or of memory become input errors."""
    try:
        if source.data is not None:
            yield io.BytesIO(source.data)
        elif source.path is not None:
            with source.path.open("rb") as stream:
                yield stream
        else:
            problem = f"is a {type(source.value).__name__}, where a file is needed"
            raise InputError(source, "", problem, "pass the file's path", code="bad_type")
    except OSError as error:
        raise unreadable(source, error) from None
    except MemoryError:
        raise too_large(source, "does not fit in memory") from None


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


def stored_size(stream: IO[bytes]) -> int:
    """The size of a file that has not been read from yet; 0 for a pipe."""
    if not stream.seekable():
        return 0
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    return size


def iter_bytes(source: Source, piece: int = _PIECE) -> Iterator[bytes]:
    """Yield a file's content a piece at a time, expanded if it is gzipped."""
    with open_raw(source) as stream:
        size = stored_size(stream)
        if size > MAX_FILE_BYTES:
            raise too_large(source, f"is over the limit of {MAX_FILE_BYTES // MIB:,} MiB")
        block = stream.read(max(piece, 4))
        if block.startswith(GZIP_MAGIC):
            yield from _gunzip(source, block, stream, size, piece)
            return
        while block:
            yield block
            block = stream.read(piece)


def _gunzip(
    source: Source, block: bytes, stream: BinaryIO, size: int, piece: int
) -> Iterator[bytes]:
    inflater, taken, given = zlib.decompressobj(wbits=31), len(block), 0
    try:
        while True:
            out = inflater.decompress(block, max(piece, 4))
            given += len(out)
            if given > (limit := allowed_expansion(max(size, taken))):
                raise too_large(source, f"expands past the limit of {limit // MIB:,} MiB")
            if out:
                yield out
            block = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            if not block:
                block = stream.read(piece)
                taken += len(block)
            if inflater.eof:
                if not block.strip(b"\0"):
                    return
                inflater = zlib.decompressobj(wbits=31)  # files joined with cat
            elif not block and not out:
                raise zlib.error("it ends early")
    except zlib.error as error:
        problem = f"is damaged gzip data ({error})"
        raise InputError(source, "", problem, "copy it again", code="bad_gzip") from None


def read_bytes(source: Source) -> bytes:
    """Read a whole file, expanded if it is gzipped."""
    return _join(source, iter_bytes(source))


def read_head(source: Source, size: int = 4096) -> bytes:
    """Read the start of a file, expanded if it is gzipped, to tell what kind it is."""
    head = b""
    for block in iter_bytes(source, size):
        head += block
        if len(head) >= size:
            break
    return head[:size]


def iter_utf8(source: Source, piece: int = _PIECE) -> Iterator[bytes]:
    """Yield a text file as UTF-8 without a byte-order mark. A piece may end inside a character.

    A zip archive that holds one file is read as that file. Bytes that claim no other encoding
    pass unchecked: whoever decodes them reports those that are not UTF-8.
    """
    blocks = iter_bytes(source, piece)
    first = next(blocks, b"")
    if first.startswith(ZIP_MAGICS):
        from snellen.formats.tree import only_member

        blocks = iter_bytes(only_member(source), piece)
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
        problem = f"starts as {encoding.upper()} text but does not go on so"
        raise InputError(source, "", problem, "save it as UTF-8", code="bad_encoding") from None


def wide_encoding(start: bytes) -> str | None:
    """Name the encoding if these first bytes are UTF-16 or UTF-32 text."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    zeros = [byte == 0 for byte in start[:4]]
    if zeros == [False, True, False, True]:
        return "utf-16-le"
    return "utf-16-be" if zeros == [True, False, True, False] else None


def read_utf8(source: Source) -> bytes:
    """Read a whole text file; see `iter_utf8`."""
    return _join(source, iter_utf8(source))


def read_text(source: Source) -> str:
    """Read a whole text file, with every kind of line ending as a newline."""
    return decode_utf8(source, read_utf8(source)).replace("\r\n", "\n").replace("\r", "\n")


def head_text(source: Source, size: int = 16384) -> str:
    """The start of any file as text, to tell what kind it is. Other bytes become U+FFFD."""
    return next(iter_utf8(source, size), b"").decode(errors="replace")


def decode_utf8(source: object, data: bytes) -> str:
    """Decode text, or name the line that is in another encoding."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        problem = f"byte 0x{data[error.start]:02x} is not UTF-8 text"
        fix = "check that it is the right file; if it is, save it as UTF-8"
        raise InputError(source, f"line {line}", problem, fix, code="bad_encoding") from None


def _join(source: Source, blocks: Iterator[bytes]) -> bytes:
    whole = io.BytesIO()  # grows in place, where joining a list would hold two copies
    try:
        whole.writelines(blocks)
        return whole.getvalue()
    except MemoryError:
        whole.close()
        raise too_large(source, "does not fit in memory") from None
