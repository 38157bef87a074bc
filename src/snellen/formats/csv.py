"""CSV as spreadsheets save it, and CSV that a spreadsheet will not take for formulas."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from snellen.core.errors import InputError, shown, some
from snellen.core.source import Source
from snellen.formats.files import PIECE, check_values, decode_text, encoding_of, too_large
from snellen.formats.ids import composed
from snellen.formats.kinds import other_kind
from snellen.formats.limits import MAX_CSV_CELLS
from snellen.formats.text import read_utf8
from snellen.formats.values import as_finite

_DELIMITERS = ",;\t|"
_ENCODINGS = ["utf_8", "cp1252"]  # the second is what Excel means by "CSV" in the West
_TITLE_ROWS = 20
_HEADER_WITHIN = 65_536  # bytes
_LINE_ENDS = bytes(b"x\n"[byte in b"\r\n"] for byte in range(256))
_DECIMAL_COMMA = re.compile(r"[-−+]?\d*,\d+([eE][-−+]?\d+)?")
_NO_ROW = re.compile(r"^(?:[ \t]*#.*|sep=.)$", re.M)  # a comment, or Excel's hint
_FORMULA_STARTS = ("=", "+", "-", "@")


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
        thousands = all(re.fullmatch(r"[-−+]?[1-9]\d{0,2},\d{3}", cell) for cell in commas)
        if not commas or any("." in c for c in cells) or (thousands and self.delimiter != ";"):
            return cells
        return [c.replace(",", ".") if _DECIMAL_COMMA.fullmatch(c) else c for c in cells]


def column_key(title: str) -> str:
    """Fold a column's name: ``Image ID``, ``image-id`` and ``imageId`` all give ``image_id``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID)", " ", composed(title).strip())
    return re.sub(r"[\s_-]+", "_", spaced).casefold()


def read_sheet(source: Source, is_header: Callable[[Collection[str]], bool], needs: str) -> Sheet:
    """Read the table under the first row whose column keys satisfy `is_header`.

    Commas, semicolons, tabs or bars may separate cells, and titles may stand above the header.
    `needs` describes the header for the error when there is none.
    """
    data = read_utf8(source)
    csv.field_size_limit(2**31 - 1)
    start = _tidied(data[:_HEADER_WITHIN].decode(errors="replace"))
    header = _find_header(start, is_header)
    if header is None:
        first = shown(start.lstrip().partition("\n")[0], 80)
        problem = f"has no header row with {needs} (it starts {first})"
        unknown = InputError(source, "", problem, "add or correct the header", code="bad_header")
        raise other_kind(source, data, "bad_header") or unknown
    names, line, delimiter = header
    if names * len(data) > MAX_CSV_CELLS and names * _filled_lines(data) > MAX_CSV_CELLS:
        raise _too_many_cells(source)
    check_values(source, data, b"\n\r" + delimiter.encode())
    try:
        return _sheet(source, _rows(source, _text(source, data), line, delimiter), delimiter)
    except MemoryError:
        raise too_large(source, "does not fit in memory") from None


def read_lists(source: Source) -> list[tuple[int, list[str]]]:
    """Read rows of any length that have no header, each with its line. `#` starts a comment line.

    The delimiter is the one that most lines have. Commas come last, as a cell may hold them.
    """
    data = read_utf8(source)
    if error := other_kind(source, data, "bad_csv"):
        raise error
    check_values(source, data, b"\n\r" + _DELIMITERS.encode())
    lines = _NO_ROW.sub("", _text(source, data)).split("\n")
    delimiter = max(_DELIMITERS[::-1], key=lambda mark: sum(mark in line for line in lines))
    rows = _rows(source, "\n".join(lines), 0, delimiter)
    return [(line, list(filter(None, cells))) for line, cells in rows]


def _text(source: Source, data: bytes) -> str:
    plain = data.isascii() or b"\0" in data  # Windows-1252 would take a binary file for text
    return _tidied(decode_text(source, data, "UTF-8" if plain else encoding_of(data, _ENCODINGS)))


def _tidied(text: str) -> str:
    # Files joined with cat have byte-order marks in the middle.
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")


def _filled_lines(data: bytes) -> int:
    """Count without parsing: ``a,1\\n,,\\nb\\n`` becomes ``xx\\n\\nx\\n``, with two ``x\\n``."""
    pieces = (data[start : start + PIECE] for start in range(0, len(data), PIECE))
    return sum(
        one.translate(_LINE_ENDS, b" " + _DELIMITERS.encode()).count(b"x\n") for one in pieces
    )


def _too_many_cells(source: Source) -> InputError:
    return too_large(source, f"has over {MAX_CSV_CELLS:,} cells")


def _find_header(
    text: str, is_header: Callable[[Collection[str]], bool]
) -> tuple[int, int, str] | None:
    """Give the header's number of names, its line from 0, and the delimiter that gives most."""
    filled = (place for place, line in enumerate(text.split("\n")) if line.strip())
    starts = list(islice(filled, _TITLE_ROWS + 1))
    found = []
    for delimiter in _DELIMITERS:
        for place in starts:
            lines = islice(io.StringIO(text), place, None)  # a quoted name may span lines
            row = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
            keys = [column_key(cell) for cell in row if cell.strip()]
            if keys and is_header(keys):
                found.append((len(keys), place, delimiter))
                break
    return max(found, key=lambda header: header[0], default=None)


def _rows(source: Source, text: str, start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the header and each row after it that is not empty, with the line that it starts on."""
    lines = islice(io.StringIO(text), start, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            if any(row := [cell.strip() for cell in cells]):
                yield line, row
            line = start + reader.line_num + 1
    except csv.Error as error:
        problem, fix = f"is not valid CSV ({error})", "look for a quote that is not closed"
        raise InputError(source, f"line {line}", problem, fix, code="bad_csv") from None


def _sheet(source: Source, found: Iterator[tuple[int, list[str]]], delimiter: str) -> Sheet:
    _, header = next(found)
    keys = [column_key(title) for title in header]
    if twice := [key for key, count in Counter(filter(None, keys)).items() if count > 1]:
        problem = f"has more than one column named {some(twice)}"
        raise InputError(source, "", problem, "rename or remove one", code="bad_header")
    most = MAX_CSV_CELLS // len(keys)
    rows = list(islice(((line, row) for line, row in found if row != header), most + 1))
    if len(rows) > most:
        raise _too_many_cells(source)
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
    if not isinstance(cell, str):
        return cell
    risky = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if risky and as_finite(cell) is None else cell


def encode_csv(rows: Iterable[Iterable[object]]) -> str:
    """Write rows, the header first. None is an empty cell, and no cell is a formula."""
    out = io.StringIO()
    csv.writer(out).writerows(map(inert, row) for row in rows)
    return out.getvalue()
