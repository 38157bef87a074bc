"""Telling an earlier output from a user's own file, by how it starts."""

from __future__ import annotations

import re
from pathlib import Path

from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.formats.files import is_file, read_head
from snellen.formats.guard import unguarded

NO_VERDICT = "The gate could not decide."  # how a page starts that stands in for a verdict
_VERDICTS = (
    rb"(<\?xml[^>]*>)?\s*<testsuite",
    rb"(?s:.*)^\| Check \| Verdict \|",
    rb'<!doctype html>(?s:.*)<meta name="generator" content="Snellen',
    re.escape(NO_VERDICT.encode()),
)
_OTHERS = (
    rb"PK(?s:.{28})samples/",  # a result
    rb'\{"id":("[^"]*"|\d+),("task":"\w+",)?"score":|\{"record":',  # rows as JSON Lines
    rb"id(,task)?,score\b|id\r?\n\Z|image_id,class,type,|image,index,class,|model,against,",  # CSV
    rb"method,benchmark,metric,|### .*\n\n\| (Model|Method) |% Needs \\usepackage",  # other tables
)
_NEVER_DATA = (".result", ".run", ".html", ".md", ".tex")
_BESIDE_A_RUN = (".run", ".journal")


def holds_verdict(path: Path) -> bool:
    """Whether this is JUnit XML, a gate's Markdown or a report. No command reads those."""
    return _starts_as(path, _VERDICTS)


def holds_data(path: Path) -> bool:
    """Whether this may be someone's labels or answers: a file that is not known as an output."""
    if not is_file(path) or not path.stat().st_size or path.suffix.lower() in _NEVER_DATA:
        return False
    is_a_run = any(is_file(f"{path}{suffix}") for suffix in _BESIDE_A_RUN)
    return not is_a_run and not _starts_as(path, _VERDICTS + _OTHERS)


@unguarded()
def _starts_as(path: Path, patterns: tuple[bytes, ...]) -> bool:
    try:
        head = read_head(Source.of(path, "output")) if is_file(path) else b""
    except InputError:
        return False
    return any(re.match(pattern, head, re.MULTILINE) for pattern in patterns)
