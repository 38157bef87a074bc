"""Darknet's data sets: a file of class names, lists of images, and YOLO's rows for each image."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping, Sequence

from snellen.core.errors import InputError
from snellen.datasets.folders import SPLITS, Folder, choose_split, is_rows_file, joined
from snellen.datasets.options import FileOptions, Purpose
from snellen.datasets.records import Dataset
from snellen.datasets.rows import looks_like_rows
from snellen.datasets.yolo import listed_images, read_labelled
from snellen.formats.ids import base_name, has_image_suffix
from snellen.formats.text import read_text
from snellen.formats.values import as_finite

ANCHOR = re.compile(r".*\.names|_darknet\.labels|classes\.txt")
_VALID = re.compile(r"(?m)^valid[ \t]*=[ \t]*(.*)\.txt")
_TRIED = 50


def find(folder: Folder, names: Sequence[str]) -> list[str]:
    """The files of class names that have label files near them."""
    found = {}
    for name in names:
        home = posixpath.dirname(name)
        if ANCHOR.fullmatch(base_name(name)) and home not in found and has_labels(folder, home):
            found[home] = name
    return list(found.values())


def has_labels(folder: Folder, home: str) -> bool:
    """Whether there are files of YOLO's rows below a folder."""
    texts = list(filter(is_rows_file, folder.under(home)))
    heads = map(folder.tree.head, texts[:: len(texts) // _TRIED + 1])
    return any(looks_like_rows(h) and _is_label(h.strip().splitlines()[0].split()) for h in heads)


def _is_label(cells: Sequence[str]) -> bool:
    """A row with a score has an even number of cells. So may a pose, but it ends with a flag."""
    return len(cells) % 2 == 1 or (len(cells) % 3 == 2 and as_finite(cells[-1]) in (0, 1, 2))


def read_folder(folder: Folder, anchor: str, options: FileOptions, purpose: Purpose) -> Dataset:
    """Read the images of a list such as `train.txt`, or without one, all that are in the folder."""
    source, home = folder.file(anchor), posixpath.dirname(anchor)
    names = [line.strip() for line in read_text(source).rstrip().split("\n")]
    if not all(names):
        where, fix = f"line {names.index('') + 1}", "write one class name a line, from class 0"
        raise InputError(source, where, "is blank", fix, code="bad_labels")
    name, labels = folder.name_of(home), []
    if lists := _lists(folder, home):
        split = choose_split(name, lists, options.split, _default_list(folder, home, lists))
        images = listed_images(folder, lists[split], home)
    else:
        if base_name(folder.absolute(home).rstrip("/")).lower() == "labels":  # LabelImg's place
            home = joined(home, "..")
        splits = {path: _split_of(path[len(home) :]) for path in folder.under(home)}
        known, files = set(splits.values()) - {""}, list(splits)
        is_named = options.split and options.split.casefold()[:3] in anchor.casefold()
        if len(known) > 1 or (options.split and not is_named):
            split = choose_split(name, known, options.split, "val")
            files = [path for path in files if splits[path] == split]
        labels = list(filter(is_rows_file, files))
        images = list(filter(has_image_suffix, files)) or [f"{path[:-4]}.jpg" for path in labels]
    categories = dict(enumerate(names))
    return read_labelled(
        "darknet", name, folder, images, labels, categories, None, options, purpose
    )


def _lists(folder: Folder, home: str) -> dict[str, str]:
    """The list of each split. `test.txt` may instead hold the labels of `test.jpg`."""
    spellings = (spelt for split in SPLITS for spelt in (split.title(), split))
    paths = {spelt.lower(): p for spelt in spellings if folder.is_file(p := _text(home, spelt))}
    heads = {split: folder.tree.head(path) for split, path in paths.items()}
    return {
        key: paths[key] for key, head in heads.items() if head.strip() and not looks_like_rows(head)
    }


def _text(home: str, stem: str) -> str:
    return joined(home, f"{stem}.txt")


def _default_list(folder: Folder, home: str, lists: Mapping[str, str]) -> str:
    """The list that Darknet itself validates on, which is often called test.txt."""
    if len(lists) == 1:
        return ""
    settings = joined(home, "obj.data")
    valid = _VALID.search(read_text(folder.file(settings))) if folder.is_file(settings) else None
    return stem if valid and (stem := base_name(valid[1]).lower()) in lists else "val"


def _split_of(path: str) -> str:
    """The split that one of a path's folders names, if any does."""
    return next((part for part in path.lower().split("/")[:-1] if part in SPLITS), "")
