"""Images, decoded within a limit on their pixels."""

from __future__ import annotations

import io
import warnings

from PIL import Image, UnidentifiedImageError

from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.formats.files import read_bytes, too_large
from snellen.formats.kinds import other_kind
from snellen.formats.limits import MAX_PIXELS

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".gif", ".tif", ".tiff", ".ppm")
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
