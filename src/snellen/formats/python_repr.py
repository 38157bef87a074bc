"""Data that Python printed with `str`, read by rewriting it as JSON. Nothing is evaluated."""

from __future__ import annotations

import codecs
import json
import re
from functools import lru_cache

from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.formats.json import parse_json

_STRING = r"""'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*\""""
_STRINGS = re.compile(f"({_STRING})")
# A large file is rewritten a stretch at a time. Each ends at a brace, so it splits no call.
_STRETCH = re.compile(rf"""(?:(?>(?:[^'"}}]+|{_STRING})*)(?:}}|\Z)){{1,5000}}""")
_HOLE = "\0"  # stands for a string while the text around it is rewritten
_SCALAR = re.compile(r"(?:np|numpy)\.\w+\(([^()]*)\)")
_ARRAY = re.compile(r"(?:array|tensor)\(([^()=]*?)(?:,\s*dtype=[\w.]+)?\)")
_REWRITES = [
    (re.compile(r"\.(?![0-9])"), ".0"),  # NumPy prints 1. for 1.0
    (re.compile(r",\)|\)"), "]"),
    (re.compile(r"\("), "["),
]
_WORDS = {"None": "null", "True": "true", "False": "false", "nan": "NaN", "inf": "Infinity"}


def parse_repr(source: Source, text: str) -> object:
    """Read dicts with text keys, lists, tuples, numbers and text, also as NumPy prints them."""
    try:
        pieces, place = [], 0
        while place < len(text):
            stretch = _STRETCH.match(text, place)
            if stretch is None:
                raise ValueError("a string is not closed")
            pieces.append(_as_json(stretch[0]).encode())
            place = stretch.end()
        (value,), _ = parse_json(source, b"".join(pieces))
    except (InputError, ValueError):
        problem = "holds printed Python that is not plain data, or is cut short; nothing was run"
        fix = "save the predictions with pickle.dump or json.dump, not through str"
        raise InputError(source, "", problem, fix, code="bad_repr") from None
    return value


def _as_json(text: str) -> str:
    parts = _STRINGS.split(text)
    code = _HOLE.join(parts[::2])
    if "(" in code:
        for wrapper in (_SCALAR, _ARRAY):
            code = "".join(wrapper.split(code))  # keeps what is wrapped, faster than sub does
    for pattern, replacement in _REWRITES:
        code = pattern.sub(replacement, code)
    for word, spelling in _WORDS.items():
        code = code.replace(word, spelling)
    parts[::2] = code.split(_HOLE)
    parts[1::2] = map(_json_string, parts[1::2])
    return "".join(parts)


@lru_cache(maxsize=64)  # nearly all strings are a few keys
def _json_string(literal: str) -> str:
    escaped = literal[1:-1].encode("ascii", "backslashreplace")
    return json.dumps(codecs.decode(escaped, "unicode_escape"))
