"""Finding and reading annotations: a list of queries, and a list of the gallery's images.

CIRR and FashionIQ name their files alike, as ``captions/cap.PART.SPLIT.json`` and
``image_splits/split.PART.SPLIT.json``. The part is a version in one and a category in the other.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import msgspec
import numpy as np

from snellen.core.errors import Faults, InputError, shown, some
from snellen.core.options import Options, option
from snellen.core.source import Source
from snellen.engines.retrieval.records import Images, Index
from snellen.formats.json import read_json, read_records
from snellen.formats.tree import Tree, is_tree, open_tree
from snellen.formats.values import as_id

DEFAULT_SPLIT = "val"
_FILE = re.compile(r"(?:.*/)?(cap|split)\.([^./]+)\.([^./]+)\.jsonl?(?:\.gz)?", re.DOTALL)
_SPLIT_FILE = re.compile(r"(?:.*/)?(val|test|train)\.jsonl?(?:\.gz)?", re.DOTALL)
_DEEPEST = 3
_GIVE_ROOT = "give the folder that holds captions/ and image_splits/"
_RESTORE = "use the annotations as they are published"

Row = TypeVar("Row")
ChooseParts: TypeAlias = Callable[[Sequence[str]], Sequence[str]]


@dataclass(frozen=True)
class SplitOptions(Options):
    """Which split to read."""

    split: str | None = option(
        None,
        "Such as val.  [default: val, or the only split in TRUTH]",
        signed="never",  # the truth's fingerprint tells the splits apart
        metavar="NAME",
    )


@dataclass(frozen=True, slots=True)
class SplitFiles:
    """Where one split is."""

    name: str
    parts: Mapping[str, tuple[Source, Source]]  # each to its captions and its images
    others: Sequence[str] = ()  # the splits that lie beside it


def find_split(source: Source, split: str | None, choose: ChooseParts, example: str) -> SplitFiles:
    """Take a data set's folder or zip, or a captions file in it. `example` names such a file."""
    if not is_tree(source):
        return _beside(source, split, choose, example)
    with open_tree(source) as tree:
        if not (files := _shallowest(tree, _FILE)):
            problem = f"holds no captions, such as {example}"
            raise InputError(source, "", problem, _GIVE_ROOT, code="missing_file")
        splits = sorted({one for _, _, one in files})
        name = _one_split(source, splits, split)

        def only(kind: str, part: str) -> Source:
            return tree.only(files.get((kind, part, name), []), f"{kind}.{part}.{name}.json")

        chosen = choose(sorted({part for _, part, one in files if one == name}))
        parts = {part: (only("cap", part), only("split", part)) for part in chosen}
    return SplitFiles(name, parts, [one for one in splits if one != name])


def find_parts(source: Source, split: str | None, parts: Sequence[str]) -> SplitFiles:
    """Find those of these parts that a split has. Loaded, it maps each to its two files."""
    example = f"captions/cap.{parts[0]}.val.json"

    def known(found: Iterable[object]) -> list[str]:
        if not (chosen := [part for part in parts if part in found]):
            problem = f"holds none of {some(parts)}, such as {example}"
            raise InputError(source, "", problem, _GIVE_ROOT, code="missing_file")
        return chosen

    if not source.is_loaded:
        return find_split(source, split, known, example)
    given = source.value if isinstance(source.value, Mapping) else {}
    form = f'{{"{parts[0]}": {{"captions": [...], "image_splits": [...]}}, ...}}'
    loaded = {part: loaded_part(source, given[part], form) for part in known(given)}
    return SplitFiles(split or DEFAULT_SPLIT, loaded)


def find_file(source: Source, split: str | None) -> tuple[str, Source, Sequence[str]]:
    """Find a split that is one file, such as ``val.json``: its name, the file and the others."""
    if not is_tree(source):
        named = _SPLIT_FILE.fullmatch(source.name.replace("\\", "/"))
        return _one_split(source, [named[1]], split) if named else split or "the split", source, ()
    with open_tree(source) as tree:
        if not (files := _shallowest(tree, _SPLIT_FILE)):
            return split or "the split", tree.only(tree.list(_DEEPEST), "the annotations"), ()
        splits = sorted(one for (one,) in files)
        name = _one_split(source, splits, split)
        return name, tree.only(files[name,], f"{name}.json"), [one for one in splits if one != name]


def _shallowest(tree: Tree, pattern: re.Pattern[str]) -> dict[tuple[str, ...], list[str]]:
    """Group the files that fit by the pattern's groups. A file hides its own gzipped copy."""
    files: dict[tuple[str, ...], list[str]] = {}
    for depth in range(1, _DEEPEST + 1):  # the images often lie here too, so look no deeper
        for name in () if files else tree.list(depth):
            if found := pattern.fullmatch(name):
                alike = files.setdefault(found.groups(), [])
                if name.removesuffix(".gz") not in alike:
                    alike.append(name)
    return files


def _one_split(source: Source, found: Sequence[str], asked: str | None) -> str:
    """The split that was asked for, or else `val`, or else the only one."""
    usual = DEFAULT_SPLIT if DEFAULT_SPLIT in found else None
    return one_of(source, found, asked or usual, "split", "--split")


def one_of(source: Source, found: Sequence[str], asked: str | None, what: str, flag: str) -> str:
    """The name that was asked for, or else the only one."""
    if asked in found or (asked is None and len(found) == 1):
        return asked or found[0]
    fix = f"choose among {some(found)} with {flag}"
    if asked is None:
        raise InputError(source, "", f"holds several {what}s", fix, code="ambiguous")
    raise InputError(source, "", f"holds no {what} named {asked}", fix, code="missing_file")


def _beside(source: Source, split: str | None, choose: ChooseParts, example: str) -> SplitFiles:
    """Find the list of images for a captions file, in its folder or in ../image_splits."""
    found = None if source.path is None else _FILE.fullmatch(source.path.name)
    if source.path is None or source.upload or not found or found[1] != "cap":
        problem = f"is not the data set's folder, nor a captions file named like {example}"
        raise InputError(source, "", problem, _GIVE_ROOT, code="bad_truth")
    (part,), name = choose([found[2]]), _one_split(source, [found[3]], split)
    wanted = f"split.{part}.{name}.json"
    for folder in (source.path.parent, source.path.absolute().parent.parent / "image_splits"):
        for path in (Path(folder, wanted), Path(folder, f"{wanted}.gz")):
            if path.is_file():
                return SplitFiles(name, {part: (source, Source.of(path, "truth"))})
    problem = f"has no {wanted} beside it, and that file lists the gallery"
    raise InputError(source, "", problem, _GIVE_ROOT, code="missing_file")


def loaded_part(source: Source, given: object, form: str) -> tuple[Source, Source]:
    """Take the contents of a part's two files, as a pair or under the names of their folders."""
    if isinstance(given, Mapping):
        given = (given.get("captions"), given.get("image_splits"))
    if not isinstance(given, tuple) or len(given) != 2 or any(part is None for part in given):
        fix = f"pass the folder, or {form} for one split"
        raise InputError(source, "", "is not the annotations", fix, code="bad_truth")
    return Source.of(given[0], "captions"), Source.of(given[1], "image_splits")


def read_gallery(source: Source) -> Index:
    """Read a list of names, or an object that has them as its keys."""
    listed = read_json(source)
    names: list[object] = list(listed) if isinstance(listed, Mapping | list | tuple) else []
    if all(isinstance(entry, Mapping) for entry in names):  # JSON Lines of {name: path}
        names = [name for entry in names if isinstance(entry, Mapping) for name in entry]
    gallery = Index((name, place) for place, name in enumerate(names) if isinstance(name, str))
    if not names or len(gallery) != len(names):
        problem = "does not name each of the gallery's images once"
        raise InputError(source, "", problem, _RESTORE, code="bad_truth")
    return gallery


class QueryReader:
    """Turns a file's queries into columns, and gathers their faults."""

    def __init__(self, source: Source, title: str) -> None:
        self._source, self._title, self._records = source, title, read_records(source)
        self.faults = Faults()
        if not self._records.rows:
            raise InputError(source, "", "holds no queries", _RESTORE, code="bad_truth")

    def has(self, field: str) -> bool:
        """Whether any query has this field."""
        return any(field in record for record in self._records.rows)

    def typed(self, kind: type[Row]) -> list[Row]:
        """Take the fields that a struct names from every query."""
        with suppress(msgspec.ValidationError):  # else go record by record, to name each fault
            return msgspec.convert(self._records.rows, list[kind])  # type: ignore[valid-type]
        typed = []
        for row, record in enumerate(self._records.rows):
            try:
                typed.append(msgspec.convert(record, kind))
            except msgspec.ValidationError as error:
                self.fault(row, f"is not a {self._title} query ({error})")
        self.faults.raise_any()
        return typed

    def ids(self, values: Iterable[object], field: str, reserved: Sequence[str] = ()) -> Index:
        """Index the queries by their ids."""
        ids = Index()
        for row, value in enumerate(values):
            if (key := as_id(value)) is None or key in reserved:
                self.fault(row, f"has the {field} {shown(value)}, which is not an id")
            elif ids.setdefault(key, row) != row:
                self.fault(row, f"repeats the {field} {shown(value)}")
        return ids

    def images(self, gallery: Index, names: Sequence[Any]) -> Images:
        """Look up the same number of names for every query: (queries, names)."""
        found = gallery.find(names)
        each = len(names) // len(self._records.rows)
        for at in np.flatnonzero(found < 0).tolist():
            self.fault(at // each, f"names {shown(names[at])}, {gallery.unknown}")
        return found.reshape(len(self._records.rows), each)

    def fault(self, row: int, problem: str) -> None:
        """Note what is wrong with a query."""
        self.faults.add(self._source, self._records.label(row), problem, _RESTORE, code="bad_truth")
