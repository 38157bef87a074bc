"""Turning predictions into the files that a server takes."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from snellen.core.benchmark import AnyBenchmark
from snellen.core.errors import InputError
from snellen.core.options import Options
from snellen.core.source import Source
from snellen.formats.files import open_raw
from snellen.formats.json import read_json
from snellen.formats.text import head_text
from snellen.formats.tree import is_zip, open_tree

_FLAG = re.compile(r"(?:^|[ (`])--[a-z]")
_CLAUSE_END = re.compile(r"(?<=[.;]) +|(?=, or )")
_FIX = "\n  fix: "
_CHANGE_THE_FILE = "change the file itself, since a board's options are fixed"


def shared_options(rules: AnyBenchmark, given: Mapping[str, object]) -> dict[str, object]:
    """The options of a board that a check on another machine needs, and that are safe there.

    A path, an address or a key would tell a client too much, and let a server steer its client.
    """
    shared = {
        spec.name
        for spec in rules.options.specs()
        if "check" in spec.commands and spec.type not in (Source, Path)
        if spec.type is not str or spec.signed != "never" or spec.name in ("protocol", "split")
    }
    return {key: value for key, value in given.items() if key.replace("-", "_") in shared}


def prepare_upload(
    rules: AnyBenchmark, sources: Sequence[Source], options: Options, max_files: int
) -> dict[str, bytes]:
    """Give the files to send, by name: converted if the benchmark asks, and zipped if need be."""
    if converted := rules.to_upload(sources, options):
        return dict([converted])
    files: dict[str, bytes] = {}
    for source in sources:
        for name, content in _contents(source).items():
            if files.setdefault(name, content) is not content:
                fix = "rename one of them"
                raise InputError(source, "", f"is a second {name}", fix, code="duplicate_file")
    if len(files) <= max_files and not any(source.is_folder for source in sources):
        return files
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():  # with fixed dates, so that a repeat is the same file
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return {"predictions.zip": packed.getvalue()}


def check_form(source: Source) -> None:
    """Refuse what can be refused without the benchmark's data: a broken archive, broken JSON."""
    if is_zip(source):
        with open_tree(source):
            return
    if head_text(source).lstrip().startswith(("{", "[")) or source.name.endswith(".json"):
        read_json(source)


def without_flags(message: str) -> str:
    """Drop the advice to add a flag, which the sender of an upload cannot follow.

    "They are corners; if so, add --box-format xyxy." becomes "They are corners. To mend
    that, change the file itself, ...".
    """
    problem, has_fix, fix = message.partition(_FIX)
    if has_fix:
        return (_flagless(problem) or problem) + _FIX + (_flagless(fix) or _CHANGE_THE_FILE)
    if _FLAG.search(message) and (kept := _flagless(message)):
        return f"{kept}. To mend that, {_CHANGE_THE_FILE}."
    return message


def _flagless(text: str) -> str:
    if not _FLAG.search(text):
        return text
    clauses = [clause for clause in _CLAUSE_END.split(text) if not _FLAG.search(clause)]
    joined = " ".join(clauses).replace(" , or ", ", or ").removeprefix(", or ")
    return re.sub(r"; (?=[A-Z])", ". ", joined).rstrip(".; ")


def _contents(source: Source) -> dict[str, bytes]:
    name = Path(source.name).resolve().name
    if not source.is_folder:
        return {name: _stored(source)}
    with open_tree(source) as tree:
        return {f"{name}/{member}": _stored(tree.file(member)) for member in tree.names}


def _stored(source: Source) -> bytes:
    with open_raw(source) as stream:
        return stream.read()
