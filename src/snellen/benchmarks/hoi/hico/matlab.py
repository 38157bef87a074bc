"""The MATLAB cache that the official evaluator reads, and that UPT and PViC write.

There is a file for each object in COCO's order, from detections_01.mat to detections_80.mat. Each
holds `all_boxes`: a cell for each of the object's classes and each image, with a row for each
triplet. A row is the human's box, the object's box and the score.
"""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import PurePosixPath

import numpy as np

from snellen.benchmarks.hoi.fields import Fields
from snellen.benchmarks.hoi.hico import classes
from snellen.benchmarks.hoi.hico.layouts import Listed, Listing
from snellen.benchmarks.hoi.loading import FOLDER_DEPTH, candidates
from snellen.core.errors import Faults, InputError, some
from snellen.core.source import Source
from snellen.core.workers import on_every_core
from snellen.formats.blame import Blame
from snellen.formats.files import read_bytes
from snellen.formats.ids import base_name
from snellen.formats.limits import MIB
from snellen.formats.tree import is_tree, open_tree
from snellen.metrics.arrays import Doubles, Index

_NAME = re.compile(r"detections_(\d\d)\.mat(\.gz)?")
_ZIP_ALLOWANCE = 1024 * MIB  # a cache has 310 MiB of empty cells, which zip to almost nothing
_FIX = "give the folder of detections_01.mat to detections_80.mat, as docs/hoi.md describes them"


def read_cache(
    sources: Sequence[Source], is_other: Callable[[str], bool]
) -> tuple[Listing, int] | None:
    """The triplets and the number of images; None unless the sources are such a cache.

    That is the files themselves, or one folder or zip with no file whose start `is_other`
    predictions. A server never opens a cache.
    """
    if not sources or any(source.upload or source.is_loaded for source in sources):
        return None
    with ExitStack() as stack:
        given = {source.name: source for source in sources}
        names = list(given)
        open_file: Callable[[str], Source] = given.__getitem__
        if len(sources) == 1 and is_tree(sources[0]):
            tree = stack.enter_context(open_tree(sources[0], allowance=_ZIP_ALLOWANCE))
            names = [name for name in tree.list(FOLDER_DEPTH) if _NAME.fullmatch(base_name(name))]
            names, open_file = [] if names and candidates(tree, is_other) else names, tree.file
        if not names or not all(_NAME.fullmatch(base_name(name)) for name in names):
            return None
        # A zip has one position in its file, which forks would share. So read here, parse there.
        opened = [open_file(name) for name in _in_order(sources[0], names)]
    parts = on_every_core(_read_file, list(enumerate(opened)))
    return _listing(sources[0], opened, parts)


def _in_order(source: Source, names: Sequence[str]) -> list[str]:
    numbers = [int(base_name(name)[11:13]) for name in names]
    every = range(1, len(classes.OBJECTS) + 1)
    if len(set(numbers)) < len(numbers):
        folders = dict.fromkeys(str(PurePosixPath(name).parent) for name in names)
        problem = f"holds several MATLAB caches: {some(folders, 8)}"
        raise InputError(source, "", problem, "name the one to use", code="ambiguous")
    if absent := [f"detections_{number:02}.mat" for number in every if number not in numbers]:
        problem = f"is part of a MATLAB cache that lacks {some(absent, 3)}"
        raise InputError(source, "", problem, _FIX, code="missing_file")
    return [names[numbers.index(number)] for number in every]


def _read_file(job: tuple[int, Source]) -> tuple[int, Index, Index, Doubles]:
    """One object's number of images, and the image, the class and the numbers of each row."""
    from scipy.io import loadmat

    kind, source = job
    labels, data = np.flatnonzero(kind == classes.OBJECT_OF), read_bytes(source)
    try:
        cells = loadmat(io.BytesIO(data), variable_names=["all_boxes"]).get("all_boxes")
    except Exception as error:  # SciPy raises many kinds on a damaged file
        problem = f"is not a MATLAB file of version 7 or earlier ({str(error)[:120]})"
        fix = "copy it again, or save it with scipy.io.savemat or with MATLAB's -v7"
        raise InputError(source, "", problem, fix, code="wrong_format") from None
    if (
        not isinstance(cells, np.ndarray)
        or cells.dtype != object
        or cells.shape[:-1] != labels.shape
    ):
        problem = (
            f"needs all_boxes, a cell array with a row for each of the {len(labels)} classes of "
            f"{classes.OBJECTS[kind]}"
        )
        raise InputError(source, "", problem, _FIX, code="bad_layout")
    sizes = np.array([cell.size for cell in cells.flat]).reshape(cells.shape)
    place, image = np.nonzero(sizes)
    filled = cells[place, image]
    for at, cell in enumerate(filled):
        if (
            not isinstance(cell, np.ndarray)
            or cell.dtype.kind not in "iuf"
            or cell.shape[1:] != (9,)
        ):
            record = f"all_boxes{{{place[at] + 1}, {image[at] + 1}}}"
            problem = "needs nine numbers a row: two boxes and a score"
            raise InputError(source, record, problem, _FIX, code="bad_record")
    counts = sizes[place, image] // 9
    rows = np.concatenate([np.zeros((0, 9)), *filled])
    return cells.shape[1], image.repeat(counts), labels[place].repeat(counts), rows


def _listing(
    source: Source, files: Sequence[Source], parts: Sequence[tuple[int, Index, Index, Doubles]]
) -> tuple[Listing, int]:
    widths, *columns = zip(*parts, strict=True)
    for file, width in zip(files, widths, strict=True):
        if width != widths[0]:
            problem = f"has cells for {width:,} images, and {files[0]} for {widths[0]:,}"
            raise InputError(file, "", problem, "give the files of one run", code="unequal_lengths")
    image, label, rows = map(np.concatenate, columns)

    def cell_of(row: int) -> str:
        name = base_name(files[classes.OBJECT_OF[label[row]]].name)
        return f"{name}, {classes.NAMES[label[row]]}, image {image[row] + 1}"

    with Faults() as faults:
        blame = Blame(source.name, cell_of, faults)
        Fields([], blame).finite(rows, "the row")
    unscored = np.full(len(rows), np.nan)
    listed = Listed(image, rows[:, :4], rows[:, 4:8], label, rows[:, 8], unscored)
    return Listing(listed.by_image(), None, None, blame), widths[0]
