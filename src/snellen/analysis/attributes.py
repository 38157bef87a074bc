"""What samples can be sliced by: a benchmark's own groups, and a user's table of attributes.

A user's attributes become columns of the evidence, so a saved result no longer needs the table.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias
from urllib.parse import quote, unquote

import numpy as np
from numpy.typing import NDArray

from snellen.analysis.intervals import CardT, with_warnings
from snellen.analysis.sample_ids import find_samples
from snellen.core.benchmark import Scorecard
from snellen.core.errors import Faults, InputError, Notice, counted, shown, some, suggest
from snellen.core.evidence import text_column
from snellen.core.source import Source
from snellen.formats.csv import column_key, read_sheet
from snellen.formats.ids import composed
from snellen.formats.values import as_id

Labels: TypeAlias = NDArray[np.object_]  # text for each sample; "" is none

PREFIX = "attribute."
_ID_COLUMNS = ("id", "sample_id", "image_id", "example_id", "question_id", "pair_id", "pairid")


@dataclass(frozen=True, slots=True)
class Attributes:
    """A user's table, by column."""

    source: str
    ids: Mapping[str, Sequence[str]]  # each column that may hold the samples' ids
    columns: Mapping[str, Sequence[str]]


def read_attributes(given: object) -> Attributes:
    """Read a CSV file with an id column, or a mapping ``{attribute: {id: value}}``."""
    source = Source.of(given, "attributes")
    if source.is_loaded:
        return _from_mapping(source)
    needs = "a column of sample ids named id, and a column for each attribute"
    sheet = read_sheet(source, lambda keys: len(keys) > 1 and bool({*keys} & {*_ID_COLUMNS}), needs)
    names = [name for name in _ID_COLUMNS if name in sheet.columns]
    ids = {name: [as_id(cell) or "" for cell in sheet.columns[name]] for name in names}
    return Attributes(source.name, ids, {name: sheet.numerals(name) for name in sheet.columns})


def _from_mapping(source: Source) -> Attributes:
    given = source.value
    if not isinstance(given, Mapping) or not all(hasattr(one, "items") for one in given.values()):
        fix = "pass a CSV file's path, or {attribute: {sample id: value}}"
        raise InputError(source, "", "is not a table of attributes", fix, code="bad_type")
    tables = {column_key(str(name)): _by_row(values.items()) for name, values in given.items()}
    rows = list(dict.fromkeys(row for table in tables.values() for row in table))
    columns = {name: [table.get(row, "") for row in rows] for name, table in tables.items()}
    return Attributes(source.name, {"": [key for key, _ in rows]}, columns)


def _by_row(items: Iterable[tuple[object, object]]) -> dict[tuple[str, int], str]:
    """Key values by id and repeat, so that an id's second value gets a row of its own."""
    seen: Counter[str] = Counter()
    cells = {}
    for given, value in items:
        key = as_id(given) or ""
        seen[key] += 1
        cells[key, seen[key]] = _text(value)
    return cells


def _text(value: object) -> str:
    return "" if value is None or value != value else str(value).strip()


def with_attributes(card: CardT, table: Attributes) -> CardT:
    """Return the card with the table's columns in its evidence."""
    id_column, places = find_samples(card.evidence, table.source, table.ids)
    ids, columns = table.ids[id_column], {}
    with Faults() as faults:
        for name, cells in table.columns.items():
            if name == id_column:
                continue
            column = np.full(len(card.evidence), "", object)
            for key, place, value in zip(ids, places, _one_spelling(cells), strict=True):
                if place is None or value is None:
                    continue
                if column[place] not in ("", value):
                    problem = f"has two values of {name}: {shown(column[place])} and {shown(value)}"
                    fix = "keep one row for each sample"
                    faults.add(table.source, f"id {key}", problem, fix, code="duplicate_id")
                column[place] = value
            columns[PREFIX + quote(name, safe="")] = column
    evidence = replace(card.evidence, samples={**card.evidence.samples, **columns})
    notices = _unmatched(card, table.source, dict(zip(ids, places, strict=True)))
    return with_warnings(replace(card, evidence=evidence), notices)


def _one_spelling(cells: Sequence[str]) -> list[str | None]:
    """Make one slice of 2 and 2.0, of Day and day, and of both forms of é. The commoner wins."""
    values = [as_id(composed(cell)) for cell in cells]
    usual: dict[str, str] = {}
    for value, _ in Counter(filter(None, values)).most_common():
        usual.setdefault(value.casefold(), value)
    return [value and usual[value.casefold()] for value in values]


def _unmatched(card: Scorecard, source: str, places: Mapping[str, int | None]) -> Iterable[Notice]:
    if unknown := [key for key, place in places.items() if place is None]:
        message = f"{source}: no scored sample fits {counted(len(unknown), 'row')}"
        yield Notice("unknown_attribute_ids", f"{message} ({some(unknown)}).")
    listed = set(places.values())
    if missing := [key for place, key in enumerate(card.evidence.ids) if place not in listed]:
        message = f"{source} has no row for {counted(len(missing), 'sample')}"
        yield Notice("missing_attributes", f"{message} ({some(missing)}); no slice holds them.")


def user_attributes(card: Scorecard) -> dict[str, Labels]:
    """The attributes that `with_attributes` stored."""
    return {
        composed(unquote(key.removeprefix(PREFIX))): _composed(labels)
        for key, labels in card.evidence.samples.items()
        if key.startswith(PREFIX)
    }


def _composed(labels: NDArray[Any]) -> Labels:
    """A benchmark's groups, and attributes that the first release stored, may mix both forms."""
    return text_column(map(composed, labels.tolist()))


def attributes_of(*cards: Scorecard) -> dict[str, Labels]:
    """Everything that cards with the same samples can be sliced by.

    A user's column takes the place of a group of the same name. The cards must agree on it.
    """
    found: dict[str, Labels] = {}
    for card in cards:
        for name, labels in user_attributes(card).items():
            if not np.array_equal(found.setdefault(name, labels), labels):
                problem = f"the results give their samples different values of {shown(name)}"
                fix = "score them with the same --attributes file"
                raise InputError("", "", problem, fix, code="incomparable")
    groups = cards[0].rules.groups(cards[0].evidence)
    return {name: _composed(labels) for name, labels in groups.items()} | found


def values_of(labels: Labels) -> list[str]:
    """An attribute's distinct values, with the numbers in them in numeric order."""

    def natural(value: str) -> list[tuple[int, str]]:
        parts = re.split(r"(\d+)", value.casefold())
        return [(len(part) if at % 2 else 0, part) for at, part in enumerate(parts)]

    return sorted(sorted(set(labels.tolist()) - {""}), key=natural)


def find_attribute(name: str, known: Collection[str], source: object = "") -> str:
    """Look up an attribute, in any letter case."""
    if found := [key for key in known if column_key(key) == column_key(name)]:
        return found[0]
    fix = suggest(name, known) if known else "give a CSV file of attributes with --attributes"
    problem = f"the samples have no attribute named {shown(name)}"
    raise InputError(source, "", problem, fix, code="unknown_slice")
