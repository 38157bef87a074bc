"""Several answer files as the one zip that a server takes."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator, Sequence

from snellen.benchmarks.benchlmm.styles import is_data_file, stem
from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.formats.text import read_utf8
from snellen.formats.tree import is_tree, open_tree

_DEPTH = 3


def zip_answers(sources: Sequence[Source]) -> bytes:
    """Pack files and the top level of folders, keeping the names that say their styles."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for file in (file for source in sources for file in _files(source)):
            name = f"{stem(file.name)}.jsonl"
            if name in archive.namelist():
                fix = "send one model's answers, with a different name for each file"
                raise InputError(file, "", "has the name of another file", fix, code="ambiguous")
            archive.writestr(zipfile.ZipInfo(name), read_utf8(file), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _files(source: Source) -> Iterator[Source]:
    if not is_tree(source):
        yield source
        return
    with open_tree(source) as tree:
        names = list(filter(is_data_file, tree.list(_DEPTH)))
        depth = min((name.count("/") for name in names), default=0)
        yield from (tree.file(name) for name in names if name.count("/") == depth)
