"""The images in a folder, and their pixels."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from snellen.core.context import Context
from snellen.core.errors import InputError, counted, some
from snellen.core.source import Source
from snellen.formats.files import open_raw, unreadable
from snellen.formats.images import open_image
from snellen.formats.kinds import IMAGE_SUFFIXES

RAW_SUFFIX = ".rgb8"
_LITTER = ("Thumbs.db", "desktop.ini")


def list_images(folder: Path, context: Context) -> list[str]:
    """The names of a folder's images, in byte order. Other files are passed over, with a word."""
    if folder.is_file():
        fix = "give the folder that holds the images"
        raise InputError(folder, "", "is a file, not a folder", fix, code="not_a_folder")
    try:
        with os.scandir(folder) as entries:
            names = [one.name for one in entries if not (one.is_dir() or _is_litter(one.name))]
    except OSError as error:
        raise unreadable(folder, error) from None
    names.sort(key=os.fsencode)
    if others := [name for name in names if not _is_image(name)]:
        message = f"{folder}: passed over {counted(len(others), 'file')} of another kind"
        context.warn("not_images", f"{message} ({some(others)}).")
    images = list(filter(_is_image, names))
    if garbled := [name for name in images if name != name.encode(errors="replace").decode()]:
        problem, fix = "has a name that is not UTF-8", "rename the file"
        raise InputError(folder, ascii(garbled[0]), problem, fix, code="bad_encoding")
    return images


def load_image(path: Path, raw_size: tuple[int, int] | None, *, exif: bool = False) -> Image.Image:
    """Decode to RGB, and turn it if `exif` asks. An .rgb8 file must be of `raw_size`."""
    source = Source.of(path, "image")
    if path.suffix.lower() == RAW_SUFFIX:
        return _load_raw(source, raw_size)
    image = open_image(source)
    if exif:
        with suppress(Exception):  # Pillow raises many kinds on damaged tags, which turn nothing
            ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I;16"):  # Pillow's conversion would clip these to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image.info.pop("transparency", None)
    return image if image.mode == "RGB" else image.convert("RGB")


def _load_raw(source: Source, size: tuple[int, int] | None) -> Image.Image:
    if size is None:
        problem, fix = "does not say its size", "give --input-size, or use a JPEG or a PNG"
        raise InputError(source, "", problem, fix, code="bad_image")
    wanted = size[0] * size[1] * 3
    with open_raw(source) as stream:
        data = stream.read(wanted + 1)
    if len(data) != wanted:
        problem = f"is not {wanted:,} bytes long, as the model's {size[0]}x{size[1]} input is"
        fix = "save raw RGB bytes of that size, or use a JPEG or a PNG"
        raise InputError(source, "", problem, fix, code="bad_image")
    return Image.frombytes("RGB", size, data)


def _is_image(name: str) -> bool:
    return name.lower().endswith((*IMAGE_SUFFIXES, RAW_SUFFIX))


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name in _LITTER
