"""XML, parsed without expanding entities, with errors that name the line."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from xml.etree.ElementTree import Element
from xml.parsers import expat

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, fromstring

from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.formats.text import read_text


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


def read_xml(source: Source) -> XmlDocument:
    """Parse a file. One that declares entities is refused."""
    text = read_text(source, marks=b"<=&,")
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
