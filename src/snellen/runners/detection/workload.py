"""What a run is made on: the images, and the truth if there is one."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from snellen.core.context import Context
from snellen.core.errors import InputError, bad_option
from snellen.core.source import Source
from snellen.datasets.layouts import read_truth
from snellen.datasets.options import FileOptions
from snellen.datasets.records import Dataset
from snellen.formats.files import is_file
from snellen.formats.unpack import unpack
from snellen.runners.detection.catalogue import ListedImage, catalogue, entries_of
from snellen.runners.detection.images import list_images


@dataclass(frozen=True, slots=True, eq=False)
class Workload:
    """The images that will be run."""

    origin: Path  # the folder, or the zip, that holds them
    folder: Path  # the same folder, or the zip unpacked
    images: Mapping[str, ListedImage]  # by path inside the folder
    truth: Dataset | None

    @property
    def categories(self) -> Mapping[int, str]:
        """The truth's classes. A proto does not list them."""
        return {} if self.truth is None or self.truth.is_proto else self.truth.categories

    @property
    def not_run(self) -> int:
        """How many of the truth's images the folder lacks."""
        return len(self.truth.image_ids) - len(self.images) if self.truth else 0


@contextmanager
def open_workload(
    images: Path | None, truth: object, reading: FileOptions, context: Context
) -> Iterator[Workload]:
    """Find the images. A data set that knows its own may be given for them, or as `truth` alone."""
    dataset = None
    if truth is not None:
        dataset = read_truth(Source.of(truth, "truth"), reading, context, "check")
    elif images is not None and (dataset := as_data_set(images, reading, context)):
        images = None
    if images and dataset and isinstance(truth, str | os.PathLike) and images == Path(truth):
        images = None
    origin = images or (dataset.image_root if dataset else None)
    if origin is None:
        problem = f"{dataset.source} does not say where its images are" if dataset else "is missing"
        raise bad_option("IMAGES", problem, "give the folder of images, and the labels as --truth")
    with ExitStack() as stack:
        folder = origin
        if is_file(origin) and origin.suffix.lower() == ".zip":
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="snellen-")))
            _unpack(origin, folder)
        entries = entries_of(dataset) if dataset else None
        found = catalogue(folder, entries, context, deep=images is None or folder != origin)
        yield Workload(origin, folder, found, dataset and replace(dataset, notices=()))


def as_data_set(path: Path, reading: FileOptions, context: Context) -> Dataset | None:
    """Read what was given for the images as a data set, unless it is a plain folder of them."""
    source = Source.of(path, "truth")
    if source.is_folder and list_images(path, Context()):
        return None
    if path.suffix.lower() in (".yaml", ".yml"):
        return read_truth(source, reading, context, "check")
    with suppress(InputError):  # it is then refused as a folder of images
        return read_truth(source, reading, context, "check")
    return None


def _unpack(archive: Path, folder: Path) -> None:
    """The files get the archive's time, so that a journal knows them again."""
    unpack(archive, folder)
    time = archive.stat().st_mtime_ns
    for path in folder.rglob("*"):
        os.utime(path, ns=(time, time))
