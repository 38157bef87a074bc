"""Checks as JUnit XML, which CI systems show as tests."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from snellen.render.cells import printable


@dataclass(frozen=True, slots=True)
class JunitCase:
    """One check. `element` marks one that did not pass, and `kind` says in what way."""

    group: str
    name: str
    message: str
    element: Literal["failure", "error", "skipped"] | None = None
    kind: str = ""


def to_junit(suite: str, cases: Sequence[JunitCase], properties: Mapping[str, str]) -> str:
    """Write one suite. Repeated names are numbered, or a CI system would show one case of them."""
    elements = [case.element for case in cases]
    totals = {
        "name": _text(suite),
        "tests": str(len(cases)),
        "failures": str(elements.count("failure")),
        "errors": str(elements.count("error")),
    }
    root = Element("testsuites", totals)
    parent = SubElement(root, "testsuite", totals, skipped=str(elements.count("skipped")))
    listed = SubElement(parent, "properties")
    for name, value in properties.items():
        SubElement(listed, "property", name=name, value=_text(value))
    seen: Counter[tuple[str, str]] = Counter()
    for case in cases:
        seen[case.group, case.name] += 1
        count = seen[case.group, case.name]
        name = case.name if count == 1 else f"{case.name} ({count})"
        node = SubElement(parent, "testcase", classname=_text(case.group), name=_text(name))
        facts = {"message": _text(case.message), "type": case.kind} if case.element else {}
        SubElement(node, case.element or "system-out", facts).text = _text(case.message)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _text(text: str) -> str:
    """Spell out or replace the characters that XML forbids."""
    return re.sub(r"[\ufffe\uffff]", "\ufffd", printable(text))
