"""A long JSON array, or JSON Lines, as many short arrays that each parse alone.

Parsing a piece at a time keeps the objects in the processor's cache and memory flat. Cuts are
made between ``}`` and ``{`` without parsing. A cut inside a string or a nested list leaves a
piece that is not valid JSON, so a caller whose pieces all parse has read the file right, and
one that meets a bad piece falls back on `snellen.formats.json`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

PIECE_BYTES = 1 << 17
_BETWEEN_ITEMS = re.compile(rb"\}\s*,\s*\{")
_BETWEEN_LINES = re.compile(rb"\}\s*\n\s*\{")
_WINDOW = 1 << 16


def array_pieces(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Regroup blocks of UTF-8, cut anywhere, into JSON arrays of whole objects."""
    pending: list[bytes | memoryview] = []
    is_array = None
    for block in blocks:
        if is_array is None:
            block = block.lstrip()
            if not block:
                continue
            is_array = block.startswith(b"[")
            pending = [] if is_array else [b"["]
        cut = _last_cut(block, _BETWEEN_ITEMS if is_array else _BETWEEN_LINES)
        view = memoryview(block)
        if cut is None:
            pending.append(view)
            continue
        yield _joined([*pending, view[: cut.start() + 1], b"]"], is_array)
        pending = [b"[", view[cut.end() - 1 :]]
    yield _joined(pending if is_array in (True, None) else [*pending, b"]"], bool(is_array))


def _joined(parts: list[bytes | memoryview], is_array: bool) -> bytes:
    piece = b"".join(parts)
    return piece if is_array else _BETWEEN_LINES.sub(b"},{", piece)


def _last_cut(block: bytes, between: re.Pattern[bytes]) -> re.Match[bytes] | None:
    end = len(block)
    while (end := block.rfind(b"}", 0, end)) >= 0:
        if cut := between.match(block, end):
            return cut
    return None


def split_array(path: Path, shares: Iterable[float]) -> list[tuple[int, int]]:
    """Divide a plain JSON array on disk into byte ranges, near these fractions of its size.

    A file of any other kind is one range.
    """
    size = path.stat().st_size
    starts, ends = [0], []
    with path.open("rb") as stream:
        if re.match(rb"\s*\[\s*\{", stream.read(256)):
            for share in shares:
                place = stream.seek(max(int(size * share), starts[-1]))
                if cut := _BETWEEN_ITEMS.search(stream.read(_WINDOW)):
                    ends.append(place + cut.start() + 1)
                    starts.append(place + cut.end() - 1)
    return list(zip(starts, [*ends, size], strict=True))


def range_blocks(path: Path, start: int, end: int) -> Iterator[bytes]:
    """Yield one range from `split_array`, with the brackets that make it an array of its own."""
    if start:
        yield b"["
    with path.open("rb", buffering=0) as stream:
        stream.seek(start)
        while start < end and (block := stream.read(min(PIECE_BYTES, end - start))):
            start += len(block)
            yield block
        if stream.read(1):
            yield b"]"
