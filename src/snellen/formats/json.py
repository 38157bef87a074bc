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
import numpy as np

from snellen.core.errors import InputError, counted, shown, some
from snellen.core.source import Source
from snellen.formats.atomic import atomic_writer, write_bytes
from snellen.formats.files import check_values, decode_text, too_large
from snellen.formats.kinds import other_kind
from snellen.formats.limits import MAX_EMPTY_RECORDS, MAX_NESTING
from snellen.formats.text import read_utf8

_SPACE = re.compile(r"[\s\ufeff]*")  # files joined with cat have marks in the middle
_RIGHT_FILE = "check that it is the right file"
_SURROGATES = "[\ud800-\udfff]"
_EMPTY_RECORDS = re.compile(rb"\s*+\[?(?:\s*+\{\s*+\}\s*+,?){%d}" % MAX_EMPTY_RECORDS)
_STEPS = bytes.maketrans(b"[{]}:", b"\x01\x01\xff\xff\x00")  # as int8: in, out, and a key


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


def parse_json(source: Source, data: bytes) -> tuple[list[Any], list[int] | None]:
    """Parse UTF-8 into its documents and, if there are several, the line of each.

    A key that occurs twice at the top of a single document is refused, not overwritten.
    """
    check_bulk(source, data)
    try:
        with paused_gc():
            try:
                values, lines = [msgspec.json.decode(data)], [1]
            except (msgspec.MsgspecError, UnicodeDecodeError):
                values, lines = _documents(source, data)
            is_object = len(values) == 1 and isinstance(values[0], dict)
            depth, keys = _outline(data, count_keys=is_object)
            if depth > MAX_NESTING:
                raise RecursionError
            if is_object and keys > len(values[0]):
                raise _repeated_keys(source, data)
    except RecursionError:
        problem, fix = f"is nested more than {MAX_NESTING} levels deep", _RIGHT_FILE
        raise InputError(source, "", problem, fix, code="too_deep") from None
    except MemoryError:
        raise too_large(source, "does not fit in memory") from None
    return values, lines if len(values) > 1 else None


def check_bulk(source: Source, data: bytes) -> None:
    """Refuse JSON that parsing would only spend time and memory on."""
    if _EMPTY_RECORDS.match(data):
        problem = f"is empty, like all of the first {MAX_EMPTY_RECORDS:,}; the rest was not read"
        fix = "check the program that wrote it: each record needs its keys and values"
        raise InputError(source, "record 1", problem, fix, code="bad_record")
    check_values(source, data, b",:[{\n")


def _outline(data: bytes, *, count_keys: bool) -> tuple[int, int]:
    """Give valid JSON's greatest depth and its number of outermost keys, from punctuation alone."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    kept = b'"[]{}' + b":" * count_keys
    marks = data.translate(_STEPS, bytes(set(range(256)) - set(kept)))
    outside_strings = marks.replace(b'""', b"").split(b'"')[::2]
    steps = np.frombuffer(b"".join(outside_strings), np.int8)
    depth = np.cumsum(steps, dtype=np.int32)
    return int(depth.max(initial=0)), int(np.count_nonzero((steps == 0) & (depth == 1)))


def _repeated_keys(source: object, data: bytes) -> InputError:
    pairs = json.loads(data.decode().replace("\ufeff", " "), object_pairs_hook=list)
    counts = Counter(_whole_characters(key) for key, _ in pairs)
    twice = [key for key, count in counts.items() if count > 1]
    problem = f"has {counted(len(twice), 'key')} more than once: {some(map(shown, twice))}"
    fix = "keep one of each; merge files as dictionaries, not as text"
    return InputError(source, "", problem, fix, code="duplicate_key")


def _documents(source: object, data: bytes) -> tuple[list[Any], list[int]]:
    text = decode_text(source, data)
    decoder = json.JSONDecoder()
    values: list[Any] = []
    lines: list[int] = []
    line, seen, start = 1, 0, _skip(text, 0)
    if start == len(text):
        fix = "check the program that wrote it; a list of nothing is written []"
        raise InputError(source, "", "is empty", fix, code="empty_file")
    while start < len(text):
        line += text.count("\n", seen, start)
        seen = start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            known = other_kind(source, data, "not_json")
            raise known or _syntax_error(source, text, error) from None
        except ValueError:
            problem, fix = "holds a number with too many digits", _RIGHT_FILE
            raise InputError(source, f"line {line}", problem, fix, code="not_json") from None
        values.append(value)
        lines.append(line)
        start = _skip(text, end)
    if re.search(r"\\u[dD][89a-fA-F]", text):
        values = _whole_characters(values)
    return values, lines


def _whole_characters(value: Any) -> Any:
    """Replace lone surrogates, which UTF-8 cannot hold. Text cut inside an emoji leaves them."""
    return json.loads(re.sub(_SURROGATES, "\ufffd", json.dumps(value, ensure_ascii=False)))


def _skip(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start


def _syntax_error(source: object, text: str, error: json.JSONDecodeError) -> InputError:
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
    elif rest.startswith(("\u201c", "\u201d")):
        problem, fix = "has curly quotes, as word processors type them", 'use plain " instead'
    elif rest.startswith("```"):
        problem, fix = "is inside a Markdown code fence", "remove the lines with ```"
    elif rest.startswith(","):
        problem = "has a comma where a value should start"
        fix = "put [ and ] around records that commas separate, or remove the comma"
    elif "trailing comma" in error.msg or (rest[:1] in ("]", "}") and before.endswith(",")):
        problem, fix = "has a comma before a closing bracket", "remove the comma"
    else:
        problem = f"is not valid JSON near {shown(rest[:30])} ({error.msg.lower()})"
        fix = "check that it is the right file, and write it with a JSON library"
    where = f"line {error.lineno}, column {error.colno}"
    return InputError(source, where, problem, fix, code="not_json")


def encode_json(value: object, *, indent: int = 0) -> bytes:
    """Write UTF-8 JSON, compact unless indented. NumPy values and paths are taken; NaN is null."""
    try:
        data = msgspec.json.encode(value, enc_hook=_plain)
    except UnicodeEncodeError:  # such as the name of a file that is not in UTF-8
        data = msgspec.json.encode(_whole_characters(msgspec.to_builtins(value, enc_hook=_plain)))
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
