"""Nothing that a job has read, or will read, is written.

A job is one command or one call of a public function, and runs inside `guarded`. The readers note
each file that they open, and the atomic writer asks before it replaces one. The notes end with
the job, so a notebook may read a file in one call and replace it in the next.

Files that are opened by another library or process are not seen. Name those with `will_read`.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from snellen.core.errors import InputError
from snellen.formats.kinds import IMAGE_SUFFIXES

FileId: TypeAlias = tuple[int, int, int, int]
"""One state of one file, under any name or link. A file that has changed since is another."""
_DATA_SET_FILES = (".yaml", ".yml", ".data", ".names")  # YOLO's and Darknet's


@dataclass(slots=True)
class _Ledger:
    read: set[FileId] = field(default_factory=set)
    named: set[Path] = field(default_factory=set)  # inputs, as real paths; they may still change
    folders: dict[Path, tuple[str, ...]] = field(default_factory=dict)  # with the suffixes to keep
    planned: dict[Path, FileId | None] = field(default_factory=dict)  # and what lies there now
    data: set[Path] = field(default_factory=set)  # planned outputs that may hold labels now
    written: set[Path] = field(default_factory=set)  # the job's own, which it may write again

    def check(self, output: Path) -> None:
        real, there = _real(output), _id_of(output)
        if real in self.written:
            return
        if real in self.named or there in self.read:
            raise _also_an_input(output)
        if there is not None:
            # The output may be a link in the folder, or a link from outside into it.
            above = {*real.parents, *map(_real, output.absolute().parents)}
            for folder in above.intersection(self.folders):
                if output.name.lower().endswith(self.folders[folder]):
                    raise _also_an_input(output)
                if output in self.data:
                    problem = f"is a file of the input folder {folder}, and no earlier output"
                    fix = "give the output another name, or delete the file first"
                    raise InputError(output, "", problem, fix, code="output_is_input")


_ledger: ContextVar[_Ledger | None] = ContextVar("ledger", default=None)


@contextmanager
def _using(ledger: _Ledger | None) -> Iterator[None]:
    token = _ledger.set(ledger)
    try:
        yield
    finally:
        _ledger.reset(token)


@contextmanager
def guarded() -> Iterator[None]:
    """Run a job, or a part of the job in progress. It also serves as a decorator."""
    with _using(_ledger.get() or _Ledger()):
        yield


@contextmanager
def unguarded() -> Iterator[None]:
    """Read files that are no inputs: the job's own cache, or the start of a mere candidate."""
    with _using(None):
        yield


def will_read(*paths: str | os.PathLike[str] | None, every_file: bool = False) -> None:
    """Name inputs ahead. Of a folder this protects the images, or else `every_file`."""
    if ledger := _ledger.get():
        for path in map(Path, filter(None, paths)):
            if os.path.isdir(path):  # noqa: PTH112 - never raises
                kept = ("",) if every_file else IMAGE_SUFFIXES
                ledger.folders[_real(path)] = ledger.folders.get(_real(path), ()) + kept
            elif _real(path) not in ledger.written:
                ledger.named.add(_real(path))
                ledger.read.update(filter(None, [_id_of(path)]))
            for folder in _rest_of_data_set(path.absolute()):
                ledger.folders.setdefault(_real(folder), ())
        for output in list(ledger.planned):
            ledger.check(output)


def _rest_of_data_set(path: Path) -> list[Path]:
    """The folder that a ``data.yaml`` stands for, or the labels that go with ``images/val``."""
    if path.suffix.lower() in _DATA_SET_FILES:
        return [path.parent]
    return [one.with_name("labels") for one in (path, path.parent) if one.name == "images"]


def note_read(status: os.stat_result) -> None:
    """Note a file that has just been opened."""
    has_read({_id(status)})


def has_read(files: Collection[FileId]) -> None:
    """Take these files for inputs. If the job plans to replace one of them, stop now."""
    if ledger := _ledger.get():
        ledger.read.update(files)
        for output, there in list(ledger.planned.items()):
            if there in files:
                raise _also_an_input(output)


def will_write(path: Path, *, holds_data: bool = False) -> None:
    """Refuse an output that is an input, now or as soon as it turns out to be one.

    One that `holds_data` is an input if it lies in an input folder, even if the job never reads it.
    """
    if ledger := _ledger.get():
        if holds_data:
            ledger.data.add(path)
        ledger.check(path)
        ledger.planned[path] = _id_of(path)


def note_write(path: Path) -> None:
    """Refuse to replace an input. Any other file is the job's own from now on."""
    if ledger := _ledger.get():
        ledger.check(path)
        ledger.written.add(_real(path))
        ledger.planned.pop(path, None)


def inputs_so_far() -> frozenset[FileId]:
    """What the job has read, for a result that outlives it to pass to `has_read`."""
    ledger = _ledger.get()
    return frozenset(ledger.read if ledger else ())


def _real(path: Path) -> Path:
    try:
        return Path(os.path.realpath(path))
    except ValueError:  # no file can have that name, which its reader will say
        return path


def _id(status: os.stat_result) -> FileId:
    return status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size


def _id_of(path: Path) -> FileId | None:
    try:
        return _id(path.stat())
    except (OSError, ValueError):
        return None


def _also_an_input(output: Path) -> InputError:
    fix = "give the output another name"
    return InputError(output, "", "is also an input", fix, code="output_is_input")
