"""Darknet's data sets: a file of class names, lists of images, and YOLO's rows for each image."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from snellen.core.errors import InputError
from snellen.datasets.folders import Folder, choose_split, joined
from snellen.datasets.options import FileOptions, Purpose
from snellen.datasets.records import Dataset
from snellen.datasets.rows import looks_like_rows
from snellen.datasets.yolo import NOT_LABELS, listed_images, read_labelled
from snellen.formats.ids import base_name, has_image_suffix
from snellen.formats.text import read_text

ANCHOR = re.compile(r".*\.names|_darknet\.labels|classes\.txt")
_LISTS = ("train", "val", "valid", "validation", "test")
_TRIED = 50


def find(folder: Folder, names: Sequence[str]) -> list[str]:
    """The files of class names that have label files near them."""
    found = {}
    for name in names:
        home = posixpath.dirname(name)
        if ANCHOR.fullmatch(base_name(name)) and home not in found and _has_labels(folder, home):
            found[home] = name
    return list(found.values())


def _has_labels(folder: Folder, home: str) -> bool:
    texts = [name for name in folder.under(home) if name.endswith(".txt")]
    heads = map(folder.tree.head, texts[:: len(texts) // _TRIED + 1])
    # A row of labels has an odd number of cells, and one with a score an even number.
    return any(looks_like_rows(h) and len(h.strip().splitlines()[0].split()) % 2 for h in heads)


def read_folder(folder: Folder, anchor: str, options: FileOptions, purpose: Purpose) -> Dataset:
    """Read the images of a list such as `train.txt`, or without one, all that are in the folder."""
    source, home = folder.file(anchor), posixpath.dirname(anchor)
    names = [line.strip() for line in read_text(source).rstrip().split("\n")]
    if not all(names):
        where, fix = f"line {names.index('') + 1}", "write one class name a line, from class 0"
        raise InputError(source, where, "is blank", fix, code="bad_labels")
    name, labels = folder.name_of(home), []
    if lists := [split for split in _LISTS if folder.is_file(joined(home, f"{split}.txt"))]:
        split = choose_split(name, lists, options.split, "val" if len(lists) > 1 else "")
        images = listed_images(folder, joined(home, f"{split}.txt"), home)
    else:
        if options.split and options.split.casefold()[:3] not in anchor.casefold():
            choose_split(name, (), options.split)
        if base_name(folder.absolute(home).rstrip("/")) == "labels":  # as LabelImg leaves it
            home = joined(home, "..")
        files = folder.under(home)
        labels = [p for p in files if p.endswith(".txt") and not p.endswith(NOT_LABELS)]
        labels = [path for path in labels if not base_name(path).startswith("README")]
        images = list(filter(has_image_suffix, files)) or [f"{path[:-4]}.jpg" for path in labels]
    categories = dict(enumerate(names))
    return read_labelled(
        "darknet", name, folder, images, labels, categories, None, options, purpose
    )
