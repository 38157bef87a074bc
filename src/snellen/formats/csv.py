"""CSV as spreadsheets save it, and CSV that a spreadsheet will not take for formulas."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from snellen.core.errors import InputError, some
from snellen.core.source import Source
from snellen.formats.files import decode_utf8, read_utf8
from snellen.formats.values import as_float

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True, slots=True)
class Sheet:
    """Text cells under a header, without outer spaces. Empty rows are gone."""

    source: str
    columns: Mapping[str, Sequence[str]]  # by `column_key`, in the file's order
    titles: Mapping[str, str]  # each column's name as the file spells it
    lines: Sequence[int]
    delimiter: str

    def label(self, row: int) -> str:
        """Name a row for a message."""
        return f"line {self.lines[row]}"

    def numerals(self, column: str) -> Sequence[str]:
        """A column with decimal commas as points, ready for `snellen.formats.values`.

        A comma is a decimal mark unless the column also has points, or commas separate the
        file's cells and it could mark thousands. Such cells stay, and so are not numbers.
        """
        cells = self.columns[column]
        commas = [cell for cell in cells if "," in cell and _DECIMAL_COMMA.fullmatch(cell)]
        thousands = all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in commas)
        if not commas or any("." in c for c in cells) or (thousands and self.delimiter != ";"):
            return cells
        return [c.replace(",", ".") if _DECIMAL_COMMA.fullmatch(c) else c for c in cells]


def column_key(title: str) -> str:
    """Fold a column's name: ``Image ID``, ``image-id`` and ``imageId`` all give ``image_id``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID)", " ", title.strip())
    return re.sub(r"[\s_-]+", "_", spaced).casefold()


def read_sheet(source: Source, is_header: Callable[[Collection[str]], bool], needs: str) -> Sheet:
    """Read the table under the first row whose column keys satisfy `is_header`.

    Commas, semicolons, tabs or bars may separate cells, and titles may stand above the header.
    `needs` describes the header for the error when there is none.
    """
    text = _text(source)
    csv.field_size_limit(2**31 - 1)
    found = [
        (-len(header), order, place, delimiter)
        for order, delimiter in enumerate(_DELIMITERS)
        for place, header in islice(_headers(text, delimiter, is_header), 1)
    ]
    if not found:
        first = text.lstrip()[:80].partition("\n")[0]
        problem = f"has no header row with {needs} (it starts {first!r})"
        raise InputError(source, "", problem, "add or correct the header", code="bad_header")
    *_, place, delimiter = min(found)
    reader = _reader(text, delimiter, strict=True)
    try:
        header = [cell.strip() for cell in next(islice(reader, place, None))]
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        problem, fix = f"is not valid CSV ({error})", "look for a quote that is not closed"
        raise InputError(source, f"line {reader.line_num}", problem, fix, code="bad_csv") from None
    rows = [(line, row) for line, row in rows if any(row) and row != header]
    return _sheet(source, header, rows, delimiter)


def _text(source: Source) -> str:
    data = read_utf8(source)
    try:
        return decode_utf8(source, data)
    except InputError:
        if b"\0" in data:
            raise
        return data.decode("cp1252", errors="replace")  # what Excel means by "CSV" in the West


def _reader(text: str, delimiter: str, *, strict: bool) -> Any:
    lines = io.StringIO(text, newline=None)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _headers(
    text: str, delimiter: str, is_header: Callable[[Collection[str]], bool]
) -> Iterable[tuple[int, list[str]]]:
    rows = islice(_reader(text[:65536], delimiter, strict=False), _TITLE_ROWS)
    for place, row in enumerate(rows):
        keys = [column_key(cell) for cell in row if cell.strip()]
        if keys and is_header(keys):
            yield place, keys


def _sheet(
    source: Source, header: list[str], rows: list[tuple[int, list[str]]], delimiter: str
) -> Sheet:
    keys = [column_key(title) for title in header]
    if twice := sorted({key for key in keys if key and keys.count(key) > 1}):
        problem = f"has more than one column named {some(twice)}"
        raise InputError(source, "", problem, "rename or remove one", code="bad_header")
    for line, row in rows:
        if any(row[len(keys) :]):
            problem = f"has {len(row)} cells, but the header has {len(keys)}"
            fix = f"put quotes around cells that hold {delimiter!r}"
            raise InputError(source, f"line {line}", problem, fix, code="bad_csv")
        row.extend([""] * (len(keys) - len(row)))
    columns = {key: [row[place] for _, row in rows] for place, key in enumerate(keys) if key}
    titles = {key: title for key, title in zip(keys, header, strict=True) if key}
    return Sheet(str(source), columns, titles, [line for line, _ in rows], delimiter)


def inert(cell: object) -> object:
    """Keep text as text: put a quote before what a spreadsheet would run as a formula."""
    risky = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if risky and as_float(cell) is None else cell


def encode_csv(rows: Iterable[Iterable[object]]) -> str:
    """Write rows, the header first. None is an empty cell, and no cell is a formula."""
    out = io.StringIO()
    csv.writer(out).writerows(map(inert, row) for row in rows)
    return out.getvalue()
