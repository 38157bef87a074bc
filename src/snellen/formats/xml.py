"""XML, parsed without expanding entities, with errors that name the line."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from xml.etree.ElementTree import Element
from xml.parsers import expat

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, fromstring

from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.formats.files import check_values
from snellen.formats.text import read_utf8

_ILLEGIBLE = "\ufffd"  # what stands for bytes that could not be decoded


@dataclass(frozen=True)
class XmlDocument:
    """A parsed file, which can still say where each element stood."""

    root: Element
    text: str

    def line_of(self, element: Element) -> str:
        """Name an element's line. The first call parses the text again, so it is for faults."""
        return f"line {self._lines[element]}"

    @cached_property
    def _lines(self) -> dict[Element, int]:
        parser, lines = expat.ParserCreate(), []
        parser.StartElementHandler = lambda *_: lines.append(parser.CurrentLineNumber)
        parser.Parse(self.text, True)
        return dict(zip(self.root.iter(), lines, strict=True))


def read_xml(source: Source, needed: str | None = None) -> XmlDocument:
    """Parse a file in UTF-8 or in the encoding that it declares. Entities are refused.

    No other encoding is guessed, because a guess for each file could spell one class in two ways.
    With `needed`, a path such as ``object/name``, only the text of those elements must be legible:
    on Windows, labelling tools write the image's folder in the system's own encoding.
    """
    check_values(source, data := read_utf8(source), b"<=&,")
    if (text := _decoded(data)) is not None:
        return _parsed(source, text)
    text = data.decode(errors="replace")
    line = text.count("\n", 0, text.index(_ILLEGIBLE)) + 1
    where = f"line {line}"
    with suppress(InputError):
        if needed:
            document = _parsed(source, text)
            lost = [one for one in document.root.iterfind(needed) if _ILLEGIBLE in (one.text or "")]
            if not lost:
                return document
            where = document.line_of(lost[0])
    problem = "has text that is neither UTF-8 nor in an encoding that the file declares"
    fix = (
        "save every such file as UTF-8, or name its encoding in a first line such as "
        '<?xml version="1.0" encoding="GBK"?> (in western Europe, windows-1252)'
    )
    raise InputError(source, where, problem, fix, code="bad_encoding")


def _decoded(data: bytes) -> str | None:
    """A converter leaves the old declaration behind, so UTF-8 wins if it gives fewer letters."""
    if data.isascii():
        return data.decode()
    from charset_normalizer.utils import any_specified_encoding

    declaration = data[: data.find(b"?>") + 1] if data.startswith(b"<?xml") else b""
    readings = []
    for encoding in (any_specified_encoding(declaration) or "utf-8", "utf-8"):
        with suppress(LookupError, ValueError):
            if declaration.decode(encoding) == declaration.decode():  # not so in UTF-16
                readings.append(data.decode(encoding))
    return min(readings, key=len, default=None)


def _parsed(source: Source, text: str) -> XmlDocument:
    text = text.lstrip("\ufeff")  # converters can add a second mark
    try:
        return XmlDocument(fromstring(text), text)
    except DefusedXmlException:
        problem = "declares XML entities, which are never expanded"
        fix = "remove its DOCTYPE, and write the values out"
        raise InputError(source, "", problem, fix, code="bad_xml") from None
    except ParseError as error:
        problem = f"is not valid XML ({str(error).rpartition(': line')[0]})"
        fix = "export or copy it again; in a name, write & as &amp;"
        raise InputError(
            source, f"line {error.position[0]}", problem, fix, code="bad_xml"
        ) from None
