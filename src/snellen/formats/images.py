"""Images: decoded within a limit on their pixels, and encoded as their names ask."""

from __future__ import annotations

import io
import struct
import warnings
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import IO

from PIL import ExifTags, Image, UnidentifiedImageError

from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.formats.files import read_bytes, too_large
from snellen.formats.kinds import IMAGE_SUFFIXES, other_kind
from snellen.formats.limits import MAX_PIXELS

_PLAIN_HEADER = 1024  # bytes
_DECODERS = ("JPEG", "PNG", "BMP", "WEBP", "GIF", "TIFF", "PPM")  # none starts another program

# Pillow warns below our own limit, which is the one that holds.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_image(source: Source, *, max_pixels: int = MAX_PIXELS, load: bool = True) -> Image.Image:
    """Decode an image as stored, without applying EXIF orientation.

    With `load=False` only the header is read: enough for `size` and `mode`.
    """
    data = read_bytes(source)
    try:
        image = Image.open(io.BytesIO(data), formats=_DECODERS)
        if image.width * image.height > max_pixels:
            raise Image.DecompressionBombError
        if load:
            image.load()
    except Image.DecompressionBombError:
        problem = f"has more than {max_pixels:,} pixels"
        raise InputError(source, "", problem, "scale it down", code="too_many_pixels") from None
    except MemoryError:
        raise too_large(source, "does not fit in memory") from None
    except Exception as error:  # Pillow's decoders raise many kinds on damaged data
        raise _not_an_image(source, data, error) from None
    return image


def header_size(stream: IO[bytes], whole: Callable[[], Source], *, turned: bool) -> tuple[int, int]:
    """An image's width and height from its header alone, if asked `turned` as EXIF says.

    `whole` gives the file, and is called only to say what is wrong with it.
    """
    if size := _plain_jpeg_size(stream.read(_PLAIN_HEADER)):
        return size
    try:
        image: Image.Image = Image.open(stream, formats=_DECODERS)
    except Exception:  # Pillow raises many kinds on a damaged header
        image = open_image(whole(), load=False)
    # Asking a PNG for tags that its header lacks would decode all its pixels.
    is_turned = turned and "exif" in image.info and orientation(image) > 4
    return (image.height, image.width) if is_turned else image.size


def _plain_jpeg_size(head: bytes) -> tuple[int, int] | None:
    """The size of a JPEG without EXIF, as exports write them. Pillow takes far longer over it.

    Each segment is 0xff, its kind, and its length in two bytes. A frame's has the sides.
    """
    at = 2
    while head.startswith(b"\xff\xd8") and at + 9 <= len(head):
        mark, kind, length, _, height, width = struct.unpack_from(">BBHBHH", head, at)
        if mark == 0xFF and kind in b"\xc0\xc1\xc2" and width and height:
            return width, height
        if mark != 0xFF or kind not in b"\xe0\xdb\xc4\xfe":  # JFIF, two tables, a comment
            break
        at += 2 + length
    return None


def _not_an_image(source: Source, data: bytes, error: Exception) -> InputError:
    if not isinstance(error, UnidentifiedImageError):
        problem = f"is a damaged image ({error})"
    elif data.startswith((b"\x89PNG", b"\xff\xd8")):
        problem = "is a damaged image (its header cannot be read)"
    elif known := other_kind(source, data, "bad_image"):
        return known
    else:
        problem = "is not an image" if data else "is empty, not an image"
    return InputError(source, "", problem, "copy or save it again", code="bad_image")


def encode_image(image: Image.Image, name: str, *, like: Image.Image | None = None) -> bytes:
    """Encode in the format that a name's suffix asks for, as Pillow would.

    A stand-in for the image `like` gets the least loss, and the same EXIF orientation, so that
    a loader which obeys that tag turns both alike.
    """
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in IMAGE_SUFFIXES:
        fix = f"end the name with one of {', '.join(IMAGE_SUFFIXES)}"
        raise InputError(name, "", "does not name an image format", fix, code="bad_image")
    kind = Image.registered_extensions()[suffix]
    settings: dict[str, object] = {}
    if like is not None and kind in ("JPEG", "WEBP"):
        settings |= {"quality": 98, "subsampling": 0, "lossless": True}
    if like is not None and (turn := orientation(like)) > 1:
        settings["exif"] = exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = turn
    stream = io.BytesIO()
    image.save(stream, kind, **settings)
    return stream.getvalue()


def orientation(image: Image.Image) -> int:
    """The EXIF orientation: 1 for none, 2 to 4 where the sides stay, 5 to 8 where they swap."""
    try:
        return range(1, 9).index(image.getexif().get(ExifTags.Base.Orientation, 1)) + 1
    except Exception:  # Pillow raises many kinds on damaged tags, which no loader can obey
        return 1
