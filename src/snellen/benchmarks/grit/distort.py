"""Making GRIT's distorted images, by adding the official delta maps to their sources."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from snellen.benchmarks.grit.samples import Sample, samples_of_subsets
from snellen.benchmarks.grit.tasks import TWIN_SUFFIX
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, require, shown
from snellen.core.source import Source
from snellen.formats.atomic import write_bytes
from snellen.formats.files import is_file, read_bytes
from snellen.formats.images import encode_image, open_image
from snellen.formats.limits import MAX_PIXELS

_FOLDER = "distorted"


@dataclass(frozen=True, slots=True)
class Manner:
    """The defaults give the official images."""

    clip: bool = False  # stop at 0 and 255, where a signed delta would wrap round
    png: bool = False  # store PNG data, whatever the name says, so that nothing is compressed again
    force: bool = False  # make again the images that are there


class TwinCounts(NamedTuple):
    """What one run did."""

    written: int
    kept: int


class _Job(NamedTuple):
    """All that a worker on another machine needs."""

    target: Path
    source: Source
    delta: NDArray[np.integer[Any]]
    manner: Manner


def twin_image(task: str, image_id: str) -> str:
    """The image id of a twin."""
    return f"{_FOLDER}/{task}/{image_id}"


def source_image(image_id: str) -> str | None:
    """The image id that a twin's was made from, or None if this is no twin's."""
    parts = image_id.split("/", 2)
    return parts[2] if len(parts) == 3 and parts[0] == _FOLDER else None


def deltas_path(task: str, subset: str) -> str:
    """Where a task's delta maps are, under the root."""
    return f"distortions/dist_deltas_{task}_{subset}.hdf5"


def distort(
    root: Path, subsets: Collection[str], tasks: Collection[str], manner: Manner, context: Context
) -> TwinCounts:
    """Write each twin's image that is not there yet. Faults are raised once the rest are done."""
    require("h5py", "grit")
    # Of samples that share a file, the last decides, as in the official script.
    twins = {
        sample.image: (subset, sample)
        for subset, sample in samples_of_subsets(root, subsets, tasks)
        if source_image(sample.image_id)
    }
    due = [twin for target, twin in twins.items() if manner.force or not is_file(target)]
    wrapped = 0
    with Faults() as faults, context.progress("Distorting", len(due)) as advance:
        for outcome in context.workers.map(_apply, _jobs(due, manner, faults)):
            if isinstance(outcome, InputError):
                faults.absorb(outcome)
            else:
                target, data, overflowed = outcome
                write_bytes(target, data, durable=False)
                wrapped += overflowed
            advance(1)
    if wrapped and not manner.clip:
        message = (
            f"In {counted(wrapped, 'image')}, a signed delta took values past 0 or 255, and they "
            "wrapped round as they do officially. That happens when a JPEG decodes a little "
            "differently than it did for the authors. --clip --force stops them at the ends."
        )
        context.warn("delta_wrapped", message)
    return TwinCounts(len(due), len(twins) - len(due))


def _jobs(due: Sequence[tuple[str, Sample]], manner: Manner, faults: Faults) -> Iterator[_Job]:
    with ExitStack() as stack:
        opened: dict[Path, Any] = {}
        for subset, sample in due:
            images = sample.image.parents[len(PurePosixPath(sample.image_id).parts) - 1]
            path = images.parent / deltas_path(sample.task, subset)
            name = source_image(sample.image_id) or ""
            if not is_file(images / name):
                fix = "fetch it with `snellen grit download`, and run this again"
                faults.add(images, shown(name, 100), "is not there", fix, code="missing_file")
                continue
            with faults.catching():
                if path not in opened:
                    opened[path] = stack.enter_context(open_hdf5(path))
                delta = _delta(opened[path], path, sample.example_id[: -len(TWIN_SUFFIX)])
                data = read_bytes(Source.of(images / name, "image"))
                yield _Job(sample.image, Source(str(images / name), data=data), delta, manner)


def open_hdf5(path: Path) -> Any:
    """Open one of the downloaded HDF5 files. The result is an `h5py.File`."""
    try:
        return require("h5py", "grit").File(path, "r")
    except OSError as error:
        there = path.exists()
        problem = f"is not a whole HDF5 file ({error})" if there else "no such file"
        fix = "delete it, and " * there + "fetch it with `snellen grit download`"
        raise InputError(
            path, "", problem, fix, code="bad_hdf5" if there else "missing_file"
        ) from None


def _delta(file: Any, path: Path, name: str) -> NDArray[np.integer[Any]]:
    fix = "see that the delta maps and the samples come from the same download"
    try:
        stored = file.get(name)
        shape = getattr(stored, "shape", None) or ()
        if shape[2:] == (3,) and stored.dtype.kind in "iu" and stored.size <= 3 * MAX_PIXELS:
            return np.asarray(stored)
        problem = "has no height × width × 3 map of integers"
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        problem = f"is damaged ({error})"
    raise InputError(path, f"sample {shown(name, 100)}", problem, fix, code="bad_delta")


def _apply(job: _Job) -> tuple[Path, bytes, bool] | InputError:
    """The new file's content, and whether a signed delta overflowed."""
    try:
        pixels = np.asarray(open_image(job.source).convert("RGB"))
        if pixels.shape != job.delta.shape:
            problem = f"has shape {pixels.shape}, but its delta map has {job.delta.shape}"
            fix = "fetch the image again, and do not resize it"
            raise InputError(job.source, "", problem, fix, code="wrong_size")
        total = pixels + job.delta.astype(np.int64)
        signed = job.delta.dtype.kind == "i"  # an unsigned delta can subtract only by wrapping
        overflowed = signed and bool(total.min() < 0 or total.max() > 255)
        result = (total.clip(0, 255) if signed and job.manner.clip else total).astype(np.uint8)
        name = "lossless.png" if job.manner.png else str(job.target)
        return job.target, encode_image(Image.fromarray(result), name), overflowed
    except InputError as error:
        return error
