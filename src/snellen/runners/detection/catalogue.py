"""Which files a run covers, and the id that each has in the results."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path, PurePosixPath

import numpy as np

from snellen.core.context import Context
from snellen.core.errors import InputError, counted, some
from snellen.core.source import Source
from snellen.datasets.records import Dataset
from snellen.formats.files import is_file
from snellen.formats.ids import NameIndex, has_image_suffix
from snellen.formats.tree import is_confined, open_tree
from snellen.runners.detection.images import list_images

_NUMBER = re.compile(r"\d{1,18}", re.ASCII)
_PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}", re.ASCII)


@dataclass(frozen=True, slots=True)
class ListedImage:
    """An image as the results name it."""

    id: int | str
    name: str  # the truth's name for it
    size: tuple[int, int] | None = None  # the width and height that the truth's boxes refer to


def entries_of(truth: Dataset) -> list[ListedImage]:
    """The images of a truth."""
    rows = zip(truth.image_ids, truth.file_names, truth.sizes.tolist(), strict=True)
    return [
        ListedImage(int(key) if _PLAIN_INTEGER.fullmatch(key) else key, name, (w, h) if w else None)
        if not (truth.is_proto and key == name)
        else ListedImage(_own_id(name), name)
        for key, name, (h, w) in rows
    ]


def only_images(dataset: Dataset, ids: Collection[str]) -> Dataset:
    """Keep the images with these ids, and their objects."""
    keep = np.array([key in ids for key in dataset.image_ids], np.bool_)
    if keep.all():
        return dataset
    places = keep.cumsum() - 1
    if federation := dataset.federation:
        negative, not_exhaustive = (
            np.column_stack([places[pairs[:, 0]], pairs[:, 1]])[keep[pairs[:, 0]]]
            for pairs in (federation.negative, federation.not_exhaustive)
        )
        federation = replace(federation, negative=negative, not_exhaustive=not_exhaustive)
    rows = keep[dataset.objects.image]
    objects = dataset.objects.take(rows)
    return replace(
        dataset,
        image_ids=list(compress(dataset.image_ids, keep)),
        file_names=list(compress(dataset.file_names, keep)),
        sizes=dataset.sizes[keep],
        objects=replace(objects, image=places[objects.image]),
        federation=federation,
        ignored=dataset.ignored[rows],
        unlabelled=dataset.unlabelled[rows],
    )


def catalogue(
    folder: Path, truth: Sequence[ListedImage] | None, context: Context, *, deep: bool = False
) -> dict[str, ListedImage]:
    """Map the files to run, by path inside the folder and in byte order, to their entries.

    `deep` looks in every folder below. That is for a data set's own, where labels and other splits
    are expected and so give no warning.
    """
    if deep:
        with open_tree(Source.of(folder, "images")) as tree:
            names = list(filter(has_image_suffix, tree.names))
    else:
        names = list_images(folder, context)
    if truth is None:
        found = {name: ListedImage(_own_id(name), name) for name in names}
    else:
        found = _locate(folder, names, truth)
    if not found:
        raise unmatched(folder, names, [one.name or str(one.id) for one in truth or ()])
    if not deep and (extra := [name for name in names if name not in found]):
        message = f"{folder}: passed over {counted(len(extra), 'image')} that the truth lacks"
        context.warn("images_not_in_truth", f"{message} ({some(extra)}).")
    repeated, times = Counter(entry.id for entry in found.values()).most_common(1)[0]
    if times > 1:
        files = some(name for name, entry in found.items() if entry.id == repeated)
        problem, fix = f"{files} would share the image id {repeated}", "rename or remove one"
        raise InputError(folder, "", problem, fix, code="duplicate_image")
    return {name: found[name] for name in sorted(found, key=os.fsencode)}


def unmatched(folder: Path, names: Sequence[str], wanted: Sequence[str]) -> InputError:
    """Refuse a folder that has none of a truth's images."""
    if not names:
        fix = "give the folder that directly holds the .jpg or .png files"
        return InputError(folder, "", "holds no images", fix, code="no_images")
    problem = f"has none of the truth's images: it has {some(names, 2)}, not {some(wanted, 2)}"
    fix = "give the folder and the truth of the same data set and split"
    return InputError(folder, "", problem, fix, code="unknown_image")


def _own_id(name: str) -> int | str:
    stem = PurePosixPath(name).stem
    return int(stem) if _NUMBER.fullmatch(stem) else name


def _locate(
    folder: Path, names: Sequence[str], truth: Sequence[ListedImage]
) -> dict[str, ListedImage]:
    """Find each entry by its path, else by its name as `NameIndex` does; a nameless one, by id."""
    paths = [entry.name.replace("\\", "/") for entry in truth]
    nested = [
        path for path in paths if "/" in path and is_confined(path) and is_file(folder / path)
    ]
    files = list(dict.fromkeys([*names, *nested]))
    wanted = [path or str(entry.id) for path, entry in zip(paths, truth, strict=True)]
    index, exact = NameIndex(files), set(files) & set(wanted)
    found: dict[str, ListedImage] = {}
    for entry, name in zip(truth, wanted, strict=True):
        place = index.find(name)
        if place < 0 or (files[place] in exact and files[place] != name):  # it is another image's
            continue
        if found.setdefault(file := files[place], entry) is not entry:
            problem = f"could be image {found[file].id} of the truth, or image {entry.id}"
            fix = "give each image a file_name of its own, and keep the folders that those name"
            raise InputError(folder / file, "", problem, fix, code="duplicate_image")
    return found
