"""JSON and JSON Lines, each accepted in place of the other, with errors that name the line."""

from __future__ import annotations

import gc
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from snellen.core.errors import InputError, shown
from snellen.core.source import Source
from snellen.formats.atomic import atomic_writer, write_bytes
from snellen.formats.files import decode_utf8, read_utf8, too_large
from snellen.formats.limits import MAX_NESTING

_SPACE = re.compile(r"[\s\ufeff]*")  # files joined with cat have marks in the middle
_NOT_JSON = (
    ("version https://git-lfs", "is a Git LFS pointer, not the data", "run `git lfs pull`"),
    ("<", "is HTML or XML, not JSON", "download the raw file, not the page that shows it"),
)


@dataclass(frozen=True, slots=True)
class Records:
    """The objects of a JSON array or of JSON Lines."""

    rows: Sequence[Mapping[str, Any]]
    lines: Sequence[int] | None = None  # where each starts, if they are JSON Lines

    def label(self, index: int) -> str:
        """Name a row for a message, counting from 1."""
        return f"line {self.lines[index]}" if self.lines else f"record {index + 1}"

    def labelled(self) -> Iterator[tuple[str, Mapping[str, Any]]]:
        """Yield each row after its label."""
        return ((self.label(index), row) for index, row in enumerate(self.rows))


@contextmanager
def paused_gc() -> Iterator[None]:
    """Stop the cycle collector, which rescans everything while a parser makes many objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_json(source: Source) -> Any:
    """Read one document, or JSON Lines as a list. A loaded source gives its value.

    NaN and Infinity, as Python writes them, are read, so that callers can name the record.
    """
    if source.is_loaded:
        return source.value
    values, lines = parse_json(source, read_utf8(source))
    return values[0] if lines is None else values


def read_records(source: Source) -> Records:
    """Read a list of objects from a JSON array, from JSON Lines or from a loaded list."""
    if source.is_loaded:
        values, lines = [source.value], None
    else:
        values, lines = parse_json(source, read_utf8(source))
    if lines is None and isinstance(values[0], list | tuple):
        values = list(values[0])
    records = Records(values, lines)
    for index, row in enumerate(values):
        if not isinstance(row, dict | Mapping):
            problem = f"is {shown(row)}, not an object"
            fix = "write a list of objects, or one object a line"
            raise InputError(source, records.label(index), problem, fix, code="bad_record")
    return records


def parse_json(source: object, data: bytes) -> tuple[list[Any], list[int] | None]:
    """Parse UTF-8 into its documents and, if there are several, the line of each."""
    try:
        with paused_gc():
            try:
                return [msgspec.json.decode(data)], None
            except (msgspec.MsgspecError, UnicodeDecodeError):
                values, lines = _documents(source, decode_utf8(source, data))
    except RecursionError:
        problem = f"is nested more than {MAX_NESTING} levels deep"
        fix = "check that it is the right file"
        raise InputError(source, "", problem, fix, code="too_deep") from None
    except MemoryError:
        raise too_large(source, "does not fit in memory") from None
    return values, lines if len(values) > 1 else None


def repeated_keys(data: bytes) -> list[str]:
    """The keys that occur twice at the top of one valid JSON object. Parsers keep the last."""
    with paused_gc():
        pairs = json.loads(data, object_pairs_hook=list)
    return [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]


def _documents(source: object, text: str) -> tuple[list[Any], list[int]]:
    decoder = json.JSONDecoder()
    values: list[Any] = []
    lines: list[int] = []
    line, counted, start = 1, 0, _skip(text, 0)
    if start == len(text):
        fix = "check the program that wrote it; a list of nothing is written []"
        raise InputError(source, "", "is empty", fix, code="empty_file")
    while start < len(text):
        line += text.count("\n", counted, start)
        counted = start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise _syntax_error(source, text, error) from None
        except ValueError:
            problem, fix = "holds a number with too many digits", "check that it is the right file"
            raise InputError(source, f"line {line}", problem, fix, code="not_json") from None
        values.append(value)
        lines.append(line)
        start = _skip(text, end)
    if re.search(r"\\u[dD][89a-fA-F]", text):
        values = _without_half_characters(values)
    return values, lines


def _without_half_characters(values: list[Any]) -> list[Any]:
    """Replace lone surrogates, which text cut inside an emoji leaves and UTF-8 cannot hold."""
    text = re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(values, ensure_ascii=False))
    return list(json.loads(text))


def _skip(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start


def _syntax_error(source: object, text: str, error: json.JSONDecodeError) -> InputError:
    for start, problem, fix in _NOT_JSON:
        if text[:200].lstrip().startswith(start):
            return InputError(source, "", problem, fix, code="not_json")
    rest = text[error.pos : error.pos + 200].rstrip()
    before = text[max(0, error.pos - 200) : error.pos].rstrip()
    near_end = error.pos + 200 >= len(text) and re.fullmatch(r"[\w.+-]*", rest) is not None
    if (near_end and before) or error.msg.startswith("Unterminated string"):
        problem = "the JSON is cut short"
        fix = "write or copy the file again: it is truncated"
    elif rest.startswith("'"):
        problem = "has single quotes, as Python prints them, so it is not JSON"
        fix = "write it with json.dump, not with str or print"
    elif rest.startswith(("//", "/*", "#")):
        problem, fix = "has a comment, which JSON does not allow", "remove the comment"
    elif "trailing comma" in error.msg or (rest[:1] in ("]", "}") and before.endswith(",")):
        problem, fix = "has a comma before a closing bracket", "remove the comma"
    else:
        problem = f"is not valid JSON near {shown(rest[:30])} ({error.msg.lower()})"
        fix = "check that it is the right file, and write it with a JSON library"
    where = f"line {error.lineno}, column {error.colno}"
    return InputError(source, where, problem, fix, code="not_json")


def encode_json(value: object, *, indent: int = 0) -> bytes:
    """Write UTF-8 JSON, compact unless indented. NumPy values and paths are taken; NaN is null."""
    data = msgspec.json.encode(value, enc_hook=_plain)
    return msgspec.json.format(data, indent=indent) if indent else data


def write_json(path: Path, value: object, *, indent: int = 0) -> None:
    """Write one document, atomically."""
    write_bytes(path, encode_json(value, indent=indent) + b"\n")


def write_json_lines(path: Path, rows: Iterable[object]) -> None:
    """Write one document a line, atomically."""
    with atomic_writer(path) as stream:
        stream.writelines(encode_json(row) + b"\n" for row in rows)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Path):
        return str(value)
    raise NotImplementedError(f"{type(value).__name__} cannot be written as JSON")
