"""The demo's folder, which never takes the place of anything that a user made or changed."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from snellen.core.errors import InputError
from snellen.formats.atomic import check_output, write_text

DEFAULT = "snellen-demo"
_RECEIPT = ".snellen-demo"  # a hash of all else in the folder, as the demo left it


def choose_folder(asked: Path | None) -> Path:
    """The folder asked for, or else the first free one of snellen-demo, snellen-demo-2, ..."""
    if asked is None:
        check_output(Path(_RECEIPT))  # where nothing can be written, no name would be free
        names = (DEFAULT if number == 1 else f"{DEFAULT}-{number}" for number in count(1))
        asked = next(filter(_is_free, map(Path, names)))
    elif not _is_free(asked):
        problem = "holds files that the demo did not write, or that have changed since"
        problem = problem if asked.is_dir() else "is not a folder"
        raise InputError(asked, "", problem, "give a new or empty folder", code="folder_in_use")
    check_output(asked / _RECEIPT)
    return asked


@contextmanager
def filling(folder: Path) -> Iterator[None]:
    """Empty a folder from `choose_folder`, and afterwards note what the demo left in it."""
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.iterdir():
        if old.is_dir():
            shutil.rmtree(old)
        else:
            old.unlink()
    try:
        yield
    finally:
        write_text(folder / _RECEIPT, _digest(folder))


def _is_free(folder: Path) -> bool:
    """Whether it is new, empty, or just as an earlier demo left it."""
    try:
        if not folder.exists():
            return not folder.is_symlink()
        return (
            not any(folder.iterdir())
            or (folder / _RECEIPT).read_bytes() == _digest(folder).encode()
        )
    except OSError:
        return False


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path != folder / _RECEIPT:
            content = path.read_bytes() if path.is_file() else b""
            digest.update(b"%b\0%d\0%b" % (bytes(path.relative_to(folder)), len(content), content))
    return digest.hexdigest() + "\n"
