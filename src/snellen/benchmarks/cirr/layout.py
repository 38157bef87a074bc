"""Finding a split's two files: its captions and its list of images."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from snellen.core.errors import InputError, some
from snellen.core.source import Source
from snellen.formats.tree import Tree, is_tree, open_tree

_FILE = re.compile(r"(?:.*/)?(cap|split)\.([^./]+)\.([^./]+)\.jsonl?(?:\.gz)?", re.DOTALL)
_DEFAULT_SPLIT, _DEFAULT_VERSION = "val", "rc2"
_DEEPEST = 3
_GIVE_ROOT = "give the folder that holds captions/ and image_splits/"


@dataclass(frozen=True, slots=True)
class SplitFiles:
    """Where one split is."""

    name: str
    version: str
    captions: Source
    images: Source
    others: Sequence[str] = ()


def find_split(source: Source, split: str | None, version: str | None) -> SplitFiles:
    """Take the data set's folder or zip, a captions file in it, or the two files' contents."""
    if source.is_loaded:
        return SplitFiles(split or _DEFAULT_SPLIT, version or _DEFAULT_VERSION, *_loaded(source))
    if not is_tree(source):
        return _beside(source, split, version)
    with open_tree(source) as tree:
        # The images often lie here too, so look no deeper than is needed.
        for depth in range(1, _DEEPEST + 1):
            if files := _recognised(tree.list(depth)):
                return _choose(tree, files, split, version)
    problem = "holds no CIRR captions, such as captions/cap.rc2.val.json"
    raise InputError(source, "", problem, _GIVE_ROOT, code="missing_file")


def _recognised(names: Iterable[str]) -> dict[tuple[str, ...], list[str]]:
    """Group files by kind, version and split. A file hides its own gzipped copy."""
    files: dict[tuple[str, ...], list[str]] = {}
    for name in names:
        if found := _FILE.fullmatch(name):
            alike = files.setdefault(found.groups(), [])
            if name.removesuffix(".gz") not in alike:
                alike.append(name)
    return files


def _choose(
    tree: Tree, files: Mapping[tuple[str, ...], list[str]], asked: str | None, version: str | None
) -> SplitFiles:
    splits = sorted({split for _, _, split in files})
    name = asked or (_DEFAULT_SPLIT if _DEFAULT_SPLIT in splits else None)
    name = _one(tree.source, splits, name, "split", "--split")
    versions = sorted({one for _, one, split in files if split == name})
    version = _one(tree.source, versions, version, "version", "--dataset-version")
    captions, images = (
        tree.only(files.get((kind, version, name), []), f"{kind}.{version}.{name}.json")
        for kind in ("cap", "split")
    )
    return SplitFiles(name, version, captions, images, [one for one in splits if one != name])


def _one(source: Source, found: Sequence[str], asked: str | None, what: str, flag: str) -> str:
    if asked in found or (asked is None and len(found) == 1):
        return asked or found[0]
    fix = f"choose among {some(found)} with {flag}"
    if asked is None:
        raise InputError(source, "", f"holds several {what}s", fix, code="ambiguous")
    raise InputError(source, "", f"holds no {what} named {asked}", fix, code="missing_file")


def _beside(source: Source, split: str | None, version: str | None) -> SplitFiles:
    """Find the list of images for a captions file, in its folder or in ../image_splits."""
    found = None if source.path is None else _FILE.fullmatch(source.path.name)
    if source.path is None or source.upload or not found or found[1] != "cap":
        problem = "is not CIRR's folder, nor a captions file named as in it"
        raise InputError(source, "", problem, _GIVE_ROOT, code="bad_truth")
    version = _one(source, [found[2]], version, "version", "--dataset-version")
    name = _one(source, [found[3]], split, "split", "--split")
    wanted = f"split.{version}.{name}.json"
    for folder in (source.path.parent, source.path.absolute().parent.parent / "image_splits"):
        for path in (Path(folder, wanted), Path(folder, f"{wanted}.gz")):
            if path.is_file():
                return SplitFiles(name, version, source, Source.of(path, "truth"))
    problem = f"has no {wanted} beside it, and that file lists the gallery"
    raise InputError(source, "", problem, _GIVE_ROOT, code="missing_file")


def _loaded(source: Source) -> tuple[Source, Source]:
    parts = source.value
    if isinstance(parts, Mapping):
        parts = (parts.get("captions"), parts.get("image_splits"))
    if not isinstance(parts, tuple) or len(parts) != 2 or any(part is None for part in parts):
        fix = 'pass the folder, or {"captions": [...], "image_splits": {...}} for one split'
        raise InputError(source, "", "is not CIRR's annotations", fix, code="bad_truth")
    return Source.of(parts[0], "captions"), Source.of(parts[1], "image_splits")
