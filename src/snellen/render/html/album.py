"""The images of a page: found, fitted to their labels, and then shrunk to a budget or linked."""

from __future__ import annotations

import base64
import io
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

import numpy as np
from PIL import Image, ImageOps

from snellen.core.context import Context
from snellen.core.errors import InputError, counted, some
from snellen.core.source import Source
from snellen.core.workers import Workers
from snellen.formats.image_folders import ImageFolders
from snellen.formats.images import open_image, orientation
from snellen.render.cells import without_folders

_SIDES = (320, 1280)  # the least and the most that a picture's longer side is cut to
_BYTES_PER_PIXEL = 0.16  # of a photograph at `_QUALITY`, once in base64
_QUALITY, _AMPLE_QUALITY = 55, 80  # the latter, where there is room to spare
_LEAST_BYTES = 18_000  # a picture's allowance; with less, a page holds fewer pictures
_FEATURED, _FEATURED_SHARE = 24, 3  # the first pictures get a larger allowance
_OVERSHOOT = 1.5  # of its allowance, past which an image is shrunk again
_MARKUP_BYTES = 90  # around each picture in the page
_IN_BROWSERS = ("JPEG", "MPO", "PNG", "WEBP", "GIF", "BMP")
_TOLERANCE = 0.02  # of a ratio of sides, which resizing rounds
_OVERHANG = 1.1  # a true box may reach this far past its image without suggesting another size


@dataclass(frozen=True, slots=True)
class Wanted:
    """A picture that a page would show."""

    name: str
    data: str  # a JPEG in base64, if the result holds the picture itself
    size: tuple[int, int] | None  # the width and height that its labels assume
    reach: tuple[float, float]  # how far its true boxes go, which bounds an unknown size
    drawn_on: bool
    extra: int  # the bytes of its shapes


@dataclass(frozen=True, slots=True)
class Shown:
    """An image's address, the size in which its shapes are given, and any doubt about the fit."""

    src: str
    width: int
    height: int
    doubt: str = ""


@dataclass(frozen=True, slots=True)
class Album:
    """How a page holds images. By default it embeds as many as fit its limit."""

    count: int | None = None  # embed this many, whatever their size
    linked_from: Path | None = None  # link to the files, relative to this folder

    @property
    def limited(self) -> bool:
        """Whether the page must stay within its limit."""
        return self.count is None and self.linked_from is None

    def fill(
        self, wanted: Sequence[Wanted], folders: ImageFolders, room: int, context: Context
    ) -> list[Shown | None]:
        """Make the pictures in order, until the room is spent. Each file is made once."""
        keys = [one.data or (folders.find(one.name) if folders else None) for one in wanted]
        files: dict[Path | str, Wanted] = {}
        for key, one in zip(keys, wanted, strict=True):
            if key:
                files[key] = _joined(files[key], one) if key in files else one
        missing = {one.name: None for key, one in zip(keys, wanted, strict=True) if not key}
        with folders.reader() as fetch:
            made = self._make(dict(list(files.items())[: self.count]), fetch, room, context)
        if folders and missing:
            names = some(list(map(without_folders, missing)), 3)
            message = f"{counted(len(missing), 'image')} not found: {names}."
            context.warn("missing_images", f"{message} Give the folder that holds each, once.")
        if doubtful := [without_folders(files[key].name) for key in made if made[key].doubt]:
            message = f"{counted(len(doubtful), 'image')} may not fit the shapes drawn there"
            context.warn("image_mismatch", f"{message} ({some(doubtful, 3)}). Each says why.")
        return [made.get(key) if key else None for key in keys]

    def _make(
        self,
        files: dict[Path | str, Wanted],
        fetch: Callable[[Path], Source],
        room: int,
        context: Context,
    ) -> dict[Path | str, Shown]:
        shares = [_FEATURED_SHARE if place < _FEATURED else 1 for place in range(len(files))]
        spare = room - sum(one.extra + _MARKUP_BYTES for one in files.values())
        per_share = max(spare / (sum(shares) or 1), _LEAST_BYTES)
        jobs = list(zip(files.items(), shares, strict=True))

        def prepare(job: tuple[tuple[Path | str, Wanted], int]) -> Shown | InputError:
            (key, wanted), share = job
            if isinstance(key, str):
                return Shown(f"data:image/jpeg;base64,{key}", *wanted.size or (4, 3))
            try:
                return _prepare(fetch(key), wanted, share * per_share, self.linked_from)
            except InputError as error:
                return error

        made, damaged = {}, []
        with context.progress("Preparing images", len(jobs)) as advance:
            for key, outcome in zip(files, Workers().map(prepare, jobs), strict=True):
                advance(1)
                if isinstance(outcome, InputError):
                    damaged.append(outcome.faults[0])
                    continue
                room -= len(outcome.src) + files[key].extra + _MARKUP_BYTES
                if room < 0 and self.limited:
                    break
                made[key] = outcome
        if damaged:
            example = f"{Path(damaged[0].source).name} {damaged[0].problem}"
            message = f"{counted(len(damaged), 'image')} could not be read: {example}"
            context.warn("bad_image", message)
        return made


def _joined(one: Wanted, other: Wanted) -> Wanted:
    return replace(
        one,
        size=one.size or other.size,
        reach=(max(one.reach[0], other.reach[0]), max(one.reach[1], other.reach[1])),
        drawn_on=one.drawn_on or other.drawn_on,
        extra=one.extra + other.extra,
    )


def _prepare(file: Source, wanted: Wanted, allowance: float, linked_from: Path | None) -> Shown:
    image = open_image(file, load=False)
    turn = orientation(image)
    upright, size, doubt = _fit(image.size, turn, wanted)
    # A browser always obeys the EXIF turn of a linked file, so one that must not is embedded.
    if linked_from and file.path and image.format in _IN_BROWSERS and (upright or turn == 1):
        address = Path(os.path.relpath(file.path, linked_from.resolve())).as_posix()
        return Shown(quote(os.fsencode(address)), *size, doubt)
    image = open_image(file)
    image = _in_colour(ImageOps.exif_transpose(image) if upright else image)
    return Shown(f"data:image/webp;base64,{_shrunk(image, allowance)}", *size, doubt)


def _fit(stored: tuple[int, int], turn: int, wanted: Wanted) -> tuple[bool, tuple[int, int], str]:
    """Say whether to obey an EXIF turn, in what size the shapes are, and what is doubtful.

    Labelling tools differ on whether they obey the turn, so the labels' size decides. A file of
    640 × 480 with a quarter turn is shown turned for labels of 480 × 640, and else as stored.
    """
    turned = (stored[1], stored[0]) if turn > 4 else stored
    if not wanted.drawn_on:
        return turn > 1, turned, ""

    def suits(size: tuple[int, int]) -> bool:
        if wanted.size:
            ratio = size[0] * wanted.size[1] / (size[1] * wanted.size[0])
            return abs(ratio - 1) < max(_TOLERANCE, 1 / min(size))
        return all(
            far <= _OVERHANG * side + 1 for far, side in zip(wanted.reach, size, strict=True)
        )

    upright = not suits(stored) and suits(turned)
    shown, doubt = turned if upright else stored, ""
    if not suits(shown):
        doubt = f"The file is {shown[0]} × {shown[1]}, but its labels " + (
            f"are for {wanted.size[0]} × {wanted.size[1]}. It is stretched to fit them."
            if wanted.size
            else f"reach {wanted.reach[0]:.0f} × {wanted.reach[1]:.0f}. Give the original."
        )
    elif turn > 1 and not upright and suits(turned):
        doubt = "The file has an EXIF turn, which its labels may assume. It is shown as stored."
    return upright, wanted.size or shown, doubt


def _shrunk(image: Image.Image, allowance: float) -> str:
    """Aim at an allowance of bytes, and try once more if the image is unusually detailed."""
    side = math.sqrt(allowance / _BYTES_PER_PIXEL * 4 / 3)
    longest = min(_SIDES[1], max(image.size))
    webp = _encode(image, side, _AMPLE_QUALITY if side > 1.4 * longest else _QUALITY)
    if len(webp) > _OVERSHOOT * allowance:
        webp = _encode(image, min(side, longest) * math.sqrt(allowance / len(webp)), _QUALITY)
    return webp


def _encode(image: Image.Image, side: float, quality: int) -> str:
    longer = round(min(max(side, _SIDES[0]), _SIDES[1]))
    small = image.copy()
    small.thumbnail((longer, longer), Image.Resampling.HAMMING)
    data = io.BytesIO()
    small.save(data, "WEBP", quality=quality, method=2)
    return base64.b64encode(data.getvalue()).decode()


def _in_colour(image: Image.Image) -> Image.Image:
    """Make an RGB copy. Deep grey is scaled to its peak, and transparency shows white."""
    if image.mode.startswith(("I", "F")):
        grey = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        return Image.fromarray((grey * (255 / (grey.max() or 1))).astype(np.uint8)).convert("RGB")
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    return image.convert("RGB")
