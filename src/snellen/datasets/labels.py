"""Label files, in the forms that models come with."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.datasets import yolo
from snellen.formats.ids import folded
from snellen.formats.json import read_json
from snellen.formats.text import read_text
from snellen.formats.values import as_int

_PLACEHOLDERS = {"", "na", "background", "bg", "unlabeled", "unlabelled", "none", "dummy", "void"}
_NUMBERED = re.compile(r"(\d+)\s*[\s:,]\s*(\S.*)", re.ASCII)
_ITEM = re.compile(r"\bitem\s*:?\s*\{([^{}]*)\}")
_FIELD = re.compile(r"""\b(\w+)\s*:\s*(?:(["'])(.*?)\2|(\d+))""")
_MAX_CLASSES = 100_000
_ONE_A_LINE = "give a text file with one class name a line, in the model's order"


@dataclass(frozen=True, slots=True)
class LabelFile:
    """Class names by line, counted from 0. Some lines only hold a place, as ``???`` does."""

    source: str
    lines: Sequence[str]

    @property
    def named(self) -> list[int]:
        """The lines that name a class."""
        return [at for at, name in enumerate(self.lines) if folded(name) not in _PLACEHOLDERS]

    @property
    def has_background(self) -> bool:
        """Whether the first line only holds a place."""
        return folded(self.lines[0]) in _PLACEHOLDERS

    @property
    def class_counts(self) -> frozenset[int]:
        """The numbers of classes that a model with these labels may have."""
        return frozenset({len(self.named), len(self.lines), len(self.lines) - self.has_background})


def read_labels(source: Source, known: Collection[str] = ()) -> LabelFile:
    """Read names by line, numbered lines, JSON, a label map or a data.yaml; or a list or a dict.

    `known` are the truth's classes. If one is called ``20 km``, that line is not a numbered one.
    """
    text = "" if source.is_loaded else read_text(source)
    if source.is_loaded:
        lines = _from_json(source, source.value)
    elif re.match(r'\s*(\{|\[\s*")', text):
        lines = _from_json(source, read_json(source))
    elif re.search(r"(?m)^names[ \t]*:", text) or yolo.recognise(text):
        lines = _by_number(source, list(yolo.class_names(source).items()))
    elif items := _ITEM.findall(text):
        lines = _by_number(source, [_from_item(item) for item in items])
    else:
        lines = _from_lines(source, [line.strip() for line in text.rstrip().split("\n")], known)
    labels = LabelFile(source.name, lines)
    if not labels.named or "\0" in text:
        raise InputError(source, "", "names no classes", _ONE_A_LINE, code="bad_labels")
    return labels


def count_lines(source: Source) -> int:
    """The number of classes as the original `run_eval` has it: blank lines count."""
    if not (text := read_text(source)):
        raise InputError(source, "", "is empty", _ONE_A_LINE, code="bad_labels")
    return text.removesuffix("\n").count("\n") + 1


def _from_lines(source: Source, lines: list[str], known: Collection[str]) -> list[str]:
    if len(lines) > 2 and all(lines[::2]) and not any(lines[1::2]):  # line ends were doubled
        lines = lines[::2]
    numbered = [_NUMBERED.fullmatch(line) for line in lines if line]
    if numbered and all(numbered) and set(map(folded, known)).isdisjoint(map(folded, lines)):
        return _by_number(source, [(one[1], one[2]) for one in numbered if one])
    return lines


def _from_json(source: Source, value: object) -> list[str]:
    if isinstance(value, Mapping):
        value = value.get("names", value.get("id2label", value))
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    return _by_number(source, list(value.items()) if isinstance(value, Mapping) else [])


def _from_item(item: str) -> tuple[object, object]:
    fields = {key: quoted or bare for key, _, quoted, bare in _FIELD.findall(item)}
    return fields.get("id"), fields.get("display_name", fields.get("name"))


def _by_number(source: Source, pairs: Sequence[tuple[object, object]]) -> list[str]:
    names: dict[int, str] = {}
    for place, (key, name) in enumerate(pairs, 1):
        number = as_int(key)
        usable = number is not None and 0 <= number < _MAX_CLASSES and number not in names
        if number is None or not usable or not isinstance(name, str):
            problem = f"is not a name with a number of its own, below {_MAX_CLASSES:,}"
            raise InputError(source, f"entry {place}", problem, _ONE_A_LINE, code="bad_labels")
        names[number] = name
    return [names.get(number, "???") for number in range(max(names, default=0) + 1)]
