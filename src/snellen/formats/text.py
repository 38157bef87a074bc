"""The text of a file, which may be gzipped, alone in a zip archive, or in UTF-16 or UTF-32."""

from __future__ import annotations

import codecs
from collections.abc import Iterator

from snellen.core.source import Source
from snellen.formats import files
from snellen.formats.guard import unguarded
from snellen.formats.tree import only_member


def iter_utf8(source: Source, piece: int = files.PIECE) -> Iterator[bytes]:
    """Yield a file as UTF-8 without a byte-order mark. A piece may end inside a character."""
    if files.read_head(source, 4).startswith(files.ZIP_MAGICS):
        source = only_member(files.gunzipped(source))
    return files.as_utf8(source, files.iter_bytes(source, piece))


def read_utf8(source: Source) -> bytes:
    """Read a whole file as UTF-8 without a byte-order mark."""
    start = files.read_head(source, 4)
    if start.startswith((*files.ZIP_MAGICS, codecs.BOM_UTF8)) or files.wide_encoding(start):
        return files.joined(source, iter_utf8(source))
    return files.read_bytes(source)


def read_text(source: Source, marks: bytes = b"\n\r,{") -> str:
    """Read a whole text file, with every kind of line ending as a newline.

    `marks` are the bytes that each stand for one value, for `files.check_values`.
    """
    files.check_values(source, data := read_utf8(source), marks)
    text = files.decode_text(source, data).lstrip("\ufeff")  # converters can add a second mark
    return text.replace("\r\n", "\n").replace("\r", "\n")


@unguarded()
def head_text(source: Source, size: int = 16384) -> str:
    """The start of any file as text, to tell what kind it is. Other bytes become U+FFFD."""
    return next(iter_utf8(source, size), b"").decode(errors="replace")
