"""The folder of images and the ground truth that `run_eval` reads, here or on a phone."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, shown, some
from snellen.core.source import Source
from snellen.datasets.records import Dataset, TfliteBoxes
from snellen.datasets.tflite_proto import encode_ground_truth
from snellen.formats.atomic import check_output, write_bytes
from snellen.formats.files import open_raw
from snellen.formats.ids import unpadded
from snellen.formats.text import read_text
from snellen.formats.tree import is_confined
from snellen.formats.values import as_id, as_int
from snellen.runners.detection.catalogue import only_images


def read_allowlist(source: Source) -> set[str]:
    """Read an image id a line. Blank lines and comments are passed over."""
    ids = set()
    for number, line in enumerate(read_text(source).split("\n"), 1):
        if key := as_id(line.partition("#")[0]):
            if re.search(r"[\s,;]", key):
                problem, fix = f"{shown(key)} is not an image id", "write one id a line"
                raise InputError(source, f"line {number}", problem, fix, code="bad_allowlist")
            ids |= {key, unpadded(key)}
    return ids


def choose_images(
    dataset: Dataset,
    allowed: Collection[str] | None,
    count: int,
    keep_empty: bool,
    context: Context,
) -> Dataset:
    """Keep the allowed images that have an annotation, and of those the `count` smallest ids."""
    annotated = np.bincount(dataset.objects.image, minlength=len(dataset.image_ids)) > 0
    listed = {
        key: bool(has_objects)
        for key, has_objects in zip(dataset.image_ids, annotated, strict=True)
        if allowed is None or key in allowed
    }
    ids = [key for key, has_objects in listed.items() if has_objects or keep_empty]
    if not listed:
        problem = "lists no images" if allowed is None else "has no image of the allowlist"
        fix = "check that the files are of the same data set and split"
        raise InputError(dataset.source, "", problem, fix, code="no_images")
    if empty := len(listed) - len(ids):
        message = (
            f"Left out {counted(empty, 'image')} without annotations; see --keep_empty_images."
        )
        context.warn("empty_images_dropped", message)
    if not 0 <= count <= len(ids):
        message = f"--num_images is {count:,}, so all of the {len(ids):,} images were kept."
        context.warn("num_images", message)
    elif count:
        ids = sorted(ids, key=lambda key: (as_int(key) is None, as_int(key) or 0, key))[:count]
    return only_images(dataset, set(ids))


def export(
    truth: TfliteBoxes, file_names: Sequence[str], images: Path, output: Path, context: Context
) -> Path:
    """Copy each of `file_names` to the truth's name for it. Write the truth, and give its path."""
    proto, copies = output / "ground_truth.pb", output / "images"
    check_output(proto)
    files = _find_files(dict(zip(truth.names, file_names, strict=True)), images)
    with context.progress("Copying", len(files)) as advance:
        for name, path in files.items():
            if path.resolve() != (copies / name).resolve():
                with open_raw(Source.of(path, "image")) as stream:
                    content = stream.read()
                write_bytes(copies / name, content, durable=False)
            advance(1)
    write_bytes(proto, encode_ground_truth(truth))
    present = os.listdir(copies) if copies.is_dir() else []  # noqa: PTH208
    if stale := sorted(set(present) - set(files)):
        message = (
            f"{copies} also holds {counted(len(stale), 'file')} from before ({some(stale)}). "
            "Remove such files: run-eval takes each for an image without objects."
        )
        context.warn("stale_images", message)
    return proto


def _find_files(names: Mapping[str, str], images: Path) -> dict[str, Path]:
    """Find each image under its `file_name`, or else under its base name."""
    files = {}
    with Faults() as faults:
        for base, name in names.items():
            places = [images / one for one in (name.replace("\\", "/"), base) if is_confined(one)]
            if found := next(filter(os.path.isfile, places), None):
                files[base] = found
            else:
                fix = "check --images_folder, or choose images with --allowlist_file"
                faults.add(images, shown(name), "no such image", fix, code="missing_file")
    return files
