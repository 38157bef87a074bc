"""Ultralytics' data sets: a `data.yaml` that names the images, and a text file for each image."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from snellen.core.errors import Faults, InputError, Notice, counted, some
from snellen.core.source import Source
from snellen.datasets.folders import (
    SPLITS,
    Folder,
    choose_split,
    find_files,
    image_sizes,
    is_rows_file,
    joined,
    named_dataset,
    open_folder,
    tails,
)
from snellen.datasets.options import FileOptions, Purpose
from snellen.datasets.pose_rows import guess_pose, read_as_poses
from snellen.datasets.records import Dataset, rotated_boxes
from snellen.datasets.rows import (
    TextRows,
    in_pixels,
    looks_like_rows,
    read_rows,
    turned_rectangles,
    yolo_shapes,
)
from snellen.formats.blame import Blame
from snellen.formats.ids import base_name, composed, has_image_suffix
from snellen.formats.limits import MAX_YAML_CHARACTERS
from snellen.formats.text import read_text
from snellen.formats.values import as_int

_KEY = r"(?im)^[\"']?(?:{})[\"']?[ \t]*:"
_LAST_IMAGES = re.compile(r"(.*)/(?:jpeg)?images/(.*)", re.IGNORECASE | re.DOTALL)
_MAX_CLASSES = 100_000


def recognise(head: str) -> bool:
    """Whether a file starts as a data set's YAML does."""
    return all(re.search(_KEY.format(keys), head) for keys in ("|".join(SPLITS), "names|nc|path"))


def find(folder: Folder, names: Sequence[str]) -> list[str]:
    """The YAML files that describe a data set."""
    heads = {n: folder.tree.head(n) for n in names if n.lower().endswith((".yaml", ".yml"))}
    return [
        name
        for name, head in heads.items()
        if recognise(head) or (base_name(name) == "data.yaml" and "names" in head)
    ]


def read_folder(folder: Folder, anchor: str, options: FileOptions, purpose: Purpose) -> Dataset:
    """Read one split. Of the YAML only the paths, the names and `kpt_shape` are looked at."""
    config = _Config(folder.file(anchor))
    splits = [key for key in config.nodes if key.lower() in SPLITS and config.strings(key)]
    if not splits:
        raise config.fault("", "names no images", "add a line such as `val: images/val`")
    split = choose_split(config.source, splits, options.split, "val")
    home = posixpath.dirname(anchor)
    label_folder = cache(lambda images: _label_folder(folder, images))
    images, labels = [], []
    for entry in config.strings(split):
        paths = _places(folder, home, entry, config)
        path = next(
            (p for p in paths if folder.is_file(p) or folder.is_folder(label_folder(p))), None
        )
        if path is None:
            problem = f"{split} is {entry}, which is not there"
            raise config.fault(split, problem, "correct the entry, or `path`", "missing_file")
        if folder.is_file(path):
            images += [path] if has_image_suffix(path) else listed_images(folder, path, home)
            continue
        own = list(filter(is_rows_file, folder.under(label_folder(path))))
        labels += own
        if found := list(filter(has_image_suffix, folder.under(path))):
            images += found
        else:  # an export without its images
            start = len(label_folder(path))
            images += [f"{path}{name[start:-4]}.jpg" for name in own]
    shape = [as_int(text) or 0 for text in config.strings("kpt_shape")]
    if shape and not (len(shape) == 2 and shape[0] > 0 and shape[1] in (2, 3)):
        fix = "give the number of keypoints, and 2 or 3: [17, 3]"
        raise config.fault("kpt_shape", "kpt_shape is not a shape", fix)
    pose = (shape[0], shape[1]) if shape else None
    name = config.source.name
    return read_labelled(
        "yolo", name, folder, images, labels, config.names(), pose, options, purpose
    )


def class_names(source: Source) -> dict[int, str]:
    """The classes that a YAML names."""
    return _Config(source).names()


def _places(folder: Folder, home: str, entry: str, config: _Config) -> Iterator[str]:
    """Where an entry may be, the likeliest first."""
    beside = entry.replace("\\", "/").removeprefix("../")  # Roboflow means a folder beside the YAML
    for root in [*config.strings("path"), ""]:
        for path in (beside, entry) if "roboflow" in config.nodes else (entry, beside):
            yield joined(home, root, path)
    yield from (joined(home, "datasets", root, entry) for root in config.strings("path"))
    if folder.source.is_folder and not folder.source.upload:
        yield from (joined(Path.cwd().as_posix(), root, entry) for root in config.strings("path"))
    yield from (joined(home, tail) for tail in tails(entry)[1:-1])


def _label_folder(folder: Folder, images: str) -> str:
    """The folder whose last `images` is `labels`, if it is there, or else this folder."""
    for path in (images, folder.absolute(images)):
        if around := _LAST_IMAGES.fullmatch(f"/{path}/"):
            for word in ("labels", "Labels", "LABELS"):
                if folder.is_folder(labels := f"{around[1]}/{word}/{around[2]}"[1:].rstrip("/")):
                    return labels
    return images


def _label_paths(folder: Folder, images: Sequence[str]) -> tuple[list[str], set[str]]:
    """Where each image's labels belong, and which of those files are there.

    Windows and macOS take `A.TXT` for `a.txt`, so a data set that was made there may rely on it.
    """
    label_folder = cache(lambda inner: _label_folder(folder, inner))
    paths = [
        posixpath.join(label_folder(inner), f"{file.rpartition('.')[0]}.txt")
        for inner, file in map(posixpath.split, images)
    ]
    there = set(filter(folder.is_file, paths))
    homes = {posixpath.dirname(path) for path in paths if path not in there}
    spare = {composed(p).lower(): p for home in homes for p in folder.under(home) if p not in there}
    found = {p: spare[key] for p in set(paths) - there if (key := composed(p).lower()) in spare}
    return [found.get(path, path) for path in paths], there | set(found.values())


def listed_images(folder: Folder, listing: str, home: str) -> list[str]:
    """Read a text file of image paths. They may start with folders that the export lacks."""

    @cache
    def located(written: str) -> str:
        bases = (posixpath.dirname(listing), home)
        paths = [joined(base, tail) for tail in tails(written) for base in bases]
        there = (path for path in paths if folder.is_folder(_label_folder(folder, path)))
        return next(there, bases[0])

    lines = filter(None, map(str.strip, read_text(folder.file(listing)).split("\n")))
    parts = (posixpath.split(line.replace("\\", "/")) for line in lines)
    return [
        joined(located(inner), name if has_image_suffix(name) else f"{name}.jpg")
        for inner, name in parts
    ]


def read_labelled(
    layout: str,
    name: str,
    folder: Folder,
    images: Sequence[str],
    labels: Sequence[str],
    categories: Mapping[int, str],
    pose: tuple[int, int] | None,
    options: FileOptions,
    purpose: Purpose,
) -> Dataset:
    """Read the label file and the size of each image. `labels` are those that should have one."""
    images = list(dict.fromkeys(images))
    if not images:
        raise InputError(
            name, "", "has no images", "check --split and the paths", code="missing_file"
        )
    paths, there = _label_paths(folder, images)
    texts = {path: folder.read(path) for path in paths if path in there}
    if not texts and purpose == "score":
        problem = f"has no label file for any of its images, such as {paths[0]}"
        fix = "put each image's labels where `labels` stands for `images` in its path"
        raise InputError(name, "", problem, fix, code="missing_file")
    owners = {path: place for place, path in enumerate(paths)}
    notices = []
    if orphans := [path for path in labels if path not in owners]:
        message = f"{name}: {counted(len(orphans), 'label file')} without an image, left out"
        notices.append(Notice("labels_without_image", f"{message}: {some(orphans, 3)}."))
    unlabelled = [one for one, path in zip(images, paths, strict=True) if path not in there]
    notices += _of_misplaced(name, folder, unlabelled)
    notices += _of_bare_folders(name, folder, unlabelled, there) if texts else []

    with Faults() as faults:
        shared = [p for at, p in enumerate(paths) if owners[p] != at and texts.get(p)]
        for path in shared:
            problem, fix = "is the label file of several images", "give each image its own stem"
            faults.add(name, path, problem, fix, code="duplicate_image")
        rows = read_rows(name, texts, "never", faults)
        if not pose and (guess := guess_pose(rows, [0])):
            pose = guess.points, guess.cells
            notices.append(read_as_poses(name, guess))
        category = _checked(rows, categories, pose)
        image = np.array([owners[path] for path in texts], np.int32)[rows.file]
        root, files, sizes = _images(folder, images, options)
        Blame(name, images.__getitem__, faults).add(
            (np.bincount(image, minlength=len(images)) > 0) & (sizes[:, 0] == 0),
            "was not found, and its size is needed to turn fractions into pixels",
            "name the folder that holds the images with --image-folder",
            "bad_image_size",
        )
        faults.raise_any()
        if not pose and (turned := turned_rectangles(rows, 0)):
            notices += [] if options.iou_type == "segm" else [rotated_boxes(name, turned)]
        shapes = options.iou_type or ("segm" if purpose == "audit" else "bbox")
        objects = in_pixels(yolo_shapes(rows, category, 0, pose, shapes), sizes[image])
        dataset = named_dataset(
            layout, files, sizes, categories, replace(objects, image=image), rows.blame, options,
            purpose, notices=notices, root=root,
        )  # fmt: skip
    return replace(dataset, keypoint_count=pose[0] if pose else 0)


def _of_misplaced(name: str, folder: Folder, unlabelled: Sequence[str]) -> list[Notice]:
    """LabelImg saves labels beside their image, also in a data set that has a folder for them."""
    beside = filter(folder.is_file, (f"{image.rpartition('.')[0]}.txt" for image in unlabelled))
    paths = [p for p in beside if looks_like_rows(folder.read(p).decode(errors="replace"))]
    message = (
        f"{name}: {counted(len(paths), 'label file')} beside the images, left out: "
        f"{some(paths, 3)}. Their images count as empty. Move them to the folder of labels."
    )
    return [Notice("labels_misplaced", message)] if paths else []


def _of_bare_folders(
    name: str, folder: Folder, unlabelled: Sequence[str], labels: Collection[str]
) -> list[Notice]:
    """One of a split's folders may have lost its labels, as by a misspelt name."""
    homes = set(map(posixpath.dirname, unlabelled)) - set(map(posixpath.dirname, labels))
    bare = sorted(home for home in homes if _label_folder(folder, home) == home)
    message = (
        f"{name}: the images in {some(bare, 3)} have no folder of labels, and count as empty. "
        "Check that folder's name, or make an empty one if they are backgrounds."
    )
    return [Notice("labels_not_found", message)] if bare else []


def _checked(rows: TextRows, categories: Mapping[int, str], pose: tuple[int, int] | None) -> Any:
    """Check the rows' lengths and ranges, and give their classes."""
    blame, length = rows.blame, rows.length
    if pose:
        bad = length != 5 + pose[0] * pose[1]
        fix = f"write a class, a box and {pose[0] * pose[1]} numbers for its keypoints (kpt_shape)"
    else:
        bad = length % 2 == 0
        fix = "write `class cx cy w h` or a polygon, with no score; keypoints need kpt_shape"
    blame.add(bad, lambda row: f"has {length[row]} numbers", fix, "bad_record")
    category = rows.classes()
    blame.add(
        ~np.isin(category, list(categories)),
        lambda row: (
            f"has class {category[row]}, which has no name: the names run from {min(categories)} "
            f"to {max(categories)}"
        ),
        "count classes from 0, and give each a name",
        "bad_category",
    )
    far = np.abs(rows.numbers - 0.5) > 1
    far[rows.start] = False
    outside = (
        (np.abs(rows.cells(1, 4) - 0.5) > 1).any(axis=1)
        if pose
        else np.add.reduceat(far, rows.start) > 0
    )
    fix = "divide x by the image's width and y by its height"
    fix += "; keypoints need kpt_shape" * bool(not pose and np.any(length > 5))
    blame.add(outside & ~bad, "has coordinates that are not fractions from 0 to 1", fix, "bad_box")
    return category


def _images(folder: Folder, images: Sequence[str], options: FileOptions) -> Any:
    """The images' root, their paths from it, and their sizes, or zeros for those not found."""
    if options.image_folder is None:
        present = [path if folder.is_file(path) else None for path in images]
        root, files = folder.rooted(images)
        if None in present:  # a list may give another suffix than the files have
            near = {posixpath.dirname(path) for path in images}
            there = {
                p.rpartition(".")[0]: p
                for one in near
                for p in folder.under(one)
                if has_image_suffix(p)
            }
            present = [
                p or there.get(one.rpartition(".")[0])
                for p, one in zip(present, images, strict=True)
            ]
            root, files = folder.rooted([p or one for p, one in zip(present, images, strict=True)])
        return root if any(present) else None, files, image_sizes(folder, present)
    found = find_files(options.image_folder, images)
    with open_folder(Source.of(options.image_folder, "images")) as other:
        sizes = image_sizes(other, found)
    files = [path or name for path, name in zip(found, images, strict=True)]
    return options.image_folder, files, sizes


class _Config:
    """A YAML file as nodes. No value is constructed, so `no` stays text and no tag is acted on."""

    def __init__(self, source: Source) -> None:
        import yaml

        self.source = source
        if len(text := read_text(source)) > MAX_YAML_CHARACTERS:
            problem = f"is longer than the limit of {MAX_YAML_CHARACTERS:,} characters"
            fix = "list the images in a text file, and name that file here"
            raise InputError(source, "", problem, fix, code="too_large")
        try:
            root = yaml.compose(text, yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            problem = f"is not valid YAML ({getattr(error, 'problem', None) or 'unreadable'})"
            fix = "indent with spaces, and put a Windows path in single quotes"
            where = f"line {mark.line + 1}" if mark else ""
            raise InputError(source, where, problem, fix, code="bad_yaml") from None
        self.nodes: dict[str, Any] = {}
        for key, node in root.value if isinstance(root, yaml.MappingNode) else ():
            if self.nodes.setdefault(self._text(key), node) is not node:
                raise self._at(key, f"has {key.value} twice", "keep one", "duplicate_key")
            self._refuse_tag(node)

    def strings(self, key: str) -> list[str]:
        """A value or a list of values. An empty or null one gives none."""
        node = self.nodes.get(key)
        items = [] if node is None else node.value if node.id == "sequence" else [node]
        return [text for text in map(self._text, items) if text not in ("", "~", "null")]

    def names(self) -> dict[int, str]:
        """The classes, from a list or a map of names, or from `nc` alone."""
        node, counts = self.nodes.get("names"), [as_int(text) for text in self.strings("nc")]
        if node is not None and node.id == "sequence":
            names = dict(enumerate(map(self._text, node.value)))
        elif node is not None and node.id == "mapping":
            names = {}
            for key, value in node.value:
                if (
                    (index := as_int(self._text(key))) is None
                    or not 0 <= index < _MAX_CLASSES
                    or index in names
                ):
                    raise self._at(
                        key, f"has the class {key.value}", "number each class once, from 0"
                    )
                names[index] = self._text(value)
        else:
            count = min(counts[0] or 0, _MAX_CLASSES) if counts and not self.strings("names") else 0
            names = {index: str(index) for index in range(count)}
        if not names:
            raise self.fault("names", "names no classes", "write `names: [cat, dog]`")
        if counts not in ([], [len(names)]):
            problem = f"nc is {some(self.strings('nc'))}, but there are {len(names)} names"
            raise self.fault("nc", problem, "correct the names, or drop nc")
        return {index: name or str(index) for index, name in sorted(names.items())}

    def fault(self, key: str, problem: str, fix: str, code: str = "bad_yaml") -> InputError:
        """An error at the line of a key."""
        return self._at(self.nodes.get(key), problem, fix, code)

    def _at(self, node: Any, problem: str, fix: str, code: str = "bad_yaml") -> InputError:
        where = f"line {node.start_mark.line + 1}" if node else ""
        return InputError(self.source, where, problem, fix, code=code)

    def _text(self, node: Any) -> str:
        self._refuse_tag(node)
        if node.id != "scalar":
            raise self._at(node, "has a list or a map where text is needed", "write plain text")
        return str(node.value).strip()

    def _refuse_tag(self, node: Any) -> None:
        if not re.fullmatch(r"tag:yaml\.org,2002:\w+", node.tag):
            raise self._at(node, f"has the tag {node.tag}, and tags are never run", "remove it")
