"""Normal maps, which stay in their files until a worker needs their pixels."""

from __future__ import annotations

import base64
import hashlib
import io
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from PIL import Image

from snellen.benchmarks.grit.normals import Colours
from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.formats.files import read_bytes
from snellen.formats.images import open_image
from snellen.formats.tree import Tree, open_tree

MAX_NORMAL_PIXELS = 40_000_000
_PREVIEW_SIDE = 160
_COLOUR_MODES = ("RGB", "RGBA", "P")

Loaded: TypeAlias = Source | Colours
"""An image file in memory, or its pixels. Either can be sent to another machine."""


@dataclass(frozen=True, slots=True)
class StoredMap:
    """An image in a folder or a zip archive."""

    container: Source
    name: str
    size: tuple[int, int]  # height, width


NormalMap: TypeAlias = StoredMap | Colours


def find_map(tree: Tree, name: str) -> StoredMap:
    """Read an image's header, and see that it can be a normal map."""
    image = _open(tree.file(name), load=False)
    return StoredMap(tree.source, name, (image.height, image.width))


def size_of(normal: NormalMap) -> tuple[int, int]:
    """Height and width."""
    return normal.size if isinstance(normal, StoredMap) else (normal.shape[0], normal.shape[1])


@contextmanager
def loader() -> Iterator[Callable[[NormalMap], Loaded]]:
    """Give a function that fetches maps, opening each folder or archive once."""
    with ExitStack() as stack:
        trees: dict[Source, Tree] = {}

        def load(normal: NormalMap) -> Loaded:
            if not isinstance(normal, StoredMap):
                return normal
            if normal.container not in trees:
                trees[normal.container] = stack.enter_context(open_tree(normal.container))
            file = trees[normal.container].file(normal.name)
            return file if file.data is not None else Source(file.name, data=read_bytes(file))

        yield load


def colours(loaded: Loaded) -> Colours:
    """Decode to (height, width, 3). In memory each channel is a plane, as scoring wants it."""
    if not isinstance(loaded, Source):
        return loaded
    image = _open(loaded, load=True)
    image = image.convert("RGBA") if image.mode == "P" else image
    planes = np.stack([np.frombuffer(image.tobytes("raw", band), np.uint8) for band in "RGB"])
    return planes.reshape(3, image.height, image.width).transpose(1, 2, 0)


def each_in_colours(maps: Sequence[Loaded]) -> list[Colours]:
    """Decode several. A file that repeats the one before it, as a twin's truth does, is free."""
    decoded: list[Colours] = []
    for before, one in zip([None, *maps], maps, strict=False):
        data = [read_bytes(file) for file in (before, one) if isinstance(file, Source)]
        repeats = len(data) == 2 and data[0] == data[1]
        decoded.append(decoded[-1] if repeats else colours(one))
    return decoded


def digest(loaded: Loaded) -> str:
    """Identify a map by its file's bytes, since decoding would cost more than scoring all else."""
    data = read_bytes(loaded) if isinstance(loaded, Source) else loaded.tobytes()
    return hashlib.sha256(data).hexdigest()


def as_png(loaded: Loaded) -> bytes:
    """A PNG file of the map's three channels."""
    stream = io.BytesIO()
    Image.fromarray(colours(loaded)).save(stream, "PNG", compress_level=3)
    return stream.getvalue()


def preview(loaded: Loaded) -> str:
    """A small JPEG of a map in base64, with its width and height, as JSON for a result."""
    image, stream = Image.fromarray(colours(loaded)), io.BytesIO()
    image.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
    image.save(stream, "JPEG", quality=70, optimize=True)
    return json.dumps({"size": image.size, "jpeg": base64.b64encode(stream.getvalue()).decode()})


def _open(file: Source, *, load: bool) -> Image.Image:
    image = open_image(file, max_pixels=MAX_NORMAL_PIXELS, load=load)
    if image.mode not in _COLOUR_MODES:
        problem = f"has pixel mode {image.mode}, so it is not a normal map"
        raise InputError(file, "", problem, "save it as 8-bit RGB", code="bad_image")
    return image
