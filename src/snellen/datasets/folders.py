"""What the layouts of many files share: their folder or zip, their splits and their images."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import InputError, Notice, bad_option, some, suggest
from snellen.core.source import Source
from snellen.core.workers import on_every_core, slices
from snellen.datasets.options import FileOptions, Purpose
from snellen.datasets.records import Dataset, Instances
from snellen.datasets.shapes import check_numbers, with_keypoints, with_masks
from snellen.formats.blame import Blame
from snellen.formats.files import check_values, read_bytes, unreadable
from snellen.formats.guard import note_read
from snellen.formats.ids import NameIndex, base_name, has_image_suffix, image_stem
from snellen.formats.tree import Tree, open_tree
from snellen.metrics.grouping import place_in_run, stable_order

SPLITS = ("train", "val", "valid", "validation", "test", "minival")
_VALIDATION = SPLITS[1:4]
_NOTES = re.compile(r"(classes|labels|readme(\..*)?)\.txt$")  # what tools leave among files of rows
_IMAGES_A_TASK = 250


class Folder:
    """The files of a folder or a zip archive, by paths with forward slashes.

    In the user's own folder a path may lead anywhere, as those in a `data.yaml` do. In an archive
    or an upload, nothing outside exists.
    """

    def __init__(self, tree: Tree) -> None:
        self.tree, self.source = tree, tree.source
        is_own = self.source.is_folder and not self.source.upload
        self._disk = Path(self.source.path or "").absolute().as_posix() if is_own else None

    def absolute(self, path: str) -> str:
        """The whole path on disk, or in an archive the path as it is."""
        is_whole = not self._disk or path.startswith("/") or path[1:3] == ":/"
        return path if is_whole else f"{self._disk}/{path}"

    def is_file(self, path: str) -> bool:
        """Whether a file is there."""
        return os.path.isfile(self.absolute(path)) if self._disk else path in self.tree  # noqa: PTH113

    def is_folder(self, path: str) -> bool:
        """Whether a folder is there."""
        return os.path.isdir(self.absolute(path)) if self._disk else path in self._folders  # noqa: PTH112

    @cached_property
    def _folders(self) -> set[str]:
        inner = set(map(posixpath.dirname, self.tree.names))
        return {"", *inner, *(p[: m.start()] for p in inner for m in re.finditer("/", p))}

    def under(self, path: str) -> list[str]:
        """The files below a folder, at any depth, sorted. There are none if it is absent."""
        prefix = path and f"{path}/"
        if not self._disk or not path:
            return [name for name in self.tree.names if name.startswith(prefix)]
        if not self.is_folder(path):
            return []
        with open_tree(Source.of(self.absolute(path), "folder")) as tree:
            return [prefix + name for name in tree.names]

    def stream(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """Open a file that is there. This is several times faster than `Tree.stream` on disk."""
        if not self._disk:
            return self.tree.stream(path)
        try:
            note_read(os.stat(whole := self.absolute(path)))  # noqa: PTH116
            return open(whole, "rb")  # noqa: PTH123
        except OSError as error:
            raise unreadable(self.name_of(path), error) from None

    def read(self, path: str) -> bytes:
        """The content of a small text file."""
        if not self._disk:
            return read_cells(self.tree.file(path))
        with self.stream(path) as stream:
            return stream.read()

    def file(self, path: str) -> Source:
        """A small file, as a source."""
        return (
            Source(self.name_of(path), data=self.read(path)) if self._disk else self.tree.file(path)
        )

    def name_of(self, path: str) -> str:
        """What messages call a file or a folder in here."""
        return posixpath.normpath(posixpath.join(self.source.name, path))

    def rooted(self, paths: Sequence[str]) -> tuple[Path | None, list[str]]:
        """The innermost folder that holds these files, or the archive, and their paths from it."""
        if not self._disk:
            return self.source.path, list(paths)
        whole = [posixpath.normpath(self.absolute(path)) for path in paths]
        root = posixpath.commonpath(list({path.rpartition("/")[0] or "/" for path in whole}))
        return Path(root), [path[len(root) :].lstrip("/") for path in whole]


@contextmanager
def open_folder(source: Source) -> Iterator[Folder]:
    """Open a folder or a zip archive."""
    with open_tree(source) as tree:
        yield Folder(tree)


def read_cells(source: Source) -> bytes:
    """Read a text file of numbers, unless it expands to far more than its stored size explains."""
    check_values(source, content := read_bytes(source), b" \t\n")
    return content


def is_rows_file(path: str) -> bool:
    """Whether a name is that of one image's text file, and not of a list of classes or a note."""
    name = path.lower()
    return name.endswith(".txt") and not _NOTES.match(name, name.rfind("/") + 1)


def joined(*parts: str) -> str:
    """Join paths as people write them. The folder itself is ``""``."""
    whole = posixpath.normpath(posixpath.join(*(part.replace("\\", "/") for part in parts)))
    return "" if whole == "." else whole


def tails(path: str) -> list[str]:
    """A path without ever more of its leading folders, for one written on another machine."""
    parts = joined(path).split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def is_split(name: str, split: str) -> bool:
    """Whether a split has this name. `val`, `valid` and `validation` are the same."""
    pair = {name.casefold(), split.casefold()}
    return len(pair) == 1 or pair <= set(_VALIDATION)


def choose_split(
    source: object, known: Collection[str], split: str | None, default: str = ""
) -> str:
    """The split that was asked for, or else the only one, or else the default."""
    if split is None and len(known) == 1 and not default:
        return next(iter(known))
    wanted = default if split is None else split
    if fitting := [wanted] * (wanted in known) or [one for one in known if is_split(one, wanted)]:
        return fitting[0]
    if not known:
        raise bad_option("--split", f"{source} has no splits", "drop it")
    if split is None:
        problem = f"has no {default} split" if default else "has several splits"
        fix = f"choose one with --split: {some(sorted(known), 10)}"
        raise InputError(source, "", problem, fix, code="ambiguous")
    raise bad_option("--split", f"{source} has no split {split}", suggest(split, known))


def find_files(root: Path, names: Sequence[str]) -> list[str | None]:
    """Find images by name in a folder or zip, and give their paths from it."""
    with open_folder(Source.of(root, "images")) as folder:
        images = list(filter(has_image_suffix, folder.under("")))
    places = NameIndex(images).find_all(names).tolist()
    return [images[place] if place >= 0 else None for place in places]


def image_sizes(
    folder: Folder, paths: Sequence[str | None], *, turned: bool = True
) -> NDArray[np.int64]:
    """The height and width of each image from its header, or zeros where the path is None."""
    from snellen.formats.images import header_size

    def size(path: str | None) -> tuple[int, int]:
        if path is None:
            return 0, 0
        with folder.stream(path) as stream:
            return header_size(stream, lambda: folder.file(path), turned=turned)[::-1]

    tasks = slices(len(paths), _IMAGES_A_TASK if folder.source.is_folder else len(paths) + 1)
    parts = on_every_core(lambda rows: list(map(size, paths[rows])), tasks)
    return np.array([pair for part in parts for pair in part], np.int64).reshape(-1, 2)


def named_dataset(
    layout: str,
    files: Sequence[str],
    sizes: NDArray[np.int64],
    categories: Mapping[int, str],
    objects: Instances,
    blame: Blame,
    options: FileOptions,
    purpose: Purpose,
    *,
    stems: Sequence[str] | None = None,
    notices: Sequence[Notice] = (),
    root: Path | None = None,
) -> Dataset:
    """Check the objects of a layout without ids, and put its images in byte order of name.

    An image's id is its stem, or its whole path if two stems are equal. The third object of the
    image `street` has the id ``street#3``. `objects` come with boxes in pixels, and with masks
    and keypoints in the forms of a COCO file.
    """
    ids = list(map(image_stem, files)) if stems is None else stems
    ids = ids if len(set(ids)) == len(ids) else files
    check_numbers(objects, blame)
    count, unlabelled = len(objects), np.zeros(len(objects), np.bool_)
    blame.faults.raise_any()
    if options.iou_type == "segm" or (purpose == "audit" and objects.mask is not None):
        objects = with_masks(objects, sizes, blame, required=options.iou_type == "segm")
    else:
        objects = replace(objects, mask=None, mask_size=None)
    if options.iou_type == "keypoints":
        objects = with_keypoints(objects, None, blame)
        assert objects.keypoints is not None
        unlabelled = np.asarray(~(objects.keypoints[..., 2] > 0).any(axis=1))
    blame.faults.raise_any()
    area = np.full(count, np.nan)
    if options.iou_type == "segm" and objects.mask_extent is not None:
        area = objects.mask_extent[:, 0].astype(np.float64)

    order = sorted(range(len(files)), key=lambda at: (base_name(files[at]), files[at], ids[at]))
    image = np.argsort(order).astype(np.int32)[objects.image]
    rows = stable_order(image)
    objects = replace(objects, image=image, area=area, crowd=np.zeros(count, np.bool_)).take(rows)
    ids, files = [ids[at] for at in order], [files[at] for at in order]
    numbered = zip(objects.image.tolist(), (place_in_run(objects.image) + 1).tolist(), strict=True)
    objects = replace(objects, id=np.array([f"{ids[at]}#{n}" for at, n in numbered], np.object_))
    none = np.zeros(count, np.bool_)
    dataset = Dataset(
        blame.source, layout, ids, files, sizes[order], categories, objects, none, unlabelled[rows]
    )
    return replace(dataset, notices=tuple(notices), image_root=root, ids_are_names=True)
